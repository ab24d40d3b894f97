"""Stretches of time: the ways in which files write them, their units, and those that do not fit their video."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kairos_datasets.corpus.arrays import Bools, Floats
from kairos_datasets.corpus.merge.video import TOLERANCE_S
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.values import parse_literal, to_seconds
from kairos_datasets.importers.registry import TimeUnit
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import MAX_DURATION_S

# Annotators and players overshoot a video's end by a few seconds. More suggests another unit or another video.
_LONGEST_OVERRUN_S = 10.0

START_ALIASES = "start_time start_timestamp start_s start_sec start_seconds clip_start start_ms start_time_ms"
END_ALIASES = (
    "end_time end_timestamp end_s end_sec end_seconds clip_end stop stop_time stop_timestamp end_ms end_time_ms"
)
RATE_ALIASES = {"fps": "frame_rate", "frame_count": "num_frames total_frames n_frames"}
TIME_ALIASES = {
    "start": f"{START_ALIASES} begin begin_time from t_start start_frame first_frame",
    "end": f"{END_ALIASES} to t_end end_frame stop_frame last_frame",
    "span": "timestamps timestamp segment segments spans ts interval window windows relevant_windows",
    **RATE_ALIASES,
}
_BOUNDS = Fields({name: TIME_ALIASES[name] for name in ("start", "end")})
_WRITTEN_RANGE = re.compile(r"[\[(]?\s*(\d[^,\s]*?)\s*(?:-->|[-\N{EN DASH}~]|to)\s*(\d[^,\s]*?)\s*[\])]?")


class TimeSpan(NamedTuple):
    """As a file states it, so that it may be impossible."""

    start: float
    end: float


def to_spans(value: Any) -> list[TimeSpan]:
    """One span or a list of them. Each is a pair, an object with a start and an end, or text such as "0:15-0:19"."""
    value = parse_literal(value)
    if isinstance(value, list) and not is_pair(value):
        return [to_span(entry) for entry in value]
    return [to_span(value)]


def is_pair(value: list[Any]) -> bool:
    """Whether a list holds times, not spans."""
    if not value or isinstance(value[0], list | dict):
        return False
    return not (isinstance(value[0], str) and _WRITTEN_RANGE.fullmatch(value[0].strip()))


def to_span(value: Any) -> TimeSpan:
    bounds = value
    if isinstance(value, dict):
        row = Row("", value, _BOUNDS)
        bounds = [row.raw("start"), row.raw("end")]
    elif isinstance(value, str) and (written := _WRITTEN_RANGE.fullmatch(value.strip())):
        bounds = list(written.groups())
    if not isinstance(bounds, list) or len(bounds) != 2 or None in bounds:
        raise InvalidInput(f"{value!r:.80} is not a pair of a start and an end")
    start, end = bounds
    return TimeSpan(to_seconds(start), to_seconds(end))


def to_fps(value: Any) -> float:
    fps = to_seconds(value)
    if fps <= 0:
        raise InvalidInput(f"{value!r:.80} is not a frame rate")
    return fps


class TimeScale:
    """Turns the times in one file's rows into seconds. The rows have the fields of ``TIME_ALIASES``, or some."""

    def __init__(self, run: ImportRun, file: object, rows: Iterable[Row]) -> None:
        self._run = run
        self._given_unit = run.options.time_unit
        self._file_unit: TimeUnit = self._given_unit or _unit_of_file(file, rows, run.options.fps)

    def unit(self, row: Row, field: str) -> TimeUnit:
        return self._given_unit or _unit_of_key(row.keys[field]) or self._file_unit

    def in_seconds(self, row: Row, field: str, spans: list[TimeSpan]) -> list[TimeSpan]:
        """``spans``, which came from this field of the row."""
        unit = self.unit(row, field)
        if unit == "seconds":
            return spans
        per_second = 1000.0
        if unit == "frames":
            fps = self._run.options.fps or row.get("fps", to_fps)
            if fps is None:
                raise InvalidInput(f"{row.keys[field]} counts frames, and no frame rate is given; pass --fps")
            per_second = fps
            self._run.notes["spans turned from frames into seconds"] += len(spans)
        return [TimeSpan(round(start / per_second, 6), round(end / per_second, 6)) for start, end in spans]

    def spans(self, row: Row) -> list[TimeSpan]:
        """Those in the row's ``start`` and ``end``, or else in its ``span``."""
        if has_bounds(row) or "span" not in row.keys:
            span = TimeSpan(row.need("start", to_seconds), row.need("end", to_seconds))
            return self.in_seconds(row, "start", [span])
        return self.in_seconds(row, "span", row.need("span", to_spans))

    def duration_s(self, row: Row) -> float | None:
        """The length of the row's video, if it is given in frames."""
        frame_count = row.get("frame_count", to_seconds)
        fps = self._run.options.fps or row.get("fps", to_fps)
        return round(frame_count / fps, 6) if frame_count and fps else None


