"""Opening a corpus, and everything that can be done with a selection of it.

Writing and validating import Polars only when called, which keeps it out of processes that just read.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from kairos_datasets.api.copying import copy_corpora
from kairos_datasets.api.video import Video
from kairos_datasets.api.with_annotate import WithAnnotate
from kairos_datasets.api.with_export import WithExport
from kairos_datasets.api.with_media import WithMedia
from kairos_datasets.api.with_search import WithSearch
from kairos_datasets.api.with_upkeep import WithUpkeep
from kairos_datasets.corpus.naming import DEFAULT_NAME, SAMPLE_NAME, CorpusName, link_at, open_reader
from kairos_datasets.corpus.read.selection import Selection, find_videos
from kairos_datasets.corpus.views.view import View, ViewOptions
from kairos_datasets.errors import VideoNotFound
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.sample.builtin import drawn_video, sample_corpus
from kairos_datasets.schema.records import ANNOTATION_TABLES

if TYPE_CHECKING:
    import polars as pl

    from kairos_datasets.corpus.write.writer import WriteSummary


class Corpus(WithAnnotate, WithExport, WithMedia, WithSearch, WithUpkeep):
    """Some or all videos of a corpus. Each call sees the corpus as it then stands. Get one from ``open_corpus``."""

    def video(self, video_id: str) -> Video:
        """The video with this id, or with this source id or URL."""
        found = find_videos(self._selection.reader.manifest(), str(video_id))
        selected = self._selection.narrow(video_ids=found).video_ids()
        if not selected:
            raise VideoNotFound(f"The video {video_id!r} is in the corpus, but not in this selection.")
        if len(selected) > 1:
            raise VideoNotFound(f"{video_id!r} is the source of several videos. Choose from: {', '.join(selected)}.")
        return Video(self._resolver, selected[0])

    def batches(self, name: str = "seconds", **options: Unpack[ViewOptions]) -> Iterator[pa.Table]:
        """A table or view as Arrow tables of a few videos each."""
        selection = self._selection.held()
        return View.parse(name, **options).batches(selection.reader, selection.video_ids())

    def rows(self, name: str = "seconds", **options: Unpack[ViewOptions]) -> Iterator[dict[str, Any]]:
        """A table or view as dicts; the fastest way to loop over rows."""
        selection = self._selection.held()
        return View.parse(name, **options).rows(selection.reader, selection.video_ids())

    def scan(self, name: str, **options: Unpack[ViewOptions]) -> pl.LazyFrame:
        """A table or view as a Polars query. Collect it before the corpus changes."""
        from kairos_datasets.corpus.views.scan import scan

        return scan(self._selection, View.parse(name, **options))

    def __len__(self) -> int:
        return len(self.video_ids)

    def __iter__(self) -> Iterator[Video]:
        return (Video(self._resolver, video_id) for video_id in self.video_ids)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._selection.reader.manifest().positions and bool(self.select(video_ids=video_id))

    def __repr__(self) -> str:
        shard_slices = self._selection.shard_slices()
        durations = [d for shard_slice in shard_slices for d in shard_slice.durations.tolist() if d == d]
        count = sum(map(len, shard_slices))
        length = f"{sum(durations) / 3600:,.2f} hours" if durations else "duration unknown"
        length += f" and {count - len(durations):,} of unknown duration" if 0 < len(durations) < count else ""
        synthetic = [c.read("videos", ["synthetic"])[0].to_pylist() for c in shard_slices if c.shard.synthetic_videos]
        rows = {
            name: sum(int(shard_slice.row_counts(name).sum()) for shard_slice in shard_slices)
            for name in ANNOTATION_TABLES
        }
        lines = {
            "videos": f"{count:,}, {length}",
            "synthetic": f"{n:,} of them, drawn by a script" if (n := sum(map(sum, synthetic))) else "",
            "domains": ", ".join(dict.fromkeys(shard_slice.shard.domain for shard_slice in shard_slices)),
            "splits": ", ".join(sorted({shard_slice.shard.split for shard_slice in shard_slices})),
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
    videos: VideoFolders = None,
    fetch_options: FetchOptions | None = None,
) -> Corpus:
    """Open a folder, ``ORG/NAME[@revision]`` on the Hub, or an fsspec URL.

    ``"kairos"`` is ``$KAIROS_CORPUS`` or ``./kairos``, and ``"kairos-sample"`` is built in. ``offline`` reads a
    published corpus from what was downloaded before. ``videos`` names folders of videos that you already have.
    """
    reader = open_reader(sample_corpus() if name == SAMPLE_NAME else name, revision, token, storage_options, offline)
    if link := link_at(name):
        from kairos_datasets.publishing.link import renew_link

        renew_link(reader, link)
    resolver = VideoResolver(reader, videos, fetch_options, drawn_video)
    resolver.apply_takedowns()
    return Corpus(Selection(reader), resolver)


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
    return copy_corpora(
        corpora, into, into_existing=True, replace=replace, keep=keep, discard_verdicts=discard_verdicts
    )


def _opened(corpus: Corpus | CorpusName) -> Corpus:
    return corpus if isinstance(corpus, Corpus) else open_corpus(corpus)
