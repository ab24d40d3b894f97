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
class Group:
    """Packets that decode on their own, from a keyframe to the last one that is wanted."""

    packets: list[Packet] = field(default_factory=list)
    wanted: list[int] = field(default_factory=list)
    """The tick of the frame for each time, ascending."""


class _Frame(NamedTuple):
    tick: int
    serial: int
    run: list[Packet]
    """Starts with the keyframe from which it is decoded, and has its packet at ``place``."""
    place: int


class _Screen:
    """What is on screen as time goes on."""

    def __init__(self, track: VideoTrack, packets: Iterator[Packet]) -> None:
        self._frames = self._link(track, packets)
        self._waiting: list[_Frame] = []
        self._shown: _Frame | None = None
        self.key_tick = self.newest_tick = 0

    def at(self, tick: int) -> _Frame | None:
        while True:
            while self._waiting and self._waiting[0].tick <= tick:
                past = heapq.heappop(self._waiting)
                self._shown = max(past, self._shown or past)
            if len(self._waiting) > MOST_REORDERED or (frame := next(self._frames, None)) is None:
                return self._shown
            heapq.heappush(self._waiting, frame)

    def _link(self, track: VideoTrack, packets: Iterator[Packet]) -> Iterator[_Frame]:
        run: list[Packet] = []
        previous, lent = run, 0
        for serial, packet in enumerate(packets):
            self.newest_tick = tick = tick_of(packet)
            if packet.is_keyframe:
                previous, run, lent, self.key_tick = run, [], 0, tick
            run.append(packet)
            if not track.is_shown(packet):
                continue
            if tick >= self.key_tick:
                yield _Frame(tick, serial, run, len(run) - 1)
            elif previous:
                # In an open group, frames shown before the keyframe also need the group before.
                previous += run[lent:]
                lent = len(run)
                yield _Frame(tick, serial, previous, len(previous) - 1)


def plan(track: VideoTrack, ticks: Iterable[int]) -> Iterator[Group]:
    """The groups that hold the frames on screen at these ascending ticks."""
    screen, group = None, Group()
    for tick in ticks:
        # A seek goes back to a keyframe, so in a long group it only pays for a long step.
        is_near = screen and tick - screen.newest_tick <= max(
            _SEEK_BEYOND_S / track.tick_s, screen.newest_tick - screen.key_tick
        )
        if not (frame := screen.at(tick) if screen and is_near else None):
            for packets in track.approaches(tick):
                if frame := (screen := _Screen(track, packets)).at(tick):
                    break
            else:
                raise UnreadableVideo(f"{track.path} is corrupt: it has no frame at {track.seconds(tick):g} s")
        if group.packets and (group.packets[0].pts, group.packets[0].pos) != (frame.run[0].pts, frame.run[0].pos):
            yield group
            group = Group()
        group.packets += frame.run[len(group.packets) : frame.place + 1]
        group.wanted.append(frame.tick)
    if group.packets:
        yield group
