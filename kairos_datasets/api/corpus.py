"""Opening a corpus, and everything that can be done with a selection of it.

Writing and validating import Polars only when called, which keeps it out of processes that just read.
"""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from kairos_datasets.api.video import Video
from kairos_datasets.api.with_media import WithMedia
from kairos_datasets.api.with_questions import WithQuestions
from kairos_datasets.corpus.chunk import filed_under
from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.manifest import Takedown
from kairos_datasets.corpus.naming import DEFAULT_NAME, SAMPLE_NAME, CorpusName, link_at, open_folder
from kairos_datasets.corpus.selection import Selection, find_videos
from kairos_datasets.corpus.view import View, ViewOptions
from kairos_datasets.errors import InvalidInput, VideoNotFound
from kairos_datasets.media.imported import remember_places, remembered_places
from kairos_datasets.media.library import Library
from kairos_datasets.media.options import FetchOptions
from kairos_datasets.media.own_videos import Folders
from kairos_datasets.sample.builtin import drawn_video, sample_corpus
from kairos_datasets.schema.records import ANNOTATION_TABLES
from kairos_datasets.stats.compute import compute_stats

if TYPE_CHECKING:
    import polars as pl

    from kairos_datasets.corpus.validate import Validation
    from kairos_datasets.corpus.writer import WriteSummary
    from kairos_datasets.formats.exports.output import Export
    from kairos_datasets.publishing.publish import Publication


