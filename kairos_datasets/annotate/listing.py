"""Listing files and addresses as videos, with the importer for lists of videos."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.write.splitting import split_name
from kairos_datasets.corpus.write.writer import Writer, writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats import videos as videos_format
from kairos_datasets.importers.parsing.paths import resolve_paths
from kairos_datasets.importers.parsing.video_fields import video_named
from kairos_datasets.importers.rejects import Rejects
from kairos_datasets.importers.run import ImportOptions, ImportRun
from kairos_datasets.media.local.imported import remember_paths
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.taxonomy import find_domain


class Listing(NamedTuple):
    failed: dict[str, str]
    """Why each file, address or row that is no video was passed over."""
    notes: Counter[str]


class _ReasonsKept(Rejects):
    """Goes on past bad inputs, and keeps the reasons in memory."""

    def __init__(self) -> None:
        super().__init__(None)
        self.reasons: dict[str, str] = {}

    def __call__(self, place: str, reason: str, row: object) -> None:
        self.reasons[place] = reason


def list_inputs(inputs: Iterable[CorpusName], corpus: Path, *, domain: str | None, split: str | None) -> Listing:
    """Add a video to the corpus for each usable input. It is an error if there is none."""
    names = [str(name) for name in inputs]
    if not names:
        raise InvalidInput("Give at least one video file, folder or URL to annotate.")
    urls = [name for name in names if "://" in name]
    paths = resolve_paths([name for name in names if "://" not in name], {})
    options = ImportOptions(domain=find_domain(domain) if domain else None, split=split_name(split) if split else None)
    rejects = _ReasonsKept()
    with writing(corpus, reject=rejects) as writer:
        run = _import_run(writer, options, rejects)
        if paths:
            videos_format.read(run, paths)
        for url in urls:
            with run.checking(url, None):
                run.put(video_named(run, url), url)
        run.flush()
        if not run.video_count:
            raise _nothing_usable(names[0], rejects.reasons)
    if run.video_paths:
        remember_paths(writer.reader, run.video_paths)
    return Listing(rejects.reasons, writer.summary.notes)


def state_durations(videos: Iterable[VideoRecord], durations_s: Mapping[str, float], corpus: Path) -> None:
    """Give listed videos their durations, by id. A long source becomes parts."""
    with Rejects(None) as rejects, writing(corpus) as writer:
        run = _import_run(writer, ImportOptions(), rejects)
        for video in videos:
            if video.video_id in durations_s:
                run.put(video.model_copy(update={"duration": durations_s[video.video_id]}), video.video_id)
        run.flush()


def _import_run(writer: Writer, options: ImportOptions, rejects: Rejects) -> ImportRun:
    return ImportRun(writer, options, rejects, made_by="a list of videos", split="train")


def _nothing_usable(first_input: str, reasons: Mapping[str, str]) -> InvalidInput:
    if not reasons:
        return InvalidInput(f"There is nothing to annotate in {first_input}.")
    place, reason = next(iter(reasons.items()))
    return InvalidInput(f"{place}: {reason}")
