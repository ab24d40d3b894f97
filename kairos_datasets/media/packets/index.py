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
from kairos_datasets.media.packets.scan import UNKNOWN, PacketRole, scan
from kairos_datasets.media.packets.timing import time_by_order

_REMEMBERED_FILES = 16
# After a seek to a byte, the parser gives a few unreliable packets.
_RUN_UP_PACKETS = 3
_MXF_LAST_PACK = bytes.fromhex("060e2b34020501010d01020101110100")
_MXF_TAIL_BYTES = 1 << 20


def needs_index(demuxer: Demuxer) -> bool:
    """Whether the file's own timestamps cannot be sought by, as far as its header tells."""
    codec = demuxer.stream.cctx
    if demuxer.format in MPEG_FORMATS:
        return True
    if demuxer.format == "mxf":
        return not _has_mxf_footer(demuxer.path)
    if demuxer.codec_name == "mpeg4":
        return bool(codec.has_b_frames or demuxer.format == "avi")
    # These store only the order of decoding.
    return bool(codec.has_b_frames and demuxer.format in ("avi", "asf"))


def _has_mxf_footer(path: Path) -> bool:
    """Without the index in it, FFmpeg seeks by the average bit rate and gives what it finds the time asked for."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _MXF_TAIL_BYTES))
        return _MXF_LAST_PACK in file.read()


def index_of(path: Path) -> PacketIndex:
    return _index_of(path, _file_version(path))


def has_false_order(path: Path) -> bool:
    """Whether the first pictures come out against their timestamps, as in a stream that was copied out of an AVI."""
    return _has_false_order(path, _file_version(path))


def _file_version(path: Path) -> tuple[int, ...]:
    """What changes when the file does, so that nothing remembered of it is used again."""
    stat = path.stat()
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@functools.lru_cache(_REMEMBERED_FILES)
def _index_of(path: Path, version: tuple[int, ...]) -> PacketIndex:
    with Demuxer(path) as demuxer:
        return PacketIndex(demuxer)


@functools.lru_cache(_REMEMBERED_FILES)
def _has_false_order(path: Path, version: tuple[int, ...]) -> bool:
    ticks: list[int] = []
    with Demuxer(path) as demuxer, contextlib.suppress(av.FFmpegError):
        first_packets = list(itertools.islice(demuxer.from_start(), MOST_REORDERED))
        for packet in [*first_packets, None]:
            ticks += [picture.pts or 0 for picture in demuxer.stream.cctx.decode(packet)]
    return ticks != sorted(ticks)


class PacketIndex:
    """A row for each packet of a file, with its corrected time."""

    def __init__(self, demuxer: Demuxer) -> None:
        rows = scan(demuxer)
        time_packets = time_mpeg_stream if demuxer.format in MPEG_FORMATS else time_by_order
        self._rows = rows
        self.timing = time_packets(demuxer, rows)

        ticks = self.timing.ticks
        is_kept = ticks != UNKNOWN
        self._keyframe_rows = np.flatnonzero(rows["is_keyframe"] & is_kept)
        # A packet has to be decoded by the earliest tick of those from it on.
        backwards = np.where(is_kept, ticks, self.timing.end_tick)[::-1]
        self._decoding_ticks = np.minimum.accumulate(backwards)[::-1]

        # A landmark is a packet that is recognised after a seek, because no other has its position.
        positions, first_rows, counts = np.unique(rows["position"], return_index=True, return_counts=True)
        is_landmark = (positions != UNKNOWN) & (counts == 1)
        self._landmark_positions = positions[is_landmark]
        self._landmark_rows = first_rows[is_landmark]

        self.stored_end_tick = int(max(rows["pts"].max(), rows["dts"].max())) + demuxer.frame_ticks
        """By the uncorrected timestamps, which are what a header describes."""
        resizing_ticks = ticks[rows["role"] == PacketRole.NEW_SIZE].tolist()
        joining_ticks = [recording.first_tick for recording in self.timing.recordings[1:]]
        self.restart_ticks = frozenset([*resizing_ticks, *joining_ticks])
        """Keyframes before which a decoder has to be emptied."""

    def packets(self, demuxer: Demuxer, near: int | None) -> Iterator[Packet]:
        """Packets with corrected timestamps, from the first keyframe or from the last that is due by a tick."""
        timing = self.timing
        first_row = 0 if near is None else self._last_keyframe_row(near)
        start_row, packets = self._seek(demuxer, first_row) or (0, demuxer.from_start())
        for row, packet in enumerate(packets, start_row):
            if row >= len(self._rows) or packet.size != self._rows["size"][row]:
                raise UnreadableVideo(f"{demuxer.path} is corrupt, or has changed while it was being read")
            if row >= first_row and timing.ticks[row] != UNKNOWN:
                packet.pts = int(timing.ticks[row])
                packet.dts = int(self._decoding_ticks[row])
                packet.is_keyframe = bool(self._rows["is_keyframe"][row])
                packet.is_corrupt = bool(timing.is_corrupt[row])
                yield packet

    def _last_keyframe_row(self, tick: int) -> int:
        """Of the keyframes that are due by this tick; 0 if none is."""
        is_due = self.timing.ticks[self._keyframe_rows] <= tick
        due_rows = self._keyframe_rows[is_due]
        return int(due_rows[-1]) if len(due_rows) else 0

    def _seek(self, demuxer: Demuxer, goal_row: int) -> tuple[int, Iterator[Packet]] | None:
        """The row of a packet that is not after the goal, and the packets from that one on. None if seeking fails."""
        last_landmark = int(np.searchsorted(self._landmark_rows, goal_row, side="right")) - 1
        landmark = last_landmark - _RUN_UP_PACKETS
        if landmark < 0:
            return None
        if demuxer.format in MPEG_FORMATS:
            unreliable_until = int(self._landmark_positions[landmark + 1])
            packets = demuxer.from_byte(int(self._landmark_positions[landmark]))
        else:
            unreliable_until = -1
            goal = self._rows[goal_row]
            stored_tick = goal["pts"] if goal["dts"] == UNKNOWN else goal["dts"]
            packets = demuxer.from_tick(int(stored_tick))

        for packet in packets:
            row = self._row_of_landmark(packet)
            if row is None or (packet.pos or 0) <= unreliable_until:
                continue
            if row > goal_row:
                return None
            return row, itertools.chain([packet], packets)
        return None

    def _row_of_landmark(self, packet: Packet) -> int | None:
        landmark = np.searchsorted(self._landmark_positions, packet.pos or 0)
        if landmark == len(self._landmark_rows) or self._landmark_positions[landmark] != packet.pos:
            return None
        row = int(self._landmark_rows[landmark])
        return row if self._rows["size"][row] == packet.size else None
