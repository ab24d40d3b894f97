"""The ``seconds`` view: everything known about each second of each video."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import (
    Ints,
    as_array,
    as_numpy,
    cut_into_lists,
    expand,
    group_into_lists,
    members,
    pick,
    pick_runs,
    repeat_text,
)
from kairos_datasets.corpus.timeline import Texts, Timeline

_TEXTS = pa.list_(pa.string())


def _of_frames(line: Timeline, column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return as_array(column) if len(column) == len(line) else pick(column, line.frame_row)


def _lists(line: Timeline, layer: str, values: pa.Array, slots: Ints) -> pa.Array:
    return group_into_lists(values, slots, len(line), null=line.lacks(layer)[line.video])


def _spread(line: Timeline, layer: str, texts: Texts) -> pa.Array:
    rows, slots = expand(texts.starts, texts.stops)
    order = np.argsort(slots, kind="stable")
    return _lists(line, layer, pick_runs(texts.values, rows[order]), slots[order])


def _in_scope(line: Timeline, slots: Ints) -> tuple[Ints, Ints]:
    """The events, at these ascending slots, between each slot's reference and itself; and how many each slot has."""
    earlier = np.concatenate([[0], np.cumsum(np.bincount(slots, minlength=len(line)))])
    lengths = earlier[1:] - (firsts := earlier[line.scope_start])
    return members(firsts, lengths), lengths


def _reference(line: Timeline) -> pa.Array:
    return pick_runs(line.descriptions, np.where(line.reference_slot < 0, -1, line.frame_row[line.reference_slot]))


def _transition(line: Timeline) -> pa.Array:
    rows = np.full(len(line), -1)
    rows[line.transitions.starts] = np.arange(len(line.transitions.starts))
    return pick(line.transitions.values, rows)


def _entities(line: Timeline) -> pa.Array:
    bank = line.chunk.read("entities", ["label", "appearances"])
    appearances = as_array(bank["appearances"])
    entity = as_numpy(pc.list_parent_indices(appearances))
    slot = line.first_slots[line.chunk.owners("entities")[entity]] + as_numpy(appearances.flatten().field("second"))
    order = np.argsort(slot, kind="stable")
    entity, slot = entity[order], slot[order]
    # Knowing where an entity last appeared lets each list name it once.
    by_entity = np.argsort(entity, kind="stable")
    previous = np.full(len(slot), -1)
    previous[by_entity[1:]] = np.where(np.diff(entity[by_entity]) == 0, slot[by_entity[:-1]], -1)
    is_first = previous < line.scope_start[slot]
    events, lengths = _in_scope(line, slot[is_first])
    if (line.reference_slot < 0).any():
        # A second without a reference has a scope of its own, which may lie inside that of later seconds.
        slots = np.repeat(line.slots, lengths)
        is_new = previous[is_first][events] < line.scope_start[slots]
        events, lengths = events[is_new], np.bincount(slots[is_new], minlength=len(line))
    labels = as_array(bank["label"]).take(entity[is_first]).take(events)
    return cut_into_lists(labels, lengths, null=line.lacks("entities")[line.video])


def _history(line: Timeline) -> pa.Array:
    deltas = line.described(references=False)
    events, lengths = _in_scope(line, deltas.starts)
    return cut_into_lists(deltas.values.take(events), lengths, null=line.reference_slot < 0)


def video_column(line: Timeline, name: str, videos: Ints) -> pa.Array:
    """A column that holds one value for each video."""
    if name == "video_id":
        return repeat_text(line.chunk.video_ids, videos)
    if name == "domain":
        return pa.repeat(line.chunk.shard.domain, len(videos))
    return pick_runs(as_array(line.videos[name]), videos)


_COLUMNS: dict[str, tuple[pa.DataType, Callable[[Timeline], pa.Array]]] = {
    "video_id": (pa.string(), lambda line: video_column(line, "video_id", line.video)),
    "domain": (pa.string(), lambda line: video_column(line, "domain", line.video)),
    "category": (pa.string(), lambda line: video_column(line, "category", line.video)),
    "scenario": (pa.string(), lambda line: video_column(line, "scenario", line.video)),
    "second": (pa.int32(), lambda line: pa.array(line.second.astype(np.int32))),
    "shot_id": (pa.int32(), lambda line: pick(line.shots["shot_id"], line.shot_row)),
    "is_reference": (pa.bool_(), lambda line: _of_frames(line, line.frames["is_reference"])),
    "description": (pa.string(), lambda line: _of_frames(line, line.descriptions)),
    "reference": (pa.string(), _reference),
    "reference_second": (pa.int32(), lambda line: pick(pa.array(line.second.astype(np.int32)), line.reference_slot)),
    "transition": (pa.string(), _transition),
    "entities": (_TEXTS, _entities),
    "speech": (_TEXTS, lambda line: _spread(line, "speech", line.speech)),
    "ambient": (_TEXTS, lambda line: _spread(line, "ambient", line.ambient)),
    "captions": (_TEXTS, lambda line: _spread(line, "captions", line.captions)),
    "history": (_TEXTS, _history),
}
SECONDS_SCHEMA = pa.schema([(name, arrow_type) for name, (arrow_type, _) in _COLUMNS.items()])


def build_seconds(line: Timeline, columns: Sequence[str]) -> pa.Table:
    return pa.table({name: _COLUMNS[name][1](line) for name in columns})
