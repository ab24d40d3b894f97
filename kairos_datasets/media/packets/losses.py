"""Noticing frames that a demuxer has passed over, so that the frame before them is not taken for a still picture.

A gap in time is only a suspicion. What confirms it depends on the container.
"""

import bisect
import itertools
import mmap
from collections import deque
from collections.abc import Iterable, Iterator

from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.chains import asf, matroska, mpeg, ogg
from kairos_datasets.media.packets.container import MOST_REORDERED, Demuxer, Packet

# Parsers hold packets back, so a demuxer's complaint arrives up to this many packets before the gap.
_LAG_PACKETS = 4
# Longer than any container's padding, and as long as a disk's block.
_ZEROS = bytes(4096)
_LONGEST_SEAM_S = 0.5
_AVI_CHUNK_HEADER_BYTES = 8


def flag_losses(demuxer: Demuxer, packets: Iterable[Packet], *, is_from_start: bool) -> Iterator[Packet]:
    """The same packets, with ``is_corrupt`` set on those that would stand in for lost frames or that rest on them.

    A packet can be flagged until ``MOST_REORDERED`` more have been taken, and the last before a loss always is in time.
    """
    if demuxer.format == "mov":
        # It lists every frame, so the decoder meets the damage.
        yield from packets
        return
    detector = _LOSS_DETECTORS.get(demuxer.format, _LossDetector)(demuxer)
    recent = detector.recent
    held = deque[Packet]()
    for packet in packets:
        detector.correct_timestamps(packet)
        if not recent and is_from_start and detector.has_lost_start(packet):
            raise UnreadableVideo(f"{demuxer.path} is corrupt: its first frames are lost, so no time can be told")
        if recent and detector.has_loss_before(packet):
            _flag_last_shown(recent)
            if not packet.is_keyframe:
                packet.is_corrupt = True
        recent.append(packet)
        held.append(packet)
        if len(held) > _LAG_PACKETS:
            yield held.popleft()
    yield from held


def _flag_last_shown(recent: deque[Packet]) -> None:
    """Flag the packets that may be on screen when a lost frame is due.

    That can be as early as the last packet is decoded, which is before some earlier packets are shown.
    """
    last = recent[-1]
    last.is_corrupt = True
    for packet in recent:
        if packet.pts is None or last.dts is None or packet.pts >= last.dts:
            packet.is_corrupt = True


