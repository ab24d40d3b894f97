"""Index arithmetic on NumPy and Arrow arrays, which lets the rest work without loops over rows."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Ints = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]
Bools = npt.NDArray[np.bool_]


def expand(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every member of every half-open range: the number of its range, and the member itself."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(lengths) - lengths))[owners]


def as_array(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_numpy(column: pa.ChunkedArray | pa.Array, null: Any = None) -> npt.NDArray[Any]:
    filled = column.fill_null(null) if null is not None and column.null_count else column
    values: npt.NDArray[Any] = as_array(filled).to_numpy(zero_copy_only=False)
    return values


def pick(column: pa.ChunkedArray | pa.Array, indices: Ints) -> pa.Array:
    """Take values by index, with null where the index is negative."""
    missing = indices < 0
    return as_array(column).take(pa.array(indices, mask=missing if missing.any() else None))


def repeat_text(values: Sequence[str], indices: Ints) -> pa.Array:
    return pa.array(values, pa.string()).take(indices)


def group_into_lists(values: pa.Array, owners: Ints, length: int, *, null: Bools | None = None) -> pa.ListArray:
    """Put each value in the list that its owner numbers. Owners are in ascending order."""
    offsets = np.zeros(length + 1, np.int32)
    np.cumsum(np.bincount(owners, minlength=length), out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array(null) if null is not None and null.any() else None)


def cut_by_weight(weights: Ints, limit: float) -> list[slice]:
    """Consecutive slices that each weigh about ``limit``, or hold one heavier item."""
    bins = (np.cumsum(weights) - weights) // limit
    edges = [0, *(np.flatnonzero(np.diff(bins)) + 1).tolist(), len(weights)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges) if start < stop]
