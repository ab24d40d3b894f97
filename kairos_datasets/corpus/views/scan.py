"""Tables and views as Polars queries."""

import functools
import sys
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.view import VIEWS, View


def scan(selection: Selection, view: View) -> pl.LazyFrame:
    empty = pl.DataFrame(view.schema.empty_table())
    # The videos table is small, and its files may lack the newer columns.
    hides_rows = view.name == "qa" and bool(selection.label_filter)
    if view.name in (*VIEWS, "videos") or selection.reader.is_remote or hides_rows:
        return register_io_source(functools.partial(_source, selection, view), schema=empty.schema)
    shard_slices = [shard_slice for shard_slice in selection.shard_slices() if shard_slice.row_counts(view.name).any()]
    if not shard_slices:
        return empty.lazy()
    rows = pl.scan_parquet(
        [selection.reader.checked_path(shard_slice.shard.files[view.name]) for shard_slice in shard_slices], glob=False
    )
    if any(len(shard_slice) < len(shard_slice.shard.video_ids) for shard_slice in shard_slices):
        rows = rows.filter(
            pl.col("video_id").is_in([video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids])
        )
    return rows.select(view.schema.names)


def _source(
    selection: Selection,
    view: View,
    columns: list[str] | None,
    predicate: pl.Expr | None,
    first_rows: int | None,
    batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    """Polars leaves all three steps to its source: the columns, the first rows, and then the filter."""
    selection = selection.held()
    view = view.with_columns(columns or view.schema.names)
    video_ids, left = selection.video_ids(), sys.maxsize if first_rows is None else first_rows
    if predicate is not None and first_rows is None and view.tables_read_whole:
        tested = view.with_columns(["video_id", *predicate.meta.root_names()])
        # A filter on small columns spares reading the text of the videos that it leaves out.
        if not tested.tables_read_whole:
            matches = (_filtered(table, predicate) for table in tested.batches(selection.reader, video_ids))
            video_ids = [video_id for rows in matches for video_id in rows["video_id"].unique()]
    for table in view.batches(selection.reader, video_ids):
        rows = table[:left]
        yield pl.DataFrame(rows) if predicate is None else _filtered(rows, predicate)
        if (left := left - len(rows)) == 0:
            return


def _filtered(table: pa.Table, predicate: pl.Expr) -> pl.DataFrame:
    """Arrow copies the rows that it keeps. In Polars, a single one would keep all of its batch's text in memory."""
    tested = pl.DataFrame(table.select(sorted({table.column_names[0], *predicate.meta.root_names()})))
    return pl.DataFrame(table.filter(tested.with_columns(_keep=predicate)["_keep"].to_arrow()))
