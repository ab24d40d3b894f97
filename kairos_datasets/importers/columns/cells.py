"""The types of cells, and how to tell a plain cell, which can be taken as it stands.

What a cell means is said once, by the converters of ``parsing/values.py``. They get every cell that is not plain.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import as_array
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.values import (
    LARGEST_PLAIN_NUMBER,
    UNKNOWN_WORDS,
    means_unknown,
    to_bool,
    to_int,
    to_seconds,
    to_text,
)

MAX_INDEX = 2**31 - 1
_LONGEST_UNKNOWN_WORD = max(map(len, UNKNOWN_WORDS))


class CellType(NamedTuple):
    arrow_type: pa.DataType
    convert: Callable[[Any], Any]
    plain: Callable[[pa.Array], pa.Array]
    """What ``convert`` makes of the plain cells of a column of any type, and null for the others."""


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python's values as a column of texts or of numbers, whichever comes first. All other cells are null."""
    is_text = type(next((value for value in values if value is not None), None)) is str
    types = (str,) if is_text else (int, float)
    cells = [value if type(value) in types else None for value in values]
    try:
        return pa.array(cells, pa.string() if is_text else pa.float64())
    except UnicodeError, OverflowError, pa.ArrowException:
        return pa.nulls(len(cells))


def plain_if(arrow_type: pa.DataType) -> Callable[[pa.Array], pa.Array]:
    """For cells that are plain whenever they have this type."""
    return lambda cells: cells if cells.type == arrow_type else pa.nulls(len(cells), arrow_type)


def _only(cells: pa.Array, is_kept: pa.Array) -> pa.Array:
    return cells if pc.all(is_kept, min_count=0).as_py() else pc.if_else(is_kept, cells, None)


def _plain_numbers(cells: pa.Array) -> pa.Array:
    if cells.type == pa.string():
        cells = _only(cells, pc.match_substring_regex(cells, r"^[0-9]{1,20}(\.[0-9]{1,20})?$"))
    elif cells.type not in (pa.int64(), pa.float64()):
        return pa.nulls(len(cells), pa.float64())
    numbers = cells.cast(pa.float64(), safe=False)
    return _only(numbers, pc.less(pc.abs(numbers), LARGEST_PLAIN_NUMBER))


def _plain_indices(cells: pa.Array) -> pa.Array:
    if cells.type == pa.string():
        return pa.nulls(len(cells), pa.int64())
    numbers = _plain_numbers(cells)
    indices = pc.floor(pc.min_element_wise(pc.abs(numbers), MAX_INDEX, skip_nulls=False))
    return _only(numbers, pc.equal(numbers, indices)).cast(pa.int64())


def _plain_texts(cells: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(plain_if(pa.string())(cells))
    beginnings = pc.ascii_lower(pc.utf8_slice_codeunits(texts, 0, _LONGEST_UNKNOWN_WORD + 1))
    # The only other character whose small form is in ASCII is the Kelvin sign, as in "UN\N{KELVIN SIGN}NOWN".
    beginnings = pc.replace_substring(beginnings, "\N{KELVIN SIGN}", "k")
    return _only(texts, pc.invert(pc.is_in(beginnings, pa.array(UNKNOWN_WORDS))))


def _to_lower_case(value: Any) -> str:
    return to_text(value).lower()


def _plain_keywords(cells: pa.Array) -> pa.Array:
    """A column of keywords has few different ones, so each can be converted."""
    encoded = plain_if(pa.string())(cells).dictionary_encode()
    keywords = [None if means_unknown(word) else _to_lower_case(word) for word in encoded.dictionary.to_pylist()]
    return as_array(pa.array(keywords, pa.string()).take(encoded.indices))


def _to_frame_number(value: Any) -> int:
    number = to_int(value)
    if not 0 <= number <= MAX_INDEX:
        raise InvalidInput(f"{number} is not a frame number")
    return number


def _to_shot_id(value: Any) -> int:
    """An id that is far out of range stays out of range, for the rules to name, but fits its column."""
    return max(-1, min(to_int(value), MAX_INDEX))


SECONDS = CellType(pa.float64(), to_seconds, _plain_numbers)
FRAME_NUMBER = CellType(pa.int64(), _to_frame_number, _plain_indices)
SHOT_ID = CellType(pa.int64(), _to_shot_id, _plain_indices)
BOOLEAN = CellType(pa.bool_(), to_bool, plain_if(pa.bool_()))
TEXT = CellType(pa.string(), to_text, _plain_texts)
KEYWORD = CellType(pa.string(), _to_lower_case, _plain_keywords)