class _LossDetector:
    """Sees each packet in turn. Where nothing is known of the container, only a block of zeros gives a loss away."""

    def __init__(self, demuxer: Demuxer) -> None:
        self.recent = deque[Packet](maxlen=MOST_REORDERED // 2)
        self._demuxer = demuxer
        self._frame_ticks = demuxer.frame_ticks

    def correct_timestamps(self, packet: Packet) -> None:
        """Undo what an earlier loss has done to a packet's timestamps."""

    def has_lost_start(self, first: Packet) -> bool:
        """Whether frames are lost before the first packet that was found."""
        return False

    def has_loss_before(self, packet: Packet) -> bool:
        """Whether frames are lost between the last of ``recent`` and this packet."""
        return self._gap_s(packet) > 0 and self._follows_broken_bytes(packet)

    def _gap_s(self, packet: Packet) -> float:
        """The time that no packet accounts for, unless it is only jitter."""
        previous = self.recent[-1]
        if packet.dts is None or previous.dts is None:
            return 0
        gap_ticks = packet.dts - previous.dts - self._frame_ticks
        is_jitter = gap_ticks <= self._frame_ticks / 2
        return 0 if is_jitter else gap_ticks * self._demuxer.tick_s

    def _follows_broken_bytes(self, packet: Packet) -> bool:
        positions = [known.pos for known in (*self.recent, packet) if known.pos is not None]
        positions = positions[-_LAG_PACKETS:]
        return bool(positions) and self._is_broken_between(positions[0], positions[-1])

    def _is_broken_between(self, start: int, end: int) -> bool:
        """Unfinished downloads and rescued disks leave zeros."""
        with self._demuxer.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(_ZEROS, start, end) >= 0


class _MpegLossDetector(_LossDetector):
    def _is_broken_between(self, start: int, end: int) -> bool:
        return mpeg.is_broken_between(self._demuxer.path, self._demuxer.format, start, end)


class _TransportLossDetector(_MpegLossDetector):
    """Transport streams number their pieces, and FFmpeg flags a packet where the count skips."""

    def has_loss_before(self, packet: Packet) -> bool:
        gap_s = self._gap_s(packet)
        if not gap_s and not packet.is_keyframe:
            return False
        if gap_s and self._follows_broken_bytes(packet):
            return True
        last_two = list(itertools.islice(reversed(self.recent), 2))
        if packet.is_keyframe and gap_s < _LONGEST_SEAM_S:
            # The count also skips where segments were joined. If there is damage as well, the decoder finds it.
            for earlier in last_two:
                earlier.is_corrupt = False
            return False
        return any(earlier.is_corrupt for earlier in last_two)


class _MatroskaLossDetector(_LossDetector):
    def __init__(self, demuxer: Demuxer) -> None:
        super().__init__(demuxer)
        self._is_reordered = demuxer.stream.cctx.has_b_frames

    def has_lost_start(self, first: Packet) -> bool:
        is_late = (first.pts or 0) > self._frame_ticks
        return is_late and matroska.is_broken_between(self._demuxer.path, None, first)

    def has_loss_before(self, packet: Packet) -> bool:
        # Matroska has no times of decoding, so among reordered frames a gap shows too late.
        is_suspect = self._is_reordered or self._gap_s(packet) > 0
        return is_suspect and matroska.is_broken_between(self._demuxer.path, self.recent[-1], packet)


class _OggLossDetector(_LossDetector):
    _page_after_break: int | None = None

    def has_lost_start(self, first: Packet) -> bool:
        return bool(first.pts) and ogg.is_broken_between(self._demuxer.path, 0, first.pos or 0)

    def has_loss_before(self, packet: Packet) -> bool:
        start = self.recent[-1].pos or 0
        # Only the ends of pages have times, so the packets of the page after a break get those of the lost ones.
        is_mistimed = start == self._page_after_break
        if start != packet.pos and ogg.is_broken_between(self._demuxer.path, start, packet.pos or 0):
            self._page_after_break = packet.pos
            return True
        return is_mistimed


class _AsfLossDetector(_LossDetector):
    def has_loss_before(self, packet: Packet) -> bool:
        start = self.recent[-1].pos or 0
        return self._gap_s(packet) > 0 and asf.is_broken_between(self._demuxer.path, start, packet.pos or 0)


class _MxfLossDetector(_LossDetector):
    def has_loss_before(self, packet: Packet) -> bool:
        # MXF has a constant rate, so every gap is a loss.
        return self._gap_s(packet) > 0


class _BareStreamLossDetector(_LossDetector):
    """A bare stream has no clock, so after a loss no time can be told."""

    _has_lost_count = False

    def has_loss_before(self, packet: Packet) -> bool:
        if _ZEROS in bytes(self.recent[-1]):
            self._has_lost_count = True
        return self._has_lost_count


class _AviLossDetector(_LossDetector):
    """FFmpeg times an AVI's frames by counting those that it finds. The file's own index says which they are."""

    def correct_timestamps(self, packet: Packet) -> None:
        number = self._entry_number(packet)
        if number is None or packet.dts is None:
            return
        lost_ticks = self._demuxer.stream.index_entries[number].timestamp - packet.dts
        packet.dts += lost_ticks
        if packet.pts is not None:
            packet.pts += lost_ticks

    def has_lost_start(self, first: Packet) -> bool:
        number = self._entry_number(first)
        return number is not None and number > 0

    def has_loss_before(self, packet: Packet) -> bool:
        if not self._gap_s(packet):
            return False
        earlier = self._entry_number(self.recent[-1])
        later = self._entry_number(packet)
        return earlier is not None and later is not None and later > earlier + 1

    def _entry_number(self, packet: Packet) -> int | None:
        entries = self._demuxer.stream.index_entries
        position = (packet.pos or 0) - _AVI_CHUNK_HEADER_BYTES
        number = bisect.bisect_left(entries, position, key=lambda entry: entry.pos)
        is_listed = number < len(entries) and entries[number].pos == position
        return number if is_listed else None


_LOSS_DETECTORS = {
    "mpeg": _MpegLossDetector,
    "mpegts": _TransportLossDetector,
    "matroska": _MatroskaLossDetector,
    "ogg": _OggLossDetector,
    "asf": _AsfLossDetector,
    "mxf": _MxfLossDetector,
    "h264": _BareStreamLossDetector,
    "hevc": _BareStreamLossDetector,
    "avi": _AviLossDetector,
}
