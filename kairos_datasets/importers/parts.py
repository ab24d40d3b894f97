"""Long sources are held as consecutive parts, while outside files speak of the source as a whole."""

import bisect
import math
from collections.abc import Iterator, Sequence

from kairos_datasets.corpus.merge.video import stated_duration
from kairos_datasets.corpus.write.writer import Writer
from kairos_datasets.schema.records import AudioSegment, Caption, Frame, Record, VideoRecord
from kairos_datasets.schema.sources import PART_LENGTH_S, part_id

Placed = tuple[Record, str]


def spread_over_parts(
    writer: Writer, video: VideoRecord, place: str, records: Sequence[Placed]
) -> Iterator[tuple[VideoRecord, Sequence[Placed]]]:
    """The videos that stand for ``video`` in this corpus, each with the rows that start inside it."""
    divisible = video.is_whole and all(isinstance(record, Frame | AudioSegment | Caption) for record, _ in records)
    parts = _parts(writer, video, place, create=not records) if divisible else []
    if not parts:
        yield video, records
        return
    starts = [part.source_start for part in parts]
    shares: list[list[Placed]] = [[] for _ in parts]
    for record, origin in records:
        values = record.model_dump()
        number = max(0, bisect.bisect_right(starts, values["second" if isinstance(record, Frame) else "start"]) - 1)
        offset_s = starts[number]
        if isinstance(record, Frame):
            times: dict[str, float] = {"second": record.second - int(offset_s)}
        else:
            runs_on = number + 1 < len(parts) and values["end"] > starts[number + 1]
            writer.summary.notes["rows cut at the end of their part"] += runs_on
            end_s = starts[number + 1] if runs_on else values["end"]
            times = {"start": round(values["start"] - offset_s, 6), "end": round(end_s - offset_s, 6)}
        shares[number].append((record.model_copy(update=times), origin))
    yield from zip(parts, shares, strict=True)


def _parts(writer: Writer, video: VideoRecord, place: str, *, create: bool) -> list[VideoRecord]:
    whole, duration = writer.stored.match(video), stated_duration(video)
    stored = sorted((v for v in writer.stored.of_source(video) if v.part is not None), key=lambda v: v.source_start)
    if whole and (whole.layers or not create):
        return []
    # Videos that are only listed so far can be divided anew, as no annotation counts from their start.
    may_divide_anew = writer.policy.overwrites and not any(part.layers for part in stored)
    if create and duration and (not stored or may_divide_anew):
        if whole:
            video = writer.merge(whole, video, place)
        elif stored:
            labelled = {name: getattr(stored[0], name) for name in ("domain", "category", "scenario", "labels")}
            video = writer.merge(video.model_copy(update=labelled), video, place)
        parts = _divide(video, duration) if duration > PART_LENGTH_S else []
        writer.summary.notes["sources over 30 minutes divided into parts"] += bool(parts)
        superseded = {old.video_id for old in [*stored, *([whole] if whole and parts else [])]}
        for video_id in superseded - {part.video_id for part in parts}:
            writer.remove(video_id, is_superseded=bool(whole and video_id == whole.video_id))
        return parts
    window = ("video_id", "platform", "source_id", "page", "part", "source_start", "duration", "duration_is_inferred")
    return [
        video.model_copy(update={name: getattr(part, name) for name in window} | {"source_duration": duration})
        for part in stored
    ]


def _divide(video: VideoRecord, duration: float) -> list[VideoRecord]:
    return [
        video.model_copy(
            update={
                "video_id": part_id(video.video_id, number + 1),
                "part": number + 1,
                "source_start": float(number * PART_LENGTH_S),
                "duration": float(min(PART_LENGTH_S, round(duration - number * PART_LENGTH_S, 6))),
                "source_duration": duration,
            }
        )
        for number in range(math.ceil(round(duration, 6) / PART_LENGTH_S))
    ]
