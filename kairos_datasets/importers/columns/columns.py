"""The rows of many files at once, a column at a time."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import Bools, Ints, as_numpy, offsets_of
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.columns.cells import CellType
from kairos_datasets.importers.columns.sheets import Sheet
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.run import ImportRun


class _Block(NamedTuple):
    """Sheets that follow each other and have one schema, or none."""

    row_count: int
    cells: pa.StructArray | None


class Columns:
    """The rows of some sheets, one sheet after another. A row with a fault has nulls, and is noted in ``faults``."""

    def __init__(self, sheets: Sequence[Sheet], fields: Fields) -> None:
        self._sheets = sheets
        self._fields = fields
        row_counts = np.array([sheet.row_count for sheet in sheets], np.int64)
        self.sheet_numbers: Ints = np.repeat(np.arange(len(sheets)), row_counts)
        self._first_rows = offsets_of(row_counts)
        self.indices_in_sheet: Ints = np.arange(len(self)) - self._first_rows[self.sheet_numbers]
        self.faults: dict[int, str] = {}
        """By row, the first that was found."""
        self._blocks = _blocks_of(sheets)

    def __len__(self) -> int:
        return len(self.sheet_numbers)

    def row(self, index: int) -> Row:
        return self._sheets[int(self.sheet_numbers[index])].row(int(self.indices_in_sheet[index]))

    def places(self, indices: Ints) -> Callable[[int], str]:
        """Gives the place of the row at each of these indices, without holding on to any row."""
        places_of_sheets = [sheet.place for sheet in self._sheets]
        first_rows = self._first_rows
        # Most often no row is left out, and then there is nothing to keep for each.
        chosen = range(len(self)) if np.array_equal(indices, np.arange(len(self))) else indices.astype(np.int32)

        def place(position: int) -> str:
            index = chosen[position]
            sheet = int(np.searchsorted(first_rows, index, side="right")) - 1
            return places_of_sheets[sheet](int(index - first_rows[sheet]))

        return place

    def get(self, name: str, cell: CellType, where: Bools | None = None) -> pa.Array:
        """``Row.get`` for each row. Only the values of the rows ``where`` count."""
        return self.read(name, cell, lambda row: row.get(name, cell.convert), where, may_be_absent=True)

    def need(self, name: str, cell: CellType, where: Bools | None = None) -> pa.Array:
        """``Row.need`` for each row."""
        return self.read(name, cell, lambda row: row.need(name, cell.convert), where, may_be_absent=False)

    def read(
        self,
        name: str,
        cell: CellType,
        of_row: Callable[[Row], Any],
        where: Bools | None = None,
        *,
        may_be_absent: bool,
    ) -> pa.Array:
        """A field's plain cells, and for other rows what ``of_row`` gives.

        ``may_be_absent`` says that ``of_row`` would give None for a row that has no value for the field.
        """
        pieces = [self._plain_cells(block, name, cell, may_be_absent) for block in self._blocks]
        plain = [values for values, _ in pieces]
        is_open = np.concatenate([np.zeros(0, bool), *(~is_settled for _, is_settled in pieces)])
        if where is not None:
            is_open &= where
        open_rows = np.flatnonzero(is_open)
        if len(plain) == 1 and not len(open_rows):
            return plain[0]
        converted = pa.array([self.checked(index, of_row) for index in open_rows.tolist()], cell.arrow_type)
        positions = np.arange(len(self))
        positions[open_rows] = len(self) + np.arange(len(open_rows))
        return pa.concat_arrays([*plain, converted]).take(positions)

    def checked[T](self, index: int, of_row: Callable[[Row], T]) -> T | None:
        """What a function makes of one row, or None if that has a fault."""
        try:
            return of_row(self.row(index))
        except InvalidInput as error:
            self.faults.setdefault(index, str(error))
            return None

    def reject_faults(self, run: ImportRun) -> Bools:
        """Report the rows in which faults were found since the last call. Returns which rows had none."""
        is_good = np.ones(len(self), bool)
        for index, reason in sorted(self.faults.items()):
            row = self.row(index)
            run.reject(row.place, reason, row.values)
            is_good[index] = False
        self.faults = {}
        return is_good

    def _plain_cells(self, block: _Block, name: str, cell: CellType, may_be_absent: bool) -> tuple[pa.Array, Bools]:
        """The values that are known without a look at their rows, and which rows those are."""
        nulls = pa.nulls(block.row_count, cell.arrow_type)
        if block.cells is None:
            return nulls, np.zeros(block.row_count, bool)
        keys = self._fields.candidates(name, block.cells.type.names)
        if not keys:
            return nulls, np.full(block.row_count, may_be_absent)
        cells = block.cells.field(keys[0])
        values = cell.plain(cells)
        is_settled = as_numpy(values.is_valid())
        # Otherwise a row that lacks the first key may have the second.
        if may_be_absent and len(keys) == 1:
            is_settled |= as_numpy(cells.is_null())
        return values, is_settled


def _blocks_of(sheets: Sequence[Sheet]) -> list[_Block]:
    blocks = []
    with_rows = [sheet for sheet in sheets if sheet.row_count]
    for row_type, group in itertools.groupby(
        with_rows, lambda sheet: None if sheet.cells is None else sheet.cells.type
    ):
        alike = list(group)
        cells = None if row_type is None else pa.concat_arrays([sheet.cells for sheet in alike])
        blocks.append(_Block(sum(sheet.row_count for sheet in alike), cells))
    return blocks
