"""Tables and views as true `datasets` objects: in memory, memory-mapped or streamed."""

import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.cache import note_text, view_cache_folder
from kairos_datasets.corpus.views.view import VIEWS, View
from kairos_datasets.errors import CorpusChanged
from kairos_datasets.hashing import text_hash
from kairos_datasets.hf.builder import KairosBuilder
from kairos_datasets.hf.streams import Stream

# Raise this whenever a view's rows change for the same corpus, so that cached views are built again.
_VIEW_VERSION = 1
_IN_MEMORY_ROWS = 100_000
_MIN_SHARDS = 32
# Resuming computes the current shard again from its start.
_SHARD_ROWS = 200_000


def split_names(split: object) -> list[str] | None:
    text = str(split).lower()
    return None if split is None or text == "all" else re.findall(r"(\w+)\s*(?:\[[^\]]*\])?", text)


def load_rows(selection: Selection, view: View, split: Any, streaming: bool) -> Any:
    split = None if split is None else str(split).lower()
    wanted = split_names(split)
    snapshot = Snapshot.of(selection.reader)
    manifest = snapshot.manifest()
    shard_slices = replace(selection, reader=snapshot).narrow(split=wanted).shard_slices(manifest)

    by_split: dict[str, list[ShardSlice]] = defaultdict(list)
    for shard_slice in shard_slices:
        if len(shard_slice := shard_slice[view.weights(shard_slice) > 0]):
            by_split["everything" if split == "all" else shard_slice.shard.split].append(shard_slice)
    if not by_split:
        warnings.warn(_why_empty(view, shard_slices), stacklevel=2)
    names = ["everything"] if split == "all" else wanted or list(by_split) or [shard.split for shard in manifest.shards]
    names = sorted(set(names), key=lambda name: (name != "train", name))
    shards = {name: _stream_shards(view, by_split[name]) for name in names}
    split = "everything" if split == "all" else split

    settings_key = repr((_VIEW_VERSION, version("kairos-datasets"), manifest.digest, view, view.schema.names, shards))
    key = text_hash(settings_key, 32)
    is_small = (
        sum(view.weights(shard_slice).sum() for shard_slice in shard_slices) <= _IN_MEMORY_ROWS
        and "history" not in view.schema.names
    )
    if not streaming and ((is_small and "[" not in (split or "")) or not by_split or not any(shards.values())):
        loaded = {name: _in_memory(snapshot, view, shards[name], name, key) for name in names}
        if split is None:
            return datasets.DatasetDict(loaded)
        return (
            loaded[names[0]]
            if len(names) == 1
            else datasets.concatenate_datasets([loaded[name] for name in wanted or ()])
        )
    cache_dir = view_cache_folder(snapshot.location, manifest)
    builder = KairosBuilder(snapshot, view, shards, cache_dir=str(cache_dir), dataset_name=view.name, config_id=key)
    if streaming:
        streams = builder.as_streaming_dataset(split)
        if split is None:
            return datasets.IterableDatasetDict({name: Stream.guarding(streams[name], snapshot) for name in streams})
        return Stream.guarding(streams, snapshot)
    try:
        note_text(cache_dir, manifest)
        builder.download_and_prepare()
        return builder.as_dataset(split)
    finally:
        # A takedown that came meanwhile found only a part of the view to delete.
        if snapshot.manifest().withheld != manifest.withheld:
            shutil.rmtree(cache_dir, ignore_errors=True)
            raise CorpusChanged(f"A video of {snapshot.name} was taken down while it was being loaded. Load it again.")


def _stream_shards(view: View, shard_slices: Sequence[ShardSlice]) -> list[tuple[str, ...]]:
    """Runs of whole videos with about equal rows. Their number is a power of two, which most node counts divide."""
    video_ids = [video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids]
    if not video_ids:
        return [()]
    reached = np.cumsum(np.concatenate([view.weights(shard_slice) for shard_slice in shard_slices]))
    count = 1 << (min(len(video_ids), max(_MIN_SHARDS, 2 * int(reached[-1]) // _SHARD_ROWS)).bit_length() - 1)
    steps = np.arange(1, count)
    cuts = np.searchsorted(reached, reached[-1] * steps / count, side="right")
    # One long video must not leave a shard beside it empty.
    cuts = np.clip(np.maximum.accumulate(cuts - steps), 0, len(video_ids) - count) + steps
    return [tuple(part) for part in np.split(np.array(video_ids, object), cuts)]


def _in_memory(
    reader: CorpusReader, view: View, shards: list[tuple[str, ...]], split: str, key: str
) -> datasets.Dataset:
    batches = list(view.batches(reader, [video_id for shard in shards for video_id in shard]))
    table = pa.concat_tables(batches) if batches else view.schema.empty_table()
    return datasets.Dataset(table, split=datasets.NamedSplit(split), fingerprint=text_hash(key + split, 32))


def _why_empty(view: View, shard_slices: Sequence[ShardSlice]) -> str:
    if not shard_slices:
        return "No video matches the selection, so the dataset is empty."
    tables = ", ".join(
        dict.fromkeys(name for shard_slice in shard_slices for name in shard_slice.shard.files if name != "summary")
    )
    lack = "shots" if view.window == "shot" else "a known duration" if view.name in VIEWS else f"rows in {view.name!r}"
    return f"None of the selected videos has {lack}, so {view.name!r} is empty. Tables with rows: {tables}."
