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
        properties = head.find(_FILE_PROPERTIES)
        packet_bytes = int.from_bytes(head[properties + _PACKET_SIZE_OFFSET :][:4], "little")
        if properties < 0 or not packet_bytes:
            return False
        starts = []
        for position in range(start, end + 1, packet_bytes):
            file.seek(position)
            starts.append(file.read(len(_PACKET_START)))
    return starts[:1] == [_PACKET_START] and set(starts) != {_PACKET_START}
