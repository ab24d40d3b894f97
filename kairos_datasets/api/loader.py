"""``load_dataset``."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

import datasets

from kairos_datasets.api.corpora import open_corpus
from kairos_datasets.api.loading import Loading
from kairos_datasets.checks import skips_missing
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.corpus.read.selection import Labels, Names
from kairos_datasets.corpus.views.view import View
from kairos_datasets.corpus.views.windows import WindowLength
from kairos_datasets.hf.loading import CacheOptions
from kairos_datasets.media.defaults import DEFAULT_DECODER, DEFAULT_SAMPLE_RATE_HZ
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.frames.sampling import Decoder, Size
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.rows.options import media_settings

type Split = str | datasets.Split | datasets.NamedSplit
type SeveralSplits = list[str] | tuple[str, ...]
type Loaded = (
    datasets.Dataset
    | datasets.DatasetDict
    | datasets.IterableDataset
    | datasets.IterableDatasetDict
    | list[datasets.Dataset]
    | list[datasets.IterableDataset]
)


class LoadOptions(TypedDict, total=False):
    """The keywords of ``load_dataset`` that do not decide what it returns, so that each overload need not list them."""

    shuffle: int | None
    domain: Names
    category: Names
    scenario: Names
    platform: Names
    video_ids: Names
    benchmark: Names
    labels: Labels
    track: Names
    min_score: float | None
    min_duration: float | None
    max_duration: float | None
    columns: str | Sequence[str] | None
    history: bool
    window: WindowLength | None
    stride: int | None
    relative_times: bool
    frames: int | None
    fps: float | None
    max_frames: int | None
    size: Size
    tolerance: float
    sound: bool
    sample_rate: int
    decoder: Decoder
    threads: int | None
    cache: bool
    fetch: bool
    on_missing: Literal["raise", "skip"]
    cache_dir: str | os.PathLike[str] | None
    num_proc: int | None
    revision: str | None
    token: str | bool | None
    storage_options: Mapping[str, object] | None
    offline: bool
    videos: VideoFolders
    fetch_options: FetchOptions | None


@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: None = None,
    streaming: Literal[False] = False,
    **options: Unpack[LoadOptions],
) -> datasets.DatasetDict: ...
@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: Split,
    streaming: Literal[False] = False,
    **options: Unpack[LoadOptions],
) -> datasets.Dataset: ...
@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: SeveralSplits,
    streaming: Literal[False] = False,
    **options: Unpack[LoadOptions],
) -> list[datasets.Dataset]: ...
@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: None = None,
    streaming: Literal[True],
    **options: Unpack[LoadOptions],
) -> datasets.IterableDatasetDict: ...
@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: Split,
    streaming: Literal[True],
    **options: Unpack[LoadOptions],
) -> datasets.IterableDataset: ...
@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: SeveralSplits,
    streaming: Literal[True],
    **options: Unpack[LoadOptions],
) -> list[datasets.IterableDataset]: ...
@overload
def load_dataset(
    path: CorpusName = ...,
    name: str | None = ...,
    *,
    split: Split | SeveralSplits | None = None,
    streaming: bool,
    **options: Unpack[LoadOptions],
) -> Loaded: ...
def load_dataset(
    path: CorpusName = DEFAULT_NAME,
    name: str | None = None,
    *,
    split: Split | SeveralSplits | None = None,
    streaming: bool = False,
    shuffle: int | None = None,
    domain: Names = None,
    category: Names = None,
    scenario: Names = None,
    platform: Names = None,
    video_ids: Names = None,
    benchmark: Names = None,
    labels: Labels = None,
    track: Names = None,
    min_score: float | None = None,
    min_duration: float | None = None,
    max_duration: float | None = None,
    columns: str | Sequence[str] | None = None,
    history: bool = False,
    window: WindowLength | None = None,
    stride: int | None = None,
    relative_times: bool = False,
    frames: int | None = None,
    fps: float | None = None,
    max_frames: int | None = None,
    size: Size = None,
    tolerance: float = 0,
    sound: bool = False,
    sample_rate: int = DEFAULT_SAMPLE_RATE_HZ,
    decoder: Decoder = DEFAULT_DECODER,
    threads: int | None = None,
    cache: bool = False,
    fetch: bool = True,
    on_missing: Literal["raise", "skip"] = "raise",
    cache_dir: str | os.PathLike[str] | None = None,
    num_proc: int | None = None,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, object] | None = None,
    offline: bool = False,
    videos: VideoFolders = None,
    fetch_options: FetchOptions | None = None,
) -> Loaded:
    """Load a table or view of a corpus as a `datasets` object.

    Args:
        path: A corpus, named as for ``open_corpus``.
        name: ``"seconds"``, which is the default, ``"windows"`` or a table. ``"qa.sports"`` adds a domain.
        split: A name, ``"train+test"``, ``"all"``, a list of those or, unless streaming, a slice like ``"train[:10]"``.
        streaming: Compute rows while iterating, with nothing written to disk.
        shuffle: A seed by which to shuffle the rows. A stream gets another order in each epoch, and resumes exactly.
        domain: Keep these domains, each given by its letter, slug or name. Like the next five, it takes one or several.
        category: Keep these categories, by code or name.
        scenario: Keep these scenarios.
        platform: Keep videos from ``"youtube"``, ``"bilibili"`` or ``"local"`` files.
        video_ids: Keep these videos. A source's id or URL stands for all its parts and clips.
        benchmark: Keep the questions of these benchmarks, and their videos.
        labels: Keep the videos or questions with these labels, as in ``{"duration": "long"}``.
        track: Keep the captions of these tracks, and their videos.
        min_score: Keep the captions with at least this score, and their videos.
        min_duration: Keep videos of at least this many seconds.
        max_duration: Keep videos of at most this many seconds.
        columns: Which columns to give, in this order. The others are neither read nor computed.
        history: In ``seconds``, add the deltas since the reference.
        window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
        stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
        relative_times: In ``windows``, count the times in the text from the window's first second.
        frames: Add this many pictures to each row, as the columns ``frames`` and ``frame_seconds``.
        fps: Add pictures at this rate instead.
        max_frames: With ``fps``, the most pictures in a row. A longer row gets this many, spread over all of it.
        size: The pictures' (width, height), or the length of their long side. By default they keep their size.
        tolerance: Take each picture from wherever in its row, within this many seconds, is quickest to decode.
        sound: Add each row's samples, as the column ``sound``.
        sample_rate: The samples of ``sound`` in a second.
        decoder: The library that decodes the pictures.
        threads: How many threads decode. The default is the number of cores up to 8, or 1 in a DataLoader worker.
        cache: Take the pictures from the frame cache, which has a JPEG of each whole second.
        fetch: Download videos that are missing, when their rows are read.
        on_missing: ``"skip"`` leaves out the rows of unavailable videos, and counts them in the dataset's ``skipped``.
        cache_dir: The folder for a dataset that is not streamed. By default large ones go under ``$KAIROS_HOME``.
        num_proc: How many processes write a large dataset to disk, if it is not streamed.
        revision: A branch, tag or commit of a corpus on the Hub.
        token: A token for the Hub. The default is the one that you logged in with.
        storage_options: Options for the fsspec filesystem of a corpus at a URL.
        offline: Read a published corpus from what was downloaded before.
        videos: Folders of videos that you already have. The default is ``$KAIROS_VIDEOS``.
        fetch_options: The resolution, pace, cookies and proxy with which to download videos.

    Returns:
        A ``Dataset``, or an ``IterableDataset`` when streaming. Without a ``split`` it is a dict of them by split, and
        for a list of splits it is a list.

    Raises:
        InvalidInput: A name is unknown, or the options do not go together.
        CorpusNotFound: There is no corpus of this name.
    """
    table, _, named_domain = (name or "seconds").partition(".")
    view = View.parse(
        table, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
    )
    corpus = open_corpus(
        path,
        revision=revision,
        token=token,
        storage_options=storage_options,
        offline=offline,
        videos=videos,
        fetch_options=fetch_options,
    )
    corpus = corpus.select(domain=named_domain or None).select(
        domain=domain,
        category=category,
        scenario=scenario,
        platform=platform,
        video_ids=video_ids,
        benchmark=benchmark,
        labels=labels,
        track=track,
        min_score=min_score,
        min_duration=min_duration,
        max_duration=max_duration,
    )
    media = media_settings(
        corpus._selection.reader,
        view,
        videos=videos,
        frames=frames,
        fps=fps,
        max_frames=max_frames,
        size=size,
        tolerance=tolerance,
        sample_rate=sample_rate if sound else None,
        decoder=decoder,
        threads=threads,
        cache=cache,
        fetch=fetch,
    )
    cache_root = Path(cache_dir).expanduser().absolute() if cache_dir else None
    loading = Loading(
        corpus,
        view,
        media,
        skips_missing=skips_missing(on_missing),
        seed=shuffle,
        cache=CacheOptions(cache_root, num_proc),
    )
    load = loading.stream if streaming else loading.indexed
    if isinstance(split, list | tuple):
        return [load(each) for each in split]
    return load(split)
