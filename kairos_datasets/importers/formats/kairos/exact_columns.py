"""Reading the large files of an exported folder as whole columns, if they still have the exported keys and types.

The writer then checks their values, by the same constraints as the records have.
"""

from collections.abc import Callable

import pyarrow as pa

from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.importers.columns.arrow_json import ArrowParser, Lines
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.schema.arrow import Column, arrow_schema, columns_of

_FROM_THE_VIDEO = ("video_id", "domain")
_AUDIO_KINDS = ("speech", "ambient")


def _types(table: str, *left_out: str) -> dict[str, pa.DataType]:
    return {field.name: field.type for field in arrow_schema(table) if field.name not in (*_FROM_THE_VIDEO, *left_out)}


def _list_of(types: dict[str, pa.DataType]) -> pa.DataType:
    return pa.list_(pa.struct(types))


_SHOT = _types("shots")
_LINE = {
    **_types("frames", "second"),
    "timestamp": pa.int32(),
    "transition": pa.string(),
    **{key: _SHOT[column] for column, key in keys.EXPORTED_SHOT_KEYS.items()},
}
_APPEARANCE = {"timestamp": pa.int32(), "shot_id": pa.int32(), "phrase": pa.string()}
_ENTITY = _types("entities") | {"first_appearance": pa.int32(), "appearances": _list_of(_APPEARANCE)}
_PARSERS = {
    "frames": ArrowParser(pa.struct(_LINE)),
    "shots": ArrowParser(pa.struct({"duration": pa.float64(), "shots": _list_of(_SHOT)})),
    "entities": ArrowParser(_list_of(_ENTITY)),
    "audio": ArrowParser(pa.struct(dict.fromkeys(_AUDIO_KINDS, _list_of(_types("audio", "kind"))))),
    "captions": ArrowParser(_list_of(_types("captions"))),
}


def read_columns(table: str, file: File, content: bytes) -> list[InputRows] | None:
    """The file's rows, in one or more lists. None if they have to be read one by one."""
    if table == "frames":
        lists = {f"{file}, line": _PARSERS[table].lines(Lines(content))}
    else:
        document = _PARSERS[table].document(content) if table in _PARSERS else None
        if document is None or document.null_count:
            return None
        lists = _lists_in(document, table, file)
    pieces = []
    for place, rows in lists.items():
        if rows is None or rows.null_count:
            return None
        columns = _stored_columns(rows, table)
        if not all(_is_complete(columns[column.name], column) for column in _own_columns(table)):
            return None
        pieces.append(InputRows(pa.table(columns), _numbered(place)))
    return pieces


def _lists_in(document: pa.Array, table: str, file: File) -> dict[str, pa.StructArray | None]:
    """The rows of each list, by what their places begin with."""
    if table == "shots":
        shots = document.field("shots")
        return {f"{file}, row": None if shots.null_count else shots.flatten()}
    if table != "audio":
        return {f"{file}, row": document.flatten()}
    lists = {}
    for kind in _AUDIO_KINDS:
        rows = document.field(kind).flatten()
        kinds = pa.repeat(kind, len(rows))
        mask = rows.is_null()
        lists[f"{file}, {kind}, row"] = pa.StructArray.from_arrays(
            [*rows.flatten(), kinds], [*rows.type.names, "kind"], mask=mask
        )
    return lists


def _stored_columns(rows: pa.StructArray, table: str) -> dict[str, pa.Array]:
    columns = dict(zip(rows.type.names, rows.flatten(), strict=True))
    if table == "frames":
        columns["second"] = columns["timestamp"]
    if table == "entities":
        # Only the names differ.
        columns["appearances"] = columns["appearances"].view(arrow_schema(table).field("appearances").type)
    return columns


def _own_columns(table: str) -> list[Column]:
    return [column for column in columns_of(table) if column.name not in _FROM_THE_VIDEO]


def _is_complete(values: pa.Array, column: Column) -> bool:
    """Whether nothing that is needed is null. A record may have a default for it, and otherwise names what lacks."""
    if values.null_count and not column.nullable:
        return False
    if pa.types.is_list(values.type):
        return _is_complete(values.flatten(), column.children[0])
    return all(_is_complete(values.field(child.name), child) for child in column.children)


def _numbered(place: str) -> Callable[[int], str]:
    return lambda index: f"{place} {index + 1}"
