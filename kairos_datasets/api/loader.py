"""``load_dataset``: tables and views as true `datasets` objects."""

import hashlib
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Unpack

import datasets
import numpy as np
import pyarrow as pa

from kairos_datasets.api.builder import KairosBuilder
from kairos_datasets.api.corpus import CorpusName, open_corpus
from kairos_datasets.corpus.chunk import Chunk
from kairos_datasets.corpus.folder import DEFAULT_NAME, Folder
from kairos_datasets.corpus.selection import Filters
from kairos_datasets.corpus.view import VIEWS, View, ViewOptions
from kairos_datasets.corpus.view_cache import view_cache_folder
from kairos_datasets.errors import unknown_choice

# Raise this whenever a view's rows change for the same corpus, so that cached views are built again.
_VIEW_VERSION = 1
_IN_MEMORY_ROWS = 100_000
_MIN_SHARDS = 32
# Resuming computes the current shard again from its start.
_SHARD_ROWS = 200_000


class LoadOptions(Filters, ViewOptions, total=False):
    """``split`` is also a parameter of its own."""


def load_dataset(
    path: CorpusName = DEFAULT_NAME,
    name: str | None = None,
    *,
    streaming: bool = False,
    revision: str | None = None,
    **options: Unpack[LoadOptions],
) -> Any:
    """Load a table or view of a corpus as `datasets` would: one dataset for a ``split``, or else a dict of them.

    Args:
        path: A corpus folder. ``"kairos"`` is ``$KAIROS_CORPUS`` or ``./kairos``; ``"kairos-sample"`` is built in.
        name: ``seconds`` (the default), ``windows`` or a table, optionally with a domain, as in ``"qa.sports"``.
        streaming: Compute rows while iterating, with nothing cached.
        split: A name, ``"train+test"``, ``"all"``, a list of those or, unless streaming, a slice like ``"train[:10]"``.
        domain, category, scenario, platform, video_ids: One name or several.
        min_duration, max_duration: In seconds.
        columns, history, window, stride, relative_times: What the rows hold; see docs/loading.md.
    """
    for option in options.keys() - LoadOptions.__annotations__.keys():
        raise unknown_choice("option", option, LoadOptions.__annotations__)
    settings: dict[str, Any] = dict(options)
    split = settings.pop("split", None)
    if isinstance(split, list | tuple):
        each: Any = ({**settings, "split": one} for one in split)
        return [load_dataset(path, name, streaming=streaming, revision=revision, **one) for one in each]
    name, _, domain = (name or "seconds").partition(".")
    view = View.parse(name, **{key: settings.pop(key) for key in ViewOptions.__annotations__ if key in settings})
    selection = open_corpus(path, revision=revision).select(**settings).select(domain=domain or None)._selection
    split = None if split is None else str(split).lower()
    wanted = re.findall(r"(\w+)\s*(?:\[[^\]]*\])?", split) if split not in (None, "all") else None
    manifest = selection.folder.manifest()
    chunks = selection.narrow(split=wanted).chunks(manifest)

    by_split: dict[str, list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        if len(chunk := chunk[view.weights(chunk) > 0]):
            by_split["everything" if split == "all" else chunk.shard.split].append(chunk)
    if not by_split:
        warnings.warn(_why_empty(view, chunks), stacklevel=2)
    names = ["everything"] if split == "all" else wanted or list(by_split) or [shard.split for shard in manifest.shards]
    names = sorted(set(names), key=lambda name: (name != "train", name))
    shards = {name: _stream_shards(view, by_split[name]) for name in names}
    split = "everything" if split == "all" else split

    settings_key = repr((_VIEW_VERSION, version("kairos-datasets"), manifest.digest, view, view.schema.names, shards))
    key = hashlib.sha256(settings_key.encode()).hexdigest()[:32]
    is_small = (
        sum(view.weights(chunk).sum() for chunk in chunks) <= _IN_MEMORY_ROWS and "history" not in view.schema.names
    )
    if not streaming and ((is_small and "[" not in (split or "")) or not by_split or not any(shards.values())):
        loaded = {name: _in_memory(selection.folder, view, shards[name], name, key) for name in names}
        if split is None:
            return datasets.DatasetDict(loaded)
        return (
            loaded[names[0]]
            if len(names) == 1
            else datasets.concatenate_datasets([loaded[name] for name in wanted or ()])
        )
    cache_dir = view_cache_folder(selection.folder, manifest)
    builder = KairosBuilder(selection.folder, view, shards, cache_dir=str(cache_dir), dataset_name=name, config_id=key)
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare()
    return builder.as_dataset(split)


def _stream_shards(view: View, chunks: Sequence[Chunk]) -> list[tuple[str, ...]]:
    """Runs of whole videos with about equal rows. Their number is a power of two, which most node counts divide."""
    video_ids = [video_id for chunk in chunks for video_id in chunk.video_ids]
    if not video_ids:
        return [()]
    reached = np.cumsum(np.concatenate([view.weights(chunk) for chunk in chunks]))
    count = 1 << (min(len(video_ids), max(_MIN_SHARDS, 2 * int(reached[-1]) // _SHARD_ROWS)).bit_length() - 1)
    steps = np.arange(1, count)
    cuts = np.searchsorted(reached, reached[-1] * steps / count, side="right")
    # One long video must not leave a shard beside it empty.
    cuts = np.clip(np.maximum.accumulate(cuts - steps), 0, len(video_ids) - count) + steps
    return [tuple(part) for part in np.split(np.array(video_ids, object), cuts)]


def _in_memory(folder: Folder, view: View, shards: list[tuple[str, ...]], split: str, key: str) -> datasets.Dataset:
    batches = list(view.batches(folder, [video_id for shard in shards for video_id in shard]))
    table = pa.concat_tables(batches) if batches else view.schema.empty_table()
    return datasets.Dataset(
        table, split=datasets.NamedSplit(split), fingerprint=hashlib.sha256((key + split).encode()).hexdigest()[:32]
    )


def _why_empty(view: View, chunks: Sequence[Chunk]) -> str:
    if not chunks:
        return "No video matches the selection, so the dataset is empty."
    tables = ", ".join(dict.fromkeys(name for chunk in chunks for name in chunk.shard.files if name != "summary"))
    lack = "shots" if view.window == "shot" else "a known duration" if view.name in VIEWS else f"rows in {view.name!r}"
    return f"None of the selected videos has {lack}, so {view.name!r} is empty. Tables with rows: {tables}."
