"""A file's video stream: its clock, its length and its packets."""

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
from kairos_datasets.media.packets.timing import Recording

_VP8_IS_SHOWN = 0x10
_AVI_UNKNOWN_FRAMES = 1 << 30
_FIRST_STEP_BACK_S = 0.5


class _Lengths(NamedTuple):
    measured_s: float
    """What the packets cover."""
    intended_s: float
    """What the file lasted before it was truncated, if it was."""
    intact_s: float
    """Before this time no frame is lost to truncation. Infinite for a whole file."""


class VideoTrack(contextlib.AbstractContextManager["VideoTrack"]):
    """Times are seconds from the first frame; ticks are the file's own timestamps, corrected where they mislead."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with contextlib.ExitStack() as on_failure:
            self._demuxer = on_failure.enter_context(Demuxer(path))
            self.format = self._demuxer.format
            self.tick_s = self._demuxer.tick_s
            self.codec_name = self._demuxer.codec_name
            if not self.stream.cctx.width:
                raise self._no_picture()
            self.geometry = Geometry(self.stream)

            self._index = index_of(path) if needs_index(self._demuxer) else None
            first_ticks = self._first_ticks()
            if not self._index and self._may_have_false_order(first_ticks) and has_false_order(path):
                self._index = index_of(path)
                first_ticks = self._first_ticks()
            self.origin = min(first_ticks)
            """The tick of the first frame."""
            on_failure.pop_all()

    def __exit__(self, *_: object) -> None:
        self._demuxer.__exit__()

    @property
    def stream(self) -> av.VideoStream:
        stream: av.VideoStream = self._demuxer.stream
        return stream

    @property
    def has_true_timestamps(self) -> bool:
        """If not, a packet's tick need not be that of its picture, and pictures have to be counted."""
        return self._index is None or not self._index.timing.is_counted

    @property
    def recordings(self) -> tuple[Recording, ...]:
        """The one or more recordings that an MPEG stream was joined from. Empty for other formats."""
        return self._index.timing.recordings if self._index else ()

    @property
    def duration(self) -> float:
        """In seconds, measured from the last packets. Of a truncated file, what it should have lasted."""
        return self._lengths.intended_s

    @property
    def measured_duration(self) -> float:
        """The seconds that are there, even of a truncated file."""
        return self._lengths.measured_s

    @property
    def usual_frame_s(self) -> float:
        return self._demuxer.frame_ticks * self.tick_s

    def ticks(self, times: Floats) -> list[int]:
        elapsed = np.floor((times + EPSILON_S) / self.tick_s).astype(np.int64)
        return list((self.origin + elapsed).tolist())

    def seconds(self, tick: int) -> float:
        return round((tick - self.origin) * self.tick_s, 9)

    def check_intact(self, second: float) -> None:
        """Raise if the file is truncated before this time."""
        intact_s = self._lengths.intact_s
        if second >= intact_s:
            raise UnreadableVideo(
                f"{self.path} is truncated after {max(0, intact_s):g} s, so it has no frame at {second:g} s"
            )

    def packets(self, near: int | None = None) -> Iterator[Packet]:
        """Packets from the first keyframe, or from one that is roughly at a tick. Only the latest iterator works."""
        demuxer = self._demuxer
        if self._index:
            return self._index.packets(demuxer, near)
        packets = demuxer.from_start() if near is None else demuxer.from_tick(near)
        packets = flag_losses(demuxer, packets, is_from_start=near is None)
        return self._from_keyframe(packets)

    def approaches(self, tick: int) -> Iterator[Iterator[Packet]]:
        """Packets from ever earlier keyframes, since a seek may land after its target."""
        step_back_s = 0.0
        near = tick
        while near >= self.origin:
            yield self.packets(near)
            step_back_s = max(_FIRST_STEP_BACK_S, 2 * step_back_s)
            near = tick - int(step_back_s / self.tick_s)
        yield self.packets(self.origin)
        yield self.packets()

    def restarts_at(self, packet: Packet) -> bool:
        """Whether a decoder has to be emptied before this packet."""
        return self._index is not None and packet.is_keyframe and packet.pts in self._index.restart_ticks

    def is_shown(self, packet: Packet) -> bool:
        """Some packets are only there for others to rest on."""
        is_hidden = self.codec_name == "vp8" and not memoryview(packet)[0] & _VP8_IS_SHOWN
        return not packet.is_discard and not is_hidden

    def _from_keyframe(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        keyframe_tick = None
        for packet in packets:
            if keyframe_tick is None and not packet.is_keyframe:
                continue
            if packet.pts is None and packet.dts is None:
                raise UnreadableVideo(f"{self.path} has frames without timestamps")
            if packet.is_keyframe:
                goes_back = keyframe_tick is not None and tick_of(packet) < keyframe_tick
                # An MP4's edit list may go back, and FFmpeg times those frames itself.
                if goes_back and self.format != "mov":
                    raise UnreadableVideo(
                        f"{self.path} is corrupt: its clock goes back, as when files are appended to each other. "
                        "Join them with FFmpeg's concat demuxer instead."
                    )
                keyframe_tick = tick_of(packet)
            yield packet

    def _first_ticks(self) -> list[int]:
        """The ticks of enough frames to hold the first that is shown, in the order of decoding."""
        packets = self.packets()
        keyframe = next(packets, None)
        if not keyframe:
            raise self._no_picture()
        ticks = []
        for packet in itertools.chain([keyframe], packets):
            # What is due before the first keyframe rests on pictures that were cut off.
            if self.is_shown(packet) and tick_of(packet) >= tick_of(keyframe):
                ticks.append(tick_of(packet))
            if len(ticks) == MOST_REORDERED:
                break
        if not ticks:
            raise self._no_picture()
        return ticks

    def _may_have_false_order(self, ticks: list[int]) -> bool:
        """The codec says that it reorders frames, and the timestamps do not."""
        return self.stream.cctx.has_b_frames and ticks == sorted(ticks)

    @functools.cached_property
    def _lengths(self) -> _Lengths:
        stated_s = self._stated_duration_s()
        container_s = (self._demuxer.container.duration or 0) / av.time_base
        if self._index:
            last_packet, _ = self._find_end(self._index.timing.end_tick)
            measured_s = self.seconds(self._index.timing.end_tick)
            end_tick = max(self._index.timing.end_tick, self._index.stored_end_tick)
        else:
            last_packet, end_tick = self._find_end(self.origin + int((stated_s or container_s) / self.tick_s))
            measured_s = self.seconds(end_tick)

        # Some containers state the time of the end, and others the length.
        longest_plausible_s = max(end_tick * self.tick_s, measured_s) + 1
        # The whole file's duration may be that of a longer sound track, so it needs a second sign.
        may_be_cut = self.format == "matroska" and not stated_s and container_s > longest_plausible_s
        if may_be_cut and matroska.is_broken_between(self.path, last_packet, None):
            stated_s = container_s

        is_truncated = last_packet.is_corrupt or stated_s > longest_plausible_s
        if not is_truncated:
            return _Lengths(measured_s, intended_s=measured_s, intact_s=math.inf)
        # Frames that are lost may have been due before the last one that is left.
        intact_s = self.seconds(last_packet.dts or self.origin)
        return _Lengths(measured_s, intended_s=max(stated_s, measured_s), intact_s=intact_s)

    def _find_end(self, near: int) -> tuple[Packet, int]:
        """The last packet in the file, and the tick at which the last frame ends."""
        for packets in self.approaches(near):
            last_stored = last_shown = None
            for packet in packets:
                if self.is_shown(packet):
                    last_stored = packet
                    if last_shown is None or tick_of(packet) >= tick_of(last_shown):
                        last_shown = packet
            if last_stored and last_shown:
                return last_stored, tick_of(last_shown) + (last_shown.duration or self._demuxer.frame_ticks)
        raise self._no_picture()

    def _stated_duration_s(self) -> float:
        """What the header says of the video stream, or 0."""
        if self.format in MPEG_FORMATS:
            # FFmpeg only guesses it.
            return 0
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", self.stream.metadata.get("DURATION", "")):
            # In any other container the tag was copied from a Matroska file, perhaps a longer one.
            if self.format != "matroska":
                return 0
            hours, minutes, seconds = tag.groups()
            return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
        if self.format == "avi" and self.stream.frames < _AVI_UNKNOWN_FRAMES:
            # FFmpeg shortens the duration of a truncated AVI to match its size.
            return self.stream.frames * self.tick_s
        return (self.stream.duration or 0) * self.tick_s

    def _no_picture(self) -> UnreadableVideo:
        return UnreadableVideo(f"{self.path} has no picture at 0 s: it is truncated or corrupt")
