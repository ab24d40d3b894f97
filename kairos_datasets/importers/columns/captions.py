"""Taking the plain captions of many rows at once. A row that needs any rule applied is left to be read alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import as_numpy, offsets_of
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.importers.columns.cells import SECONDS, TEXT, column_of
from kairos_datasets.importers.parsing.spans import lie_inside
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import DEFAULT_TRACK

_NO_PAIR = (None, None)


class Sentences(NamedTuple):
    """Those of one row, as the file has them."""

    row_place: str
    texts: Sequence[Any]
    times: Sequence[Any]
    """One for each text."""
    is_list: bool

    def place(self, index: int) -> str:
        return _place(self.row_place, index, is_list=self.is_list)


def _place(row_place: str, index: int, *, is_list: bool) -> str:
    return f"{row_place}, caption {index + 1}" if is_list else row_place


def spool_plain_captions(run: ImportRun, rows: Sequence[Sentences], durations_s: Sequence[float | None]) -> list[range]:
    """Spool the rows whose sentences are all text with a pair of seconds inside their video.

    Returns the numbers of each row's captions in the spool, and none for any other row.
    """
    counts = np.array([len(row.texts) for row in rows], np.int64)
    owners = np.repeat(np.arange(len(rows)), counts)
    texts = TEXT.plain(column_of([text for row in rows for text in row.texts]))
    pairs = [times if type(times) is list and len(times) == 2 else _NO_PAIR for row in rows for times in row.times]
    starts_s = as_numpy(SECONDS.plain(column_of([start for start, _ in pairs])))
    ends_s = as_numpy(SECONDS.plain(column_of([end for _, end in pairs])))

    is_plain = as_numpy(texts.is_valid()) & lie_inside(starts_s, ends_s, np.array(durations_s, np.float64)[owners])
    counts[owners[~is_plain]] = 0
    tracks = pa.repeat(run.options.track or DEFAULT_TRACK, len(texts))
    columns = {"start": starts_s, "end": ends_s, "text": texts, "track": tracks, "score": pa.nulls(len(texts))}
    captions = pa.table(columns).filter(counts[owners] > 0)

    firsts = offsets_of(counts)
    row_places = [row.row_place for row in rows]
    are_lists = bytes(row.is_list for row in rows)

    def place(index: int) -> str:
        owner = int(np.searchsorted(firsts, index, side="right")) - 1
        return _place(row_places[owner], index - int(firsts[owner]), is_list=bool(are_lists[owner]))

    numbers = run.writer.spools["captions"].put(InputRows(captions, place))
    return [numbers[first : first + count] for first, count in zip(firsts.tolist(), counts.tolist(), strict=True)]
