"""Holding incoming rows on disk until their shard is built, so that memory does not grow with an import."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

_BUFFER_BYTES = 16 << 20
_BUFFER_PIECES = 1000
# What a row of Python values is taken to weigh. Keeping many of them would slow the garbage collector.
_ROW_BYTES = 4096

type Rows = pa.Table | list[Mapping[str, Any]]
"""Each conversion to Arrow has a high fixed cost, so the spool converts many videos' rows at once."""


class SpooledRows(NamedTuple):
    """Where some rows lie in a spool."""

    file_number: int
    first_row: int
    row_count: int


class Spool:
    """The incoming rows of one table, in numbered files whose paths start with ``prefix``."""

    def __init__(self, prefix: Path, schema: pa.Schema) -> None:
        self._prefix = prefix
        self._schema = schema
        # For each file, what a row takes in memory on average.
        self._row_sizes_bytes: list[float] = []
        self._buffer: list[Rows] = []
        self._buffered_rows = 0
        self._buffered_bytes = 0

    def put(self, rows: Rows) -> SpooledRows:
        spooled = SpooledRows(len(self._row_sizes_bytes), self._buffered_rows, len(rows))
        self._buffer.append(rows)
        self._buffered_rows += len(rows)
        self._buffered_bytes += _ROW_BYTES * len(rows) if isinstance(rows, list) else rows.nbytes
        if self._buffered_bytes > _BUFFER_BYTES or len(self._buffer) >= _BUFFER_PIECES:
            self._flush()
        return spooled

    def size_bytes(self, rows: SpooledRows) -> int:
        """About what they take in memory."""
        self._flush()
        return round(self._row_sizes_bytes[rows.file_number] * rows.row_count)

    def get(self, wanted: Sequence[SpooledRows]) -> pa.Table:
        self._flush()
        file_numbers = {rows.file_number for rows in wanted}
        files = {number: pa.ipc.open_file(pa.memory_map(self._path(number))).read_all() for number in file_numbers}
        tables = [files[rows.file_number].slice(rows.first_row, rows.row_count) for rows in wanted]
        return pa.concat_tables(tables).combine_chunks()

    def _path(self, file_number: int) -> str:
        return f"{self._prefix}-{file_number}"

    def _flush(self) -> None:
        if not self._buffer:
            return
        tables = []
        for kind, pieces in itertools.groupby(self._buffer, type):
            if kind is list:
                tables.append(pa.Table.from_pylist([row for piece in pieces for row in piece], self._schema))
            else:
                tables += pieces
        rows = pa.concat_tables(tables).combine_chunks()
        with pa.ipc.new_file(self._path(len(self._row_sizes_bytes)), rows.schema) as file:
            file.write_table(rows)
        self._row_sizes_bytes.append(rows.nbytes / len(rows))
        self._buffer = []
        self._buffered_rows = 0
        self._buffered_bytes = 0
