"""Reading a table of rows from CSV, JSON, JSON Lines or Parquet."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.csv_tables import Reject, csv_rows
from kairos_datasets.importers.parsing.files import MAX_FILE_BYTES, lines_of, parse_json, read_bytes, read_text
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.spill import ROWS_IN_MEMORY, Spilled

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
_MOST_PARQUET_ROWS = 10_000_000
_OBJECT_ON_EACH_LINE = re.compile(r"\s*\{.*\}[ \t]*\n\s*\{")
_JSON_START = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')

# What should be a row, after its place in the file.
Entry = tuple[str, Any]


class TableReader(Protocol):
    """Decodes files, and decides what becomes of bad rows. An ``ImportRun`` is one."""

    def read_text(self, file: File) -> str: ...

    @property
    def reject(self) -> Reject: ...


class Strict:
    """For a table that is read for another purpose than an import, where no row may be bad."""

    def read_text(self, file: File) -> str:
        return read_text(file, None)

    def reject(self, place: str, reason: str, row: object) -> None:
        raise InvalidInput(f"{place}: {reason}")


@dataclass(frozen=True)
class JsonDocument:
    data: Any


class Table:
    """A file's rows, which can be gone through several times. Those of a large file wait on disk."""

    def __init__(self, reader: TableReader, entries: Iterable[Entry], file: object, fields: Fields) -> None:
        """Entries that are not rows at all are rejected, and a file that lacks required fields is refused."""
        self._fields = fields
        self._keys: dict[str, Any] = {}
        self._entries = Spilled(self._rows_among(entries, reader))
        if self._entries:
            fields.require(self.keys, file)

    def _rows_among(self, entries: Iterable[Entry], reader: TableReader) -> Iterator[Entry]:
        for place, values in entries:
            if isinstance(values, dict):
                self._keys |= values
                yield place, values
            else:
                reader.reject(place, f"{values!r:.80} is not an object with named fields", values)

    @property
    def keys(self) -> list[str]:
        """Those that any row has."""
        return list(self._keys)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Row]:
        return (Row(place, values, self._fields) for place, values in self._entries)


def open_table(reader: TableReader, file: File, fields: Fields, text: str | None = None) -> Table:
    """The file's rows. ``text`` spares reading the file again."""
    content = read_content(reader, file, fields, text)
    if isinstance(content, JsonDocument):
        return rows_from_json(reader, content.data, file, fields)
    return Table(reader, content, file, fields)


def read_table(reader: TableReader, file: File, fields: Fields, text: str | None = None) -> list[Row]:
    """All rows at once, for files that are small."""
    return list(open_table(reader, file, fields, text))


def checked_rows(reader: TableReader, entries: Iterable[Entry], file: object, fields: Fields) -> list[Row]:
    """As ``read_table``, for entries that the caller has found itself."""
    return list(Table(reader, entries, file, fields))


def read_tables(reader: TableReader, files: Iterable[File], fields: Fields) -> Iterator[Row]:
    for file in files:
        yield from open_table(reader, file, fields)


def read_content(
    reader: TableReader, file: File, fields: Fields, text: str | None = None
) -> JsonDocument | Iterable[Entry]:
    """A JSON file whole, as its rows may lie anywhere in it. Any other file row by row."""
    suffix = file.suffix.lower()
    if suffix == ".parquet":
        return numbered(_parquet_rows(file), file)
    if text is None:
        text = reader.read_text(file)
    # The content decides, as JSON Lines is often saved as .json, JSON as .jsonl, and anything at all as .txt.
    if _OBJECT_ON_EACH_LINE.match(text):
        return json_lines(reader, file, text)
    if suffix in (".jsonl", ".ndjson"):
        with contextlib.suppress(InvalidInput):
            data = parse_json(text, file)
            if isinstance(data, list) or "\n" in text.strip():
                return JsonDocument(data)
        return json_lines(reader, file, text)
    if suffix == ".json" or _JSON_START.match(text):
        return JsonDocument(parse_json(text, file))
    return csv_rows(text, file, fields, reader.reject)


def text_unless_parquet(reader: TableReader, file: File) -> str | None:
    return None if file.suffix.lower() == ".parquet" else reader.read_text(file)


def rows_from_json(reader: TableReader, data: Any, file: object, fields: Fields, key_field: str | None = None) -> Table:
    """Rows from a list, an object of columns, an object of rows (whose keys fill ``key_field``), or one row."""
    return Table(reader, _entries_of_json(data, file, fields, key_field), file, fields)


def _entries_of_json(data: Any, file: object, fields: Fields, key_field: str | None) -> Iterable[Entry]:
    if not isinstance(data, dict):
        return numbered(data if isinstance(data, list) else [data], file)
    if not fields.missing(data):
        return numbered(rows_of_columns(data, file) or [data], file)
    tables = [value for value in data.values() if _is_table(value, fields)]
    if len(tables) == 1:
        return numbered(tables[0], file)
    if not all(isinstance(value, dict) for value in data.values()):
        return numbered([data], file)
    entries = []
    for key, values in data.items():
        if key_field and key_field not in fields.bind(values):
            values = {key_field: key} | values
        entries.append((f"{file}, key {key!r}", values))
    return entries


def _is_table(value: Any, fields: Fields) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and not fields.missing(value[0])


def rows_of_columns(data: dict[str, Any], file: object) -> Iterator[dict[str, Any]] | None:
    """The rows of an object whose values are all columns, or None for any other object."""
    columns = list(data.values())
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        # pandas saves each column as an object, keyed by the row's number.
        columns = [[column[number] for number in columns[0]] for column in columns]
    if not all(isinstance(column, list) for column in columns):
        return None
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise InvalidInput(f"{file} has columns of different lengths: {sorted(lengths)}.")
    return (dict(zip(data, cells, strict=True)) for cells in zip(*columns, strict=True))


def numbered(rows: Iterable[Any], file: object) -> Iterator[Entry]:
    for number, row in enumerate(rows, 1):
        yield f"{file}, row {number}", row


def json_lines(reader: TableReader, file: File, text: str) -> Iterator[Entry]:
    for number, line in enumerate(lines_of(text), 1):
        if not line.strip():
            continue
        place = f"{file}, line {number}"
        try:
            value = parse_json(line.removesuffix("\n"), "the line")
        except InvalidInput as error:
            reader.reject(place, str(error), line.removesuffix("\n"))
        else:
            yield place, value


def _parquet_rows(file: File) -> Iterator[dict[str, Any]]:
    content = read_bytes(file)
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content))
        groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
        unpacked_bytes = sum(group.total_byte_size for group in groups)
        if unpacked_bytes > MAX_FILE_BYTES or parquet.metadata.num_rows > _MOST_PARQUET_ROWS:
            raise InvalidInput(f"{file} unpacks to over {MAX_FILE_BYTES >> 30} GiB or ten million rows. Divide it.")
        for batch in parquet.iter_batches(ROWS_IN_MEMORY):
            yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(f"{file} is not a whole Parquet file: {error}") from None
