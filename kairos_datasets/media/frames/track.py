"""A file's video stream: its clock, its extent, its shape on screen and its packets."""

import contextlib
import functools
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.frames.sampling import EPSILON_S, Pixels, Size
from kairos_datasets.media.probe import only_stream, open_media

Packet = av.Packet[Any]
# No codec lets more packets than this overtake one that is shown before them: H.264 allows 16 frames of two fields.
MOST_REORDERED = 32


class Track(contextlib.AbstractContextManager["Track"]):
    """Times are seconds from the first frame; ticks are the file's own timestamps."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with contextlib.ExitStack() as stack:
            self._container = stack.enter_context(open_media(path))
            self.stream: av.VideoStream = only_stream(self._container, "video", path)
            if not self.stream.cctx.width:
                raise UnreadableVideo(f"{path} has no picture at 0 s: it is truncated or corrupt")
            self.tick_s = float(self.stream.time_base)
            self._stack = stack.pop_all()
        self._is_at_start = True

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def format(self) -> str:
        return self._container.format.name.partition(",")[0]

    @functools.cached_property
    def has_true_timestamps(self) -> bool:
        """AVI and ASF store only the order of decoding, so reordered frames have to be counted."""
        return not (self.format in ("avi", "asf") and self.stream.cctx.has_b_frames)

    def tick_of(self, packet: Packet) -> int:
        tick = packet.pts if self.has_true_timestamps and packet.pts is not None else packet.dts
        if tick is None:
            raise UnreadableVideo(f"{self.path} has frames without timestamps")
        return tick

    @functools.cached_property
    def origin(self) -> int:
        head = self.packets()
        first = [*itertools.islice(head, 1)]
        ticks = (self.tick_of(packet) for packet in itertools.chain(first, head) if not packet.is_discard)
        # What is due before the first keyframe rests on pictures that were cut off.
        shown = [*itertools.islice((tick for tick in ticks if tick >= self.tick_of(first[0])), MOST_REORDERED)]
        if not shown:
            raise UnreadableVideo(f"{self.path} has no picture at 0 s: it is truncated or corrupt")
        return min(shown)

    def ticks(self, times: Floats) -> list[int]:
        return list((self.origin + np.floor((times + EPSILON_S) / self.tick_s).astype(np.int64)).tolist())

    def seconds(self, tick: int) -> float:
        return round((tick - self.origin) * self.tick_s, 9)

    @property
    def duration(self) -> float:
        """Measured from the last packets; of a truncated file, what it should have lasted."""
        return self._extent[0]

    def check_intact(self, time: float) -> None:
        if time >= (intact_s := self._extent[1]):
            raise UnreadableVideo(
                f"{self.path} is truncated after {max(0, intact_s):g} s, so it has no frame at {time:g} s"
            )

    @functools.cached_property
    def _extent(self) -> tuple[float, float]:
        stated_s = self._stated_duration()
        guess_s = stated_s or (self._container.duration or 0) / av.time_base
        for packets in self.approaches(self.origin + int(guess_s / self.tick_s)):
            tail = [(self.tick_of(p), p.duration or 0, p.dts, p.is_corrupt) for p in packets if not p.is_discard]
            if tail:
                break
        last, length, *_ = max(tail, key=lambda entry: entry[0])
        end = last + (length or int(1 / float(self.stream.guessed_rate or 25) / self.tick_s))
        # Some containers state the time of the end, and others the length.
        if not tail[-1][3] and stated_s <= max(end * self.tick_s, self.seconds(end)) + 1:
            return self.seconds(end), math.inf
        # Frames that are lost may have been due before the last one that is left.
        return max(stated_s, self.seconds(end)), self.seconds(tail[-1][2] or self.origin)

    def _stated_duration(self) -> float:
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", self.stream.metadata.get("DURATION", "")):
            return int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3]) if self.format == "matroska" else 0
        return (self.stream.duration or 0) * self.tick_s

    def packets(self, near: int | None = None) -> Iterator[Packet]:
        """Packets from the first keyframe, or from one that is roughly at a tick. Only the latest iterator works."""
        container, stream = self._container, self.stream
        if near is not None:
            try:
                container.seek(near, stream=stream)
            except av.FFmpegError:
                return
        elif not self._is_at_start:
            # Not every demuxer can seek to its very first packet.
            self._container = container = self._stack.enter_context(open_media(self.path))
            self.stream = stream = only_stream(container, "video", self.path)
        self._is_at_start, has_begun, tick = False, False, 0
        try:
            for packet in container.demux(stream):
                if packet.size and (has_begun := has_begun or packet.is_keyframe):
                    tick = packet.dts or tick
                    yield packet
        except av.FFmpegError as error:
            time = max(0, tick - (stream.start_time or 0)) * self.tick_s
            raise UnreadableVideo(f"{self.path} is truncated or corrupt after {time:g} s ({error.strerror})") from None

    def approaches(self, tick: int) -> Iterator[Iterator[Packet]]:
        """Packets from ever earlier keyframes, since a seek may land after its target."""
        step_s = 0.0
        while (near := tick - int(step_s / self.tick_s)) >= self.origin:
            yield self.packets(near)
            step_s = max(0.5, 2 * step_s)
        yield self.packets(self.origin)
        yield self.packets()

    @functools.cached_property
    def _turn(self) -> tuple[bool, int, int]:
        """Whether the display matrix swaps the axes, and in which direction rows and columns then run."""
        matrix = self.stream.cctx.coded_side_data.get("display_matrix")
        a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist() if matrix else (1, 0, 0, 0, 1)
        down, right = (b, c) if (swaps := abs(b) > abs(a)) else (d, a)
        return swaps, -1 if down < 0 else 1, -1 if right < 0 else 1

    @property
    def is_mirrored(self) -> bool:
        swaps, down, right = self._turn
        return swaps == (down == right)

    def shape(self, size: Size) -> tuple[int, int]:
        """The (width, height) of the pictures that ``size`` asks for."""
        if isinstance(size, tuple):
            return size
        width, height = self.stream.cctx.width, self.stream.cctx.height
        if size:
            shown_width = width * float(self.stream.sample_aspect_ratio or 1)
            width, height = (max(1, round(side * size / max(shown_width, height))) for side in (shown_width, height))
        return self.turned((width, height))

    def turned(self, shape: tuple[int, int]) -> tuple[int, int]:
        """A shape as stored from the shape on screen, or the reverse."""
        return shape[::-1] if self._turn[0] else shape

    def upright(self, pixels: Pixels) -> Pixels:
        swaps, down, right = self._turn
        return (pixels.swapaxes(0, 1) if swaps else pixels)[::down, ::right]
