"""Reading frames from a file, or from the part of a file that a video takes up."""

import contextlib
import os
from abc import abstractmethod
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

import numpy as np

from kairos_datasets.ahead import JOBS_AHEAD_A_THREAD, default_threads
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.defaults import DEFAULT_DECODER
from kairos_datasets.media.frames.cheapest import cheapest_times
from kairos_datasets.media.frames.decoders import decord, pyav
from kairos_datasets.media.frames.sampling import Decoder, FrameRequest, Size, Times
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.media.results import Frame, Frames

_DECODERS = {"pyav": pyav.decode, "decord": decord.decode}
_LARGEST_ARRAY_BYTES = 16 << 30
_READ_AHEAD_BYTES = 256 << 20


def read_frames(
    path: str | os.PathLike[str],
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
) -> Frames:
    """Read the frames that are on screen at some times of a video file.

    Give exactly one of ``times``, ``fps`` and ``count``. All times are seconds from the file's first frame.

    Args:
        path: The video file.
        times: The seconds to read, in any order. Each is at least 0 and less than the duration.
        fps: Read frames at ``start``, ``start + 1 / fps`` and so on.
        count: Read frames at the centres of this many equal spans.
        start: Where the span for ``fps`` or ``count`` starts.
        end: Where that span ends. By default, at the end of the file.
        size: (width, height), or the length of the long side, which keeps the shape. By default, the size on screen.
        tolerance: Take for each time the frame within this many seconds that is quickest to decode.
        decoder: ``"pyav"``, or ``"decord"`` for decord's pixels at the same times.
        threads: How many threads decode. By default one for each core, up to 8, or 1 in a DataLoader worker.

    Returns:
        The pictures in the order asked for, and the times at which they really appear.

    Raises:
        InvalidInput: An argument is wrong, a time lies outside the file, or the array would take over 16 GiB.
        UnreadableVideo: The file is missing, is no video, or is damaged at one of the times.
    """
    request = FrameRequest.parse(
        times=times,
        fps=fps,
        count=count,
        start=start,
        end=end,
        size=size,
        tolerance=tolerance,
        decoder=decoder,
        threads=threads,
    )
    with FileFrameReader(Path(path).expanduser(), request) as reader:
        return reader.array(reader.times_for(request))


def iter_frames(
    path: str | os.PathLike[str],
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
) -> Generator[Frame]:
    """Read the same frames as ``read_frames``, but one at a time and in bounded memory.

    Give exactly one of ``times``, ``fps`` and ``count``. All times are seconds from the file's first frame.

    Args:
        path: The video file.
        times: The seconds to read, in any order. Each is at least 0 and less than the duration.
        fps: Read frames at ``start``, ``start + 1 / fps`` and so on.
        count: Read frames at the centres of this many equal spans.
        start: Where the span for ``fps`` or ``count`` starts.
        end: Where that span ends. By default, at the end of the file.
        size: (width, height), or the length of the long side, which keeps the shape. By default, the size on screen.
        tolerance: Take for each time the frame within this many seconds that is quickest to decode.
        decoder: ``"pyav"``, or ``"decord"`` for decord's pixels at the same times.
        threads: How many threads decode. By default one for each core, up to 8, or 1 in a DataLoader worker.

    Returns:
        An iterator over the frames in the order asked for. Nothing is checked or read until the first is taken.

    Raises:
        InvalidInput: An argument is wrong, or a time lies outside the file.
        UnreadableVideo: The file is missing, is no video, or is damaged at one of the times.
    """
    request = FrameRequest.parse(
        times=times,
        fps=fps,
        count=count,
        start=start,
        end=end,
        size=size,
        tolerance=tolerance,
        decoder=decoder,
        threads=threads,
    )
    with FileFrameReader(Path(path).expanduser(), request) as reader:
        yield from reader.iterate(reader.times_for(request))


