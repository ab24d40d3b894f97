"""The rows of JSON files: in columns if Arrow can parse them, and always also as the file has them."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import pyarrow as pa

from kairos_datasets.importers.columns.arrow_json import ArrowParser, Lines
from kairos_datasets.importers.parsing.files import parse_json, read_bytes
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import Table, json_lines, rows_from_json
from kairos_datasets.importers.run import ImportRun


class Sheet(NamedTuple):
    """The rows of one file, or of one list in it."""

    row_count: int
    cells: pa.StructArray | None
    """The rows, if Arrow could parse them."""
    row: Callable[[int], Row]
    """The row at an index, just as the file has it."""
    place: Callable[[int], str]
    """It is kept until the import ends, so it must not hold on to the file's content."""
    unread_keys: Iterable[str] = ()

    @classmethod
    def of_rows(cls, given: Iterable[Row]) -> Self:
        rows = list(given)
        places = [row.place for row in rows]
        unread_keys = {key: None for row in rows for key in row.unread_keys if row.values[key] is not None}
        return cls(len(rows), None, rows.__getitem__, places.__getitem__, unread_keys)


def _sheet_of_cells(cells: pa.Array, fields: Fields, values: Callable[[int], Any], place_prefix: str) -> Sheet | None:
    """None unless the cells are rows with all that is required. What is wrong then is found row by row."""
    if not pa.types.is_struct(cells.type) or cells.null_count:
        return None
    # The schema may have come from another file, so a key without any value may not be there at all.
    keys = [key for number, key in enumerate(cells.type.names) if cells.field(number).null_count < len(cells)]
    if fields.missing(keys):
        return None
    read_keys = fields.bind(keys).values()

    def place(index: int) -> str:
        return f"{place_prefix} {index + 1}"

    unread_keys = [key for key in keys if key not in read_keys]
    return Sheet(len(cells), cells, lambda index: Row(place(index), values(index), fields), place, unread_keys)


class JsonLinesFile:
    """Making one needs nothing of the import but its options, so it may be done on any thread."""

    def __init__(self, run: ImportRun, file: File, fields: Fields, parser: ArrowParser) -> None:
        self._run = run
        self.file = file
        self._fields = fields
        self._parsed = None if run.options.encoding else self._parse(read_bytes(file), parser)

    def sheet(self) -> Sheet:
        run = self._run
        file = self.file
        return self._parsed or Sheet.of_rows(Table(run, json_lines(run, file, run.read_text(file)), file, self._fields))

    def _parse(self, content: bytes, parser: ArrowParser) -> Sheet | None:
        lines = Lines(content)
        cells = parser.lines(lines)
        return None if cells is None else _sheet_of_cells(cells, self._fields, lines.value, f"{self.file}, line")


class JsonFile:
    """A document that is a list of rows, or has such lists under its keys. It may be made on any thread."""

    def __init__(self, run: ImportRun, file: File, parser: ArrowParser | None = None) -> None:
        self.file = file
        self._run = run
        self._content = read_bytes(file)
        self._lists: dict[str | None, pa.Array] = {}
        self._outline: Any = None
        if parser and not run.options.encoding:
            self._parse(parser)

    @functools.cached_property
    def data(self) -> Any:
        # JSON is UTF-8 by definition, and weighing other encodings takes five times as long as parsing it.
        with contextlib.suppress(ValueError, LookupError):
            return parse_json(self._content.decode(self._run.options.encoding or "utf-8"), self.file)
        return parse_json(self._run.read_text(self.file), self.file)

    @property
    def outline(self) -> Any:
        """Like ``data``, but quicker, as its lists of rows may be left empty."""
        return self.data if self._outline is None else self._outline

    def at(self, key: str | None) -> Any:
        """What lies under a key or, for None, the whole document."""
        return self.data if key is None else self.data[key]

    def sheet(self, key: str | None, fields: Fields, place: object, key_field: str | None = None) -> Sheet:
        """The rows at a key, in any layout of ``rows_from_json``."""
        parsed = self.parsed_sheet(key, fields, place)
        return parsed or Sheet.of_rows(rows_from_json(self._run, self.at(key), place, fields, key_field))

    def parsed_sheet(self, key: str | None, fields: Fields, place: object) -> Sheet | None:
        """The list at a key, if Arrow could parse it."""
        if key not in self._lists:
            return None
        cells = self._lists[key]
        if not len(cells):
            return Sheet.of_rows([])
        return _sheet_of_cells(cells, fields, lambda index: self.at(key)[index], f"{place}, row")

    def _parse(self, parser: ArrowParser) -> None:
        document = parser.document(self._content)
        if document is None:
            return
        if not pa.types.is_struct(document.type):
            self._outline = self._outline_of(None, document)
        elif not document.null_count:
            outline = {key: self._outline_of(key, document.field(key)) for key in document.type.names}
            # Arrow cannot tell a null from a key that is not there.
            self._outline = None if None in outline.values() else outline

    def _outline_of(self, key: str | None, value: pa.Array) -> Any:
        if not pa.types.is_list(value.type) or value.null_count:
            return value[0].as_py()
        self._lists[key] = value.flatten()
        return []
