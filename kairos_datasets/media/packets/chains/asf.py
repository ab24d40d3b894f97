"""Checking that a stretch of an ASF or WMV file is an unbroken row of data packets, which all have one size."""

from pathlib import Path
from uuid import UUID

_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_PACKET_SIZE_OFFSET = 92
_HEAD_BYTES = 1 << 16
# The empty error correction data with which writers start each packet.
_PACKET_START = b"\x82\0\0"


def is_broken_between(path: Path, start: int, end: int) -> bool:
    """Both positions are those of data packets."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        properties_at = head.find(_FILE_PROPERTIES)
        size_at = properties_at + _PACKET_SIZE_OFFSET
        packet_bytes = int.from_bytes(head[size_at : size_at + 4], "little")
        if properties_at < 0 or not packet_bytes:
            return False
        starts_as_usual = []
        for position in range(start, end + 1, packet_bytes):
            file.seek(position)
            starts_as_usual.append(file.read(len(_PACKET_START)) == _PACKET_START)
    # If even the first packet starts differently, that is the writer's way and tells nothing.
    if not starts_as_usual or not starts_as_usual[0]:
        return False
    return not all(starts_as_usual)
