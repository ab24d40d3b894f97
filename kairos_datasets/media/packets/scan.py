"""Reading all packets of a video once, without decoding, and noting what is needed to time them."""

from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt

from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import MOST_REORDERED, MPEG_FORMATS, Demuxer, Packet
from kairos_datasets.media.packets.losses import flag_losses

Rows = npt.NDArray[Any]
"""One for each packet, in the order of decoding."""
UNKNOWN = -(1 << 62)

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


class Role(IntEnum):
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


def scan(demuxer: Demuxer) -> Rows:
    role_of = _ROLE_FINDERS.get(demuxer.stream.cctx.codec.canonical_name, _Roles)(demuxer)
    rows = bytearray()
    # A packet may be flagged after it has come, so the latest ones wait.
    waiting: list[tuple[Packet, Role]] = []
    for packet in flag_losses(demuxer, demuxer.from_start(), is_from_start=True):
        waiting.append((packet, role_of(packet)))
        if len(waiting) == 2 * MOST_REORDERED:
            rows += _as_rows(waiting[:MOST_REORDERED]).tobytes()
            del waiting[:MOST_REORDERED]
    rows += _as_rows(waiting).tobytes()
    found = np.frombuffer(rows, _ROW)
    if not found["is_keyframe"].any():
        raise UnreadableVideo(f"{demuxer.path} has no picture at 0 s: it is truncated or corrupt")
    return found


def _as_rows(packets: list[tuple[Packet, Role]]) -> Rows:
    rows = [
        (
            UNKNOWN if packet.pos is None else packet.pos,
            packet.size,
            UNKNOWN if packet.pts is None else packet.pts,
            UNKNOWN if packet.dts is None else packet.dts,
            packet.duration or 0,
            packet.is_keyframe and role in (Role.PLAIN, Role.NEW_SIZE),
            packet.is_discard,
            role,
            packet.is_corrupt,
        )
        for packet, role in packets
    ]
    return np.array(rows, _ROW)


class _Roles:
    """Is called with each packet in turn."""

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer = demuxer

    def __call__(self, packet: Packet) -> Role:
        return Role.PLAIN


class _Mpeg4Roles(_Roles):
    """DivX and Xvid pack a B-frame in with the frame before it.

    The decoder then runs a packet behind, until a placeholder lets it catch up on the last B-frame.
    """

    _is_behind = False

    def __call__(self, packet: Packet) -> Role:
        pictures = bytes(packet).split(_MPEG4_PICTURE, 2)[1:]
        if not pictures or not pictures[0]:
            return Role.PLAIN
        if pictures[0][0] >> 6 == _MPEG4_B_TYPE:
            return Role.EARLY
        was_behind = self._is_behind
        self._is_behind = len(pictures) > 1
        if was_behind and packet.size <= _LONGEST_PLACEHOLDER_BYTES:
            return Role.EARLY
        return Role.EMPTY if packet.size <= _LONGEST_EMPTY_PICTURE_BYTES else Role.PLAIN


class _H264Roles(_Roles):
    """Camcorders and broadcasts may code each field on its own, and FFmpeg gives those half a frame's duration."""

    _is_between_fields = False

    def __call__(self, packet: Packet) -> Role:
        frames_a_second = float(self._demuxer.stream.cctx.framerate or 0)
        frames = (packet.duration or 0) * self._demuxer.tick_s * frames_a_second
        is_field = self._demuxer.format in MPEG_FORMATS and 0 < frames < 0.75
        is_second = is_field and self._is_between_fields
        self._is_between_fields = is_field and not is_second
        return Role.SECOND_FIELD if is_second else Role.PLAIN


class _Mpeg2Roles(_Roles):
    _size = b""

    def __call__(self, packet: Packet) -> Role:
        head = bytes(memoryview(packet)[:_MPEG2_HEADERS_BYTES])
        picture = head.partition(_MPEG2_PICTURE)[2]
        if len(picture) > 1 and picture[1] >> 3 & 7 == _MPEG2_B_TYPE:
            return Role.EARLY
        if not head.startswith(_MPEG2_SEQUENCE):
            return Role.PLAIN
        previous = self._size
        self._size = head.removeprefix(_MPEG2_SEQUENCE)[:3]
        return Role.NEW_SIZE if previous and previous != self._size else Role.PLAIN


_ROLE_FINDERS = {"mpeg4": _Mpeg4Roles, "h264": _H264Roles, "mpeg1video": _Mpeg2Roles, "mpeg2video": _Mpeg2Roles}
