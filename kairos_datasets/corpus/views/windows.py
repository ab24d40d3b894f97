"""The ``windows`` view: clips, each with a text that can be read without the rest of the video."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import (
    Floats,
    Ints,
    as_numpy,
    bytes_between,
    expand,
    group_into_lists,
    pick,
    repeat_text,
)
from kairos_datasets.corpus.views.seconds import video_column
from kairos_datasets.corpus.views.timeline import Texts, Timeline

WindowLength = int | Literal["shot"]
WINDOWS_SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "domain": pa.string(),
        "category": pa.string(),
        "scenario": pa.string(),
        "window_id": pa.int32(),
        "start": pa.float64(),
        "end": pa.float64(),
        "text": pa.string(),
    }
)


class _Bounds(NamedTuple):
    """Each window's half-open range of slots, ascending at both ends, and the times that it stands for."""

    first: Ints
    stop: Ints
    start_s: Floats
    end_s: Floats


class Windows:
    """The view's rows of one timeline, any stretch of which can be had at the cost of that stretch."""

    def __init__(
        self,
        timeline: Timeline,
        columns: Sequence[str],
        *,
        length: WindowLength,
        stride: int | None,
        relative_times: bool,
    ) -> None:
        bounds = _by_shot(timeline) if length == "shot" else _fixed(timeline, length, stride or length)
        self._count = len(bounds.first)
        self._names = columns
        self._columns = {name: _column(timeline, bounds, name) for name in columns if name != "text"}
        self._text = _TextColumn(timeline, bounds, relative_times) if "text" in columns else None

    def __getitem__(self, rows: slice) -> pa.Table:
        columns = {name: column[rows] for name, column in self._columns.items()}
        if self._text:
            columns["text"] = self._text.of(rows)
        return pa.table(columns).select(self._names)

    @property
    def sizes_bytes(self) -> Ints:
        """What each row takes beyond that which is already in memory."""
        return self._text.sizes_bytes if self._text else np.zeros(self._count, np.int64)


def _column(timeline: Timeline, bounds: _Bounds, name: str) -> pa.Array:
    videos = timeline.video[bounds.first]
    match name:
        case "window_id":
            first_of_video = np.searchsorted(videos, videos)
            return pa.array(np.arange(len(videos)) - first_of_video, pa.int32())
        case "start":
            return pa.array(bounds.start_s)
        case "end":
            return pa.array(bounds.end_s)
        case _:
            return video_column(timeline, name, videos)


def _fixed(timeline: Timeline, length: int, stride: int) -> _Bounds:
    # A window that would hold only seconds already in the one before is left out.
    previous_stop = timeline.second - stride + length
    adds_seconds = (timeline.second == 0) | (previous_stop < timeline.second_counts[timeline.video])
    first = np.flatnonzero((timeline.second % stride == 0) & adds_seconds)
    videos = timeline.video[first]
    start_s = timeline.second[first]
    stop = first + np.minimum(length, timeline.second_counts[videos] - start_s)
    end_s = np.minimum(start_s + length, timeline.durations[videos])
    return _Bounds(first, stop, start_s.astype(np.float64), end_s)


def _by_shot(timeline: Timeline) -> _Bounds:
    first = timeline.shot_openings
    is_last = (timeline.shot_row >= 0) & (np.diff(timeline.shot_row, append=-1) != 0)
    stop = np.flatnonzero(is_last) + 1
    rows = timeline.shot_row[first]
    return _Bounds(first, stop, as_numpy(timeline.shots["start"])[rows], as_numpy(timeline.shots["end"])[rows])


class _Lines(NamedTuple):
    """The lines with one label, of several windows. These arrays have an entry for each line."""

    windows: Ints
    slots: Ints
    values: pa.Array


def _starting_between(texts: Texts, first: Ints, stop: Ints) -> _Lines:
    windows, rows = expand(np.searchsorted(texts.starts, first), np.searchsorted(texts.starts, stop))
    return _Lines(windows, texts.starts[rows], texts.values.take(rows))


