"""Holding incoming rows on disk until their shard is built, so that memory does not grow with an import."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

_BUFFER_BYTES = 16 << 20
_BUFFER_TABLES = 1000


class Ticket(NamedTuple):
    file: int
    offset: int
    length: int
    size_bytes: int


class Spool:
    """The incoming rows of one table."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._files = 0
        self._buffer: list[pa.Table] = []
        self._rows = self._bytes = 0

    def put(self, rows: pa.Table) -> Ticket:
        ticket = Ticket(self._files, self._rows, len(rows), rows.nbytes)
        self._buffer.append(rows)
        self._rows += ticket.length
        self._bytes += ticket.size_bytes
        if self._bytes > _BUFFER_BYTES or len(self._buffer) >= _BUFFER_TABLES:
            self._flush()
        return ticket

    def get(self, tickets: Sequence[Ticket]) -> pa.Table:
        self._flush()
        files = {
            number: pa.ipc.open_file(pa.memory_map(f"{self._prefix}-{number}")).read_all()
            for number in {ticket.file for ticket in tickets}
        }
        return pa.concat_tables(files[t.file].slice(t.offset, t.length) for t in tickets).combine_chunks()

    def _flush(self) -> None:
        if self._buffer:
            rows = pa.concat_tables(self._buffer).combine_chunks()
            with pa.ipc.new_file(f"{self._prefix}-{self._files}", rows.schema) as file:
                file.write_table(rows)
            self._files += 1
            self._buffer, self._rows, self._bytes = [], 0, 0
