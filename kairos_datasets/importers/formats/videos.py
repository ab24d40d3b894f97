"""``videos``: a list of addresses, or a folder of video files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import File, files_in, find_files
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import find_header, read_table
from kairos_datasets.importers.parsing.video_fields import VIDEO_ALIASES, video_named, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.local.imported import remember_files
from kairos_datasets.media.local.stored_files import StoredFiles
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.progress import track
from kairos_datasets.schema.sources import VIDEO_SUFFIXES, source_from_id

FIELDS = Fields(VIDEO_ALIASES, required=("url|video_id",))


def read(run: ImportRun, paths: Sequence[Path]) -> None:
    run.video_places += [path for path in paths if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES]
    files = _VideoFiles(run)
    for file in track(find_files(paths, VIDEO_SUFFIXES, in_archives=False), "Reading"):
        if isinstance(file, Path) and file.suffix.lower() in VIDEO_SUFFIXES:
            with run.checking(str(file), None):
                files.add(file)
            continue
        for row in _rows(run, file):
            with run.checking(row.place, row.values):
                run.put(video_of_row(run, row, strict_labels=True, labels=row.labels(row.unread_keys)), row.place)
    remember_files(files.fingerprints)
    for folder in filter(Path.is_dir, paths):
        for suffix in (file.suffix.lower() or "no extension" for file in files_in(folder)):
            if suffix not in VIDEO_SUFFIXES:
                run.notes[f"files left out, as they are not videos by their names ({suffix})"] += 1


class _VideoFiles:
    """The video files of one import. No two may have one id, as one would get the other's annotations."""

    def __init__(self, run: ImportRun) -> None:
        self._job = run
        self._files_by_id: dict[str, Path] = {}
        self.fingerprints: dict[Path, str] = {}
        self._stored_files = StoredFiles(run.writer.reader, run.writer.stored)

    def add(self, file: Path) -> None:
        duration, content = probe(file).duration, fingerprint(file)
        video = video_named(self._job, file.stem, duration=duration, fingerprint=content)
        other = self._files_by_id.setdefault(video.video_id, file)
        if self.fingerprints.get(other, content) != content:
            raise InvalidInput(f"it would get the same id as {other}; rename one of them")
        if self._job.writer.policy.on_difference == "refuse" and (clash := self._stored_files.clash(video)):
            raise InvalidInput(clash)
        self._job.put(video, str(file))
        self.fingerprints[file] = content


def _rows(run: ImportRun, file: File) -> Iterator[Row]:
    fields = run.fields(FIELDS)
    text = None if file.suffix.lower() == ".parquet" else run.read_text(file)
    if text is None or text.lstrip()[:1] in "[{" or not fields.missing(find_header(text, fields)[2]):
        yield from read_table(run, file, fields, text)
        return
    lines = [(number, line.strip().strip(',;"')) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if any(re.search(r"/\S*[,;\t|]", line) for _, line in lines):
        # More than an address on a line: only a header can say what the rest is.
        fields.require(find_header(text, fields)[2], file)
    first = next(
        (index for index, (_, line) in enumerate(lines) if re.search(r"\w\.\w+/", line) or source_from_id(line)), 0
    )
    run.notes["title lines passed over"] += first
    yield from (Row(f"{file}, line {number}", {"url": line}, FIELDS) for number, line in lines[first:])
