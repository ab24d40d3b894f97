"""Arrow's JSON parser, which is several times as quick as Python's and lets other threads run.

It takes only UTF-8 with one type for each key, and cannot name a fault. So for any other file the result here is None.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.json

# A schema that is longer than this in writing has data for keys, and would make columns that are nearly all null.
_LONGEST_SCHEMA = 5000


class Lines:
    """The content of a JSON Lines file."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        characters = np.frombuffer(content, np.uint8)
        starts = np.append(0, np.flatnonzero(characters == ord("\n")) + 1)
        self._starts = starts[starts < len(content)]
        self._stops = np.append(self._starts[1:], len(content))
        self.are_all_objects = bool((characters[self._starts] == ord("{")).all())

    def __len__(self) -> int:
        return len(self._starts)

    def value(self, index: int) -> Any:
        return orjson.loads(self.content[self._starts[index] : self._stops[index]])


class ArrowParser:
    """Parses files that are alike. Without a ``json_type``, each that is unlike the last shows it new types."""

    def __init__(self, json_type: pa.DataType | None = None) -> None:
        """``json_type`` is that of each line, or of the document."""
        self._learns = json_type is None
        self._type = pa.struct([]) if json_type is None else json_type

    def lines(self, lines: Lines) -> pa.StructArray | None:
        """A row for each line, so that a row's index tells its line."""
        if not lines.are_all_objects:
            return None
        rows = self._parse(
            lambda json_type: _parse(lines.content, json_type),
            lambda: [lines.value(index) for index in range(len(lines))],
        )
        return rows if rows is not None and len(rows) == len(lines) else None

    def document(self, content: bytes) -> pa.Array | None:
        """An array with the document as its one value."""
        # Arrow reads only objects.
        wrapped = b'{"document":%b}' % content
        rows = self._parse(
            lambda json_type: _parse(wrapped, pa.struct({"document": json_type})), lambda: [orjson.loads(content)]
        )
        return rows.field(0) if rows is not None and len(rows) == 1 else None

    def _parse(
        self, parse: Callable[[pa.DataType], pa.StructArray], values: Callable[[], Sequence[Any]]
    ) -> pa.StructArray | None:
        with contextlib.suppress(pa.ArrowException):
            return parse(self._type)
        if not self._learns:
            return None
        with contextlib.suppress(ValueError, TypeError, OverflowError, pa.ArrowException):
            json_type = pa.infer_type(values())
            if len(str(json_type)) <= _LONGEST_SCHEMA:
                rows = parse(json_type)
                self._type = json_type
                return rows
        return None


def _parse(content: bytes, row_type: pa.StructType) -> pa.StructArray:
    table = pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(pa.schema(row_type), newlines_in_values=True, unexpected_field_behavior="error"),
    )
    [batch] = table.combine_chunks().to_batches() or [pa.record_batch([])]
    return batch.to_struct_array()
