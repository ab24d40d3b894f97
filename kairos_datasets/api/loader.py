"""``load_dataset``, and the options that it takes."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from kairos_datasets.api.corpus import Corpus, open_corpus
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.corpus.read.selection import Filters
from kairos_datasets.corpus.views.view import View, ViewOptions
from kairos_datasets.hf.loading import load_rows, split_names
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.frames.sampling import Decoder, Size
from kairos_datasets.media.local.own_videos import VideoFolders

if TYPE_CHECKING:
    from kairos_datasets.media.frames.row_frames import RowFrames


class OpenOptions(TypedDict, total=False):
    revision: str | None
    token: str | bool | None
    storage_options: Mapping[str, Any] | None
    offline: bool
    videos: VideoFolders
    fetch_options: FetchOptions | None


class PictureOptions(TypedDict, total=False):
    frames: int | None
    fps: float | None
    size: Size
    decoder: Decoder
    threads: int | None
    cache: bool
    fetch: bool
    on_missing: Literal["raise", "skip"]


class LoadOptions(Filters, ViewOptions, OpenOptions, PictureOptions, total=False):
    pass


def load_dataset(
    path: CorpusName = DEFAULT_NAME, name: str | None = None, *, streaming: bool = False, **options: Unpack[LoadOptions]
) -> Any:
    """Load a table or view of a corpus as `datasets` would: one dataset for a ``split``, or else a dict of them.

    Args:
        path: A corpus, as for ``open_corpus``, whose options all apply.
        name: ``seconds`` (the default), ``windows`` or a table, optionally with a domain, as in ``"qa.sports"``.
        streaming: Compute rows while iterating, with nothing cached.
        split: A name, ``"train+test"``, ``"all"``, a list of those or, unless streaming, a slice like ``"train[:10]"``.
        domain, category, scenario, platform, video_ids: One name or several.
        min_duration, max_duration: In seconds.
        columns, history, window, stride, relative_times: What the rows hold; see docs/loading.md.
        frames, fps: Add this many pictures to each row, or pictures at this rate; see docs/frames.md.
        size, decoder, threads, cache, fetch: As for ``Video.frames``.
        on_missing: ``"skip"`` leaves out the rows of videos that are unavailable, instead of raising.
    """
    check_names("option", options, LoadOptions.__annotations__)
    settings: dict[str, Any] = dict(options)
    split = settings.pop("split", None)
    if isinstance(split, list | tuple):
        each: Any = ({**settings, "split": one} for one in split)
        return [load_dataset(path, name, streaming=streaming, **one) for one in each]
    opening, viewing, picturing = (
        {key: settings.pop(key) for key in kind.__annotations__ if key in settings}
        for kind in (OpenOptions, ViewOptions, PictureOptions)
    )
    name, _, domain = (name or "seconds").partition(".")
    view = View.parse(name, **viewing)
    corpus = open_corpus(path, **opening).select(**settings).select(domain=domain or None)
    if picturing:
        from kairos_datasets.media.frames.row_frames import RowFrames

        if source := RowFrames.parse(corpus._resolver, name, **picturing):
            return _load_with_frames(corpus, view, source, split, streaming)
    return load_rows(corpus._selection, view, split, streaming)


def _load_with_frames(corpus: Corpus, wanted: View, source: RowFrames, split: object, streaming: bool) -> Any:
    from kairos_datasets.hf import framed

    view = source.with_span_columns(wanted)
    unwanted = view.schema.names[len(wanted.schema) :]
    skipped: Counter[str] | None = None
    if source.skips:
        corpus = corpus.select(split=split_names(split))
        fetch = source.fetch
        skipped = _unusable(corpus, view, may_be_fetched=fetch and streaming, fetch_now=fetch and not streaming)
        corpus = corpus.select(video_ids=[video_id for video_id in corpus.video_ids if video_id not in skipped])

    def add_frames(rows: Any) -> Any:
        if streaming:
            return framed.FrameStream(rows, source, unwanted, skipped)
        (dataset := framed.by_index(rows, source, unwanted)).skipped = skipped or Counter()
        return dataset

    rows = load_rows(corpus._selection, view, split, streaming)
    return type(rows)({key: add_frames(rows[key]) for key in rows}) if split is None else add_frames(rows)


def _unusable(corpus: Corpus, view: View, *, may_be_fetched: bool, fetch_now: bool) -> Counter[str]:
    """The videos that are known to be missing before any row is read, with their rows."""
    corpus = corpus.select(
        video_ids=[
            video_id
            for shard_slice in corpus._selection.shard_slices()
            for video_id in shard_slice[view.weights(shard_slice) > 0].video_ids
        ]
    )
    found = corpus.fetch() if fetch_now else corpus.status()
    missing = found.videos.keys() - found.usable
    if may_be_fetched:
        missing = {video_id for video_id in missing if found.videos[video_id] == "gone"}
    ids_only = view.with_columns(["video_id"])
    rows = Counter(
        name for table in ids_only.batches(corpus._selection.reader, sorted(missing)) for name in table[0].to_pylist()
    )
    if rows:
        warnings.warn(
            f"Left out {len(rows):,} of {len(found.videos):,} videos, with {rows.total():,} rows, as unavailable. "
            "`kairos status` gives the reasons.",
            stacklevel=4,
        )
    return rows
