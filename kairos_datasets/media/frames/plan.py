"""Finding the packets that some times need, without decoding and without reading the whole file."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import MOST_REORDERED, Packet, tick_of
from kairos_datasets.media.packets.track import VideoTrack

_SEEK_BEYOND_S = 2


@dataclass
class KeyframeGroup:
    """Packets that decode on their own, from a keyframe to the last one that is wanted."""

    packets: list[Packet] = field(default_factory=list)
    wanted_ticks: list[int] = field(default_factory=list)
    """The tick of the frame for each time asked for, ascending."""


class _CodedFrame(NamedTuple):
    """A frame that has not been decoded. These sort in the order in which they are shown."""

    tick: int
    packet_number: int
    """Decides between frames with the same tick."""
    packets: list[Packet]
    """From the keyframe that it is decoded from. The list goes on growing as later packets are read."""
    packet_count: int
    """How many of ``packets`` it needs. The last of those is its own."""


class _Playhead:
    """Moves forward through packets, and tells which frame is on screen."""

    def __init__(self, track: VideoTrack, packets: Iterator[Packet]) -> None:
        self._track = track
        self._frames = self._coded_frames(packets)
        self._upcoming: list[_CodedFrame] = []
        self._on_screen: _CodedFrame | None = None
        self._keyframe_tick = 0
        self._last_read_tick = 0

    def is_near(self, tick: int) -> bool:
        """Whether reading on to this tick costs less than seeking."""
        # A seek goes back to a keyframe, so in a long group it only pays for a long step.
        since_keyframe = self._last_read_tick - self._keyframe_tick
        return tick - self._last_read_tick <= max(_SEEK_BEYOND_S / self._track.tick_s, since_keyframe)

    def advance_to(self, tick: int) -> _CodedFrame | None:
        """The frame on screen at this tick, or None if the packets start later."""
        upcoming = self._upcoming
        while True:
            while upcoming and upcoming[0].tick <= tick:
                frame = heapq.heappop(upcoming)
                if self._on_screen is None or frame > self._on_screen:
                    self._on_screen = frame
            # With so many later frames read, no packet that is still to come can be due by this tick.
            if len(upcoming) > MOST_REORDERED:
                return self._on_screen
            following = next(self._frames, None)
            if following is None:
                return self._on_screen
            heapq.heappush(upcoming, following)

    def _coded_frames(self, packets: Iterator[Packet]) -> Iterator[_CodedFrame]:
        group: list[Packet] = []
        previous_group = group
        # How many packets of this group have been appended to the previous one as well.
        shared_count = 0
        for number, packet in enumerate(packets):
            tick = tick_of(packet)
            self._last_read_tick = tick
            if packet.is_keyframe:
                previous_group = group
                group = []
                shared_count = 0
                self._keyframe_tick = tick
            group.append(packet)
            if not self._track.is_shown(packet):
                continue
            if tick >= self._keyframe_tick:
                yield _CodedFrame(tick, number, group, len(group))
            elif previous_group:
                # In an open group, frames shown before the keyframe also need the group before.
                previous_group += group[shared_count:]
                shared_count = len(group)
                yield _CodedFrame(tick, number, previous_group, len(previous_group))


def plan_groups(track: VideoTrack, ticks: Iterable[int]) -> Iterator[KeyframeGroup]:
    """The groups that hold the frames on screen at these ascending ticks."""
    playhead: _Playhead | None = None
    group = KeyframeGroup()
    for tick in ticks:
        frame = None
        if playhead and playhead.is_near(tick):
            frame = playhead.advance_to(tick)
        if frame is None:
            playhead, frame = _seek(track, tick)

        if group.packets and not _is_same_packet(group.packets[0], frame.packets[0]):
            yield group
            group = KeyframeGroup()
        group.packets += frame.packets[len(group.packets) : frame.packet_count]
        group.wanted_ticks.append(frame.tick)
    if group.packets:
        yield group


def _seek(track: VideoTrack, tick: int) -> tuple[_Playhead, _CodedFrame]:
    for packets in track.approaches(tick):
        playhead = _Playhead(track, packets)
        if frame := playhead.advance_to(tick):
            return playhead, frame
    raise UnreadableVideo(f"{track.path} is corrupt: it has no frame at {track.seconds(tick):g} s")


def _is_same_packet(first: Packet, second: Packet) -> bool:
    """After a seek, a packet that was read before comes as a new object."""
    return first.pts == second.pts and first.pos == second.pos
