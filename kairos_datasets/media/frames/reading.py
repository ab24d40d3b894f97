"""Reading frames from a file, or from a window on one."""

import contextlib
import os
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from kairos_datasets.ahead import JOBS_AHEAD_A_THREAD, default_threads
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.frames.decoders import decord, pyav
from kairos_datasets.media.frames.decoders.pyav import Frame
from kairos_datasets.media.frames.sampling import FrameOptions, Pixels, Request
from kairos_datasets.media.packets.track import VideoTrack

_LARGEST_ARRAY_BYTES = 16 << 30
_AHEAD_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class Frames:
    data: Pixels
    """RGB, as frames, height, width, 3."""
    seconds: Floats
    """When each frame really appears, which is at or before the time asked for."""

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Frame]:
        return map(Frame, self.data, self.seconds.tolist(), strict=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Frames(data: {self.data.shape}, seconds: {np.array2string(self.seconds, precision=3, threshold=8)})"


class FrameReader(contextlib.AbstractContextManager["FrameReader"]):
    """The pictures of one video, at one size."""

    name: object
    duration: float
    shape: tuple[int, int]

    @abstractmethod
    def ascending(self, times: Floats, *, bounded: bool = True) -> Generator[Frame]:
        """The frames at these times, which must ascend. Repeats may share memory."""

    def array(self, times: Floats) -> Frames:
        order = np.argsort(times, kind="stable")
        return self.gather(self.ascending(times[order], bounded=False), order.tolist())

    def check_fits(self, count: int) -> None:
        if (size := count * self.frame_bytes) > _LARGEST_ARRAY_BYTES:
            raise InvalidInput(
                f"{count:,} frames of {self.name} would take {size / 2**30:,.0f} GiB, and the limit is "
                f"{_LARGEST_ARRAY_BYTES >> 30}. Give a smaller size=, or use iter_frames."
            )

    def gather(self, frames: Iterable[Frame], places: list[int] | range) -> Frames:
        self.check_fits(len(places))
        found = Frames(np.empty((len(places), *self.shape[::-1], 3), np.uint8), np.empty(len(places)))
        for place, frame in zip(places, frames, strict=True):
            found.data[place], found.seconds[place] = frame
        return found

    def iterate(self, times: Floats) -> Generator[Frame]:
        if (np.diff(times) >= 0).all():
            with contextlib.closing(self.ascending(times)) as frames:
                yield from (Frame(frame.data.copy(), frame.second) for frame in frames)
        else:
            for first in range(0, len(times), step := max(1, _AHEAD_BYTES // self.frame_bytes)):
                yield from self.array(times[first : first + step])

    @property
    def frame_bytes(self) -> int:
        return 3 * self.shape[0] * self.shape[1]


class FileFrameReader(FrameReader):
    def __init__(self, path: Path, request: Request, offset_s: float = 0, duration: float | None = None) -> None:
        """The video starts at ``offset_s`` in the file. If ``duration`` reaches past the end, the last frame stays."""
        self._request, self._offset_s, self.name = request, offset_s, path
        with contextlib.ExitStack() as stack:
            self._track = stack.enter_context(VideoTrack(path))
            self.duration = duration or self._track.duration - offset_s
            self.shape = self._track.geometry.shape(request.size)
            stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._track.__exit__()

    def ascending(self, times: Floats, *, bounded: bool = True) -> Generator[Frame]:
        if not len(times):
            return
        track, threads = self._track, self._request.threads or default_threads()
        track.check_intact(times[-1] + self._offset_s)
        depth = max(2, _AHEAD_BYTES // (self.frame_bytes * JOBS_AHEAD_A_THREAD * threads))
        decode = (decord if self._request.decoder == "decord" else pyav).decode
        depth = depth if bounded else len(times) + 1
        frames = decode(track, track.ticks(times + self._offset_s), self.shape, threads=threads, depth=depth)
        with contextlib.closing(frames):
            for frame in frames:
                yield Frame(frame.data, round(frame.second - self._offset_s, 9))


def read_frames(path: str | os.PathLike[str], **options: Unpack[FrameOptions]) -> Frames:
    """The frames on screen at some times of a video file, counted from its first frame, in the order asked.

    Args:
        times: Seconds. Give this, ``fps`` or ``count``.
        fps: Frames at ``start``, ``start + 1 / fps`` and so on.
        count: Frames at the centres of this many equal spans.
        start, end: The span that ``fps`` and ``count`` cover; by default the whole file.
        size: (width, height), or the length of the long side.
        decoder: ``"pyav"`` or ``"decord"``.
        threads: By default the number of cores up to 8, or 1 in a DataLoader worker.
    """
    request = Request.parse(**options)
    with FileFrameReader(Path(path).expanduser(), request) as reader:
        return reader.array(request.times_within(reader.duration, reader.name))


def iter_frames(path: str | os.PathLike[str], **options: Unpack[FrameOptions]) -> Generator[Frame]:
    """Like ``read_frames``, but one frame at a time and in bounded memory."""
    request = Request.parse(**options)
    with FileFrameReader(Path(path).expanduser(), request) as reader:
        yield from reader.iterate(request.times_within(reader.duration, reader.name))
