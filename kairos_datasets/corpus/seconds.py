"""The ``seconds`` view: everything known about each second of each video."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Ints, as_array, as_numpy, expand, group_into_lists, pick, repeat_text
from kairos_datasets.corpus.timeline import Texts, Timeline

_TEXTS = pa.list_(pa.string())


def _of_frames(line: Timeline, column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return as_array(column) if len(column) == len(line) else pick(column, line.frame_row)


def _lists(line: Timeline, layer: str, values: pa.Array, slots: Ints) -> pa.Array:
    return group_into_lists(values, slots, len(line), null=line.lacks(layer)[line.video])


def _spread(line: Timeline, layer: str, texts: Texts) -> pa.Array:
    rows, slots = expand(texts.starts, texts.stops)
    order = np.argsort(slots, kind="stable")
    return _lists(line, layer, texts.values.take(rows[order]), slots[order])


def _in_scope(line: Timeline, event_slots: Ints) -> tuple[Ints, Ints]:
    """Pairs of a slot and an event that lies between the slot's reference and the slot itself."""
    earlier = np.concatenate([[0], np.cumsum(np.bincount(event_slots, minlength=len(line)))])
    return expand(earlier[line.scope_start], earlier[1:])


def _reference(line: Timeline) -> pa.Array:
    return pick(line.descriptions, np.where(line.reference_slot < 0, -1, line.frame_row[line.reference_slot]))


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
    slots, events = _in_scope(line, slot)
    is_first = previous[events] < line.scope_start[slots]
    return _lists(line, "entities", as_array(bank["label"]).take(entity[events[is_first]]), slots[is_first])


def _history(line: Timeline) -> pa.Array:
    deltas = line.described(references=False)
    slots, events = _in_scope(line, deltas.starts)
    return group_into_lists(deltas.values.take(events), slots, len(line), null=line.reference_slot < 0)


def video_column(line: Timeline, name: str, videos: Ints) -> pa.Array:
    """A column that holds one value for each video."""
    if name == "video_id":
        return repeat_text(line.chunk.video_ids, videos)
    if name == "domain":
        return pa.repeat(line.chunk.shard.domain, len(videos))
    return as_array(line.videos[name]).take(videos)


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