class Corpus(WithMedia, WithQuestions):
    """Some or all videos of a corpus. Each call sees the corpus as it then stands. Get one from ``open_corpus``."""

    def video(self, video_id: str) -> Video:
        """The video with this id, or with this source id or URL."""
        found = find_videos(self._selection.folder.manifest(), str(video_id))
        selected = self._selection.narrow(video_ids=found).video_ids()
        if not selected:
            raise VideoNotFound(f"The video {video_id!r} is in the corpus, but not in this selection.")
        if len(selected) > 1:
            raise VideoNotFound(f"{video_id!r} is the source of several videos. Choose from: {', '.join(selected)}.")
        return Video(self._library, selected[0])

    def batches(self, name: str = "seconds", **options: Unpack[ViewOptions]) -> Iterator[pa.Table]:
        """A table or view as Arrow tables of a few videos each."""
        selection = self._selection.held()
        return View.parse(name, **options).batches(selection.folder, selection.video_ids())

    def rows(self, name: str = "seconds", **options: Unpack[ViewOptions]) -> Iterator[dict[str, Any]]:
        """A table or view as dicts; the fastest way to loop over rows."""
        selection = self._selection.held()
        return View.parse(name, **options).rows(selection.folder, selection.video_ids())

    def scan(self, name: str, **options: Unpack[ViewOptions]) -> pl.LazyFrame:
        """A table or view as a Polars query. Collect it before the corpus changes."""
        from kairos_datasets.corpus.scan import scan

        return scan(self._selection, View.parse(name, **options))

    def stats(self) -> dict[str, Any]:
        """The figures that ``kairos stats --json`` prints. What is unknown is None."""
        return compute_stats(self._selection)

    def report(
        self, page: CorpusName | None, *, charts: CorpusName | None = None, leakage: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Write the statistics as a web page, and their ``charts`` to a folder. Returns the statistics.

        Without a ``leakage`` result, the solvers that need no model are run.
        """
        from kairos_datasets.report.page import write_report

        stats = self.stats()
        if leakage is None and stats["questions"]["chance"]:
            # There may be options, but no answers.
            with contextlib.suppress(InvalidInput):
                leakage = self.leakage()
        write_report(self.name, stats, leakage, Path(page) if page else None, Path(charts) if charts else None)
        return stats

    def validate(self) -> Validation:
        """Check checksums and rules. The result lists all ``faults``, and is ``ok`` if there are none."""
        from kairos_datasets.corpus.validate import validate

        return validate(self._selection)

    def split(self, shares: Mapping[str, float], *, seed: int = 42, stratify: str = "domain") -> dict[str, int]:
        """Deal the selected sources into splits, as in ``{"train": 0.9, "test": 0.1}``. Returns videos by split."""
        from kairos_datasets.corpus.splitting import assign_splits

        return assign_splits(self._selection, self._name_to_write, shares, seed=seed, stratify=stratify)

    def subset(self, destination: CorpusName) -> WriteSummary:
        """Write the selected videos as a corpus of their own."""
        return _copy([self], destination, into_existing=False)

    def publish(self, destination: CorpusName, **options: Any) -> Publication:
        """Make ``ORG/NAME`` on the Hub, an fsspec URL or a folder hold this corpus.

        The options are ``license``, ``public``, ``squash_history``, ``keep_history``, ``replace``, ``token`` and
        ``storage_options``.
        """
        from kairos_datasets.publishing.publish import publish

        folder = self._selection.folder
        if folder.is_remote or len(self) != len(folder.manifest().places):
            raise InvalidInput("Only a whole, local corpus can be published. Make one with `kairos subset DEST`.")
        return publish(folder, destination, **options)

    def link(self, path: CorpusName = DEFAULT_NAME) -> None:
        """Make ``./kairos``, or another path, stand for this whole corpus."""
        from kairos_datasets.publishing.link import link

        link(self._selection.folder, Path(path).absolute())

    def export(self, format: str, destination: CorpusName, name: str | None = None, **options: Any) -> Export:
        """Write the selection in one of the formats of ``kairos export``, with that command's options."""
        from kairos_datasets.api.exporting import export

        if "against" in options:
            others = [options["against"]] if isinstance(options["against"], str | Path | Corpus) else options["against"]
            options["against"] = [_opened(other)._selection for other in others]

        return export(self._selection.held(), self._library, format, Path(destination).expanduser(), name, **options)

    def takedown(self, *names: str, reason: str | None = None) -> list[Takedown]:
        """Remove the sources that these ids or URLs name from the whole corpus, for good. Returns the new entries."""
        from kairos_datasets.api.takedown import take_down_and_purge

        return take_down_and_purge(self._name_to_write, names, reason)

    def annotate(self, **options: Any) -> Any:
        """Add the layers that the selected videos lack. The options are those of ``kairos annotate``."""
        from kairos_datasets.api.annotating import annotate_selection

        return annotate_selection(self, **options)

    def __len__(self) -> int:
        return len(self.video_ids)

    def __iter__(self) -> Iterator[Video]:
        return (Video(self._library, video_id) for video_id in self.video_ids)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._selection.folder.manifest().places and bool(self.select(video_ids=video_id))

    def __repr__(self) -> str:
        chunks = self._selection.chunks()
        durations = [d for chunk in chunks for d in chunk.durations.tolist() if d == d]
        count = sum(map(len, chunks))
        length = f"{sum(durations) / 3600:,.2f} hours" if durations else "duration unknown"
        length += f" and {count - len(durations):,} of unknown duration" if 0 < len(durations) < count else ""
        synthetic = [c.read("videos", ["synthetic"])[0].to_pylist() for c in chunks if c.shard.synthetic_videos]
        rows = {name: sum(int(chunk.row_counts(name).sum()) for chunk in chunks) for name in ANNOTATION_TABLES}
        lines = {
            "videos": f"{count:,}, {length}",
            "synthetic": f"{n:,} of them, drawn by a script" if (n := sum(map(sum, synthetic))) else "",
            "domains": ", ".join(dict.fromkeys(chunk.shard.domain for chunk in chunks)),
            "splits": ", ".join(sorted({chunk.shard.split for chunk in chunks})),
            "rows": ", ".join(f"{n:,} {name}" for name, n in rows.items() if n),
        }
        return "\n".join([f"Corpus at {self.path}", *(f"  {name}: {text}" for name, text in lines.items() if text)])


def open_corpus(
    name: CorpusName = DEFAULT_NAME,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    offline: bool = False,
    videos: Folders = None,
    fetch_options: FetchOptions | None = None,
) -> Corpus:
    """Open a folder, ``ORG/NAME[@revision]`` on the Hub, or an fsspec URL.

    ``"kairos"`` is ``$KAIROS_CORPUS`` or ``./kairos``, and ``"kairos-sample"`` is built in. ``offline`` reads a
    published corpus from what was downloaded before. ``videos`` names folders of videos that you already have.
    """
    folder = open_folder(sample_corpus() if name == SAMPLE_NAME else name, revision, token, storage_options, offline)
    if link := link_at(name):
        from kairos_datasets.publishing.link import renew_link

        renew_link(folder, link)
    library = Library(folder, videos, fetch_options, drawn_video)
    library.apply_takedowns()
    return Corpus(Selection(folder), library)


def merge_corpora(
    *sources: Corpus | CorpusName,
    into: CorpusName = DEFAULT_NAME,
    replace: bool = False,
    keep: bool = False,
    discard_verdicts: bool = False,
) -> WriteSummary:
    """Add corpora, or selections of them, to the corpus ``into``, which is created if need be.

    Where they differ, ``replace`` takes their version and ``keep`` that of ``into``. ``discard_verdicts`` accepts the
    loss of verdicts on the other wording of a question.
    """
    corpora = list(map(_opened, sources))
    return _copy(corpora, into, into_existing=True, replace=replace, keep=keep, discard_verdicts=discard_verdicts)


def _opened(corpus: Corpus | CorpusName) -> Corpus:
    return corpus if isinstance(corpus, Corpus) else open_corpus(corpus)


def _copy(corpora: list[Corpus], destination: CorpusName, **options: bool) -> WriteSummary:
    from kairos_datasets.corpus.copying import copy_videos

    summary = copy_videos([corpus._selection.held() for corpus in corpora], destination, **options)
    for corpus in corpora:
        # What is fetched through the copy stays subject to the original's takedowns.
        corpus._library.listing.add(filed_under(corpus._selection.chunks()))
        remember_places(Folder(Path(summary.corpus)), remembered_places(corpus._library.folder))
    return summary
