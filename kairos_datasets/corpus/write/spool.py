"""Holding incoming rows on disk until their shard is built, so that memory does not grow with an import."""

import bisect
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import Ints, members

_BUFFER_BYTES = 8 << 20
_BUFFER_PIECES = 1000
# Keeping many rows of Python values would slow the garbage collector.
_MOST_LOOSE_ROWS = 4096

type SpooledRows = list[range]
"""Rows by their numbers in a spool."""


class InputRows(NamedTuple):
    """Rows of one table. Their ``video_id`` and ``domain`` are overwritten, and may be left out."""

    rows: pa.Table
    place_of_row: Callable[[int], str]
    """Says where the row with an index came from."""


def count_rows(rows: SpooledRows) -> int:
    return sum(map(len, rows))


def row_numbers(rows: SpooledRows) -> Ints:
    starts = np.array([run.start for run in rows], np.int64)
    lengths = np.array([len(run) for run in rows], np.int64)
    return members(starts, lengths)


def extend(rows: SpooledRows, run: range) -> None:
    """Append to ``rows``, and keep numbers that follow each other in one range."""
    if rows and rows[-1].stop == run.start:
        rows[-1] = range(rows[-1].start, run.stop)
    else:
        rows.append(run)


class Spool:
    """The incoming rows of one table, numbered as they come, in files whose paths start with ``prefix``."""

    def __init__(self, prefix: Path, schema: pa.Schema) -> None:
        self._prefix = prefix
        self._schema = schema
        # The number of each file's first row, and last that of the first row that is in no file yet.
        self._file_starts = [0]
        # For each file, what a row takes in memory on average.
        self._row_sizes_bytes: list[float] = []
        # The same for the pieces in which rows came, and what each says of their places.
        self._piece_starts = [0]
        self._places_of_pieces: list[Callable[[int], str]] = []
        self._buffer: list[pa.Table] = []
        self._buffered_bytes = 0
        # Each conversion to Arrow has a high fixed cost, so single rows wait for others.
        self._loose_rows: list[Mapping[str, Any]] = []
        self._loose_places: list[str] = []

    def put(self, rows: InputRows) -> range:
        """Returns the numbers that the rows get."""
        self._pack_loose_rows()
        first = self._piece_starts[-1]
        numbers = range(first, first + len(rows.rows))
        if numbers:
            self._piece_starts.append(numbers.stop)
            self._places_of_pieces.append(rows.place_of_row)
            table = self._in_own_schema(rows.rows)
            self._buffer.append(table)
            self._buffered_bytes += table.nbytes
        if self._buffered_bytes > _BUFFER_BYTES or len(self._buffer) >= _BUFFER_PIECES:
            self._flush()
        return numbers

    def put_row(self, values: Mapping[str, Any], place: str) -> range:
        number = self._piece_starts[-1] + len(self._loose_rows)
        self._loose_rows.append(values)
        self._loose_places.append(place)
        if len(self._loose_rows) == _MOST_LOOSE_ROWS:
            self._pack_loose_rows()
        return range(number, number + 1)

    def place(self, number: int) -> str:
        self._pack_loose_rows()
        piece = bisect.bisect_right(self._piece_starts, number) - 1
        return self._places_of_pieces[piece](number - self._piece_starts[piece])

    def size_bytes(self, rows: SpooledRows) -> int:
        """About what they take in memory."""
        self._flush()
        file_number = bisect.bisect_right(self._file_starts, rows[0].start) - 1
        return round(self._row_sizes_bytes[file_number] * count_rows(rows))

    def get(self, numbers: Ints) -> pa.Table:
        """The rows with these numbers, which all differ, in that order."""
        self._flush()
        order = np.argsort(numbers, kind="stable")
        ascending = numbers[order]
        cuts = np.searchsorted(ascending, self._file_starts)
        pieces = []
        for file_number, (first, stop) in enumerate(itertools.pairwise(cuts)):
            if first < stop:
                file = pa.ipc.open_file(pa.memory_map(self._path(file_number))).read_all()
                indices = ascending[first:stop] - self._file_starts[file_number]
                is_one_run = indices[-1] - indices[0] + 1 == len(indices)
                pieces.append(file.slice(indices[0], len(indices)) if is_one_run else file.take(indices))
        rows = pa.concat_tables(pieces).combine_chunks()
        return rows if np.array_equal(numbers, ascending) else rows.take(np.argsort(order))

    def _in_own_schema(self, rows: pa.Table) -> pa.Table:
        if rows.schema == self._schema:
            return rows
        columns = dict.fromkeys(("video_id", "domain"), pa.nulls(len(rows), pa.string()))
        columns |= zip(rows.column_names, rows.columns, strict=True)
        return pa.table(columns, self._schema)

    def _path(self, file_number: int) -> str:
        return f"{self._prefix}-{file_number}"

    def _pack_loose_rows(self) -> None:
        if not self._loose_rows:
            return
        rows = InputRows(pa.Table.from_pylist(self._loose_rows, self._schema), self._loose_places.__getitem__)
        self._loose_rows = []
        self._loose_places = []
        self.put(rows)

    def _flush(self) -> None:
        self._pack_loose_rows()
        if not self._buffer:
            return
        rows = pa.concat_tables(self._buffer).combine_chunks()
        with pa.ipc.new_file(self._path(len(self._row_sizes_bytes)), rows.schema) as file:
            file.write_table(rows)
        self._file_starts.append(self._piece_starts[-1])
        self._row_sizes_bytes.append(rows.nbytes / len(rows))
        self._buffer = []
        self._buffered_bytes = 0