class FrameReader(contextlib.AbstractContextManager["FrameReader"]):
    """The pictures of one video, at one size. Times are seconds from the start of the video."""

    name: object
    """What errors call the video."""
    duration: float
    shape: tuple[int, int]
    """(width, height)."""

    @property
    def frame_bytes(self) -> int:
        width, height = self.shape
        return 3 * width * height

    @abstractmethod
    def ascending(self, times: Floats, *, bounded: bool = True) -> Generator[Frame]:
        """The frames at these times, which must ascend. Repeats may share memory.

        A caller that keeps all frames anyway turns ``bounded`` off, so that no thread has to wait for it.
        """

    def times_for(self, request: FrameRequest) -> Floats:
        """The times to read for a request."""
        return self.cheapest(request.times_within(self.duration, self.name), request.start, request.end)

    def cheapest(self, times: Floats, start: float = 0, end: float | None = None) -> Floats:
        """The times, moved within the tolerance and the span to where frames are quickest to read."""
        return times

    def array(self, times: Floats) -> Frames:
        """The frames at these times, which may be in any order."""
        order = np.argsort(times, kind="stable")
        frames = self.ascending(times[order], bounded=False)
        return self.gather(frames, order.tolist())

    def iterate(self, times: Floats) -> Generator[Frame]:
        """Like ``array``, but in bounded memory. No two frames share memory."""
        is_ascending = (np.diff(times) >= 0).all()
        if is_ascending:
            with contextlib.closing(self.ascending(times)) as frames:
                for frame in frames:
                    yield Frame(frame.data.copy(), frame.second)
            return
        batch_size = max(1, _READ_AHEAD_BYTES // self.frame_bytes)
        for first in range(0, len(times), batch_size):
            yield from self.array(times[first : first + batch_size])

    def gather(self, frames: Iterable[Frame], positions: Sequence[int]) -> Frames:
        """One array, with each frame at its position."""
        self.check_fits(len(positions))
        width, height = self.shape
        pixels = np.empty((len(positions), height, width, 3), np.uint8)
        seconds = np.empty(len(positions))
        for position, frame in zip(positions, frames, strict=True):
            pixels[position] = frame.data
            seconds[position] = frame.second
        return Frames(pixels, seconds)

    def check_fits(self, count: int) -> None:
        """Raise if so many frames are too large for one array."""
        size_bytes = count * self.frame_bytes
        if size_bytes > _LARGEST_ARRAY_BYTES:
            raise InvalidInput(
                f"{count:,} frames of {self.name} would take {size_bytes / 2**30:,.0f} GiB, and the limit is "
                f"{_LARGEST_ARRAY_BYTES >> 30}. Give a smaller size=, or use iter_frames."
            )


class FileFrameReader(FrameReader):
    """Decodes the frames from a file."""

    def __init__(self, path: Path, request: FrameRequest, offset_s: float = 0, duration: float | None = None) -> None:
        """The video starts at ``offset_s`` in the file. If ``duration`` reaches past the end, the last frame stays."""
        self.name = path
        self._request = request
        self._offset_s = offset_s
        with contextlib.ExitStack() as on_failure:
            self._track = on_failure.enter_context(VideoTrack(path))
            self.duration = duration or self._track.duration - offset_s
            self.shape = self._track.geometry.shape(request.size)
            on_failure.pop_all()

    def __exit__(self, *_: object) -> None:
        self._track.__exit__()

    def cheapest(self, times: Floats, start: float = 0, end: float | None = None) -> Floats:
        if not self._request.tolerance or not len(times):
            return times
        offset_s = self._offset_s
        end = self.duration if end is None else min(end, self.duration)
        self._track.check_intact(times.max() + offset_s)
        chosen = cheapest_times(
            self._track, times + offset_s, self._request.tolerance, start + offset_s, end + offset_s
        )
        return np.maximum(chosen - offset_s, 0)

    def ascending(self, times: Floats, *, bounded: bool = True) -> Generator[Frame]:
        if not len(times):
            return
        file_times = times + self._offset_s
        self._track.check_intact(file_times[-1])

        threads = self._request.threads or default_threads()
        if bounded:
            job_count = JOBS_AHEAD_A_THREAD * threads
            frames_ahead = max(2, _READ_AHEAD_BYTES // (self.frame_bytes * job_count))
        else:
            frames_ahead = len(times) + 1

        decode = _DECODERS[self._request.decoder]
        ticks = self._track.ticks(file_times)
        frames = decode(self._track, ticks, self.shape, threads=threads, frames_ahead=frames_ahead)
        with contextlib.closing(frames):
            for frame in frames:
                yield Frame(frame.data, round(frame.second - self._offset_s, 9))
