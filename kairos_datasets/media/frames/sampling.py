"""Which times a request for frames means, and how large its pictures are."""

import math
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Literal, Self, get_args

import numpy as np
import numpy.typing as npt

from kairos_datasets.checks import check_names, whole_number
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.defaults import DEFAULT_DECODER

Size = int | tuple[int, int] | None
"""(width, height), or the length of the long side, or None for the size on screen."""
Times = Iterable[float] | Floats
Decoder = Literal["pyav", "decord"]
Pixels = npt.NDArray[np.uint8]
# Times computed in floating point, such as 7 / 29.97, must not fall just short of their frame.
EPSILON_S = 1e-6
_MOST_FRAMES = 10_000_000
_MOST_THREADS = 256
_LONGEST_SIDE = 16_384


@dataclass(frozen=True, eq=False)
class FrameRequest:
    """Which frames are wanted, and how they are decoded. The fields are the keywords of ``read_frames``."""

    times: Floats | None = None
    fps: float | None = None
    count: int | None = None
    start: float = 0
    end: float | None = None
    size: Size = None
    tolerance: float = 0
    decoder: Decoder = DEFAULT_DECODER
    threads: int | None = None

    @classmethod
    def parse(
        cls,
        *,
        times: Times | None = None,
        fps: float | None = None,
        count: int | None = None,
        start: float = 0,
        end: float | None = None,
        size: Size = None,
        tolerance: float = 0,
        decoder: Decoder = DEFAULT_DECODER,
        threads: int | None = None,
    ) -> Self:
        """Check the values that a user gave."""
        if sum(value is not None for value in (times, fps, count)) != 1:
            raise InvalidInput("Give exactly one of times=, fps= and count=.")
        if times is not None and (start or end is not None):
            raise InvalidInput("start= and end= go with fps= or count=, not with times=.")
        check_names("decoder", [decoder], get_args(Decoder))
        return cls(
            times=None if times is None else _checked_times(times),
            fps=None if fps is None else _checked_fps(fps),
            count=None if count is None else _checked_count(count),
            start=start,
            end=end,
            size=_checked_size(size),
            tolerance=_checked_tolerance(tolerance),
            decoder=decoder,
            threads=None if threads is None else whole_number("threads", threads, _MOST_THREADS),
        )

    def times_within(self, duration_s: float, name: object) -> Floats:
        """The seconds that are meant in a video of this duration. Errors call the video ``name``."""
        if self.times is not None:
            is_inside = (self.times >= 0) & (self.times < duration_s)
            if not is_inside.all():
                outside_s = self.times[~is_inside][0]
                raise InvalidInput(f"The time {outside_s:g} s is outside {name}, which lasts {duration_s:g} s.")
            return self.times

        start, end = clip_span(self.start, self.end, duration_s, name)
        if self.count:
            step_s = (end - start) / self.count
            return start + (np.arange(self.count) + 0.5) * step_s

        assert self.fps
        # The product may be infinite, which cannot be rounded.
        steps = min((end - start - EPSILON_S) * self.fps, 1e18)
        count = _checked_count(max(1, math.ceil(steps)))
        return start + np.arange(count) / self.fps


def clip_span(start: float, end: float | None, duration_s: float, name: object) -> tuple[float, float]:
    """A span may reach past the end, as a slice may, but must hold something."""
    clipped_end = duration_s if end is None else min(end, duration_s)
    if not 0 <= start < clipped_end:
        until = "the end" if end is None else f"{end:g} s"
        raise InvalidInput(
            f"The span from {start:g} s to {until} holds nothing of {name}, which lasts {duration_s:g} s."
        )
    return start, clipped_end


def _checked_times(times: Times) -> Floats:
    try:
        # NumPy takes collections and single numbers, but not iterators.
        if not isinstance(times, Sized | Real):
            times = list(times)
        return np.array(times, float).reshape(-1)
    except TypeError, ValueError:
        raise InvalidInput("times= must be a list of seconds.") from None


def _checked_fps(fps: object) -> float:
    if not isinstance(fps, Real) or not 0 < float(fps) < math.inf:
        raise InvalidInput(f"fps={fps!r} must be a number above 0.")
    return float(fps)


def _checked_tolerance(tolerance: object) -> float:
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise InvalidInput(f"tolerance={tolerance!r} must be a number of seconds, from 0 up.")
    return float(tolerance)


def _checked_count(count: object) -> int:
    return whole_number("The number of frames", count, _MOST_FRAMES)


def _checked_size(size: object) -> Size:
    if size is None:
        return None
    if isinstance(size, tuple | list) and len(size) == 2:
        width, height = size
        return whole_number("The width", width, _LONGEST_SIDE), whole_number("The height", height, _LONGEST_SIDE)
    return whole_number("size, unless it is (width, height),", size, _LONGEST_SIDE)
