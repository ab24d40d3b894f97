"""A file's video stream: its clock, its extent and its packets."""

import contextlib
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.frames.sampling import EPSILON_S
from kairos_datasets.media.packets.chains import matroska
from kairos_datasets.media.packets.container import MOST_REORDERED, MPEG_FORMATS, Demuxer, Packet, tick_of
from kairos_datasets.media.packets.geometry import Geometry
from kairos_datasets.media.packets.index import has_false_order, index_of, needs_index
from kairos_datasets.media.packets.losses import flag_losses
from kairos_datasets.media.packets.timing import Piece

_VP8_IS_SHOWN = 0x10
_AVI_UNKNOWN_FRAMES = 1 << 30


class _Extent(NamedTuple):
    measured_s: float
    intended_s: float
    intact_s: float


class VideoTrack(contextlib.AbstractContextManager["VideoTrack"]):
    """Times are seconds from the first frame; ticks are the file's own timestamps, corrected where they mislead."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with contextlib.ExitStack() as stack:
            self._demuxer = demuxer = stack.enter_context(Demuxer(path))
            self.format = demuxer.format
            self.tick_s = demuxer.tick_s
            self.codec_name: str = self.stream.cctx.codec.canonical_name
            if not self.stream.cctx.width:
                raise self._no_picture()
            self.geometry = Geometry(self.stream)
            self._index = index_of(path) if needs_index(demuxer) else None
            first_ticks = self._first_ticks()
            if not self._index and self._may_have_false_order(first_ticks) and has_false_order(path):
                self._index = index_of(path)
                first_ticks = self._first_ticks()
            self.origin = min(first_ticks)
            stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._demuxer.__exit__()

    def _first_ticks(self) -> list[int]:
        packets = self.packets()
        if not (keyframe := next(packets, None)):
            raise self._no_picture()
        ticks = (tick_of(packet) for packet in itertools.chain([keyframe], packets) if self.is_shown(packet))
        # What is due before the first keyframe rests on pictures that were cut off.
        shown = list(itertools.islice((tick for tick in ticks if tick >= tick_of(keyframe)), MOST_REORDERED))
        if not shown:
            raise self._no_picture()
        return shown

    def _may_have_false_order(self, ticks: list[int]) -> bool:
        """The codec says that it reorders frames, and the timestamps do not."""
        return self.stream.cctx.has_b_frames and ticks == sorted(ticks)

    def _no_picture(self) -> UnreadableVideo:
        return UnreadableVideo(f"{self.path} has no picture at 0 s: it is truncated or corrupt")

    @property
    def stream(self) -> av.VideoStream:
        stream: av.VideoStream = self._demuxer.stream
        return stream

    @property
    def has_true_timestamps(self) -> bool:
        """If not, a packet's tick need not be that of its picture, and pictures have to be counted."""
        return not (self._index and self._index.timing.is_counted)

    @property
    def pieces(self) -> tuple[Piece, ...]:
        """The recordings that were joined into an MPEG stream, if only one."""
        return self._index.timing.pieces if self._index else ()

    def restarts_at(self, packet: Packet) -> bool:
        """Whether a decoder has to be emptied before this packet."""
        return self._index is not None and packet.is_keyframe and packet.pts in self._index.restart_ticks

    def is_shown(self, packet: Packet) -> bool:
        """Some packets are only there for others to rest on."""
        is_hidden = self.codec_name == "vp8" and not memoryview(packet)[0] & _VP8_IS_SHOWN
        return not packet.is_discard and not is_hidden

    def ticks(self, times: Floats) -> list[int]:
        return list((self.origin + np.floor((times + EPSILON_S) / self.tick_s).astype(np.int64)).tolist())

    def seconds(self, tick: int) -> float:
        return round((tick - self.origin) * self.tick_s, 9)

    @property
    def duration(self) -> float:
        """Measured from the last packets; of a truncated file, what it should have lasted."""
        return self._extent.intended_s

    @property
    def measured_duration(self) -> float:
        """What is there, even of a truncated file."""
        return self._extent.measured_s

    def check_intact(self, time: float) -> None:
        if time >= (intact_s := self._extent.intact_s):
            raise UnreadableVideo(
                f"{self.path} is truncated after {max(0, intact_s):g} s, so it has no frame at {time:g} s"
            )

    @functools.cached_property
    def _extent(self) -> _Extent:
        stated_s = self.stated_duration
        file_s = (self._demuxer.container.duration or 0) / av.time_base
        guess = self._index.timing.end_tick if self._index else self.origin + int((stated_s or file_s) / self.tick_s)
        final, end = self._tail(guess)
        measured_s = self.seconds(end)
        if self._index:
            end = max(end, self._index.stored_end_tick)
        # Some containers state the time of the end, and others the length.
        longest_s = max(end * self.tick_s, measured_s) + 1
        # The whole file's duration may be that of a longer sound track, so it needs a second sign.
        may_be_cut = self.format == "matroska" and not stated_s and file_s > longest_s
        if may_be_cut and matroska.is_broken_between(self.path, final, None):
            stated_s = file_s
        if not final.is_corrupt and stated_s <= longest_s:
            return _Extent(measured_s, measured_s, math.inf)
        # Frames that are lost may have been due before the last one that is left.
        return _Extent(measured_s, max(stated_s, measured_s), self.seconds(final.dts or self.origin))

    def _tail(self, guess: int) -> tuple[Packet, int]:
        """The last packet, and the tick at which the last frame ends."""
        for packets in self.approaches(guess):
            final = latest = None
            for final in filter(self.is_shown, packets):
                latest = max(final, latest or final, key=tick_of)
            if final and latest:
                end = tick_of(latest) + (latest.duration or self._demuxer.frame_ticks)
                return final, self._index.timing.end_tick if self._index else end
        raise self._no_picture()

    @property
    def stated_duration(self) -> float:
        """What the header says of the video stream, or 0. For MPEG streams, FFmpeg only guesses."""
        if self.format in MPEG_FORMATS:
            return 0
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", self.stream.metadata.get("DURATION", "")):
            return int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3]) if self.format == "matroska" else 0
        if self.format == "avi" and self.stream.frames < _AVI_UNKNOWN_FRAMES:
            # FFmpeg shortens the duration of a truncated AVI to match its size.
            return self.stream.frames * self.tick_s
        return (self.stream.duration or 0) * self.tick_s

    def packets(self, near: int | None = None) -> Iterator[Packet]:
        """Packets from the first keyframe, or from one that is roughly at a tick. Only the latest iterator works."""
        demuxer = self._demuxer
        if self._index:
            return self._index.packets(demuxer, near)
        packets = demuxer.from_start() if near is None else demuxer.from_tick(near)
        return self._from_keyframe(flag_losses(demuxer, packets, is_from_start=near is None))

    def _from_keyframe(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        key_tick = None
        for packet in packets:
            if key_tick is None and not packet.is_keyframe:
                continue
            if packet.pts is None and packet.dts is None:
                raise UnreadableVideo(f"{self.path} has frames without timestamps")
            if packet.is_keyframe:
                # An MP4's edit list may go back, and FFmpeg times those frames itself.
                if key_tick is not None and tick_of(packet) < key_tick and self.format != "mov":
                    raise UnreadableVideo(
                        f"{self.path} is corrupt: its clock goes back, as when files are appended to each other. "
                        "Join them with FFmpeg's concat demuxer instead."
                    )
                key_tick = tick_of(packet)
            yield packet

    def approaches(self, tick: int) -> Iterator[Iterator[Packet]]:
        """Packets from ever earlier keyframes, since a seek may land after its target."""
        step_s = 0.0
        while (near := tick - int(step_s / self.tick_s)) >= self.origin:
            yield self.packets(near)
            step_s = max(0.5, 2 * step_s)
        yield self.packets(self.origin)
        yield self.packets()
