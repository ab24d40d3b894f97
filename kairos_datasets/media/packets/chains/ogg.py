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
            # The header ends with the number of segments, and their sizes follow it.
            segment_count = page[_HEADER_BYTES - 1]
            segment_sizes = page[_HEADER_BYTES : _HEADER_BYTES + segment_count]
            position += _HEADER_BYTES + segment_count + sum(segment_sizes)
    return start < end and position != end
