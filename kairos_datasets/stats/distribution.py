"""Summing up a column of numbers, some of which may be unknown."""

from collections.abc import Sequence

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.stats.results import Bin, Distribution

_PERCENTILES = (5, 25, 50, 75, 90, 95, 99)


def distribution_of(values: Floats, bin_starts: Sequence[float]) -> Distribution:
    """NaN counts as unknown."""
    known = np.sort(values[~np.isnan(values)])
    unknown = len(values) - len(known)
    if not len(known):
        return Distribution(
            count=0, unknown=unknown, mean=None, median=None, min=None, max=None, percentiles=None, histogram=None
        )
    percentile_values = np.percentile(known, _PERCENTILES).tolist()
    percentiles = {f"p{rank}": value for rank, value in zip(_PERCENTILES, percentile_values, strict=True)}
    return Distribution(
        count=len(known),
        unknown=unknown,
        mean=float(known.mean()),
        median=percentiles["p50"],
        min=float(known[0]),
        max=float(known[-1]),
        percentiles=percentiles,
        histogram=_histogram(known, bin_starts),
    )


def _histogram(sorted_values: Floats, bin_starts: Sequence[float]) -> list[Bin]:
    bin_ends = [*bin_starts[1:], None]
    first_indexes = np.searchsorted(sorted_values, bin_starts)
    counts = np.diff(first_indexes, append=len(sorted_values)).tolist()
    bins = zip(bin_starts, bin_ends, counts, strict=True)
    return [{"from": start, "to": end, "count": count} for start, end, count in bins]


def ratio(part: float | None, whole: float | None) -> float | None:
    """None if either is unknown, or there is no whole."""
    if part is None or not whole:
        return None
    return part / whole
