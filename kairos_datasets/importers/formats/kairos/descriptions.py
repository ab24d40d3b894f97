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

from kairos_datasets.corpus.arrays import Floats, Ints, as_numpy
from kairos_datasets.corpus.write.writer import InputRows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats.kairos.shots import MAX_INDEX, PlacedRows, shot_of_row
from kairos_datasets.importers.parsing.files import read_bytes
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import Table, json_lines
from kairos_datasets.importers.parsing.values import to_bool, to_int, to_seconds, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import MAX_DURATION_S

# A sample taken at 2.97 s is second 3.
_EARLY_S = 0.1
_TYPES = {"timestamp": pa.float64(), "shot_id": pa.int64(), "is_reference": pa.bool_(), "description": pa.string()}


@dataclass
class Descriptions:
    frames: InputRows
    shots: PlacedRows
    seconds: Ints
    shot_ids: Ints
    """These two have a value for each row of ``frames``."""
    first_second_of_shot: dict[int, int]
    offset_s: float
    """What was taken off every time, for a part whose times count in the source."""


class Columns(NamedTuple):
    """A parsed file."""

    table: pa.Table
    """The required fields of every record, in order."""
    keys: list[str]
    line_numbers: Ints
    record: Callable[[int], dict[str, Any]]
    """Gives all values of the record at an index."""


# Times and ids that are far out of range stay out of range, for the rules to name, but fit their columns.
def second_of(time_s: float) -> int:
    return math.floor(max(-1, min(time_s, 2 * MAX_DURATION_S)) + _EARLY_S)


def _seconds_of(times_s: Floats) -> Ints:
    seconds: Ints = np.floor(np.clip(times_s, -1, 2 * MAX_DURATION_S) + _EARLY_S).astype(np.int32)
    return seconds


def clamped_shot_id(shot_id: int) -> int:
    return max(-1, min(shot_id, MAX_INDEX))


def read_descriptions(
    run: ImportRun, file: File, fields: Fields, source_start_s: float, regular: Columns | None
) -> Descriptions:
    """``regular`` is what ``read_if_regular`` made of the file."""
    columns = regular or _read_line_by_line(run, file, fields)
    read_keys = fields.bind(columns.keys).values()
    run.notes.update(f"files with the unread key {key!r}" for key in columns.keys if key not in read_keys)

    table = columns.table
    times_s = as_numpy(table["timestamp"])
    counts_in_source = len(times_s) > 0 and times_s.min() + _EARLY_S >= source_start_s
    offset_s = source_start_s if counts_in_source else 0.0
    seconds = _seconds_of(times_s - offset_s)
    shot_ids = np.clip(as_numpy(table["shot_id"]), -1, MAX_INDEX).astype(np.int32)
    # The writer fills in the video's id and domain.
    blank = pa.nulls(len(table), pa.string())
    values = [blank, blank, seconds, shot_ids, table["is_reference"], table["description"]]
    frames = pa.table(values, schema=arrow_schema("frames"))

    file_name = str(file)
    shots = []
    first_second_of_shot = {}
    for first, last in _first_and_last_records(seconds, shot_ids):
        first_second_of_shot[int(shot_ids[first])] = int(seconds[first])
        row = Row(f"{file_name}, line {columns.line_numbers[first]}", columns.record(first), fields)
        with run.checking(row.place, row.values):
            shot = shot_of_row(row, offset_s) | {"shot_id": int(shot_ids[first]), "last_second": int(seconds[last])}
            if shot["start"] is None:
                shot |= {"start": float(seconds[first]), "start_is_inferred": True}
            shots.append((shot, row.place))
    # The writer keeps this function until it commits, so it must not hold on to the file's content.
    line_numbers = columns.line_numbers.astype(np.int32)
    placed_frames = InputRows(frames, lambda index: f"{file_name}, line {line_numbers[index]}")
    return Descriptions(placed_frames, shots, seconds, shot_ids, first_second_of_shot, offset_s)


def _first_and_last_records(seconds: Ints, shot_ids: Ints) -> list[tuple[int, int]]:
    """For each shot, the indices of the records of its first and its last second."""
    if not len(seconds):
        return []
    order = np.lexsort((seconds, shot_ids))
    starts = np.flatnonzero(np.diff(shot_ids[order], prepend=-2))
    ends = np.append(starts[1:], len(order))
    return list(zip(order[starts].tolist(), order[ends - 1].tolist(), strict=True))


def read_if_regular(file: File, fields: Fields) -> Columns | None:
    """Arrow's parser is several times quicker, but takes only UTF-8 with one type a key, and cannot name a fault."""
    content = read_bytes(file).rstrip()
    line_breaks = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    bounds = np.concatenate([[0], line_breaks, [len(content)]])
    line_count = len(bounds) - 1

    def record(index: int) -> Any:
        return orjson.loads(content[bounds[index] : bounds[index + 1]])

    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, pa.ArrowException):
        # Only the first second of a later shot has a transition, so one of those is sampled too.
        transition_at = max(1, content.find(b"transition", bounds[1]))
        transition_index = int(np.searchsorted(bounds, transition_at)) - 1
        sampled = sorted({*range(min(line_count, 3)), line_count - 1, transition_index})
        example = _example_values([record(index) for index in sampled])
        table = _parse_required(content, example, fields)
        is_complete = len(table) == line_count and not any(column.null_count for column in table.columns)
        if is_complete and np.isfinite(as_numpy(table["timestamp"])).all():
            return Columns(table, list(example), np.arange(1, line_count + 1), record)
    return None


def _example_values(records: list[dict[str, Any]]) -> dict[str, Any]:
    """A value for each key, and one that is not null if there is any, as that tells its type."""
    example = {}
    for record in records:
        for key, value in record.items():
            if value is not None or key not in example:
                example[key] = value
    return example


def _parse_required(content: bytes, example: dict[str, Any], fields: Fields) -> pa.Table:
    key_of_field = fields.bind(example)
    required_types = {key_of_field[name]: arrow_type for name, arrow_type in _TYPES.items()}
    types = {key: pa.float64() if type(value) is int else pa.scalar(value).type for key, value in example.items()}
    table = pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(pa.schema(types | required_types), unexpected_field_behavior="error"),
    )
    table.validate(full=True)
    return table.select(list(required_types)).rename_columns(list(_TYPES))


def _read_line_by_line(run: ImportRun, file: File, fields: Fields) -> Columns:
    rows = Table(run, json_lines(run, file, run.read_text(file)), file, fields)
    if not rows:
        raise InvalidInput(f"{file} describes no second.")
    good_rows = []
    records = []
    for row in rows:
        with run.checking(row.place, row.values):
            records.append(_required_values(row))
            good_rows.append(row)
    try:
        table = pa.Table.from_pylist(records, schema=pa.schema(_TYPES))
    except UnicodeError as error:
        raise InvalidInput(f"{file} holds text that is not Unicode: {error}.") from None
    line_numbers = np.array([int(row.place.rpartition(" ")[2]) for row in good_rows], np.int64)
    return Columns(table, rows.keys, line_numbers, lambda index: dict(good_rows[index].values))


def _required_values(row: Row) -> dict[str, Any]:
    description = row.raw("description")
    if not isinstance(description, str):
        description = row.get("description", to_text) or ""
    return {
        "timestamp": row.need("timestamp", to_seconds),
        "shot_id": clamped_shot_id(row.need("shot_id", to_int)),
        "is_reference": row.need("is_reference", to_bool),
        "description": description,
    }
