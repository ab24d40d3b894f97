"""Folders are read in batches, so that each step on a column serves many. A ``video`` is a number in its batch."""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import Floats, as_numpy
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.importers.columns.sheets import Sheet
from kairos_datasets.importers.run import ImportRun


class BatchRows(NamedTuple):
    rows: pa.Table
    """Sorted by ``video``, and with a table's columns but for ``video_id`` and ``domain``."""
    place_of_row: Callable[[int], str]

    def spool(self, run: ImportRun, table: str, video_count: int) -> list[range]:
        """Hand the rows to the writer. Returns the numbers that each video's have there."""
        numbers = run.writer.spools[table].put(InputRows(self.rows, self.place_of_row))
        cuts = np.searchsorted(as_numpy(self.rows["video"]), np.arange(video_count + 1))
        return [numbers[first:stop] for first, stop in itertools.pairwise(cuts.tolist())]


def to_microseconds(times_s: Floats) -> Floats:
    """Rounded as Python does it. NumPy takes some halves the other way, which would differ from stored times."""
    rounded = times_s.round(6)
    longer = np.flatnonzero((rounded != times_s) & ~np.isnan(times_s))
    rounded[longer] = [round(time_s, 6) for time_s in times_s[longer].tolist()]
    return rounded


def note_unread_keys(run: ImportRun, sheets: Iterable[Sheet]) -> None:
    run.notes.update(f"files with the unread key {key!r}" for sheet in sheets for key in sheet.unread_keys)
