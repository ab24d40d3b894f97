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
    [
        *((name, pa.string()) for name in ("video_id", "domain", "category", "scenario")),
        ("window_id", pa.int32()),
        ("start", pa.float64()),
        ("end", pa.float64()),
        ("text", pa.string()),
    ]
)
# Lines of the same second come in this order.
_LABELS = ("Transition", "Scene", "Earlier", "Change", "Caption", "Sound", "Speech")


class _Windows(NamedTuple):
    """Half-open ranges of slots, ascending at both ends, and the times that they stand for."""

    first: Ints
    stop: Ints
    start_s: Floats
    end_s: Floats


class Windows:
    """The view's rows of one timeline, any stretch of which can be had at the cost of that stretch."""

    def __init__(
        self, line: Timeline, columns: Sequence[str], *, length: WindowLength, stride: int | None, relative_times: bool
    ) -> None:
        windows = _by_shot(line) if length == "shot" else _fixed(line, length, stride or length)
        self._count, self._names = len(windows.first), columns
        self._columns = {name: _column(line, windows, name) for name in columns if name != "text"}
        self._text = _Text(line, windows, relative_times) if "text" in columns else None

    def __getitem__(self, rows: slice) -> pa.Table:
        columns = {name: column[rows] for name, column in self._columns.items()}
        if self._text:
            columns["text"] = self._text.of(rows)
        return pa.table(columns).select(self._names)

    @property
    def sizes_bytes(self) -> Ints:
        """What each row takes beyond that which is already in memory."""
        return self._text.sizes_bytes if self._text else np.zeros(self._count, np.int64)


def _column(line: Timeline, windows: _Windows, name: str) -> pa.Array:
    videos = line.video[windows.first]
    match name:
        case "window_id":
            return pa.array(np.arange(len(videos)) - np.searchsorted(videos, videos), pa.int32())
        case "start":
            return pa.array(windows.start_s)
        case "end":
            return pa.array(windows.end_s)
    return video_column(line, name, videos)


def _fixed(line: Timeline, length: int, stride: int) -> _Windows:
    # A window that would hold only seconds already in the one before is left out.
    is_news = (line.second == 0) | (line.second - stride + length < line.counts[line.video])
    first = np.flatnonzero((line.second % stride == 0) & is_news)
    videos, start = line.video[first], line.second[first]
    stop = first + np.minimum(length, line.counts[videos] - start)
    return _Windows(first, stop, start.astype(np.float64), np.minimum(start + length, line.durations[videos]))


def _by_shot(line: Timeline) -> _Windows:
    first = line.shot_openings
    stop = np.flatnonzero((line.shot_row >= 0) & (np.diff(line.shot_row, append=-1) != 0)) + 1
    rows = line.shot_row[first]
    return _Windows(first, stop, as_numpy(line.shots["start"])[rows], as_numpy(line.shots["end"])[rows])


class _Text:
    """The ``text`` column. A window repeats the deltas since its reference, so the whole may be very large."""

    def __init__(self, line: Timeline, windows: _Windows, relative_times: bool) -> None:
        self._line, self._windows, self._relative_times = line, windows, relative_times
        self._references, self._deltas = line.described(references=True), line.described(references=False)
        self._transitions, self._heard = line.transitions, (line.captions, line.ambient, line.speech)
        self._is_unannotated = line.lacks("shots", "frames", "captions", "ambient", "speech")[line.video[windows.first]]
        # A delta means nothing alone, so reach back to the reference of the window's first described second.
        governed = np.where(line.reference_slot < 0, len(line), line.slots)
        next_governed = np.minimum.accumulate(governed[::-1])[::-1][windows.first]
        self._context = np.where(
            next_governed < windows.stop,
            np.minimum(windows.first, line.reference_slot[np.minimum(next_governed, len(line) - 1)]),
            windows.first,
        )

    @property
    def sizes_bytes(self) -> Ints:
        sizes = np.zeros(len(self._context), np.int64)
        for texts in (self._references, self._deltas, *self._heard):
            firsts, stops = np.searchsorted(texts.starts, [self._context, self._windows.stop])
            sizes += bytes_between(texts.values, firsts, stops)
        return sizes

    def of(self, which: slice) -> pa.Array:
        first, stop, context = self._windows.first[which], self._windows.stop[which], self._context[which]

        def between(texts: Texts, first: Ints, stop: Ints) -> tuple[Texts, Ints, Ints]:
            return texts, *expand(np.searchsorted(texts.starts, first), np.searchsorted(texts.starts, stop))

        def overlapping(texts: Texts) -> tuple[Texts, Ints, Ints]:
            after = np.searchsorted(stop, texts.starts, side="right")
            rows, owners = expand(after, np.searchsorted(first, texts.stops))
            return texts, owners, rows

        kinds = [
            overlapping(self._transitions),
            between(self._references, context, stop),
            between(self._deltas, context, first),
            between(self._deltas, first, stop),
            *map(overlapping, self._heard),
        ]
        owner = np.concatenate([owners for _, owners, _ in kinds])
        kind = np.repeat(np.arange(len(kinds)), [len(rows) for _, _, rows in kinds])
        slot = np.maximum(np.concatenate([texts.starts[rows] for texts, _, rows in kinds]), first[owner])
        order = np.lexsort((slot, owner))
        owner, slot = owner[order], slot[order]
        stamps = slot - first[owner] if self._relative_times else self._line.second[slot]
        lines = pc.binary_join_element_wise(
            "[",
            pa.array(stamps).cast(pa.string()),
            repeat_text([f"s] {label}: " for label in _LABELS], kind[order]),
            pa.concat_arrays([texts.values.take(rows) for texts, _, rows in kinds]).take(order),
            "",
        )
        text = pc.binary_join(group_into_lists(lines, owner, len(first)), "\n")
        is_unannotated = self._is_unannotated[which]
        return pick(text, np.where(is_unannotated, -1, np.arange(len(text)))) if is_unannotated.any() else text
