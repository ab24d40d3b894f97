"""``videos``: a list of addresses, or a folder of video files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.csv_tables import find_header
from kairos_datasets.importers.parsing.files import files_in
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import open_table, text_unless_parquet
from kairos_datasets.importers.parsing.video_fields import VIDEO_ALIASES, video_named, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.local.imported import remember_files
from kairos_datasets.media.local.stored_files import StoredFiles
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.progress import track
from kairos_datasets.schema.sources import VIDEO_SUFFIXES, source_from_id

FIELDS = Fields(VIDEO_ALIASES, required=("url|video_id",))
_ADDRESS = re.compile(r"\w\.\w+/")
_ADDRESS_AND_MORE = re.compile(r"/\S*[,;\t|]")


def read(run: ImportRun, paths: Sequence[File]) -> None:
    video_files = _VideoFiles(run)
    for file in track(run.find_files(paths, VIDEO_SUFFIXES, in_archives=False), "Reading"):
        if not _is_video(file):
            _read_list(run, file)
        elif isinstance(file, Path):
            with run.checking(str(file), None):
                video_files.add(file)
        else:
            raise InvalidInput(f"{file} is a video file, and those are read from this machine. Download it first.")
    remember_files(video_files.fingerprints)
    for path in paths:
        if isinstance(path, Path) and (path.is_dir() or _is_video(path)):
            run.video_paths.append(path)
        if path.is_dir():
            _count_other_files(run, path)


def _is_video(file: File) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def _count_other_files(run: ImportRun, folder: File) -> None:
    for file in files_in(folder):
        if not _is_video(file):
            suffix = file.suffix.lower() or "no extension"
            run.notes[f"files left out, as they are not videos by their names ({suffix})"] += 1


class _VideoFiles:
    """The video files of one import. No two may have one id, as one would get the other's annotations."""

    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self._file_of_id: dict[str, Path] = {}
        self._stored_files = StoredFiles(run.writer.reader, run.writer.stored)
        self.fingerprints: dict[Path, str] = {}

    def add(self, file: Path) -> None:
        duration_s = probe(file).duration
        own_fingerprint = fingerprint(file)
        video = video_named(self._run, file.stem, duration=duration_s, fingerprint=own_fingerprint)
        namesake = self._file_of_id.setdefault(video.video_id, file)
        if self.fingerprints.get(namesake, own_fingerprint) != own_fingerprint:
            raise InvalidInput(f"it would get the same id as {namesake}; rename one of them")
        if self._run.writer.policy.on_difference == "refuse":
            clash = self._stored_files.clash(video)
            if clash:
                raise InvalidInput(clash)
        self._run.put(video, str(file))
        self.fingerprints[file] = own_fingerprint


def _read_list(run: ImportRun, file: File) -> None:
    fields = run.fields(FIELDS)
    text = text_unless_parquet(run, file)
    rows: Iterable[Row]
    if text is None or text.lstrip().startswith(("[", "{")) or not fields.missing(find_header(text, fields).names):
        rows = open_table(run, file, fields, text)
    else:
        rows = _one_address_a_line(run, file, text, fields)
    for row in rows:
        with run.checking(row.place, row.values):
            video = video_of_row(run, row, strict_labels=True, labels=row.labels(row.unread_keys))
            run.put(video, row.place)


def _one_address_a_line(run: ImportRun, file: File, text: str, fields: Fields) -> list[Row]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        address = line.strip().strip(',;"')
        if not address or address.startswith("#"):
            continue
        if _ADDRESS_AND_MORE.search(address):
            # Only a header could say what the rest of the line is, so this raises.
            fields.require(find_header(text, fields).names, file)
        rows.append(Row(f"{file}, line {number}", {"url": address}, FIELDS))
    for index, row in enumerate(rows):
        if _ADDRESS.search(row.raw("url")) or source_from_id(row.raw("url")):
            run.notes["title lines passed over"] += index
            return rows[index:]
    return rows