def _overlapping(texts: Texts, first: Ints, stop: Ints) -> _Lines:
    rows, windows = expand(np.searchsorted(stop, texts.starts, side="right"), np.searchsorted(first, texts.stops))
    return _Lines(windows, texts.starts[rows], texts.values.take(rows))


def _context_starts(timeline: Timeline, bounds: _Bounds) -> Ints:
    """A delta means nothing alone, so a window's text reaches back to the reference of its first described second."""
    slots_with_reference = np.where(timeline.reference_slot < 0, len(timeline), timeline.slots)
    next_with_reference = np.minimum.accumulate(slots_with_reference[::-1])[::-1]
    described = next_with_reference[bounds.first]
    references = timeline.reference_slot[np.minimum(described, len(timeline) - 1)]
    return np.where(described < bounds.stop, np.minimum(bounds.first, references), bounds.first)


class _TextColumn:
    """The ``text`` column. A window repeats the deltas since its reference, so the whole may be very large."""

    def __init__(self, timeline: Timeline, bounds: _Bounds, relative_times: bool) -> None:
        self._seconds = timeline.second
        self._bounds = bounds
        self._relative_times = relative_times
        # All files are read here, while the reader can still turn to a newer version of the corpus.
        self._references = timeline.described(references=True)
        self._deltas = timeline.described(references=False)
        self._transitions = timeline.transitions
        self._captions = timeline.captions
        self._ambient = timeline.ambient
        self._speech = timeline.speech
        has_no_text = timeline.lacks("shots", "frames", "captions", "ambient", "speech")
        self._is_null = has_no_text[timeline.video[bounds.first]]
        self._context_starts = _context_starts(timeline, bounds)

    @property
    def sizes_bytes(self) -> Ints:
        sizes_bytes = np.zeros(len(self._context_starts), np.int64)
        for texts in (self._references, self._deltas, self._captions, self._ambient, self._speech):
            firsts, stops = np.searchsorted(texts.starts, [self._context_starts, self._bounds.stop])
            sizes_bytes += bytes_between(texts.values, firsts, stops)
        return sizes_bytes

    def of(self, rows: slice) -> pa.Array:
        first = self._bounds.first[rows]
        by_label = self._lines_by_label(rows)
        groups = by_label.values()
        windows = np.concatenate([lines.windows for lines in groups])
        labels = np.repeat(np.arange(len(groups)), [len(lines.windows) for lines in groups])
        values = pa.concat_arrays([lines.values for lines in groups])
        # What began before a window is told at its first second.
        slots = np.maximum(np.concatenate([lines.slots for lines in groups]), first[windows])
        seconds = slots - first[windows] if self._relative_times else self._seconds[slots]

        order = np.lexsort((slots, windows))
        stamps = pa.array(seconds[order]).cast(pa.string())
        headings = repeat_text([f"s] {label}: " for label in by_label], labels[order])
        lines = pc.binary_join_element_wise("[", stamps, headings, values.take(order), "")
        texts = pc.binary_join(group_into_lists(lines, windows[order], len(first)), "\n")
        is_null = self._is_null[rows]
        if is_null.any():
            return pick(texts, np.where(is_null, -1, np.arange(len(texts))))
        return texts

    def _lines_by_label(self, rows: slice) -> dict[str, _Lines]:
        """In the order in which lines of the same second come."""
        first = self._bounds.first[rows]
        stop = self._bounds.stop[rows]
        context_start = self._context_starts[rows]
        return {
            "Transition": _overlapping(self._transitions, first, stop),
            "Scene": _starting_between(self._references, context_start, stop),
            "Earlier": _starting_between(self._deltas, context_start, first),
            "Change": _starting_between(self._deltas, first, stop),
            "Caption": _overlapping(self._captions, first, stop),
            "Sound": _overlapping(self._ambient, first, stop),
            "Speech": _overlapping(self._speech, first, stop),
        }
