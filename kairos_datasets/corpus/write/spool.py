"""Holding incoming rows on disk until their shard is built, so that memory does not grow with an import."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

_BUFFER_BYTES = 16 << 20
_BUFFER_TABLES = 1000


class SpooledRows(NamedTuple):
    """Where some rows lie in a spool."""

    file_number: int
    first_row: int
    row_count: int
    size_bytes: int


class Spool:
    """The incoming rows of one table, in numbered files whose paths start with ``prefix``."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._file_count = 0
        self._buffer: list[pa.Table] = []
        self._buffered_rows = 0
        self._buffered_bytes = 0

    def put(self, rows: pa.Table) -> SpooledRows:
        spooled = SpooledRows(self._file_count, self._buffered_rows, len(rows), rows.nbytes)
        self._buffer.append(rows)
        self._buffered_rows += spooled.row_count
        self._buffered_bytes += spooled.size_bytes
        if self._buffered_bytes > _BUFFER_BYTES or len(self._buffer) >= _BUFFER_TABLES:
            self._flush()
        return spooled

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
        rows = pa.concat_tables(self._buffer).combine_chunks()
        with pa.ipc.new_file(self._path(self._file_count), rows.schema) as file:
            file.write_table(rows)
        self._file_count += 1
        self._buffer = []
        self._buffered_rows = 0
        self._buffered_bytes = 0
