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
from kairos_datasets.export.output import ExportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import TABLES

# Rows of a table, or seconds of a view. Spark and Ray Data give each file to one task.
_PART_ROWS = 500_000


def write_jsonl(run: ExportRun) -> None:
    for view in _chosen_views(run):
        path = run.path / f"{view.name}.jsonl" if run.path.is_dir() else run.path
        run.rows[view.name] = 0
        with path.open("wb") as file:
            for batch in run.batches(view):
                pl.DataFrame(batch).write_ndjson(file)
                run.rows[view.name] += len(batch)


def write_parquet(run: ExportRun) -> None:
    for view in _chosen_views(run):
        if run.path.is_dir():
            run.rows[view.name] = _write_parquet_parts(run.selection, view, run.path)
        else:
            run.rows[view.name] = _write_parquet_file(run.batches(view), view.schema, run.path)


def _chosen_views(run: ExportRun) -> list[View]:
    view_options = run.options.of_view
    if run.options.name:
        return [View.parse(run.options.name, **view_options)]
    if view_options or not run.path.is_dir():
        return [View.parse("seconds", **view_options)]
    return [View.parse(table) for table in TABLES if _has_rows(run.selection, table)]


def _has_rows(selection: Selection, table: str) -> bool:
    return any(shard_slice.row_counts(table).any() for shard_slice in selection.shard_slices())


def _write_parquet_file(batches: Iterable[pa.Table], schema: pa.Schema, path: Path) -> int:
    rows = 0
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_table(batch)
            rows += len(batch)
    return rows


def _write_parquet_parts(selection: Selection, view: View, folder: Path) -> int:
    """Write ``NAME-00000.parquet`` and so on, several at a time."""
    video_ids: list[str] = []
    weights = [np.zeros(0, np.int64)]
    for shard_slice in selection.shard_slices():
        with_rows = shard_slice[view.weights(shard_slice) > 0]
        video_ids += with_rows.video_ids
        weights.append(view.weights(with_rows))
    parts = cut_by_weight(np.concatenate(weights), _PART_ROWS)

    def write_part(number: int) -> int:
        batches = view.batches(selection.reader, video_ids[parts[number]], ahead=False)
        return _write_parquet_file(batches, view.schema, folder / f"{view.name}-{number:05}.parquet")

    rows_by_part = mapped(write_part, range(len(parts)))
    return sum(track(rows_by_part, f"Exporting {view.name}", len(parts)))
