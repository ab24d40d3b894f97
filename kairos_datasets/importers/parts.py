"""Long sources are held as consecutive parts, while outside files speak of the source as a whole."""

import bisect
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from kairos_datasets.corpus.merge.video import stated_duration
from kairos_datasets.corpus.write.spool import SpooledRows, extend, row_numbers
from kairos_datasets.corpus.write.writer import Writer
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import PART_LENGTH_S, part_id

# The fields that say which stretch of which source a part is.
_EXTENT = ("video_id", "platform", "source_id", "page", "part", "source_start", "duration", "duration_is_inferred")
_TIMED_TABLES = ("frames", "audio", "captions")
_LABELS = ("domain", "category", "scenario", "labels")


type Tables = Mapping[str, SpooledRows]


def spread_over_parts(
    writer: Writer, video: VideoRecord, place: str, tables: Tables
) -> list[tuple[VideoRecord, Tables]]:
    """The videos that stand for ``video`` in this corpus, each with the rows that start inside it."""
    is_divisible = video.is_whole and all(table in _TIMED_TABLES for table in tables)
    parts = _parts_of(writer, video, place, may_create=not tables) if is_divisible else []
    if not parts:
        return [(video, tables)]

    starts_s = [part.source_start for part in parts]
    ends_s = [*starts_s[1:], math.inf]
    tables_by_part: list[dict[str, SpooledRows]] = [defaultdict(list) for _ in parts]
    for table, spooled in tables.items():
        spool = writer.spools[table]
        numbers = row_numbers(spooled)
        places = [spool.place(number) for number in numbers.tolist()]
        for row, row_place in zip(spool.get(numbers).to_pylist(), places, strict=True):
            time_s = row["second" if table == "frames" else "start"]
            index = max(0, bisect.bisect_right(starts_s, time_s) - 1)
            writer.summary.notes["rows cut at the end of their part"] += row.get("end", 0) > ends_s[index]
            times = _times_in_part(row, starts_s[index], ends_s[index])
            extend(tables_by_part[index][table], spool.put_row(row | times, row_place))
    return list(zip(parts, tables_by_part, strict=True))


def _times_in_part(row: dict[str, Any], part_start_s: float, part_end_s: float) -> dict[str, float]:
    if "second" in row:
        return {"second": row["second"] - int(part_start_s)}
    return {
        "start": round(row["start"] - part_start_s, 6),
        "end": round(min(row["end"], part_end_s) - part_start_s, 6),
    }


def _parts_of(writer: Writer, video: VideoRecord, place: str, *, may_create: bool) -> list[VideoRecord]:
    """The parts of a source, or none if it is held whole."""
    stored_whole = writer.stored.match(video)
    if stored_whole and (stored_whole.layers or not may_create):
        return []
    stored_parts = [stored for stored in writer.stored.of_source(video) if stored.part is not None]
    stored_parts.sort(key=lambda part: part.source_start)
    duration_s = stated_duration(video)
    # Parts that are only listed so far can be divided anew, as no annotation counts from their start.
    may_divide_anew = writer.policy.overwrites and not any(part.layers for part in stored_parts)
    if not (may_create and duration_s and (not stored_parts or may_divide_anew)):
        return [
            video.model_copy(update=_fields(part, _EXTENT) | {"source_duration": duration_s}) for part in stored_parts
        ]

    if stored_whole:
        video = writer.merge(stored_whole, video, place)
    elif stored_parts:
        video = writer.merge(video.model_copy(update=_fields(stored_parts[0], _LABELS)), video, place)
    parts = _divide(video, duration_s) if duration_s > PART_LENGTH_S else []
    writer.summary.notes["sources over 30 minutes divided into parts"] += bool(parts)
    part_ids = {part.video_id for part in parts}
    for stored in stored_parts:
        if stored.video_id not in part_ids:
            writer.remove(stored.video_id)
    if stored_whole and parts:
        writer.remove(stored_whole.video_id, is_superseded=True)
    return parts


def _fields(video: VideoRecord, names: Sequence[str]) -> dict[str, object]:
    return {name: getattr(video, name) for name in names}


def _divide(video: VideoRecord, duration_s: float) -> list[VideoRecord]:
    parts = []
    for index in range(math.ceil(round(duration_s, 6) / PART_LENGTH_S)):
        start_s = float(index * PART_LENGTH_S)
        extent = {
            "video_id": part_id(video.video_id, index + 1),
            "part": index + 1,
            "source_start": start_s,
            "duration": float(min(PART_LENGTH_S, round(duration_s - start_s, 6))),
            "source_duration": duration_s,
        }
        parts.append(video.model_copy(update=extent))
    return parts
