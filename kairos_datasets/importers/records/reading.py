"""From whatever holds a program's rows to checked records."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Protocol

import pyarrow as pa
import pydantic

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.run import TABLE_OF_RECORD, in_words
from kairos_datasets.schema.records import TABLES, Record

# What finds a row. In an update, all else may be left out.
_KEYS = {
    "videos": {"video_id", "source_id"},
    "shots": {"video_id", "shot_id"},
    "frames": {"video_id", "second"},
    "entities": {"video_id", "entity_id"},
    "audio": {"video_id", "kind", "start"},
    "captions": {"video_id", "start", "end"},
    "qa": {"video_id", "benchmark", "question_id"},
}
# ``load_dataset`` adds these to a table's rows.
_MEDIA_COLUMNS = {"frames", "frame_seconds", "sound"}


class ArrowStream(Protocol):
    """A table of Arrow, Polars or pandas."""

    def __arrow_c_stream__(self) -> object: ...


type Records = Iterable[Record | Mapping[str, Any]] | ArrowStream
"""Records of the schema, dicts with their fields, or a table or dataset of those."""


def checked_records(records: Records, table: str | None, *, is_update: bool) -> Iterator[tuple[str, Record, str]]:
    """Each row's table, record and place. In an update, a record may have None for a value that it must have."""
    for number, row in enumerate(_rows(records)):
        place = f"row {number}"
        try:
            own_table, record = _checked(row, table, is_update=is_update)
        except pydantic.ValidationError as error:
            raise InvalidInput(f"Nothing was written. In {place}, {in_words(error)}.") from None
        except InvalidInput as error:
            raise InvalidInput(f"Nothing was written. In {place}, {error}") from None
        yield own_table, record, place


def _rows(records: Records) -> Iterator[object]:
    if isinstance(records, str | Mapping | Record):
        raise InvalidInput(
            f"Give a list, a table or a dataset of records, not a {type(records).__name__}. "
            "For files, use `import_corpus`."
        )
    if not hasattr(records, "__arrow_c_stream__"):
        yield from records
        return
    for batch in pa.RecordBatchReader.from_stream(records):
        # pandas adds its index.
        yield from batch.select([name for name in batch.column_names if not name.startswith("__index")]).to_pylist()


def _checked(row: object, table: str | None, *, is_update: bool) -> tuple[str, Record]:
    if isinstance(row, Record) and type(row) in TABLE_OF_RECORD:
        return TABLE_OF_RECORD[type(row)], row
    if not isinstance(row, Mapping):
        raise InvalidInput(f"a {type(row).__name__} is neither a record nor a dict.")
    columns = frozenset(row.keys() - _MEDIA_COLUMNS)
    table = table or _table_with(columns)
    values = {name: _plain(row[name]) for name in columns if row[name] is not None}
    if isinstance(values.get("labels"), Mapping):
        values["labels"] = _as_labels(values["labels"])
    if table == "videos" and "video_id" in values:
        values.setdefault("source_id", values["video_id"])
    model = _partial_record(table) if is_update else TABLES[table]
    return table, model.model_validate(values)


@functools.cache
def _table_with(columns: frozenset[str]) -> str:
    """The one table whose rows these columns can be."""
    keyed = [table for table, key in _KEYS.items() if key - {"source_id"} <= columns]
    if not keyed:
        raise InvalidInput("there is no `video_id`.")
    unknown = {table: sorted(columns - TABLES[table].model_fields.keys()) for table in keyed}
    nearest = min(keyed, key=lambda table: len(unknown[table]))
    if unknown[nearest]:
        raise InvalidInput(
            f"the columns fit no table. The nearest is {nearest}, which has no {', '.join(unknown[nearest])}. "
            "Remove those, or put them in `labels` of a video or question, or in `score` of a caption."
        )
    return nearest


@functools.cache
def _partial_record(table: str) -> type[Record]:
    optional: dict[str, Any] = {
        name: (Annotated[field.annotation, *field.metadata, None] | None, None)
        for name, field in TABLES[table].model_fields.items()
        if field.is_required() and name not in _KEYS[table]
    }
    return pydantic.create_model(TABLES[table].__name__, __base__=TABLES[table], **optional)


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's numbers and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _as_labels(values_by_name: Mapping[str, Any]) -> list[dict[str, str]]:
    labels = []
    for name, given in values_by_name.items():
        values = _plain(given)
        values = values if isinstance(values, list | tuple) else [values]
        labels += [{"name": name, "value": str(value)} for value in values if value is not None]
    return labels
