"""A table of contents for files whose timestamps cannot be sought by. It is made once for each file and process."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import MOST_REORDERED, MPEG_FORMATS, Demuxer, Packet
from kairos_datasets.media.packets.mpeg_timing import time_mpeg_stream
from kairos_datasets.media.packets.scan import UNKNOWN, Role, scan
from kairos_datasets.media.packets.timing import time_by_order

_REMEMBERED_FILES = 16
# After a seek to a byte, the parser needs a few packets to find its feet.
_RUN_UP_PACKETS = 3
_MXF_LAST_PACK = bytes.fromhex("060e2b34020501010d01020101110100")
_MXF_TAIL_BYTES = 1 << 20


def needs_index(demuxer: Demuxer) -> bool:
    codec = demuxer.stream.cctx
    if demuxer.format in MPEG_FORMATS:
        return True
    if demuxer.format == "mxf":
        return not _has_mxf_footer(demuxer.path)
    if codec.codec.canonical_name == "mpeg4":
        return bool(codec.has_b_frames or demuxer.format == "avi")
    # These store only the order of decoding.
    return bool(codec.has_b_frames and demuxer.format in ("avi", "asf"))


def _has_mxf_footer(path: Path) -> bool:
    """Without the index in it, FFmpeg seeks by the average bit rate and gives what it finds the time asked for."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _MXF_TAIL_BYTES))
        return _MXF_LAST_PACK in file.read()


def index_of(path: Path) -> Index:
    return _index_of(path, _version(path))


def has_false_order(path: Path) -> bool:
    """Whether the first pictures come out against their timestamps, as in a stream that was copied out of an AVI."""
    return _has_false_order(path, _version(path))


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(_REMEMBERED_FILES)
def _index_of(path: Path, version: tuple[int, ...]) -> Index:
    with Demuxer(path) as demuxer:
        return Index(demuxer)


@functools.lru_cache(_REMEMBERED_FILES)
def _has_false_order(path: Path, version: tuple[int, ...]) -> bool:
    ticks: list[int] = []
    with Demuxer(path) as demuxer, contextlib.suppress(av.FFmpegError):
        for packet in [*itertools.islice(demuxer.from_start(), MOST_REORDERED), None]:
            ticks += [picture.pts or 0 for picture in demuxer.stream.cctx.decode(packet)]
    return ticks != sorted(ticks)


class Index:
    def __init__(self, demuxer: Demuxer) -> None:
        self._rows = rows = scan(demuxer)
        time_packets = time_mpeg_stream if demuxer.format in MPEG_FORMATS else time_by_order
        self.timing = time_packets(demuxer, rows)
        ticks = self.timing.ticks
        is_kept = ticks != UNKNOWN
        self._keyframes = np.flatnonzero(rows["is_keyframe"] & is_kept)
        self._earliest_to_come = np.minimum.accumulate(np.where(is_kept, ticks, self.timing.end_tick)[::-1])[::-1]
        # A packet is recognised after a seek by its position, if no other has the same.
        positions, firsts, counts = np.unique(rows["position"], return_index=True, return_counts=True)
        is_landmark = (positions != UNKNOWN) & (counts == 1)
        self._landmark_positions = positions[is_landmark]
        self._landmarks = firsts[is_landmark]
        self.stored_end_tick = int(max(rows["pts"].max(), rows["dts"].max())) + demuxer.frame_ticks
        """By the uncorrected timestamps, which are what a header describes."""
        resized = ticks[rows["role"] == Role.NEW_SIZE].tolist()
        self.restart_ticks = frozenset([*resized, *(piece.first_tick for piece in self.timing.pieces[1:])])
        """Keyframes before which a decoder has to be emptied."""

    def packets(self, demuxer: Demuxer, near: int | None) -> Iterator[Packet]:
        """Packets with corrected timestamps, from the first keyframe or from the last that is due by a tick."""
        timing = self.timing
        due = self._keyframes[timing.ticks[self._keyframes] <= (UNKNOWN if near is None else near)]
        first = int(due[-1]) if len(due) else 0
        number, packets = self._seek(demuxer, first) or (0, demuxer.from_start())
        for packet in packets:
            if number >= len(self._rows) or packet.size != self._rows["size"][number]:
                raise UnreadableVideo(f"{demuxer.path} is corrupt, or has changed while it was being read")
            if number >= first and timing.ticks[number] != UNKNOWN:
                packet.pts = int(timing.ticks[number])
                packet.dts = int(self._earliest_to_come[number])
                packet.is_keyframe = bool(self._rows["is_keyframe"][number])
                packet.is_corrupt = bool(timing.is_corrupt[number])
                yield packet
            number += 1

    def _seek(self, demuxer: Demuxer, goal: int) -> tuple[int, Iterator[Packet]] | None:
        """Packets from one that is not after the goal, and the number of that one."""
        place = int(np.searchsorted(self._landmarks, goal, side="right")) - 1 - _RUN_UP_PACKETS
        if place < 0:
            return None
        if demuxer.format in MPEG_FORMATS:
            unsettled_until = int(self._landmark_positions[place + 1])
            packets = demuxer.from_byte(int(self._landmark_positions[place]))
        else:
            unsettled_until = -1
            row = self._rows[goal]
            packets = demuxer.from_tick(int(row["pts"] if row["dts"] == UNKNOWN else row["dts"]))
        for packet in packets:
            number = self._number_of(packet)
            if number is not None and (packet.pos or 0) > unsettled_until:
                return (number, itertools.chain([packet], packets)) if number <= goal else None
        return None

    def _number_of(self, packet: Packet) -> int | None:
        place = np.searchsorted(self._landmark_positions, packet.pos or 0)
        if place == len(self._landmarks) or self._landmark_positions[place] != packet.pos:
            return None
        number = int(self._landmarks[place])
        return number if self._rows["size"][number] == packet.size else None
