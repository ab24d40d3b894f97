"""Shots, as the descriptions state them and the preparation's list completes them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from kairos_datasets.corpus.arrays import Bools, Floats, as_numpy
from kairos_datasets.corpus.merge.video import TOLERANCE_S
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.columns.cells import FRAME_NUMBER, SECONDS, SHOT_ID, TEXT, CellType
from kairos_datasets.importers.columns.columns import Columns
from kairos_datasets.importers.columns.sheets import JsonFile, Sheet
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.batch import BatchRows, to_microseconds
from kairos_datasets.importers.formats.kairos.descriptions import Descriptions
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import to_seconds, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import TECHNIQUES

_KEY = ["video", "shot_id"]
# Where both the descriptions and the preparation give these, the descriptions count.
_DETAILS = ("end", "first_frame", "last_frame", "transition", "technique")


def described_shots(run: ImportRun, described: Descriptions) -> pl.DataFrame:
    """What the line of each shot's first second says of it."""
    columns = described.columns
    first_rows = described.shots["row"].to_numpy()
    is_first = np.zeros(len(columns), bool)
    is_first[first_rows] = True
    stated = _stated(columns, described.offsets_s, is_first).take(first_rows)
    is_good = columns.reject_faults(run)
    shots = described.shots.hstack(pl.DataFrame(stated)).filter(is_good[first_rows])
    return shots.with_columns(col("start").fill_null(col("first_second")), start_is_inferred=col("start").is_null())


def complete_shots(
    run: ImportRun,
    shots: pl.DataFrame,
    described: Descriptions,
    preparations: Sequence[JsonFile | None],
    durations_s: Sequence[float | None],
) -> BatchRows:
    """All shots in order, each ending where the next begins."""
    sheets = [_prepared_sheet(preparation) for preparation in preparations]
    prepared = _prepared_shots(sheets, described.offsets_s)
    is_among = ((col("start") - col("start_prepared")).abs() <= TOLERANCE_S).fill_null(False)
    compared = shots.join(prepared.select(*_KEY, start_prepared="start"), _KEY, how="left")
    matching = compared.group_by("video").agg(is_among.all()).filter("start").select("video")
    listed_count = sum(sheet.row_count > 0 for sheet in sheets)
    run.notes["prepared shot lists passed over, as they do not match the descriptions"] += listed_count - len(matching)

    # The preparation also knows the shots that are too short to hold a second.
    prepared = prepared.join(matching, "video", how="semi")
    shots = shots.join(prepared, _KEY, how="full", coalesce=True, suffix="_prepared").sort(_KEY)
    details = [pl.coalesce(name, f"{name}_prepared") for name in _DETAILS]
    shots = shots.with_columns(*details, start=pl.coalesce("start_prepared", "start"))
    shots = shots.with_columns(duration=pl.Series(durations_s, dtype=pl.Float64).gather(shots["video"]))
    rows = shots.with_columns(end=_end()).select(*_KEY, "start", *_DETAILS)
    return BatchRows(rows.to_arrow(), _places(shots, described.columns))


def _stated(columns: Columns, offsets_s: Floats, where: Bools | None = None) -> pa.Table:
    """The ``start`` and the details that each row gives."""
    row_offsets_s = offsets_s[columns.sheet_numbers]
    stated = {
        "start": _shifted(columns.get("shot_start", SECONDS, where), row_offsets_s, where),
        "end": _shifted(columns.get("shot_end", SECONDS, where), row_offsets_s, where),
        "first_frame": columns.get("first_frame", FRAME_NUMBER, where),
        "last_frame": columns.get("last_frame", FRAME_NUMBER, where),
    }
    transitions = columns.read(
        "transition", _TRANSITION, lambda row: _to_transition(row.raw("transition")), where, may_be_absent=True
    )
    stated["transition"], stated["technique"] = transitions.flatten()
    return pa.table(stated)


