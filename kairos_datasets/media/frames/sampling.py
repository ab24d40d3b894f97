"""Which times a request means, and how large its pictures are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, Self, TypedDict, Unpack, get_args

import numpy as np
import numpy.typing as npt

from kairos_datasets.checks import check_names, whole_number
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import InvalidInput

Size = int | tuple[int, int] | None
Decoder = Literal["pyav", "decord"]
Pixels = npt.NDArray[np.uint8]
# Times computed in floating point, such as 7 / 29.97, must not fall just short of their frame.
EPSILON_S = 1e-6
_MOST_FRAMES = 10_000_000
_LONGEST_SIDE = 16_384


class FrameOptions(TypedDict, total=False):
    times: Sequence[float] | Floats | None
    """Seconds, in any order."""
    fps: float | None
    """Frames at ``start``, ``start + 1 / fps`` and so on."""
    count: int | None
    """Frames at the centres of this many equal spans."""
    start: float
    end: float | None
    """The span that ``fps`` and ``count`` cover; by default the whole video."""
    size: Size
    """(width, height), or the length of the long side."""
    decoder: Decoder
    threads: int | None


@dataclass(frozen=True, eq=False)
class Request:
    """``FrameOptions`` that have been checked."""

    times: Floats | None = None
    fps: float | None = None
    count: int | None = None
    start: float = 0
    end: float | None = None
    size: Size = None
    decoder: Decoder = "pyav"
    threads: int | None = None

    @classmethod
    def parse(cls, **options: Unpack[FrameOptions]) -> Self:
        check_names("option", options, FrameOptions.__annotations__)
        times, fps, count, threads = (options.get(name) for name in ("times", "fps", "count", "threads"))
        if sum(value is not None for value in (times, fps, count)) != 1:
            raise InvalidInput("Give exactly one of times=, fps= and count=.")
        if times is not None and (options.get("start") or options.get("end") is not None):
            raise InvalidInput("start= and end= go with fps= or count=, not with times=.")
        if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) < math.inf):
            raise InvalidInput(f"fps={fps!r} must be a number above 0.")
        check_names("decoder", [decoder := options.get("decoder", "pyav")], get_args(Decoder))
        return cls(
            None if times is None else _seconds(times),
            None if fps is None else float(fps),
            None if count is None else whole_number("The number of frames", count, _MOST_FRAMES),
            options.get("start", 0),
            options.get("end"),
            _size(options.get("size")),
            decoder,
            None if threads is None else whole_number("threads", threads, 256),
        )

    def times_within(self, duration: float, name: object) -> Floats:
        if self.times is not None:
            for time in self.times[~((self.times >= 0) & (self.times < duration))][:1]:
                raise InvalidInput(f"The time {time:g} s is outside {name}, which lasts {duration:g} s.")
            return self.times
        start, end = clip_span(self.start, self.end, duration, name)
        if self.count:
            return start + (np.arange(self.count) + 0.5) * ((end - start) / self.count)
        assert self.fps
        count = max(1, math.ceil(min((end - start - EPSILON_S) * self.fps, 1e18)))
        return start + np.arange(whole_number("The number of frames", count, _MOST_FRAMES)) / self.fps


def clip_span(start: float, end: float | None, duration: float, name: object) -> tuple[float, float]:
    """A span may reach past the end, as a slice may, but must hold something."""
    if not 0 <= start < (clipped := duration if end is None else min(end, duration)):
        until = "the end" if end is None else f"{end:g} s"
        raise InvalidInput(f"The span from {start:g} s to {until} holds nothing of {name}, which lasts {duration:g} s.")
    return start, clipped


def _seconds(times: object) -> Floats:
    try:
        return np.array(times if hasattr(times, "__len__") or isinstance(times, Real) else [*times], float).reshape(-1)  # type: ignore
    except TypeError, ValueError:
        raise InvalidInput("times= must be a list of seconds.") from None


def _size(size: object) -> Size:
    if isinstance(size, tuple | list) and len(size) == 2:
        return whole_number("The width", size[0], _LONGEST_SIDE), whole_number("The height", size[1], _LONGEST_SIDE)
    return None if size is None else whole_number("size, unless it is (width, height),", size, _LONGEST_SIDE)
