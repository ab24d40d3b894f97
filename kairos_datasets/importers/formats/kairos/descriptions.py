"""Reading ``descriptions.jsonl``, which holds both the seconds and the shots. It is the bulk of a corpus."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.json

from kairos_datasets.corpus.arrays import Ints, as_numpy
from kairos_datasets.corpus.write.writer import InputRows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import File, read_bytes
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import checked_rows, json_lines
from kairos_datasets.importers.parsing.values import to_bool, to_int, to_seconds, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import MAX_DURATION_S, TECHNIQUES

# A sample taken at 2.97 s is second 3.
_EARLY_S = 0.1
_TYPES = {"timestamp": pa.float64(), "shot_id": pa.int64(), "is_reference": pa.bool_(), "description": pa.string()}


def second_of(time_s: Any) -> Any:
    if isinstance(time_s, float):
        return math.floor(max(-1, min(time_s, 2 * MAX_DURATION_S)) + _EARLY_S)
    return np.floor(np.clip(time_s, -1, 2 * MAX_DURATION_S) + _EARLY_S).astype(np.int32)


@dataclass
class Descriptions:
    frames: InputRows
    shots: list[tuple[dict[str, Any], str]]
    """The values of each shot's row and its place, in order."""
    offset_s: float
    """What was taken off every time, for a part whose times count in the source."""


class Columns(NamedTuple):
    """The required fields of every record of a file, in order."""

    table: pa.Table
    keys: list[str]
    line_numbers: Ints
    record: Callable[[int], dict[str, Any]]


def read_if_regular(file: File, fields: Fields) -> Columns | None:
    """Arrow's parser is several times quicker, but takes only UTF-8 with one type a key, and cannot name a fault."""
    content = read_bytes(file).rstrip()
    bounds = np.concatenate([[0], np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")), [len(content)]])

    def record(index: int) -> Any:
        return orjson.loads(content[bounds[index] : bounds[index + 1]])

    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, pa.ArrowException):
        count, transition = len(bounds) - 1, content.find(b"transition", bounds[1])
        samples = {*range(min(count, 3)), count - 1, int(np.searchsorted(bounds, max(1, transition))) - 1}
        # A later value that is not null tells more of its key's type.
        found = {key: value for n in sorted(samples) for key, value in record(n).items()}
        found |= {key: value for n in sorted(samples) for key, value in record(n).items() if value is not None}
        required = {fields.bind(found)[name]: kind for name, kind in _TYPES.items()}
        types = {key: pa.float64() if type(value) is int else pa.scalar(value).type for key, value in found.items()}
        table = pyarrow.json.read_json(
            pa.BufferReader(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(pa.schema(types | required), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        table = table.select(list(required)).rename_columns(list(_TYPES))
        if (
            len(table) == count
            and not any(c.null_count for c in table.columns)
            and np.isfinite(as_numpy(table[0])).all()
        ):
            return Columns(table, list(found), np.arange(1, count + 1), record)
    return None


def _read_any(run: ImportRun, file: File, fields: Fields) -> Columns:
    rows = checked_rows(run, json_lines(run, file, run.read_text(file)), file, fields)
    if not rows:
        raise InvalidInput(f"{file} describes no second.")
    good, values = [], []
    for row in rows:
        with run.checking(row.place, row.values):
            text = row.raw("description")
            shot_id = max(-1, min(row.need("shot_id", to_int), 2**31 - 1))
            text = text if isinstance(text, str) else row.get("description", to_text) or ""
            values.append((row.need("timestamp", to_seconds), shot_id, row.need("is_reference", to_bool), text))
            good.append(row)
    try:
        table = pa.table([[value[n] for value in values] for n in range(len(_TYPES))], schema=pa.schema(_TYPES))
    except UnicodeError as error:
        raise InvalidInput(f"{file} holds text that is not Unicode: {error}.") from None
    numbers = np.array([int(row.place.rpartition(" ")[2]) for row in good], np.int64)
    return Columns(
        table, [*dict.fromkeys(key for row in rows for key in row.values)], numbers, lambda n: dict(good[n].values)
    )


def read_descriptions(
    run: ImportRun, file: File, fields: Fields, source_start: float, regular: Columns | None
) -> Descriptions:
    columns, found, lines, record = regular or _read_any(run, file, fields)
    run.notes.update(f"files with the unread key {key!r}" for key in found if key not in fields.bind(found).values())
    times, shot_ids = (
        as_numpy(columns["timestamp"]),
        np.clip(as_numpy(columns["shot_id"]), -1, 2**31 - 1).astype(np.int32),
    )
    offset_s = source_start if len(times) and times.min() + _EARLY_S >= source_start else 0.0
    seconds = second_of(times - offset_s)
    blank = pa.nulls(len(times), pa.string())
    table = pa.table([blank, blank, seconds, shot_ids, *columns.columns[2:]], schema=arrow_schema("frames"))

    shots, name = [], str(file)
    order = np.lexsort((seconds, shot_ids))
    starts = np.flatnonzero(np.diff(shot_ids[order], prepend=-2))
    firsts, lasts = order[starts], order[[*starts[1:] - 1, -1][: len(starts)]]
    facts = (firsts, lines[firsts], shot_ids[firsts], seconds[firsts], seconds[lasts])
    for first, line, shot_id, first_second, last_second in zip(*(values.tolist() for values in facts), strict=True):
        row = Row(f"{name}, line {line}", record(first), fields)
        with run.checking(row.place, row.values):
            shot = shot_of_row(row, offset_s) | {"shot_id": shot_id, "last_second": last_second}
            if shot["start"] is None:
                shot |= {"start": float(first_second), "start_is_inferred": True}
            shots.append((shot, row.place))
    numbers = lines.astype(np.int32)
    return Descriptions(InputRows(table, lambda index: f"{name}, line {numbers[index]}"), shots, offset_s)


def shot_of_row(row: Row, offset_s: float) -> dict[str, Any]:
    start, end = row.get("shot_start", to_seconds), row.get("shot_end", to_seconds)
    transition, technique = row.raw("transition") or None, None
    if isinstance(transition, dict):
        technique = str(transition.get("technique", "")).lower()
        transition = "; ".join(f"{name}: {value}" for name, value in transition.items() if value)
    return {
        "start": _shifted(start, offset_s),
        "end": _shifted(end, offset_s),
        "first_frame": row.get("first_frame", _to_frame_number),
        "last_frame": row.get("last_frame", _to_frame_number),
        "transition": transition and to_text(transition),
        "technique": technique if technique in TECHNIQUES else None,
    }


def _shifted(time_s: float | None, offset_s: float) -> float | None:
    return round(time_s - offset_s, 6) if time_s and offset_s else time_s


def _to_frame_number(value: Any) -> int:
    if not 0 <= (number := to_int(value)) < 2**31:
        raise InvalidInput(f"{number} is not a frame number")
    return number