def _shifted(times: pa.Array, offsets_s: Floats, where: Bools | None) -> pa.Array:
    if not offsets_s.any():
        return times
    times_s = as_numpy(times).copy()
    moves = (times_s != 0) & (offsets_s != 0)
    if where is not None:
        moves &= where
    times_s[moves] = to_microseconds(times_s[moves] - offsets_s[moves])
    return pa.array(times_s, mask=np.isnan(times_s))


def _to_transition(value: Any) -> dict[str, str | None]:
    if not value:
        return {}
    if not isinstance(value, dict):
        return {"text": to_text(value)}
    technique = str(value.get("technique", "")).lower()
    text = "; ".join(f"{name}: {detail}" for name, detail in value.items() if detail)
    return {"text": to_text(text), "technique": technique if technique in TECHNIQUES else None}


def _plain_transitions(cells: pa.Array) -> pa.Array:
    texts = TEXT.plain(cells)
    techniques = pa.nulls(len(cells), pa.string())
    return pa.StructArray.from_arrays([texts, techniques], ["text", "technique"], mask=texts.is_null())


_TRANSITION = CellType(pa.struct({"text": pa.string(), "technique": pa.string()}), _to_transition, _plain_transitions)


def _prepared_sheet(preparation: JsonFile | None) -> Sheet:
    if preparation is None or not isinstance(preparation.outline, dict) or "shots" not in preparation.outline:
        return Sheet.of_rows([])
    if parsed := preparation.parsed_sheet("shots", keys.PREPARED_SHOT, ""):
        return parsed
    listed = preparation.at("shots") or []
    # What is no shot counts as one that lacks its times.
    entries = listed if isinstance(listed, list) else [None]
    return Sheet.of_rows(Row("", entry if isinstance(entry, dict) else {}, keys.PREPARED_SHOT) for entry in entries)


def _prepared_shots(sheets: Sequence[Sheet], offsets_s: Floats) -> pl.DataFrame:
    """A list with any shot that cannot be read gives none."""
    columns = Columns(sheets, keys.PREPARED_SHOT)
    columns.need("shot_start", SECONDS)
    columns.read("shot_end", SECONDS, _end_of_prepared, may_be_absent=False)
    shots = pl.DataFrame(_stated(columns, offsets_s))
    shot_ids = pl.Series(columns.get("shot_id", SHOT_ID)).fill_null(pl.Series(columns.indices_in_sheet))
    shots = shots.with_columns(video=columns.sheet_numbers, shot_id=shot_ids)
    unreadable = columns.sheet_numbers[list(columns.faults)]
    return shots.filter(~np.isin(columns.sheet_numbers, unreadable)).unique(_KEY, keep="last")


def _end_of_prepared(row: Row) -> float | None:
    if "shot_end" not in row.keys:
        raise InvalidInput("it has no end")
    return row.get("shot_end", to_seconds)


def _end() -> pl.Expr:
    """The files give the time of a shot's last frame, or nothing."""
    is_last = col("video").ne_missing(col("video").shift(-1))
    next_start = pl.when(is_last).then("duration").otherwise(col("start").shift(-1)).replace(0, None)
    last_second = col("last_second").fill_null(-1)
    limit = pl.when(next_start > last_second).then(next_start).otherwise(math.inf)
    end = pl.when(col("end") > last_second).then("end").otherwise(pl.min_horizontal(last_second + 1.0, limit))
    is_near_next = (next_start - end).is_between(0, TOLERANCE_S, closed="right")
    return pl.when(is_near_next).then(next_start).otherwise(end)


def _places(shots: pl.DataFrame, descriptions: Columns) -> Callable[[int], str]:
    """A shot that is only prepared is named after the line of its video's first described one."""
    rows = shots.select(col("row").fill_null(col("row").drop_nulls().first().over("video")))
    place_of_line = descriptions.places(rows.to_series().to_numpy())
    prepared_ids = shots.select(pl.when(col("row").is_null()).then("shot_id")).to_series()

    def place(index: int) -> str:
        prepared_id = prepared_ids[index]
        return place_of_line(index) + ("" if prepared_id is None else f", prepared shot {prepared_id}")

    return place
