"""Index arithmetic on NumPy and Arrow arrays, which lets the rest work without loops over rows."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Ints = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]
Bools = npt.NDArray[np.bool_]
# What the indices for copying one text take.
_INDEX_BYTES = 16


def expand(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every member of every half-open range: the number of its range, and the member itself."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, members(starts, lengths)


def members(starts: Ints, lengths: Ints) -> Ints:
    """The members of the ranges with these starts and lengths, one range after another."""
    values = np.repeat(starts - offsets_of(lengths), lengths)
    values += np.arange(len(values))
    return values


def offsets_of(lengths: Ints) -> Ints:
    """Where each piece starts when pieces of these lengths are laid end to end."""
    offsets: Ints = np.cumsum(lengths) - lengths
    return offsets


def joined(arrays: Iterable[Ints]) -> Ints:
    """Like ``np.concatenate``, but there may be no arrays."""
    return np.concatenate([np.zeros(0, np.int64), *arrays])


def as_array(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_numpy(column: pa.ChunkedArray | pa.Array, null: Any = None) -> npt.NDArray[Any]:
    """``null`` is the value that stands in for nulls."""
    if null is not None and column.null_count:
        column = column.fill_null(null)
    values: npt.NDArray[Any] = as_array(column).to_numpy(zero_copy_only=False)
    return values


def pick(column: pa.ChunkedArray | pa.Array, indices: Ints) -> pa.Array:
    """Take values by index, with null where the index is negative."""
    missing = indices < 0
    return as_array(column).take(pa.array(indices, mask=missing if missing.any() else None))


def pick_runs(column: pa.Array, indices: Ints) -> pa.Array:
    """``pick`` for indices that come in runs. It sizes its result at once, which is several times quicker for text."""
    if not len(indices):
        return column[:0]
    changes = np.flatnonzero(indices[1:] != indices[:-1]) + 1
    run_ends = np.append(changes, len(indices))
    run_values = pick(column, indices[run_ends - 1])
    return pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(run_ends, run_values))


def repeat_text(values: Sequence[str], indices: Ints) -> pa.Array:
    return pick_runs(pa.array(values, pa.string()), indices)


def group_into_lists(values: pa.Array, owners: Ints, length: int, *, null: Bools | None = None) -> pa.ListArray:
    """Put each value in the list that its owner numbers. Owners are in ascending order."""
    return cut_into_lists(values, np.bincount(owners, minlength=length), null=null)


def cut_into_lists(values: pa.Array, lengths: Ints, *, null: Bools | None = None) -> pa.ListArray:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    mask = pa.array(null) if null is not None and null.any() else None
    return pa.ListArray.from_arrays(offsets, values, mask=mask)


def cut_by_weight(weights: Ints, limit: float) -> list[slice]:
    """Consecutive slices that each weigh about ``limit``, or hold one heavier item."""
    bins = offsets_of(weights) // limit
    cuts = np.flatnonzero(np.diff(bins)) + 1
    edges = [0, *cuts.tolist(), len(weights)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges) if start < stop]


def cut_evenly(weights: Ints, usual_weight: float) -> list[slice]:
    """Like ``cut_by_weight``, but the slices are alike, and none is a small remainder."""
    count = max(1, round(weights.sum() / usual_weight))
    return cut_by_weight(weights, weights.sum() / count + 1)


def bytes_between(texts: pa.Array, firsts: Ints, stops: Ints) -> Ints:
    """For each half-open range of the texts, the memory that a copy of it takes while it is made."""
    earlier: Ints = np.concatenate([[0], np.cumsum(as_numpy(pc.binary_length(texts)), dtype=np.int64)])
    return earlier[stops] - earlier[firsts] + _INDEX_BYTES * (stops - firsts)
