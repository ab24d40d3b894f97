"""Reading all packets of a video once, without decoding, and noting what is needed to time them."""

from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt

from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import MOST_REORDERED, MPEG_FORMATS, Demuxer, Packet
from kairos_datasets.media.packets.losses import flag_losses

PacketRows = npt.NDArray[Any]
"""One for each packet, in the order of decoding."""
UNKNOWN = -(1 << 62)
"""Stands for a position or a timestamp that a packet lacks."""

_ROW = np.dtype(
    [
        ("position", np.int64),
        ("size", np.int32),
        ("pts", np.int64),
        ("dts", np.int64),
        ("duration", np.int64),
        ("is_keyframe", bool),
        ("is_discard", bool),
        ("role", np.int8),
        ("is_corrupt", bool),
    ]
)
_MPEG4_PICTURE = b"\0\0\1\xb6"
_MPEG4_B_TYPE = 2
_LONGEST_EMPTY_PICTURE_BYTES = 7
_LONGEST_PLACEHOLDER_BYTES = 19
_MPEG2_SEQUENCE = b"\0\0\1\xb3"
_MPEG2_PICTURE = b"\0\0\1\0"
_MPEG2_B_TYPE = 3
_MPEG2_HEADERS_BYTES = 2048


class PacketRole(IntEnum):
    """What a packet's content tells of when it is shown."""

    PLAIN = 0
    """Nothing more is known than its timestamps say."""
    EARLY = 1
    """A B-frame of MPEG-1, 2 or 4, which is shown before the other frame that was decoded last."""
    EMPTY = 2
    """An MPEG-4 frame that takes its time but leaves the picture as it is."""
    SECOND_FIELD = 3
    """The other half of the frame in the packet before."""
    NEW_SIZE = 4
    """The first MPEG-1 or MPEG-2 frame of another size, at which FFmpeg forgets the frame it holds back."""


def scan(demuxer: Demuxer) -> PacketRows:
    role_finder = _ROLE_FINDERS.get(demuxer.codec_name, _RoleFinder)(demuxer)
    row_bytes = bytearray()
    # A packet may be flagged after it has come, so the latest ones wait.
    waiting: list[tuple[Packet, PacketRole]] = []
    for packet in flag_losses(demuxer, demuxer.from_start(), is_from_start=True):
        waiting.append((packet, role_finder.role_of(packet)))
        if len(waiting) == 2 * MOST_REORDERED:
            row_bytes += _as_rows(waiting[:MOST_REORDERED]).tobytes()
            del waiting[:MOST_REORDERED]
    row_bytes += _as_rows(waiting).tobytes()

    rows = np.frombuffer(row_bytes, _ROW)
    if not rows["is_keyframe"].any():
        raise UnreadableVideo(f"{demuxer.path} has no picture at 0 s: it is truncated or corrupt")
    return rows


def _as_rows(packets: list[tuple[Packet, PacketRole]]) -> PacketRows:
    rows = [
        (
            UNKNOWN if packet.pos is None else packet.pos,
            packet.size,
            UNKNOWN if packet.pts is None else packet.pts,
            UNKNOWN if packet.dts is None else packet.dts,
            packet.duration or 0,
            packet.is_keyframe and role in (PacketRole.PLAIN, PacketRole.NEW_SIZE),
            packet.is_discard,
            role,
            packet.is_corrupt,
        )
        for packet, role in packets
    ]
    return np.array(rows, _ROW)


class _RoleFinder:
    """Must see each packet in turn. A codec with roles other than ``PLAIN`` has a subclass."""

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer = demuxer

    def role_of(self, packet: Packet) -> PacketRole:
        return PacketRole.PLAIN


class _Mpeg4RoleFinder(_RoleFinder):
    """DivX and Xvid pack a B-frame in with the frame before it.

    The decoder then runs a packet behind, until a placeholder lets it catch up on the last B-frame.
    """

    _is_behind = False

    def role_of(self, packet: Packet) -> PacketRole:
        _, *pictures = bytes(packet).split(_MPEG4_PICTURE, 2)
        if not pictures or not pictures[0]:
            return PacketRole.PLAIN
        picture_type = pictures[0][0] >> 6
        if picture_type == _MPEG4_B_TYPE:
            return PacketRole.EARLY
        was_behind = self._is_behind
        self._is_behind = len(pictures) > 1
        if was_behind and packet.size <= _LONGEST_PLACEHOLDER_BYTES:
            return PacketRole.EARLY
        return PacketRole.EMPTY if packet.size <= _LONGEST_EMPTY_PICTURE_BYTES else PacketRole.PLAIN


class _H264RoleFinder(_RoleFinder):
    """Camcorders and broadcasts may code each field on its own, and FFmpeg gives those half a frame's duration."""

    _is_between_fields = False

    def role_of(self, packet: Packet) -> PacketRole:
        fps = float(self._demuxer.stream.cctx.framerate or 0)
        frames = (packet.duration or 0) * self._demuxer.tick_s * fps
        is_field = self._demuxer.format in MPEG_FORMATS and 0 < frames < 0.75
        is_second = is_field and self._is_between_fields
        self._is_between_fields = is_field and not is_second
        return PacketRole.SECOND_FIELD if is_second else PacketRole.PLAIN


class _Mpeg2RoleFinder(_RoleFinder):
    _size_field = b""

    def role_of(self, packet: Packet) -> PacketRole:
        head = bytes(memoryview(packet)[:_MPEG2_HEADERS_BYTES])
        _, _, picture_header = head.partition(_MPEG2_PICTURE)
        picture_type = (picture_header[1] >> 3) & 0b111 if len(picture_header) > 1 else None
        if picture_type == _MPEG2_B_TYPE:
            return PacketRole.EARLY
        if not head.startswith(_MPEG2_SEQUENCE):
            return PacketRole.PLAIN
        previous_size_field = self._size_field
        # The sequence header starts with 12 bits of width and 12 of height.
        self._size_field = head.removeprefix(_MPEG2_SEQUENCE)[:3]
        is_resized = previous_size_field and previous_size_field != self._size_field
        return PacketRole.NEW_SIZE if is_resized else PacketRole.PLAIN


_ROLE_FINDERS = {
    "mpeg4": _Mpeg4RoleFinder,
    "h264": _H264RoleFinder,
    "mpeg1video": _Mpeg2RoleFinder,
    "mpeg2video": _Mpeg2RoleFinder,
}
