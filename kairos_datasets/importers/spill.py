"""Keeping rows in a temporary file, so that memory does not grow with the size of a table."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any

ROWS_IN_MEMORY = 10_000


class _SpillFile:
    """Stores Python values, and gives each back by its position. Only this process ever writes or reads it."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def store(self, value: object) -> int:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
            weakref.finalize(self, self._file.close)
        position = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file)
        return position

    def load(self, position: int) -> Any:
        assert self._file is not None
        self._file.seek(position)
        return pickle.load(self._file)


class Spilled[T]:
    """The values of an iterable, which can be gone through again and again. A short one stays in memory."""

    def __init__(self, values: Iterable[T]) -> None:
        self._file = _SpillFile()
        self._positions: list[int] = []
        self._latest: list[T] = []
        self._count = 0
        for value in values:
            if len(self._latest) == ROWS_IN_MEMORY:
                self._positions.append(self._file.store(self._latest))
                self._latest = []
            self._latest.append(value)
            self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        for position in self._positions:
            yield from self._file.load(position)
        yield from self._latest