def has_bounds(row: Row) -> bool:
    return "start" in row.keys and "end" in row.keys


@functools.lru_cache(maxsize=4096)
def _unit_of_key(key: str) -> TimeUnit | None:
    words = set(fold_key(key).split("_"))
    if "frame" in fold_key(key):
        return "frames"
    if words & {"ms", "millis", "milliseconds"} or key.endswith("Ms"):
        return "milliseconds"
    if words & {"s", "sec", "secs", "seconds"}:
        return "seconds"
    return None


def _unit_of_file(file: object, rows: Iterable[Row], given_fps: float | None) -> TimeUnit:
    """The unit of times whose keys name none. Only whole numbers beside a frame rate can be frames."""
    are_all_inside = True
    has_frame_counts = False
    count = 0
    for row in rows:
        if not (given_fps or _or_none(row, "fps", to_fps)):
            continue
        duration_s = _or_none(row, "duration", to_seconds)
        has_frame_counts = has_frame_counts or bool(_or_none(row, "frame_count", to_seconds))
        for time in _unnamed_times(row):
            if not re.fullmatch(r"-?\d+(\.0+)?", str(time).strip()):
                return "seconds"
            count += 1
            are_all_inside &= duration_s is not None and float(time) <= duration_s + _LONGEST_OVERRUN_S
    if not count or (are_all_inside and not given_fps):
        return "seconds"
    if has_frame_counts or given_fps:
        return "frames"
    raise InvalidInput(
        f"{file} gives a frame rate, and its times are whole numbers, so they could be frames or seconds. "
        "Choose with --time-unit frames or --time-unit seconds."
    )


def _or_none(row: Row, field: str, convert: Callable[[Any], float]) -> float | None:
    """A bad value is reported later, as a fault of its row."""
    try:
        return row.get(field, convert)
    except InvalidInput:
        return None


def _unnamed_times(row: Row) -> Iterator[Any]:
    for field in ("start", "end", "span", "evidence"):
        if field in row.keys and not _unit_of_key(row.keys[field]):
            yield from _scalars(parse_literal(row.raw(field)))


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for entry in value:
            yield from _scalars(entry)
    elif value not in (None, ""):
        yield value


def lie_inside(starts_s: Floats, ends_s: Floats, durations_s: Floats) -> Bools:
    """Which spans ``fit_span`` and ``why_impossible`` would leave alone. A duration that is not known is NaN."""
    latest_s = np.fmin(durations_s + TOLERANCE_S, MAX_DURATION_S)
    return (starts_s >= 0) & (starts_s <= ends_s) & (ends_s <= latest_s)


def fit_span(run: ImportRun, span: TimeSpan, duration_s: float | None, what: str) -> TimeSpan:
    """A span that sticks out of its video a little, cut to fit. ``what`` names such spans in the summary."""
    start, end = span
    if -TOLERANCE_S <= start < 0 <= end:
        run.notes[f"{what} that start just before 0, moved to 0"] += 1
        start = 0.0
    # The writer cuts what is within its tolerance, and counts it under the same name.
    if duration_s and start < duration_s and TOLERANCE_S < end - duration_s <= _LONGEST_OVERRUN_S:
        run.notes[f"{what} cut to the video's end"] += 1
        end = duration_s
    return TimeSpan(start, end)


def why_impossible(span: TimeSpan, duration_s: float | None) -> str | None:
    if span.start < 0:
        return f"starts at {span.start} s, before the video does"
    if span.end < span.start:
        return f"ends at {span.end} s, before it starts at {span.start} s"
    if span.end > (duration_s or math.inf) + TOLERANCE_S:
        return f"runs from {span.start} s to {span.end} s, past the video's end at {duration_s} s"
    return None
