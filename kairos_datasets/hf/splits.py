"""What a ``split`` argument asks for."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.view import VIEWS, View

# What `split="all"` is called in a dataset, since `datasets` reserves that name.
EVERYTHING = "everything"


def split_names(split: str | None) -> list[str] | None:
    """The splits in a text such as ``"train[:10]+test"``, or None for all of them."""
    if split is None or split == EVERYTHING:
        return None
    return re.findall(r"(\w+)\s*(?:\[[^\]]*\])?", split)


def videos_by_split(selection: Selection, view: View, split: str | None) -> dict[str, list[ShardSlice]]:
    """The selected videos that have rows, in each split that is asked for. Train comes first."""
    named = split_names(split)
    selected = selection.narrow(split=named).shard_slices()
    with_rows = defaultdict(list)
    for shard_slice in selected:
        shard_slice = shard_slice[view.weights(shard_slice) > 0]
        if len(shard_slice):
            with_rows[EVERYTHING if split == EVERYTHING else shard_slice.shard.split].append(shard_slice)
    if not with_rows:
        warnings.warn(_why_empty(view, selected), stacklevel=2)
    if split == EVERYTHING:
        names = {EVERYTHING}
    else:
        names = set(named or with_rows or (shard.split for shard in selection.reader.manifest().shards))
    return {name: with_rows[name] for name in sorted(names, key=lambda name: (name != "train", name))}


def _why_empty(view: View, selected: Sequence[ShardSlice]) -> str:
    if not selected:
        return "No video matches the selection, so the dataset is empty."
    if view.window == "shot":
        needed = "shots"
    elif view.name in VIEWS:
        needed = "a known duration"
    else:
        needed = f"rows in {view.name!r}"
    tables = dict.fromkeys(name for each in selected for name in each.shard.files if name != "summary")
    return (
        f"None of the selected videos has {needed}, so {view.name!r} is empty. Tables with rows: {', '.join(tables)}."
    )
