"""Opening a corpus, and everything that can be done with a selection of it.

Writing and validating import Polars only when called, which keeps it out of processes that just read.
"""

# Without this, `inspect.signature` fails on the names that are imported only for type checkers.
from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kairos_datasets.api.copying import copy_corpora
from kairos_datasets.api.opening import open_named_reader
from kairos_datasets.api.summary import summary_lines
from kairos_datasets.api.video import Video
from kairos_datasets.api.with_annotate import WithAnnotate
from kairos_datasets.api.with_export import WithExport
from kairos_datasets.api.with_media import WithMedia
from kairos_datasets.api.with_search import WithSearch
from kairos_datasets.api.with_upkeep import WithUpkeep
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.corpus.read.selection import Labels, Names, Selection, find_videos
from kairos_datasets.corpus.views.view import View
from kairos_datasets.corpus.views.windows import WindowLength
from kairos_datasets.errors import VideoNotFound
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.sample.builtin import drawn_video

if TYPE_CHECKING:
    import polars as pl

    from kairos_datasets.corpus.write.writer import WriteSummary


class Corpus(WithAnnotate, WithExport, WithMedia, WithSearch, WithUpkeep):
    """Some or all videos of a corpus. Each call sees the corpus as it then stands. Get one from ``open_corpus``."""

    def video(self, video_id: str) -> Video:
        """Give one of the selected videos.

        Args:
            video_id: Its id, or the id or URL of its source.

        Raises:
            VideoNotFound: No selected video has this name, or several have.
        """
        named = find_videos(self._selection.reader.manifest(), str(video_id))
        selected = self._selection.narrow(video_ids=named).video_ids()
        if not selected:
            raise VideoNotFound(f"The video {video_id!r} is in the corpus, but not in this selection.")
        if len(selected) > 1:
            raise VideoNotFound(f"{video_id!r} is the source of several videos. Choose from: {', '.join(selected)}.")
        return Video(self._resolver, selected[0], self._selection.label_filter)

    def rows(
        self,
        name: str = "seconds",
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """Loop over a table or view. This is the fastest way to get single rows.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns to give, in this order. The others are neither read nor computed.
            history: In ``seconds``, add the deltas since the reference.
            window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
            stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
            relative_times: In ``windows``, count the times in the text from the window's first second.

        Returns:
            A dict for each row, from the corpus as it stands now, less what is taken down meanwhile.
        """
        view = View.parse(
            name, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
        )
        selection = self._selection.held()
        return view.rows(selection.reader, selection.video_ids())

    def batches(
        self,
        name: str = "seconds",
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> Iterator[pa.Table]:
        """Loop over a table or view in large batches.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns to give, in this order. The others are neither read nor computed.
            history: In ``seconds``, add the deltas since the reference.
            window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
            stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
            relative_times: In ``windows``, count the times in the text from the window's first second.

        Returns:
            Arrow tables of a few videos each, from the corpus as it stands now, less what is taken down meanwhile.
        """
        view = View.parse(
            name, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
        )
        selection = self._selection.held()
        return view.batches(selection.reader, selection.video_ids())

    def scan(
        self,
        name: str,
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> pl.LazyFrame:
        """Query a table or view with Polars.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns to give, in this order. The others are neither read nor computed.
            history: In ``seconds``, add the deltas since the reference.
            window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
            stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
            relative_times: In ``windows``, count the times in the text from the window's first second.

        Returns:
            A query, which must be collected before the corpus changes.
        """
        from kairos_datasets.corpus.views.scan import scan

        view = View.parse(
            name, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
        )
        return scan(self._selection, view)

    def __len__(self) -> int:
        return len(self.video_ids)

    def __iter__(self) -> Iterator[Video]:
        label_filter = self._selection.label_filter
        return (Video(self._resolver, video_id, label_filter) for video_id in self.video_ids)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._selection.reader.manifest().positions and bool(self.select(video_ids=video_id))

    def __repr__(self) -> str:
        lines = summary_lines(self._selection.shard_slices())
        return "\n".join([f"Corpus at {self.path}", *(f"  {name}: {text}" for name, text in lines.items())])


def open_corpus(
    name: CorpusName = DEFAULT_NAME,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, object] | None = None,
    offline: bool = False,
    videos: VideoFolders = None,
    fetch_options: FetchOptions | None = None,
    benchmark: Names = None,
    labels: Labels = None,
) -> Corpus:
    """Open a corpus, to read, measure or change it.

    Args:
        name: A folder, ``ORG/NAME[@revision]`` on the Hub, an fsspec URL, or a name from the catalogue such as
            ``"kairos-videomme"``. ``"kairos"`` means ``$KAIROS_CORPUS``, or else ``./kairos``. ``"kairos-sample"`` is
            the built-in synthetic sample.
        revision: A branch, tag or commit of a corpus on the Hub.
        token: A token for the Hub. The default is the one that you logged in with.
        storage_options: Options for the fsspec filesystem of a corpus at a URL.
        offline: Read a published corpus from what was downloaded before.
        videos: Folders of videos that you already have. The default is ``$KAIROS_VIDEOS``.
        fetch_options: The resolution, pace, cookies and proxy with which to download videos.
        benchmark: Keep the questions of this benchmark, or of these, and their videos.
        labels: Keep the videos or questions with these labels, as in ``{"duration": "long"}``.

    Returns:
        The corpus, which ``select`` can narrow further.

    Raises:
        CorpusNotFound: There is no corpus of this name.
        CorpusUnreachable: A published corpus cannot be reached.
    """
    reader = open_named_reader(name, revision=revision, token=token, storage_options=storage_options, offline=offline)
    resolver = VideoResolver(reader, videos, fetch_options, drawn_video)
    resolver.apply_takedowns()
    return Corpus(Selection(reader), resolver).select(benchmark=benchmark, labels=labels)


def merge_corpora(
    *sources: Corpus | CorpusName,
    into: CorpusName = DEFAULT_NAME,
    replace: bool = False,
    keep: bool = False,
    discard_verdicts: bool = False,
) -> WriteSummary:
    """Add corpora, or selections of them, to the corpus ``into``, which is created if need be.

    Args:
        sources: Corpora, selections of them, or their names.
        into: The folder to add them to.
        replace: Where they differ from ``into``, take their version.
        keep: Where they differ from ``into``, keep its version.
        discard_verdicts: Accept the loss of verdicts on the other wording of a question.

    Returns:
        What was added, changed and left as it was.

    Raises:
        ContentConflict: They differ from ``into``, and neither ``replace`` nor ``keep`` is given.
    """
    corpora = [_opened(source) for source in sources]
    return copy_corpora(
        corpora, into, into_existing=True, replace=replace, keep=keep, discard_verdicts=discard_verdicts
    )


def _opened(corpus: Corpus | CorpusName) -> Corpus:
    return corpus if isinstance(corpus, Corpus) else open_corpus(corpus)
