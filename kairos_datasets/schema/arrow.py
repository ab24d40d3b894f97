"""Arrow schemas, derived from the records through their JSON Schemas."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic import BaseModel

from kairos_datasets.schema.records import DEFAULT_TRACK, TABLES

# Files of format 1 lack these columns, and stand for these values. Their `layers` also lack the field `track`.
ADDED_COLUMNS = {"fingerprint": None, "track": DEFAULT_TRACK, "score": None}
# As dicts, records take ten times the memory of their columns.
_RECORDS_AT_ONCE = 1000
_SCALARS = {"string": pa.string(), "integer": pa.int32(), "number": pa.float64(), "boolean": pa.bool_()}


class Column(NamedTuple):
    """A field of a record, or an item of a list, with references resolved."""

    name: str
    nullable: bool
    constraints: dict[str, Any]
    """Its node of the JSON Schema."""
    children: tuple[Column, ...]

    @property
    def arrow_type(self) -> pa.DataType:
        json_type = self.constraints["type"]
        if json_type == "array":
            return pa.list_(self.children[0].arrow_type)
        if json_type == "object":
            return pa.struct([(child.name, child.arrow_type) for child in self.children])
        return _SCALARS[json_type]


@functools.cache
def columns_of(table: str) -> tuple[Column, ...]:
    root = TABLES[table].model_json_schema()

    def resolve(name: str, node: dict[str, Any]) -> Column:
        nullable = "anyOf" in node
        if nullable:
            # The other choice is null.
            node = node["anyOf"][0]
        if "$ref" in node:
            node = root["$defs"][node["$ref"].removeprefix("#/$defs/")]
        properties = {"item": node["items"]} if "items" in node else node.get("properties", {})
        children = tuple(resolve(child_name, child) for child_name, child in properties.items())
        return Column(name, nullable, node, children)

    return resolve(table, root).children


@functools.cache
def arrow_schema(table: str) -> pa.Schema:
    return pa.schema([(column.name, column.arrow_type) for column in columns_of(table)])


def to_arrow(table: str, records: Iterable[BaseModel]) -> pa.Table:
    schema = arrow_schema(table)
    batches = []
    for some in itertools.batched(records, _RECORDS_AT_ONCE, strict=False):
        batches.append(pa.RecordBatch.from_pylist([record.model_dump() for record in some], schema))
    return pa.Table.from_batches(batches, schema).combine_chunks()


def with_columns(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows as today's format has them, with the schema's columns."""
    for field in schema:
        if field.name in ADDED_COLUMNS and field.name not in rows.column_names:
            rows = rows.append_column(field, pa.repeat(pa.scalar(ADDED_COLUMNS[field.name], field.type), len(rows)))
    return rows.select(schema.names).cast(schema)
