"""Tables and views as true `datasets` objects: in memory, memory-mapped or streamed."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import datasets
import pyarrow as pa

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.cache import note_text, trim_cache, view_cache_folder
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import CorpusChanged, InvalidInput
from kairos_datasets.hashing import text_hash
from kairos_datasets.hf.builder import KairosBuilder
from kairos_datasets.hf.internals import SourceIterable
from kairos_datasets.hf.mixing import dealt_again
from kairos_datasets.hf.shards import Shard, cut_into_shards, shard_count, video_ids_of, video_shares
from kairos_datasets.hf.splits import split_names, videos_by_split
from kairos_datasets.hf.stream_source import StreamSource
from kairos_datasets.hf.streams import Stream

if TYPE_CHECKING:
    from kairos_datasets.hf.media_columns import MediaColumns

# Raise this whenever a view's rows change for the same corpus, so that cached views are built again.
_VIEW_VERSION = 2
_IN_MEMORY_ROWS = 100_000


class CacheOptions(NamedTuple):
    """Where and how a dataset that is not streamed is written."""

    root: Path | None
    num_proc: int | None


def load_stream(
    selection: Selection, view: View, split: str | None, *, seed: int | None, media: MediaColumns | None
) -> datasets.IterableDataset | datasets.IterableDatasetDict:
    """One stream for a ``split``, or else a dict of them. With a ``seed`` the rows are shuffled."""
    if split and "[" in split:
        raise InvalidInput(f"A stream cannot be sliced, as in split={split!r}. Use its `take` and `skip`.")
    selection = selection.held()
    snapshot = cast(Snapshot, selection.reader)
    splits = videos_by_split(selection, view, split)
    features = datasets.Features.from_arrow_schema(view.schema)
    features.update(media.features if media else {})
    skipped = media.skipped if media else Counter[str]()

    def stream_of(name: str | None, shard_slices: Sequence[ShardSlice]) -> Stream:
        shards = _shards(view, shard_slices, seed)
        source = SourceIterable(StreamSource(snapshot, view, shards, shards, seed, media), features)
        info = datasets.DatasetInfo(features=features, dataset_name=view.name)
        return Stream.of(datasets.IterableDataset(source, info, split=name), snapshot, skipped)

    if split is None:
        return datasets.IterableDatasetDict({name: stream_of(name, videos) for name, videos in splits.items()})
    names = split_names(split) or [split]
    if len(names) == 1:
        return stream_of(split, splits[names[0]])
    if seed is not None:
        return stream_of(None, [shard_slice for name in names for shard_slice in splits[name]])
    joined = datasets.concatenate_datasets([stream_of(name, splits[name]) for name in names])
    return Stream.of(joined, snapshot, skipped)


def load_indexed(
    selection: Selection, view: View, split: str | None, cache: CacheOptions
) -> datasets.Dataset | datasets.DatasetDict:
    """One dataset for a ``split``, or else a dict of them. Large ones are written to disk and memory-mapped."""
    selection = selection.held()
    snapshot = cast(Snapshot, selection.reader)
    splits = {name: _shards(view, videos, None) for name, videos in videos_by_split(selection, view, split).items()}
    origin = _VIEW_VERSION, version("kairos-datasets"), snapshot.manifest().digest, selection.row_filter
    key = text_hash(repr((origin, view, view.schema.names, splits)), 32)

    weight = sum(share.weight for shards in splits.values() for shard in shards for share in shard)
    is_small = weight <= _IN_MEMORY_ROWS and "history" not in view.schema.names
    is_sliced = split is not None and "[" in split
    if weight and (is_sliced or cache.root or not is_small):
        return _on_disk(snapshot, view, splits, split, key, cache)
    loaded = {name: _in_memory(snapshot, view, shards, name, key) for name, shards in splits.items()}
    if split is None:
        return datasets.DatasetDict(loaded)
    names = split_names(split) or [split]
    return loaded[names[0]] if len(names) == 1 else datasets.concatenate_datasets([loaded[name] for name in names])


def _shards(view: View, shard_slices: Sequence[ShardSlice], seed: int | None) -> tuple[Shard, ...]:
    shares = video_shares(view, shard_slices, divide=seed is not None)
    shards = cut_into_shards(shares, shard_count(shares))
    return shards if seed is None else dealt_again(shards, seed)


def _in_memory(snapshot: Snapshot, view: View, shards: Sequence[Shard], split: str, key: str) -> datasets.Dataset:
    video_ids = [video_id for shard in shards for video_id in video_ids_of(shard)]
    tables = list(view.batches(snapshot, video_ids))
    rows = pa.concat_tables(tables) if tables else view.schema.empty_table()
    return datasets.Dataset(rows, split=datasets.NamedSplit(split), fingerprint=text_hash(key + split, 32))


def _on_disk(
    snapshot: Snapshot,
    view: View,
    splits: Mapping[str, Sequence[Shard]],
    split: str | None,
    key: str,
    cache: CacheOptions,
) -> datasets.Dataset | datasets.DatasetDict:
    manifest = snapshot.manifest()
    folder = view_cache_folder(snapshot.location, manifest, cache.root)
    builder = KairosBuilder(snapshot, view, splits, cache_dir=str(folder), dataset_name=view.name, config_id=key)
    try:
        note_text(folder, manifest)
        builder.download_and_prepare(num_proc=cache.num_proc)
        trim_cache(keep=folder)
        return builder.as_dataset(split)
    finally:
        # A takedown that came meanwhile found only a part of the view to delete.
        if snapshot.manifest().withheld != manifest.withheld:
            shutil.rmtree(folder, ignore_errors=True)
            raise CorpusChanged(f"A video of {snapshot.name} was taken down while it was being loaded. Load it again.")
