"""Checking that a stretch of an Ogg file is an unbroken chain of pages."""

from pathlib import Path

_HEADER_BYTES = 27
_MOST_SEGMENTS = 255


def is_broken_between(path: Path, start: int, end: int) -> bool:
    """Both positions are those of pages."""
    position = start
    with path.open("rb") as file:
        while position < end:
            file.seek(position)
            page = file.read(_HEADER_BYTES + _MOST_SEGMENTS)
            if not page.startswith(b"OggS") or len(page) < _HEADER_BYTES:
                return True
            segments = page[_HEADER_BYTES - 1]
            position += _HEADER_BYTES + segments + sum(page[_HEADER_BYTES : _HEADER_BYTES + segments])
    return start < end != position
