"""Picking a few seconds from a score for each."""

import math

import numpy as np

from kairos_datasets.corpus.arrays import Floats

_WIDEST_GAP_S = 10


def pick_peaks(scores: Floats, count: int) -> list[int]:
    """The best seconds, best first. One that is near a better one is taken only when no other is left."""
    gap_s = min(_WIDEST_GAP_S, len(scores) / (1.5 * count))
    best_first = np.argsort(-scores, kind="stable").tolist()
    is_near_a_peak = np.zeros(len(scores), bool)
    peaks: list[int] = []
    passed_over: list[int] = []
    for second in best_first:
        if len(peaks) == count:
            break
        if is_near_a_peak[second]:
            passed_over.append(second)
            continue
        peaks.append(second)
        first = max(0, math.floor(second - gap_s) + 1)
        is_near_a_peak[first : math.ceil(second + gap_s)] = True
    return [*peaks, *passed_over][:count]


def uniform_centres(duration_s: float, count: int) -> list[float]:
    """The centres of so many equal spans."""
    return [(number + 0.5) * (duration_s / count) for number in range(count)]
