"""Checking that a stretch of a Matroska or WebM file is an unbroken chain of elements.

FFmpeg goes on at the next cluster when the chain breaks, and tells only its log. Timestamps cannot tell that from a
still picture.
"""

from pathlib import Path
from typing import NamedTuple

from kairos_datasets.media.packets.container import Packet

_SEGMENT = 0x18538067
_CLUSTER = 0x1F43B675
_BLOCK_GROUP = 0xA0
_BLOCKS = (0xA1, 0xA3)
_LONGEST_HEADER_BYTES = 12
# A block has its track, time and flags before the packet, and may leave out bytes that all packets start with.
_MOST_BLOCK_OVERHEAD_BYTES = 16


class _Element(NamedTuple):
    """What the first bytes of an element say."""

    id: int
    header_bytes: int
    content_bytes: int
    first_content_byte: bytes
    """In a block, this is the number of its track."""


def is_broken_between(path: Path, earlier: Packet | None, later: Packet | None) -> bool:
    """Whether something is lost between two packets that came in a row. None is the file's start or end."""
    known = earlier or later
    assert known is not None and known.pos is not None
    if earlier and later:
        bytes_between = (later.pos or 0) - known.pos - earlier.size
        if bytes_between < _MOST_BLOCK_OVERHEAD_BYTES:
            return False
    with path.open("rb", buffering=0) as file:
        # A packet's position is that of its block's content.
        file.seek(max(0, known.pos - _LONGEST_HEADER_BYTES))
        header_and_track = file.read(_LONGEST_HEADER_BYTES + 1)
        track = header_and_track[-1:]
        block_bytes = _block_size(header_and_track[:-1], known.size)
        if block_bytes is None:
            return False

        position = known.pos + block_bytes if earlier else 0
        goal = (later.pos or 0) if later else path.stat().st_size
        while position < goal:
            file.seek(position)
            element = _parse_element(file.read(_LONGEST_HEADER_BYTES + 1))
            if element is None:
                return True
            position += element.header_bytes
            if element.id in _BLOCKS and element.first_content_byte == track:
                return position != goal
            holds_blocks = element.id in (_SEGMENT, _CLUSTER, _BLOCK_GROUP)
            if not holds_blocks:
                position += element.content_bytes
        return later is not None or position != goal


def _block_size(before: bytes, packet_bytes: int) -> int | None:
    """The size in the block's header that these bytes end with."""
    for header_bytes in range(2, 10):
        element = _parse_element(before[-header_bytes:])
        if element is None or element.id not in _BLOCKS or element.header_bytes != header_bytes:
            continue
        if abs(element.content_bytes - packet_bytes) < _MOST_BLOCK_OVERHEAD_BYTES:
            return element.content_bytes
    return None


def _parse_element(data: bytes) -> _Element | None:
    """The element that starts with these bytes, if any can."""
    id_length = _number_length(data)
    size_length = _number_length(data[id_length:])
    header_bytes = id_length + size_length
    if id_length > 4 or size_length > 8 or header_bytes > len(data):
        return None
    element_id = int.from_bytes(data[:id_length])
    length_marker = 1 << (7 * size_length)
    content_bytes = int.from_bytes(data[id_length:header_bytes]) - length_marker
    return _Element(element_id, header_bytes, content_bytes, data[header_bytes : header_bytes + 1])


def _number_length(data: bytes) -> int:
    """A number has one byte, and another for each leading zero bit."""
    return 9 - int.from_bytes(data[:1]).bit_length()
