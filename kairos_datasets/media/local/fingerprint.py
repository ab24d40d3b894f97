"""Knowing a video file by its content, at the cost of a few small reads."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

_WHOLE_BYTES = 1 << 20
_END_BYTES = 64 << 10
_SAMPLES = 32
_SAMPLE_BYTES = 4 << 10
_MOST_BOXES = 16
_LARGEST_INDEX_BYTES = 16 << 20


def fingerprint(path: Path) -> str:
    """The file's size and a digest of it, which survive renaming and copying. Corpora store this, so it cannot change.

    Of a large file it reads both ends, evenly spread samples, and an MP4's index, which says how to show the pictures.
    """
    stat = path.stat()
    file_version = (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns)
    return _fingerprint(path, stat.st_size, file_version)


def first_released_fingerprint(path: Path) -> str:
    """What version 0.1 knew a file by. Replies that were paid for then are found through it."""
    size_bytes = path.stat().st_size
    last_start = max(0, size_bytes - _SAMPLE_BYTES)
    byte_ranges = [(last_start * eighth // 8, _SAMPLE_BYTES) for eighth in range(9)]
    with path.open("rb") as file:
        return f"{size_bytes}-{_digest(file, byte_ranges)}"


def size_in(fingerprint: str) -> int:
    """The size in bytes of the file that has this fingerprint."""
    size, _, _ = fingerprint.partition("-")
    return int(size)


@functools.lru_cache(maxsize=100_000)
def _fingerprint(path: Path, size_bytes: int, file_version: object) -> str:
    """``file_version`` is there so that a changed file is read again."""
    with path.open("rb") as file:
        digest = _digest(file, _byte_ranges(file, size_bytes))
    return f"{size_bytes}-{digest[:32]}"


def _digest(file: BinaryIO, byte_ranges: Iterable[tuple[int, int]]) -> str:
    digest = hashlib.sha256()
    for start, length in byte_ranges:
        file.seek(start)
        digest.update(file.read(length))
    return digest.hexdigest()


def _byte_ranges(file: BinaryIO, size_bytes: int) -> Iterator[tuple[int, int]]:
    """The start and length of each stretch to read."""
    if size_bytes <= _WHOLE_BYTES:
        yield 0, size_bytes
        return
    yield 0, _END_BYTES
    yield size_bytes - _END_BYTES, _END_BYTES
    for number in range(1, _SAMPLES + 1):
        yield size_bytes * number // (_SAMPLES + 1), _SAMPLE_BYTES
    yield from _mp4_index(file, size_bytes)


def _mp4_index(file: BinaryIO, size_bytes: int) -> Iterator[tuple[int, int]]:
    """The ``moov`` box. An MP4 is a row of boxes, each of which opens with its length and its kind."""
    start = 0
    for _ in range(_MOST_BOXES):
        file.seek(start)
        header = file.read(16)
        length = int.from_bytes(header[:4])
        if length == 1:
            # The true length follows, in 64 bits.
            length = int.from_bytes(header[8:])
        if header[4:8] == b"moov":
            yield start, min(length, _LARGEST_INDEX_BYTES)
            return
        start += length
        if length < 8 or start >= size_bytes:
            return
