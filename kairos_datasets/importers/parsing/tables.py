"""Reading a table of rows from CSV, JSON, JSON Lines or Parquet."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import MAX_FILE_BYTES, File, parse_json, read_bytes, read_text
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key

if TYPE_CHECKING:
    from kairos_datasets.importers.run import ImportRun

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
_HEADER_SEARCH_ROWS = 50
_MOST_COLUMNS = 1000


class Strict:
    """Stands in for an import's job where a table is read for another purpose, and no row may be bad."""

    def read_text(self, file: File) -> str:
        return read_text(file, None)

    def reject(self, place: str, reason: str, row: Any) -> None:
        raise InvalidInput(f"{place}: {reason}")


def read_table(run: ImportRun | Strict, file: File, fields: Fields, text: str | None = None) -> list[Row]:
    """The file's rows. Those that are not rows at all are reported to the job."""
    if file.suffix.lower() == ".parquet":
        return rows_from_json(run, _read_parquet(file), file, fields)
    text = run.read_text(file) if text is None else text
    # JSON Lines is often saved as .json, and anything at all as .txt.
    if file.suffix.lower() in (".jsonl", ".ndjson") or re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text):
        return checked_rows(run, json_lines(run, file, text), file, fields)
    if file.suffix.lower() == ".json" or re.match(r'\s*(\[\s*\{|\{\s*")', text):
        return rows_from_json(run, parse_json(text, file), file, fields)
    return checked_rows(run, _csv_rows(run, file, text, fields), file, fields)


def read_tables(run: ImportRun | Strict, files: Iterable[File], fields: Fields) -> Iterator[Row]:
    for file in files:
        yield from read_table(run, file, fields)


def rows_from_json(
    run: ImportRun | Strict, data: Any, file: object, fields: Fields, key_field: str | None = None
) -> list[Row]:
    """Rows from a list, an object of columns, an object of rows (whose keys fill ``key_field``), or one row."""
    if isinstance(data, dict) and fields.missing(data):
        nested = [value for value in data.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        nested = [value for value in nested if not fields.missing(value[0])]
        if len(nested) == 1:
            return rows_from_json(run, nested[0], file, fields)
        if all(isinstance(value, dict) for value in data.values()):
            keyed = [
                (
                    f"{file}, key {key!r}",
                    value if not key_field or key_field in fields.bind(value) else {key_field: key} | value,
                )
                for key, value in data.items()
            ]
            return checked_rows(run, keyed, file, fields)
    elif isinstance(data, dict) and all(isinstance(value, list) for value in data.values()):
        if len(lengths := {len(value) for value in data.values()}) > 1:
            raise InvalidInput(f"{file} has columns of different lengths: {sorted(lengths)}.")
        data = [dict(zip(data, values, strict=True)) for values in zip(*data.values(), strict=True)]
    items = data if isinstance(data, list) else [data]
    return checked_rows(run, ((f"{file}, row {number}", item) for number, item in enumerate(items, 1)), file, fields)


def json_lines(run: ImportRun | Strict, file: File, text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield f"{file}, line {number}", parse_json(line, "the line")
            except InvalidInput as error:
                run.reject(f"{file}, line {number}", str(error), line)


def checked_rows(run: ImportRun | Strict, items: Iterable[tuple[str, Any]], file: object, fields: Fields) -> list[Row]:
    rows = []
    for place, item in items:
        if isinstance(item, dict):
            rows.append(Row(place, item, fields))
        else:
            run.reject(place, f"{item!r:.80} is not an object with named fields", item)
    if rows:
        fields.require(dict.fromkeys(key for row in rows for key in row.values), file)
    return rows


def _read_parquet(file: File) -> list[dict[str, Any]]:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(read_bytes(file)))
        size = sum(parquet.metadata.row_group(n).total_byte_size for n in range(parquet.num_row_groups))
        if max(size, parquet.metadata.num_rows * 100) > MAX_FILE_BYTES:
            raise InvalidInput(f"{file} unpacks to over {MAX_FILE_BYTES >> 30} GiB or ten million rows. Divide it.")
        return list(parquet.read().to_pylist())
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(f"{file} is not a whole Parquet file: {error}") from None


def find_header(text: str, fields: Fields) -> tuple[str, int, list[str]]:
    """The separator, line number and cells of the early line that names the most fields. Lines above it are titles."""
    lines = list(itertools.islice(io.StringIO(text), _HEADER_SEARCH_ROWS))
    candidates = [
        (
            separator,
            number,
            [
                cell.strip()
                for cell in next(
                    csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=separator != "\t"), []
                )
            ],
        )
        for number, line in enumerate(lines)
        for separator in ",\t;|"
    ]
    return max(
        candidates,
        key=lambda found: (
            not fields.missing(found[2]),
            len(fields.bind(found[2])),
            bool(found[2]),
            -found[1],
            len(found[2]),
        ),
    )


def _csv_rows(run: ImportRun | Strict, file: File, text: str, fields: Fields) -> Iterator[tuple[str, dict[str, str]]]:
    separator, skipped, header = find_header(text, fields)
    fields.require(filter(None, header), file)
    if len(header) > _MOST_COLUMNS:
        raise InvalidInput(f"{file} has over {_MOST_COLUMNS:,} columns. Is it saved with a row for each item?")
    folded, read = Counter(map(fold_key, header)), set(fields.bind(header).values())
    for name, count in Counter(filter(None, header)).items():
        if count > 1 or (folded[fold_key(name)] > 1 and name in read):
            raise InvalidInput(f"{file} has more than one column named {name!r}. Remove or rename one.")
    lines = itertools.islice(io.StringIO(text), skipped + 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    while True:
        place = f"{file}, line {skipped + 2 + reader.line_num}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InvalidInput(f"{place} is not valid CSV: {error}. Is a quotation mark left open?") from None
        if any(cells[len(header) :]):
            run.reject(
                place, f"it has {len(cells)} cells for {len(header)} columns; quote any that hold {separator!r}", cells
            )
        elif any(cells) and cells != header:
            yield place, {name: cell for name, cell in itertools.zip_longest(header, cells, fillvalue="") if name}
