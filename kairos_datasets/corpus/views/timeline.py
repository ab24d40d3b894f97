"""A shard slice's annotations laid on one axis of seconds, from which both views are cut.

A *slot* numbers the seconds of all the slice's videos one after another. Every property is read or computed on first
use, so a view touches only the columns that it needs. Polars stays out of here: it hangs in forked DataLoader workers.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Bools, Floats, Ints, as_array, as_numpy, expand, offsets_of
from kairos_datasets.corpus.read.shard_slice import ShardSlice


class Texts(NamedTuple):
    """Texts in time order, each holding for a half-open range of slots."""

    starts: Ints
    stops: Ints
    values: pa.Array


def count_seconds(durations: Floats) -> Ints:
    """How many whole seconds, counted from 0, start before each time. An unknown time has none."""
    counts: Ints = np.ceil(np.nan_to_num(durations)).astype(np.int64)
    return counts


def has_layer(column: pa.ChunkedArray, *layers: str) -> Bools:
    """For each row of the ``layers`` column, whether it lists any of these."""
    entries = as_array(column)
    matches = as_numpy(pc.is_in(entries.flatten().field("layer"), pa.array(layers)))
    rows = as_numpy(pc.list_parent_indices(entries))[matches]
    present: Bools = np.bincount(rows, minlength=len(entries)) > 0
    return present


class Timeline:
    def __init__(self, shard_slice: ShardSlice, durations: Floats) -> None:
        self.shard_slice = shard_slice
        self.durations = durations
        # For each video, its number of seconds and its first slot.
        self.second_counts = count_seconds(durations)
        self.first_slots = offsets_of(self.second_counts)
        # For each slot, the number of its video and its second within that.
        self.video, self.second = expand(np.zeros_like(self.second_counts), self.second_counts)
        self.slots = np.arange(len(self.video))

    def __len__(self) -> int:
        return len(self.slots)

    @cached_property
    def videos(self) -> pa.Table:
        return self.shard_slice.read("videos", ["category", "scenario", "layers"])

    def lacks(self, *layers: str) -> Bools:
        """For each video, whether none of these layers was annotated."""
        return ~has_layer(self.videos["layers"], *layers)

    @cached_property
    def frames(self) -> pa.Table:
        return self.shard_slice.read("frames", ["second", "shot_id", "is_reference"])

    @cached_property
    def descriptions(self) -> pa.Array:
        return as_array(self.shard_slice.read("frames", ["description"])["description"])

    @cached_property
    def frame_slots(self) -> Ints:
        """For each row of ``frames``, its slot."""
        slots: Ints = self.first_slots[self.shard_slice.owners("frames")] + as_numpy(self.frames["second"])
        return slots

    @cached_property
    def frame_row(self) -> Ints:
        """For each slot, its row of ``frames``, or -1."""
        rows = np.full(len(self), -1)
        rows[self.frame_slots] = np.arange(len(self.frame_slots))
        return rows

    @cached_property
    def shots(self) -> pa.Table:
        return self.shard_slice.read("shots", ["shot_id", "start", "end"])

    @cached_property
    def shot_row(self) -> Ints:
        """For each slot, the row of ``shots`` that its annotation names, else the one on screen, or -1."""
        rows = np.full(len(self), -1)
        owners = self.shard_slice.owners("shots")
        starts = self.first_slots[owners] + count_seconds(as_numpy(self.shots["start"]))
        stops = self.first_slots[owners] + count_seconds(as_numpy(self.shots["end"]))
        shots_on_screen, slots = expand(starts, stops)
        rows[slots] = shots_on_screen

        shot_ids = as_numpy(self.frames["shot_id"], null=-1)
        names_a_shot = shot_ids >= 0
        slots = self.frame_slots[names_a_shot]
        # A video's number and a shot's id make one key, by which the shots are already sorted.
        shot_keys = owners << 32 | as_numpy(self.shots["shot_id"])
        named_keys = self.video[slots] << 32 | shot_ids[names_a_shot]
        rows[slots] = np.searchsorted(shot_keys, named_keys)
        return rows

    @cached_property
    def shot_openings(self) -> Ints:
        """The first slot of each shot that holds one."""
        return np.flatnonzero((self.shot_row >= 0) & (np.diff(self.shot_row, prepend=-1) != 0))

    @cached_property
    def reference_slot(self) -> Ints:
        """For each slot, the slot of the reference that governs it, or -1."""
        references = self.frame_slots[as_numpy(self.frames["is_reference"])]
        latest = np.full(len(self), -1)
        latest[references] = references
        latest = np.maximum.accumulate(latest)
        unannotated = self.frame_row < 0
        if unannotated.any():
            # Nothing says that such a second still shows the same scene, unless the shots do.
            in_same_shot = (self.shot_row >= 0) & (self.shot_row == self.shot_row[latest])
            latest[unannotated & ~in_same_shot] = -1
        return latest

    @cached_property
    def scope_start(self) -> Ints:
        """The first slot whose annotation bears on each slot."""
        return np.where(self.reference_slot < 0, self.slots, self.reference_slot)

    def described(self, *, references: bool) -> Texts:
        """The references, or the deltas that say something."""
        wanted = as_numpy(self.frames["is_reference"]) == references
        has_text = as_numpy(pc.binary_length(self.descriptions)) > 0
        rows = np.flatnonzero(wanted & has_text)
        slots = self.frame_slots[rows]
        return Texts(slots, slots + 1, self.descriptions.take(rows))

    @cached_property
    def transitions(self) -> Texts:
        column = as_array(self.shard_slice.read("shots", ["transition"])["transition"])
        texts = column.take(self.shot_row[self.shot_openings])
        slots = self.shot_openings[as_numpy(texts.is_valid())]
        return Texts(slots, slots + 1, texts.drop_null())

    @cached_property
    def _audio(self) -> pa.Table:
        return self.shard_slice.read("audio", ["kind", "start", "end", "text"])

    @cached_property
    def speech(self) -> Texts:
        """A sentence belongs to one second only, so that it is not repeated."""
        starts, _, values = self._audio_of_kind("speech")
        return Texts(starts, starts + 1, values)

    @cached_property
    def ambient(self) -> Texts:
        return self._audio_of_kind("ambient")

    @cached_property
    def captions(self) -> Texts:
        captions = self.shard_slice.read("captions", ["start", "end", "text"])
        return self._on_slots(captions, self.shard_slice.owners("captions"))

    def _audio_of_kind(self, kind: str) -> Texts:
        wanted = as_numpy(pc.equal(self._audio["kind"], kind))
        return self._on_slots(self._audio.filter(wanted), self.shard_slice.owners("audio")[wanted])

    def _on_slots(self, spans: pa.Table, owners: Ints) -> Texts:
        """Give each span the whole seconds inside it, or else the second in which it starts."""
        start_s = as_numpy(spans["start"])
        first = count_seconds(start_s)
        stop = count_seconds(as_numpy(spans["end"]))
        holds_a_second = first < stop
        starting_second = np.minimum(start_s.astype(np.int64), self.second_counts[owners] - 1)
        first = np.where(holds_a_second, first, starting_second)
        stop = np.where(holds_a_second, stop, starting_second + 1)
        return Texts(self.first_slots[owners] + first, self.first_slots[owners] + stop, as_array(spans["text"]))
