"""Making annotations and durations meet where they miss each other by rounding."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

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
    for video, count in zip(videos, annotated.tolist(), strict=True):
        stated = stated_duration(video)
        missing = count - np.ceil(video.duration or 0)
        if missing == 1 or (missing > 0 and stated is None):
            if stated is not None:
                notes["videos lengthened to hold one more annotated second"] += 1
            video = video.model_copy(update={"duration": float(count), "duration_is_inferred": True})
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
    start, end = as_numpy(table["start"]), as_numpy(table["end"])
    may_be_cut = end <= durations + TOLERANCE_S
    if name == "audio":
        may_be_cut |= (start < durations) & (end <= durations + sound_overrun_s)
    overrun = (end > durations) & may_be_cut & (start <= end)
    if not overrun.any():
        return table
    notes[f"{'audio segments' if name == 'audio' else name} cut to the video's end"] += int(overrun.sum())
    for column, times in (("start", start), ("end", end)):
        table = _set(table, column, pa.array(np.where(overrun, np.minimum(times, durations), times)))
    return table


def _fit_questions(table: pa.Table, durations: Floats, notes: Counter[str]) -> pa.Table:
    def just_past(times: pl.Expr, closed: Literal["right", "both"]) -> pl.Expr:
        return times.is_between(pl.col("duration"), pl.col("duration") + TOLERANCE_S, closed)

    frame = pl.DataFrame(table.select(["evidence", "keyframes", "tier"])).with_row_index()
    frame = frame.with_columns(duration=pl.Series(durations, nan_to_null=True))
    spans = frame.select("index", "duration", "evidence").explode("evidence").unnest("evidence")
    late_spans = spans.filter(just_past(pl.col("end"), "right"))
    late_keyframes = frame.explode("keyframes").filter(just_past(pl.col("keyframes"), "both"))
    if len(late_spans) or len(late_keyframes):
        notes["evidence spans cut to the video's end"] += len(late_spans)
        notes["keyframes moved back to the video's last moment"] += len(late_keyframes)
        evidence, keyframes, tiers = (frame[name].to_list() for name in ("evidence", "keyframes", "tier"))
        for row in set(late_spans["index"]):
            end = durations[row]
            evidence[row] = [
                {key: min(time, end) for key, time in span.items()} if span["end"] <= end + TOLERANCE_S else span
                for span in evidence[row]
            ]
            tiers[row] = None
        for row in set(late_keyframes["index"]):
            end = durations[row]
            keyframes[row] = [
                max(end - 0.001, 0) if end <= time <= end + TOLERANCE_S else time for time in keyframes[row]
            ]
        for name, values in (("evidence", evidence), ("keyframes", keyframes), ("tier", tiers)):
            table = _set(table, name, pa.array(values, table.schema.field(name).type))
    derived = pl.DataFrame(table.select(["evidence", "tier"])).select(pl.col("tier").fill_null(tier_of_evidence()))
    return _set(table, "tier", derived.to_series().to_arrow().cast(pa.string()))


def _set(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)
