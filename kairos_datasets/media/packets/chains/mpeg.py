"""Checking that a stretch of an MPEG transport stream or program stream is unbroken."""

from pathlib import Path
from typing import BinaryIO

_SYNC_BYTE = 0x47
# The sizes that the units of a transport stream come in, and where the sync byte may be in them.
_TRANSPORT_LAYOUTS = ((188, 0), (192, 0), (192, 4), (204, 0))
_UNITS_PER_READ = 4096

_START_CODE = b"\0\0\1"
_END_CODE = 0xB9
_PACK_CODE = 0xBA
_LONGEST_HEADER_BYTES = 14
# Video CDs pad with zeros, up to a sector.
_MOST_PADDING_BYTES = 2400


def is_broken_between(path: Path, container_format: str, start: int, end: int) -> bool:
    """Both positions are those of packets."""
    with path.open("rb") as file:
        if container_format == "mpegts":
            return not any(_is_in_sync(file, start + offset, end, size) for size, offset in _TRANSPORT_LAYOUTS)
        return not _is_unbroken_program(file, start, end)


def _is_in_sync(file: BinaryIO, start: int, end: int, unit_bytes: int) -> bool:
    for position in range(start, end, unit_bytes * _UNITS_PER_READ):
        file.seek(position)
        units = file.read(min(unit_bytes * _UNITS_PER_READ, end - position))
        if set(units[::unit_bytes]) != {_SYNC_BYTE}:
            return False
    return True


def _is_unbroken_program(file: BinaryIO, start: int, end: int) -> bool:
    position = start
    while position < end:
        file.seek(position)
        data = file.read(_MOST_PADDING_BYTES + _LONGEST_HEADER_BYTES)
        padding, code, rest = data.partition(_START_CODE)
        if any(padding) or not code or len(padding) > _MOST_PADDING_BYTES:
            return False
        header = (code + rest).ljust(_LONGEST_HEADER_BYTES, b"\0")
        position += len(padding) + _unit_bytes(header)
    return start >= end or position == end


def _unit_bytes(header: bytes) -> int:
    """The size of the unit of a program stream that starts with these bytes."""
    code = header[3]
    if code == _END_CODE:
        return 4
    if code != _PACK_CODE:
        content_bytes = int.from_bytes(header[4:6])
        return 6 + content_bytes
    is_mpeg2 = header[4] >> 6 == 1
    if not is_mpeg2:
        return 12
    stuffing_bytes = header[13] & 0b111
    return 14 + stuffing_bytes
