"""Tables and views as Polars queries."""

import functools
import sys
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.view import VIEWS, View


def scan(selection: Selection, view: View) -> pl.LazyFrame:
    empty = pl.DataFrame(view.schema.empty_table())
    if not _can_scan_files(selection, view):
        return register_io_source(functools.partial(_source, selection, view), schema=empty.schema)
    shard_slices = [shard_slice for shard_slice in selection.shard_slices() if shard_slice.row_counts(view.name).any()]
    if not shard_slices:
        return empty.lazy()
    paths = [selection.reader.checked_path(shard_slice.shard.files[view.name]) for shard_slice in shard_slices]
    rows = pl.scan_parquet(paths, glob=False)
    if not all(shard_slice.has_all_videos for shard_slice in shard_slices):
        video_ids = [video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids]
        rows = rows.filter(pl.col("video_id").is_in(video_ids))
    return rows.select(view.schema.names)


def _can_scan_files(selection: Selection, view: View) -> bool:
    """Whether Polars can read the stored files itself, which is quickest."""
    if view.name in VIEWS or selection.reader.is_remote:
        return False
    # Files of format 1 lack the newer columns.
    return view.name not in ("videos", "captions", *selection.row_filter.tables)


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
    video_ids = selection.video_ids()
    if predicate is not None and first_rows is None and view.tables_read_whole:
        video_ids = _videos_that_may_match(selection.reader, view, video_ids, predicate)
    rows_left = sys.maxsize if first_rows is None else first_rows
    for table in view.batches(selection.reader, video_ids):
        rows = table[:rows_left]
        yield pl.DataFrame(rows) if predicate is None else _filtered(rows, predicate)
        rows_left -= len(rows)
        if rows_left == 0:
            return


def _videos_that_may_match(reader: CorpusReader, view: View, video_ids: list[str], predicate: pl.Expr) -> list[str]:
    """A filter on small columns spares reading the text of the videos that it leaves out."""
    tested = view.with_columns(["video_id", *predicate.meta.root_names()])
    if tested.tables_read_whole:
        return video_ids
    matching: list[str] = []
    for table in tested.batches(reader, video_ids):
        matching += _filtered(table, predicate)["video_id"].unique().to_list()
    return matching


def _filtered(table: pa.Table, predicate: pl.Expr) -> pl.DataFrame:
    """Arrow copies the rows that it keeps. In Polars, a single one would keep all of its batch's text in memory."""
    # The first column keeps the number of rows if the predicate names none.
    names = sorted({table.column_names[0], *predicate.meta.root_names()})
    is_kept = pl.DataFrame(table.select(names)).with_columns(_keep=predicate)["_keep"]
    return pl.DataFrame(table.filter(is_kept.to_arrow()))
