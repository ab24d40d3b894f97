"""Checking that a stretch of an MPEG transport stream or program stream is unbroken."""

from pathlib import Path
from typing import BinaryIO

_SYNC_BYTE = 0x47
# The sizes that the units of a transport stream come in, and where the sync byte may be in them.
_TRANSPORT_LAYOUTS = ((188, 0), (192, 0), (192, 4), (204, 0))
_UNITS_A_READ = 4096

_START_CODE = b"\0\0\1"
_END_CODE = 0xB9
_PACK_CODE = 0xBA
_LONGEST_HEADER_BYTES = 14
# Video CDs pad with zeros, up to a sector.
_MOST_PADDING_BYTES = 2400


def is_broken_between(path: Path, format: str, start: int, end: int) -> bool:
    """Both positions are those of packets."""
    with path.open("rb") as file:
        if format == "mpegts":
            return not any(_is_in_sync(file, start + offset, end, size) for size, offset in _TRANSPORT_LAYOUTS)
        return not _is_program(file, start, end)


def _is_in_sync(file: BinaryIO, start: int, end: int, unit_bytes: int) -> bool:
    for position in range(start, end, unit_bytes * _UNITS_A_READ):
        file.seek(position)
        units = file.read(min(unit_bytes * _UNITS_A_READ, end - position))
        if set(units[::unit_bytes]) != {_SYNC_BYTE}:
            return False
    return True


def _is_program(file: BinaryIO, start: int, end: int) -> bool:
    position = start
    while position < end:
        file.seek(position)
        padding, code, rest = file.read(_MOST_PADDING_BYTES + _LONGEST_HEADER_BYTES).partition(_START_CODE)
        if any(padding) or not code or len(padding) > _MOST_PADDING_BYTES:
            return False
        position += len(padding) + _unit_bytes((code + rest).ljust(_LONGEST_HEADER_BYTES, b"\0"))
    return start >= end or position == end


def _unit_bytes(header: bytes) -> int:
    if header[3] == _END_CODE:
        return 4
    if header[3] != _PACK_CODE:
        return 6 + int.from_bytes(header[4:6])
    is_mpeg2 = header[4] >> 6 == 1
    return 14 + (header[13] & 7) if is_mpeg2 else 12
