"""Checking that a stretch of a Matroska or WebM file is an unbroken chain of elements.

FFmpeg goes on at the next cluster when the chain breaks, and tells only its log. Timestamps cannot tell that from a
still picture.
"""

from pathlib import Path

from kairos_datasets.media.packets.container import Packet

_SEGMENT = 0x18538067
_CLUSTER = 0x1F43B675
_BLOCK_GROUP = 0xA0
_BLOCKS = (0xA1, 0xA3)
_LONGEST_HEADER_BYTES = 12
# A block has its track, time and flags before the packet, and may leave out bytes that all packets start with.
_MOST_BLOCK_OVERHEAD_BYTES = 16


def is_broken_between(path: Path, earlier: Packet | None, later: Packet | None) -> bool:
    """Whether something is lost between two packets that came in a row. None is the file's start or end."""
    known = earlier or later
    assert known is not None and known.pos is not None
    if earlier and later and (later.pos or 0) - known.pos < earlier.size + _MOST_BLOCK_OVERHEAD_BYTES:
        return False
    with path.open("rb", buffering=0) as file:
        file.seek(max(0, known.pos - _LONGEST_HEADER_BYTES))
        around = file.read(_LONGEST_HEADER_BYTES + 1)
        track = around[-1:]
        block_bytes = _block_size(around[:-1], known.size)
        if block_bytes is None:
            return False
        position = known.pos + block_bytes if earlier else 0
        goal = (later.pos or 0) if later else path.stat().st_size
        while position < goal:
            file.seek(position)
            element = _parse(file.read(_LONGEST_HEADER_BYTES + 1))
            if element is None:
                return True
            name, header_bytes, content_bytes, first_byte = element
            position += header_bytes
            if name in _BLOCKS and first_byte == track:
                return position != goal
            if name not in (_SEGMENT, _CLUSTER, _BLOCK_GROUP):
                position += content_bytes
        return later is not None or position != goal


def _block_size(before: bytes, packet_bytes: int) -> int | None:
    """The size in the block's header that these bytes end with."""
    for header_bytes in range(2, 10):
        element = _parse(before[-header_bytes:])
        if element is None:
            continue
        name, length, content_bytes, _ = element
        if (
            name in _BLOCKS
            and length == header_bytes
            and abs(content_bytes - packet_bytes) < _MOST_BLOCK_OVERHEAD_BYTES
        ):
            return content_bytes
    return None


def _parse(data: bytes) -> tuple[int, int, int, bytes] | None:
    """The id, the header's size, the content's size and the content's first byte of the element that starts here."""
    name_bytes = _number_length(data)
    size_bytes = _number_length(data[name_bytes:])
    header_bytes = name_bytes + size_bytes
    if name_bytes > 4 or size_bytes > 8 or header_bytes > len(data):
        return None
    name = int.from_bytes(data[:name_bytes])
    content_bytes = int.from_bytes(data[name_bytes:header_bytes]) - (1 << 7 * size_bytes)
    return name, header_bytes, content_bytes, data[header_bytes : header_bytes + 1]


def _number_length(data: bytes) -> int:
    """A number has one byte, and another for each leading zero bit."""
    return 9 - int.from_bytes(data[:1]).bit_length()
