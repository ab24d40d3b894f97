"""``jsonl`` and ``parquet``: tables and views as plain files."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

# In memory. Spark and Ray Data give each file to one task.
_PART_BYTES = 512 << 20


def write_jsonl(batches: Iterable[pa.Table], path: Path) -> int:
    rows = 0
    with path.open("wb") as file:
        for table in batches:
            pl.DataFrame(table).write_ndjson(file)
            rows += len(table)
    return rows


def write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, path: Path, *, in_parts: bool) -> int:
    """With ``in_parts``, ``a.parquet`` stands for ``a-00000.parquet`` and so on."""
    rows, remaining = 0, iter(batches)
    table = next(remaining, None)
    for number in itertools.count():
        size = 0
        with pq.ParquetWriter(
            path.with_stem(f"{path.stem}-{number:05}") if in_parts else path, schema, compression="zstd"
        ) as writer:
            while table is not None and (size < _PART_BYTES or not in_parts):
                writer.write_table(table)
                rows, size, table = rows + len(table), size + table.nbytes, next(remaining, None)
        if table is None:
            break
    return rows
