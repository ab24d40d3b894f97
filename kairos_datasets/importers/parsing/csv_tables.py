"""Tables in text with a separator, as spreadsheets save them."""

import csv
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import lines_of
from kairos_datasets.importers.parsing.rows import Fields, fold_key

# Takes the place of a bad row, the reason, and the row.
Reject = Callable[[str, str, object], None]

_SEPARATORS = ",\t;|"
_MOST_TITLE_LINES = 50
_LONGEST_HEADER = 100_000
_MOST_COLUMNS = 1000


class Header(NamedTuple):
    separator: str
    line_number: int
    """Counts from 1. The lines above it are titles."""
    names: list[str]


def find_header(text: str, fields: Fields) -> Header:
    """The early line that names the most fields."""
    candidates = []
    for line_number, line in enumerate(itertools.islice(lines_of(text), _MOST_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            rows = csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=separator != "\t")
            names = [cell.strip() for cell in next(rows, [])]
            candidates.append(Header(separator, line_number, names))

    def merit(header: Header) -> tuple[int, ...]:
        is_complete = not fields.missing(header.names)
        field_count = len(fields.bind(header.names))
        return is_complete, field_count, bool(header.names), -header.line_number, len(header.names)

    return max(candidates, key=merit)


def csv_rows(text: str, file: object, fields: Fields, reject: Reject) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place and its cells by column name. Empty rows and repeats of the header are passed over."""
    separator, header_line, names = find_header(text, fields)
    _check_header(names, file, fields)
    lines = itertools.islice(lines_of(text), header_line, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    while True:
        place = f"{file}, line {header_line + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InvalidInput(f"{place} is not valid CSV: {error}. Is a quotation mark left open?") from None
        if any(cells[len(names) :]):
            reject(
                place, f"it has {len(cells)} cells for {len(names)} columns; quote any that hold {separator!r}", cells
            )
        elif any(cells) and cells != names:
            yield place, {name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name}


def _check_header(names: list[str], file: object, fields: Fields) -> None:
    named = [name for name in names if name]
    fields.require(named, file)
    if len(names) > _MOST_COLUMNS:
        raise InvalidInput(f"{file} has over {_MOST_COLUMNS:,} columns. Is it saved with a row for each item?")
    folded_counts = Counter(fold_key(name) for name in named)
    read = set(fields.bind(names).values())
    for name, count in Counter(named).items():
        if count > 1 or (name in read and folded_counts[fold_key(name)] > 1):
            raise InvalidInput(f"{file} has more than one column named {name!r}. Remove or rename one.")
