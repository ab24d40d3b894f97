"""The ``seconds`` view: everything known about each second of each video."""

from collections.abc import Callable, Sequence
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


def _of_frames(line: Timeline, column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return as_array(column) if len(column) == len(line) else pick(column, line.frame_row)


def _lists(line: Timeline, layer: str, values: pa.Array, slots: Ints) -> pa.Array:
    return group_into_lists(values, slots, len(line), null=line.lacks(layer)[line.video])


def _spread(line: Timeline, layer: str, texts: Texts) -> pa.Array:
    rows, slots = expand(texts.starts, texts.stops)
    order = np.argsort(slots, kind="stable")
    return _lists(line, layer, pick_runs(texts.values, rows[order]), slots[order])


class _Gathered(NamedTuple):
    """A column whose lists hold the events since each slot's reference. It may grow with the square of their number."""

    values: pa.Array
    firsts: Ints
    lengths: Ints
    """For each slot, its first event and how many it has."""
    null: Bools
    previous: Ints | None = None
    """For each event, the last slot before it with the same value, where a list could otherwise name that twice."""

    @classmethod
    def of(cls, line: Timeline, values: pa.Array, slots: Ints, null: Bools, previous: Ints | None = None) -> Self:
        """From events at ascending ``slots``."""
        earlier = np.concatenate([[0], np.cumsum(np.bincount(slots, minlength=len(line)))])
        firsts = earlier[line.scope_start]
        return cls(values, firsts, earlier[1:] - firsts, null, previous)

    @property
    def sizes_bytes(self) -> Ints:
        return bytes_between(self.values, self.firsts, self.firsts + self.lengths)

    def lists(self, line: Timeline, rows: slice) -> pa.Array:
        lengths = self.lengths[rows]
        events = members(self.firsts[rows], lengths)
        if self.previous is not None:
            owners = np.repeat(np.arange(len(lengths)), lengths)
            is_new = self.previous[events] < line.scope_start[rows][owners]
            events, lengths = events[is_new], np.bincount(owners[is_new], minlength=len(lengths))
        return cut_into_lists(self.values.take(events), lengths, null=self.null[rows])


def _reference(line: Timeline) -> pa.Array:
    return pick_runs(line.descriptions, np.where(line.reference_slot < 0, -1, line.frame_row[line.reference_slot]))


def _transition(line: Timeline) -> pa.Array:
    rows = np.full(len(line), -1)
    rows[line.transitions.starts] = np.arange(len(line.transitions.starts))
    return pick(line.transitions.values, rows)


def _entities(line: Timeline) -> _Gathered:
    bank = line.shard_slice.read("entities", ["label", "appearances"])
    appearances = as_array(bank["appearances"])
    entity = as_numpy(pc.list_parent_indices(appearances))
    slot = line.first_slots[line.shard_slice.owners("entities")[entity]] + as_numpy(
        appearances.flatten().field("second")
    )
    order = np.argsort(slot, kind="stable")
    entity, slot = entity[order], slot[order]
    # Knowing where an entity last appeared lets each list name it once.
    by_entity = np.argsort(entity, kind="stable")
    previous = np.full(len(slot), -1)
    previous[by_entity[1:]] = np.where(np.diff(entity[by_entity]) == 0, slot[by_entity[:-1]], -1)
    is_first = previous < line.scope_start[slot]
    labels = as_array(bank["label"]).take(entity[is_first])
    # A second without a reference has a scope of its own, which may lie inside that of later seconds.
    may_repeat = (line.reference_slot < 0).any()
    null = line.lacks("entities")[line.video]
    return _Gathered.of(line, labels, slot[is_first], null, previous[is_first] if may_repeat else None)


def _history(line: Timeline) -> _Gathered:
    deltas = line.described(references=False)
    return _Gathered.of(line, deltas.values, deltas.starts, line.reference_slot < 0)


def video_column(line: Timeline, name: str, videos: Ints) -> pa.Array:
    """A column that holds one value for each video."""
    if name == "video_id":
        return repeat_text(line.shard_slice.video_ids, videos)
    if name == "domain":
        return pa.repeat(line.shard_slice.shard.domain, len(videos))
    return pick_runs(as_array(line.videos[name]), videos)


_COLUMNS: dict[str, tuple[pa.DataType, Callable[[Timeline], pa.Array | _Gathered]]] = {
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


class Seconds:
    """The view's rows of one timeline, any stretch of which can be had at the cost of that stretch."""

    def __init__(self, line: Timeline, columns: Sequence[str]) -> None:
        self._line = line
        self._columns = {name: _COLUMNS[name][1](line) for name in columns}

    def __len__(self) -> int:
        return len(self._line)

    def __getitem__(self, rows: slice) -> pa.Table:
        return pa.table(
            {
                name: column.lists(self._line, rows) if isinstance(column, _Gathered) else column[rows]
                for name, column in self._columns.items()
            }
        )

    @property
    def sizes_bytes(self) -> Ints:
        """What each row takes beyond that which is already in memory."""
        sizes = (column.sizes_bytes for column in self._columns.values() if isinstance(column, _Gathered))
        return sum(sizes, np.zeros(len(self), np.int64))
