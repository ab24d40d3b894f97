"""Tables and views as Polars queries."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.view import VIEWS, View


def scan(selection: Selection, view: View) -> pl.LazyFrame:
    empty = pl.DataFrame(view.schema.empty_table())
    if view.name in VIEWS or selection.folder.is_remote:

        def batches(
            columns: list[str] | None, predicate: pl.Expr | None, first_rows: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            """Polars leaves all three steps to its source: the columns, the first rows, and then the filter."""
            narrowed = replace(view, schema=pa.schema(map(view.schema.field, columns or view.schema.names)))
            left = sys.maxsize if first_rows is None else first_rows
            for table in narrowed.batches(selection.folder, selection.video_ids()):
                rows = pl.DataFrame(table[:left])
                yield rows if predicate is None else rows.filter(predicate)
                if (left := left - len(rows)) == 0:
                    return

        return register_io_source(batches, schema=empty.schema)

    chunks = [chunk for chunk in selection.chunks() if chunk.row_counts(view.name).any()]
    if not chunks:
        return empty.lazy()
    rows = pl.scan_parquet(
        [selection.folder.checked_path(chunk.shard.files[view.name]) for chunk in chunks], glob=False
    )
    if any(len(chunk) < len(chunk.shard.video_ids) for chunk in chunks):
        rows = rows.filter(pl.col("video_id").is_in([video_id for chunk in chunks for video_id in chunk.video_ids]))
    return rows.select(view.schema.names)
