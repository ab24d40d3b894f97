"""The ``seconds`` view: everything known about each second of each video."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import (
    Bools,
    Ints,
    as_array,
    as_numpy,
    bytes_between,
    cut_into_lists,
    expand,
    group_into_lists,
    members,
    pick,
    pick_runs,
    repeat_text,
)
from kairos_datasets.corpus.views.timeline import Texts, Timeline

_TEXTS = pa.list_(pa.string())
SECONDS_SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "domain": pa.string(),
        "category": pa.string(),
        "scenario": pa.string(),
        "second": pa.int32(),
        "shot_id": pa.int32(),
        "is_reference": pa.bool_(),
        "description": pa.string(),
        "reference": pa.string(),
        "reference_second": pa.int32(),
        "transition": pa.string(),
        "entities": _TEXTS,
        "speech": _TEXTS,
        "ambient": _TEXTS,
        "captions": _TEXTS,
        "history": _TEXTS,
    }
)


def _per_slot(timeline: Timeline, column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column of ``frames``, with null for the seconds that are not annotated."""
    if len(column) == len(timeline):
        return as_array(column)
    return pick(column, timeline.frame_row)


def _texts_per_slot(timeline: Timeline, layer: str, texts: Texts) -> pa.Array:
    """For each slot, the list of the texts that hold then, or null if its video lacks the layer."""
    rows, slots = expand(texts.starts, texts.stops)
    order = np.argsort(slots, kind="stable")
    values = pick_runs(texts.values, rows[order])
    return group_into_lists(values, slots[order], len(timeline), null=timeline.lacks(layer)[timeline.video])


class _SinceReference(NamedTuple):
    """A column whose lists hold the events since each slot's reference.

    It may grow with the square of their number, so its lists are made only for the rows that are asked for.
    """

    values: pa.Array
    """For each event."""
    firsts: Ints
    """For each slot, its first event."""
    lengths: Ints
    """For each slot, how many events it has."""
    null: Bools
    previous: Ints | None = None
    """For each event, the last slot before it with the same value, where a list could otherwise name that twice."""

    @classmethod
    def of(cls, timeline: Timeline, values: pa.Array, slots: Ints, null: Bools, previous: Ints | None = None) -> Self:
        """From events at ascending ``slots``."""
        events_per_slot = np.bincount(slots, minlength=len(timeline))
        events_before = np.concatenate([[0], np.cumsum(events_per_slot)])
        firsts = events_before[timeline.scope_start]
        return cls(values, firsts, events_before[1:] - firsts, null, previous)

    @property
    def sizes_bytes(self) -> Ints:
        return bytes_between(self.values, self.firsts, self.firsts + self.lengths)

    def lists(self, timeline: Timeline, rows: slice) -> pa.Array:
        lengths = self.lengths[rows]
        events = members(self.firsts[rows], lengths)
        if self.previous is not None:
            owners = np.repeat(np.arange(len(lengths)), lengths)
            is_new = self.previous[events] < timeline.scope_start[rows][owners]
            events = events[is_new]
            lengths = np.bincount(owners[is_new], minlength=len(lengths))
        return cut_into_lists(self.values.take(events), lengths, null=self.null[rows])


def _reference(timeline: Timeline) -> pa.Array:
    rows = np.where(timeline.reference_slot < 0, -1, timeline.frame_row[timeline.reference_slot])
    return pick_runs(timeline.descriptions, rows)


def _transition(timeline: Timeline) -> pa.Array:
    rows = np.full(len(timeline), -1)
    rows[timeline.transitions.starts] = np.arange(len(timeline.transitions.starts))
    return pick(timeline.transitions.values, rows)


def _entities(timeline: Timeline) -> _SinceReference:
    bank = timeline.shard_slice.read("entities", ["label", "appearances"])
    appearances = as_array(bank["appearances"])
    # For each appearance, its row of the bank and its slot.
    entities = as_numpy(pc.list_parent_indices(appearances))
    videos = timeline.shard_slice.owners("entities")[entities]
    slots = timeline.first_slots[videos] + as_numpy(appearances.flatten().field("second"))
    order = np.argsort(slots, kind="stable")
    entities = entities[order]
    slots = slots[order]
    # Knowing where an entity last appeared lets each list name it once.
    previous = _previous_slots(entities, slots)
    is_first = previous < timeline.scope_start[slots]
    labels = as_array(bank["label"]).take(entities[is_first])
    # A second without a reference has a scope of its own, which may lie inside that of later seconds.
    may_repeat = (timeline.reference_slot < 0).any()
    null = timeline.lacks("entities")[timeline.video]
    return _SinceReference.of(timeline, labels, slots[is_first], null, previous[is_first] if may_repeat else None)


def _previous_slots(entities: Ints, slots: Ints) -> Ints:
    """For appearances in time order, the slot of the same entity's appearance before, or -1."""
    by_entity = np.argsort(entities, kind="stable")
    is_same_entity = np.diff(entities[by_entity]) == 0
    previous = np.full(len(slots), -1)
    previous[by_entity[1:]] = np.where(is_same_entity, slots[by_entity[:-1]], -1)
    return previous


def _history(timeline: Timeline) -> _SinceReference:
    deltas = timeline.described(references=False)
    return _SinceReference.of(timeline, deltas.values, deltas.starts, null=timeline.reference_slot < 0)


def video_column(timeline: Timeline, name: str, videos: Ints) -> pa.Array:
    """A column that holds one value for each video."""
    if name == "video_id":
        return repeat_text(timeline.shard_slice.video_ids, videos)
    if name == "domain":
        return pa.repeat(timeline.shard_slice.shard.domain, len(videos))
    return pick_runs(as_array(timeline.videos[name]), videos)


def _column(timeline: Timeline, name: str) -> pa.Array | _SinceReference:
    match name:
        case "second":
            return pa.array(timeline.second.astype(np.int32))
        case "shot_id":
            return pick(timeline.shots["shot_id"], timeline.shot_row)
        case "is_reference":
            return _per_slot(timeline, timeline.frames["is_reference"])
        case "description":
            return _per_slot(timeline, timeline.descriptions)
        case "reference":
            return _reference(timeline)
        case "reference_second":
            return pick(pa.array(timeline.second.astype(np.int32)), timeline.reference_slot)
        case "transition":
            return _transition(timeline)
        case "entities":
            return _entities(timeline)
        case "speech":
            return _texts_per_slot(timeline, "speech", timeline.speech)
        case "ambient":
            return _texts_per_slot(timeline, "ambient", timeline.ambient)
        case "captions":
            return _texts_per_slot(timeline, "captions", timeline.captions)
        case "history":
            return _history(timeline)
        case _:
            return video_column(timeline, name, timeline.video)


class Seconds:
    """The view's rows of one timeline, any stretch of which can be had at the cost of that stretch."""

    def __init__(self, timeline: Timeline, columns: Sequence[str]) -> None:
        self._timeline = timeline
        self._columns = {name: _column(timeline, name) for name in columns}

    def __len__(self) -> int:
        return len(self._timeline)

    def __getitem__(self, rows: slice) -> pa.Table:
        arrays = {}
        for name, column in self._columns.items():
            arrays[name] = column.lists(self._timeline, rows) if isinstance(column, _SinceReference) else column[rows]
        return pa.table(arrays)

    @property
    def sizes_bytes(self) -> Ints:
        """What each row takes beyond that which is already in memory."""
        sizes_bytes = np.zeros(len(self), np.int64)
        for column in self._columns.values():
            if isinstance(column, _SinceReference):
                sizes_bytes += column.sizes_bytes
        return sizes_bytes
