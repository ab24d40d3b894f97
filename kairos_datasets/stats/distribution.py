"""Summing up a column of numbers, some of which may be unknown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kairos_datasets.corpus.arrays import Floats

_PERCENTILES = (5, 25, 50, 75, 90, 95, 99)


def describe(values: Floats, edges: Sequence[float]) -> dict[str, Any]:
    """NaN counts as unknown. Bins are half-open, and the last has no upper end."""
    known = np.sort(values[~np.isnan(values)])
    figures: dict[str, Any] = {"count": len(known), "unknown": len(values) - len(known)}
    if not len(known):
        return figures | dict.fromkeys(("mean", "median", "min", "max", "percentiles", "histogram"))
    percentiles = {
        f"p{n}": float(value) for n, value in zip(_PERCENTILES, np.percentile(known, _PERCENTILES), strict=True)
    }
    counts = np.diff([*np.searchsorted(known, edges), len(known)]).tolist()
    return figures | {
        "mean": float(known.mean()),
        "median": percentiles["p50"],
        "min": float(known[0]),
        "max": float(known[-1]),
        "percentiles": percentiles,
        "histogram": [
            {"from": a, "to": b, "count": n} for a, b, n in zip(edges, [*edges[1:], None], counts, strict=True)
        ],
    }
