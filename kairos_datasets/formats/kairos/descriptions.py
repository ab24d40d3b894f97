"""Reading ``descriptions.jsonl``, which holds both the seconds and the shots. It is the bulk of a corpus."""

import contextlib
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import orjson
import pyarrow as pa

from kairos_datasets.corpus.writer import Rows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.formats.files import File
from kairos_datasets.formats.job import Job
from kairos_datasets.formats.rows import Fields, Row
from kairos_datasets.formats.tables import json_lines
from kairos_datasets.formats.values import to_bool, to_int, to_seconds, to_text
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import MAX_DURATION_S, Shot

# A sample taken at 2.97 s is second 3.
_EARLY_S = 0.1
_TECHNIQUES = get_args(get_args(Shot.model_fields["technique"].annotation)[0])


def second_of(time_s: Any) -> Any:
    return np.floor(np.clip(time_s, -1, 2 * MAX_DURATION_S) + _EARLY_S).astype(np.int32)


@dataclass
class Descriptions:
    frames: Rows
    shots: list[tuple[dict[str, Any], str]]
    """The values of each shot's row and its place, in order."""
    offset_s: float
    """What was taken off every time, for a part whose times count in the source."""


def read_descriptions(job: Job, file: File, fields: Fields, source_start: float) -> Descriptions:
    numbers, records = _parse(job, file)
    if not records:
        raise InvalidInput(f"{file} describes no second.")
    found = list(dict.fromkeys([*records[0], *sorted(set().union(*records))]))
    fields.require(found, file)
    bound = fields.bind(found)
    job.notes.update(f"files with the unread key {key!r}" for key in found if key not in bound.values())
    bad: dict[int, str] = {}

    def column(name: str, types: set[type], convert: Callable[[Any], Any]) -> list[Any]:
        key = bound[name]
        values = [record.get(key) for record in records]
        if not set(map(type, values)) <= types:
            for index, value in enumerate(values):
                try:
                    values[index] = convert(value)
                except InvalidInput as error:
                    bad.setdefault(index, f"{key}: {error}")
        return values

    columns = [
        column("timestamp", {int, float}, to_seconds),
        column("shot_id", {int}, to_int),
        column("is_reference", {bool}, to_bool),
        column(
            "description",
            {str},
            lambda value: "" if value is None else value if isinstance(value, str) else to_text(value),
        ),
    ]
    for index, reason in sorted(bad.items()):
        job.reject(f"{file}, line {numbers[index]}", reason, records[index])
    if bad:
        numbers, records, columns = _without(numbers, bad), _without(records, bad), [_without(c, bad) for c in columns]
    times, shot_ids = (
        np.array(columns[0], np.float64),
        np.clip(np.array(columns[1], np.float64), -1, 2**31 - 1).astype(np.int32),
    )
    offset_s = source_start if len(times) and times.min() + _EARLY_S >= source_start else 0.0
    seconds = second_of(times - offset_s)
    blank = pa.nulls(len(times), pa.string())
    try:
        table = pa.table([blank, blank, seconds, shot_ids, *columns[2:]], schema=arrow_schema("frames"))
    except UnicodeError as error:
        raise InvalidInput(f"{file} holds text that is not Unicode: {error}.") from None
    lines = np.array(numbers, np.int32)

    shots = []
    order = np.lexsort((seconds, shot_ids))
    firsts = np.flatnonzero(np.diff(shot_ids[order], prepend=-2))
    for first, last in zip(order[firsts].tolist(), order[[*firsts[1:] - 1, -1][: len(firsts)]].tolist(), strict=True):
        row = Row(f"{file}, line {numbers[first]}", records[first], fields)
        with job.checking(row.place, row.values):
            shot = shot_of_row(row, offset_s) | {"shot_id": int(shot_ids[first]), "last_second": int(seconds[last])}
            shots.append((shot | {"start": float(seconds[first])} if shot["start"] is None else shot, row.place))
    return Descriptions(Rows(table, lambda index: f"{file}, line {lines[index]}"), shots, offset_s)


def _without(values: list[Any], indices: Container[int]) -> list[Any]:
    return [value for index, value in enumerate(values) if index not in indices]


def shot_of_row(row: Row, offset_s: float) -> dict[str, Any]:
    start, end = row.get("shot_start", to_seconds), row.get("shot_end", to_seconds)
    transition, technique = row.raw("transition") or None, None
    if isinstance(transition, dict):
        technique = str(transition.get("technique", "")).lower()
        transition = "; ".join(f"{name}: {value}" for name, value in transition.items() if value)
    return {
        "start": start and round(start - offset_s, 6),
        "end": end and round(end - offset_s, 6),
        "first_frame": row.get("first_frame", _to_frame_number),
        "last_frame": row.get("last_frame", _to_frame_number),
        "transition": transition and to_text(transition),
        "technique": technique if technique in _TECHNIQUES else None,
    }


def _to_frame_number(value: Any) -> int:
    if not 0 <= (number := to_int(value)) < 2**31:
        raise InvalidInput(f"{number} is not a frame number")
    return number


def _parse(job: Job, file: File) -> tuple[list[int], list[dict[str, Any]]]:
    """The line number and content of each record."""
    text = job.read_text(file)
    lines = text.rstrip().split("\n")
    with contextlib.suppress(orjson.JSONDecodeError):
        records = list(map(orjson.loads, lines))
        if set(map(type, records)) == {dict}:
            return list(range(1, len(lines) + 1)), records
    # Something is amiss, so go through it again slowly to say what.
    numbers, records = [], []
    for place, record in json_lines(job, file, text):
        if isinstance(record, dict):
            numbers.append(int(place.rpartition(" ")[2]))
            records.append(record)
        else:
            job.reject(place, f"{record!r:.80} is not an object with named fields", record)
    return numbers, records
