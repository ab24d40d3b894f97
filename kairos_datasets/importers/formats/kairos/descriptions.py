"""Reading ``descriptions.jsonl``, which holds both the seconds and the shots. It is the bulk of a corpus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from kairos_datasets.corpus.arrays import Floats, Ints, as_numpy
from kairos_datasets.importers.columns.cells import BOOLEAN, SECONDS, SHOT_ID, TEXT, plain_if
from kairos_datasets.importers.columns.columns import Columns
from kairos_datasets.importers.columns.sheets import Sheet
from kairos_datasets.importers.formats.kairos.batch import BatchRows, note_unread_keys
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.values import to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import MAX_DURATION_S

# A sample taken at 2.97 s is second 3.
_EARLY_S = 0.1
_VERBATIM = TEXT._replace(plain=plain_if(pa.string()))


class Descriptions(NamedTuple):
    """Those of a batch of videos."""

    columns: Columns
    frames: BatchRows
    seconds: pl.DataFrame
    """For each of ``frames``, its ``video``, ``second`` and ``shot_id``, and its ``row`` in ``columns``."""
    shots: pl.DataFrame
    """By ``video`` and ``shot_id``, the ``first_second`` and ``last_second``, and the ``row`` of the first."""
    offsets_s: Floats
    """By video, what was taken off every time, for a part whose times count in the source."""


def seconds_of(times_s: Floats) -> Ints:
    """Times that are far out of range stay out of range, for the rules to name, but fit their column."""
    seconds: Ints = np.floor(np.clip(times_s, -1, 2 * MAX_DURATION_S) + _EARLY_S).astype(np.int64)
    return seconds


def read_descriptions(run: ImportRun, sheets: Sequence[Sheet], fields: Fields, source_starts_s: Floats) -> Descriptions:
    note_unread_keys(run, sheets)
    columns = Columns(sheets, fields)
    descriptions = columns.read("description", _VERBATIM, _description, may_be_absent=True)
    times = columns.need("timestamp", SECONDS)
    shot_ids = columns.need("shot_id", SHOT_ID)
    is_reference = columns.need("is_reference", BOOLEAN)
    is_good = columns.reject_faults(run)

    videos = columns.sheet_numbers
    times_s = as_numpy(times, null=0)
    earliest_s = np.full(len(sheets), np.inf)
    np.minimum.at(earliest_s, videos[is_good], times_s[is_good])
    counts_in_source = np.isfinite(earliest_s) & (earliest_s + _EARLY_S >= source_starts_s)
    offsets_s = np.where(counts_in_source, source_starts_s, 0.0)

    keys = {"video": videos, "second": seconds_of(times_s - offsets_s[videos]), "shot_id": shot_ids}
    # Polars would copy the texts twice, so they stay in Arrow.
    frames = pa.table({**keys, "is_reference": is_reference, "description": descriptions.fill_null("")})
    rows = np.flatnonzero(is_good)
    if not is_good.all():
        frames = frames.take(rows)
    seconds = pl.DataFrame(frames.select(list(keys))).with_columns(row=rows)
    return Descriptions(columns, BatchRows(frames, columns.places(rows)), seconds, _shots_of(seconds), offsets_s)


def _description(row: Row) -> str | None:
    description = row.raw("description")
    text = row.get("description", to_text)
    return description if isinstance(description, str) else text


def _shots_of(seconds: pl.DataFrame) -> pl.DataFrame:
    second = pl.col("second")
    shots = seconds.group_by("video", "shot_id").agg(
        first_second=second.min(), last_second=second.max(), row=pl.col("row").get(second.arg_min())
    )
    return shots.sort("video", "shot_id")
