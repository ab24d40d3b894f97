"""Making annotations and durations meet where they miss each other by rounding."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from kairos_datasets.corpus.arrays import Floats, Ints, as_numpy
from kairos_datasets.corpus.merge.video import TOLERANCE_S, stated_duration
from kairos_datasets.corpus.rules import tier_of_evidence
from kairos_datasets.schema.records import MAX_DURATION_S, VideoRecord

# How far subtitles may linger past the end of a video whose duration becomes known only after they were stored.
_LINGERING_S = 10.0


def stored_overrun_s(known_durations: Floats) -> Floats:
    """How much a new duration may cut off each video's stored sound. More would suggest that it is mistyped."""
    return np.where(np.isnan(known_durations), _LINGERING_S, TOLERANCE_S)


def settle_durations(
    videos: Sequence[VideoRecord], owners: Ints, seconds: Ints, notes: Counter[str]
) -> list[VideoRecord]:
    """Give a video the duration of its annotated seconds if it has no other, or if that lacks just the last one."""
    annotated = np.zeros(len(videos), np.int64)
    np.maximum.at(annotated, owners, np.minimum(seconds.astype(np.int64) + 1, MAX_DURATION_S))
    settled = []
    for video, annotated_s in zip(videos, annotated.tolist(), strict=True):
        stated = stated_duration(video)
        missing = annotated_s - np.ceil(video.duration or 0)
        if missing == 1 or (missing > 0 and stated is None):
            if stated is not None:
                notes["videos lengthened to hold one more annotated second"] += 1
            video = video.model_copy(update={"duration": float(annotated_s), "duration_is_inferred": True})
        settled.append(video)
    return settled


def fit_rows(
    name: str, table: pa.Table, durations: Floats, notes: Counter[str], sound_overrun_s: Floats | float = np.inf
) -> pa.Table:
    """Cut times that lie just past their video's end, and derive tiers. ``durations`` has an entry a row, or NaN.

    Subtitles linger, and the last ambient window is rarely full, so by default sound may overrun by any amount.
    """
    if not len(table) or name in ("frames", "entities"):
        return table
    if name == "qa":
        return _fit_questions(table, durations, notes)
    starts = as_numpy(table["start"])
    ends = as_numpy(table["end"])
    may_be_cut = ends <= durations + TOLERANCE_S
    if name == "audio":
        may_be_cut |= (starts < durations) & (ends <= durations + sound_overrun_s)
    is_cut = (ends > durations) & may_be_cut & (starts <= ends)
    if not is_cut.any():
        return table
    noun = "audio segments" if name == "audio" else name
    notes[f"{noun} cut to the video's end"] += int(is_cut.sum())
    for column, times in (("start", starts), ("end", ends)):
        fitted = np.where(is_cut, np.minimum(times, durations), times)
        table = _with_column(table, column, fitted)
    return table


def _fit_questions(table: pa.Table, durations: Floats, notes: Counter[str]) -> pa.Table:
    questions = pl.DataFrame(table.select(["evidence", "keyframes"])).with_row_index()
    questions = questions.with_columns(duration=pl.Series(durations, nan_to_null=True))
    end = pl.col("duration")
    spans = questions.select("index", "duration", "evidence").explode("evidence").unnest("evidence")
    late_spans = spans.filter(pl.col("end").is_between(end, end + TOLERANCE_S, closed="right"))
    late_keyframes = questions.explode("keyframes").filter(pl.col("keyframes").is_between(end, end + TOLERANCE_S))
    if len(late_spans):
        notes["evidence spans cut to the video's end"] += len(late_spans)
        table = _cut_evidence(table, set(late_spans["index"]), durations)
    if len(late_keyframes):
        notes["keyframes moved back to the video's last moment"] += len(late_keyframes)
        table = _move_keyframes(table, set(late_keyframes["index"]), durations)
    tiers = pl.DataFrame(table.select(["evidence", "tier"])).select(pl.col("tier").fill_null(tier_of_evidence()))
    return _with_column(table, "tier", tiers.to_series().to_arrow().cast(pa.string()))


def _cut_evidence(table: pa.Table, rows: set[int], durations: Floats) -> pa.Table:
    evidence = table["evidence"].to_pylist()
    tiers = table["tier"].to_pylist()
    for row in rows:
        end_s = durations[row]
        for span in evidence[row]:
            if span["end"] <= end_s + TOLERANCE_S:
                span["start"] = min(span["start"], end_s)
                span["end"] = min(span["end"], end_s)
        # It is derived again from the shorter evidence.
        tiers[row] = None
    return _with_column(_with_column(table, "evidence", evidence), "tier", tiers)


def _move_keyframes(table: pa.Table, rows: set[int], durations: Floats) -> pa.Table:
    keyframes = table["keyframes"].to_pylist()
    for row in rows:
        end_s = durations[row]
        last_moment_s = max(end_s - 0.001, 0)
        keyframes[row] = [last_moment_s if end_s <= time <= end_s + TOLERANCE_S else time for time in keyframes[row]]
    return _with_column(table, "keyframes", keyframes)


def _with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    column = pa.array(values, table.schema.field(name).type)
    return table.set_column(table.schema.get_field_index(name), name, column)
