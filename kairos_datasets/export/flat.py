"""``jsonl`` and ``parquet``: tables and views as plain files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.arrays import cut_by_weight
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.view import View
from kairos_datasets.progress import track

# Of a table, or seconds of a view. Spark and Ray Data give each file to one task.
_PART_ROWS = 500_000


def write_jsonl(batches: Iterable[pa.Table], path: Path) -> int:
    rows = 0
    with path.open("wb") as file:
        for table in batches:
            pl.DataFrame(table).write_ndjson(file)
            rows += len(table)
    return rows


def write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, path: Path) -> int:
    rows = 0
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for table in batches:
            writer.write_table(table)
            rows += len(table)
    return rows


def write_parquet_parts(selection: Selection, view: View, folder: Path) -> int:
    """Write ``NAME-00000.parquet`` and so on, side by side."""
    shard_slices = [shard_slice[view.weights(shard_slice) > 0] for shard_slice in selection.shard_slices()]
    video_ids = [video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids]
    parts = cut_by_weight(np.concatenate([np.zeros(0, np.int64), *map(view.weights, shard_slices)]), _PART_ROWS)

    def write(number: int) -> int:
        batches = view.batches(selection.reader, video_ids[parts[number]], ahead=False)
        return write_parquet(batches, view.schema, folder / f"{view.name}-{number:05}.parquet")

    return sum(track(mapped(write, range(len(parts))), f"Exporting {view.name}", len(parts)))
