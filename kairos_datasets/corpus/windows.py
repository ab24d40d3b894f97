"""The ``windows`` view: clips, each with a text that can be read without the rest of the video."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Floats, Ints, as_numpy, expand, group_into_lists, pick, repeat_text
from kairos_datasets.corpus.seconds import video_column
from kairos_datasets.corpus.timeline import Texts, Timeline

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


def build_windows(
    line: Timeline, columns: Sequence[str], *, length: WindowLength, stride: int | None, relative_times: bool
) -> pa.Table:
    windows = _by_shot(line) if length == "shot" else _fixed(line, length, stride or length)
    videos = line.video[windows.first]

    def column(name: str) -> pa.Array:
        match name:
            case "window_id":
                return pa.array(np.arange(len(videos)) - np.searchsorted(videos, videos), pa.int32())
            case "start" | "end":
                return pa.array(windows.start_s if name == "start" else windows.end_s)
            case "text":
                return _text(line, windows, relative_times)
        return video_column(line, name, videos)

    return pa.table({name: column(name) for name in columns})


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


def _text(line: Timeline, windows: _Windows, relative_times: bool) -> pa.Array:
    # A delta means nothing alone, so reach back to the reference of the window's first described second.
    governed = np.where(line.reference_slot < 0, len(line), line.slots)
    next_governed = np.minimum.accumulate(governed[::-1])[::-1][windows.first]
    context = np.where(
        next_governed < windows.stop,
        np.minimum(windows.first, line.reference_slot[np.minimum(next_governed, len(line) - 1)]),
        windows.first,
    )

    def between(texts: Texts, first: Ints, stop: Ints) -> tuple[Texts, Ints, Ints]:
        return texts, *expand(np.searchsorted(texts.starts, first), np.searchsorted(texts.starts, stop))

    def overlapping(texts: Texts) -> tuple[Texts, Ints, Ints]:
        after = np.searchsorted(windows.stop, texts.starts, side="right")
        rows, owners = expand(after, np.searchsorted(windows.first, texts.stops))
        return texts, owners, rows

    deltas = line.described(references=False)
    kinds = [
        overlapping(line.transitions),
        between(line.described(references=True), context, windows.stop),
        between(deltas, context, windows.first),
        between(deltas, windows.first, windows.stop),
        overlapping(line.captions),
        overlapping(line.ambient),
        overlapping(line.speech),
    ]
    owner = np.concatenate([owners for _, owners, _ in kinds])
    kind = np.repeat(np.arange(len(kinds)), [len(rows) for _, _, rows in kinds])
    slot = np.maximum(np.concatenate([texts.starts[rows] for texts, _, rows in kinds]), windows.first[owner])
    order = np.lexsort((slot, owner))
    owner, slot = owner[order], slot[order]
    stamps = slot - windows.first[owner] if relative_times else line.second[slot]
    lines = pc.binary_join_element_wise(
        "[",
        pa.array(stamps).cast(pa.string()),
        repeat_text([f"s] {label}: " for label in _LABELS], kind[order]),
        pa.concat_arrays([texts.values.take(rows) for texts, _, rows in kinds]).take(order),
        "",
    )
    text = pc.binary_join(group_into_lists(lines, owner, len(windows.first)), "\n")
    unannotated = line.lacks("shots", "frames", "captions", "ambient", "speech")[line.video[windows.first]]
    return pick(text, np.where(unannotated, -1, np.arange(len(text)))) if unannotated.any() else text
