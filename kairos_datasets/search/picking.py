"""Picking a few seconds from a score for each."""

import math

import numpy as np

from kairos_datasets.corpus.arrays import Floats

_WIDEST_GAP_S = 10
# As in BOLT. A higher power crowds the picks around the best scores, and 0 would make them uniform.
_SHARPNESS = 3
# It lets the worst frames be picked once no others are left.
_LEAST_WEIGHT = 1e-9
# These two were chosen on half of NExT-GQA's videos. More padding gives longer spans: a higher IoU, and a lower IoP.
_SPAN_SHARPNESS = 2
_SPAN_PADDING_S = 9
_LONGEST_SPAN_S = 300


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


def pick_by_score(scores: Floats, count: int) -> list[int]:
    """The numbers of distinct frames, ascending, which lie closer together where the scores are higher.

    This is the rule of BOLT (Liu et al., arXiv:2503.21483): scale the scores to run from 0 to 1, raise them to a
    power, and take evenly spaced quantiles of their running sum. Here the best frame is always picked, since a short
    peak in a long video could fall between two quantiles, and no frame is picked twice.
    """
    if count >= len(scores):
        return list(range(len(scores)))
    if not np.ptp(scores):
        return [math.floor(position) for position in uniform_centres(len(scores), count)]
    weights = ((scores - scores.min()) / np.ptp(scores)) ** _SHARPNESS + _LEAST_WEIGHT
    picked: list[int] = []
    # A frame that outweighs the step between two quantiles could be hit twice, so it is picked outright.
    for number in np.argsort(-scores, kind="stable")[:count].tolist():
        if picked and weights[number] < weights.sum() / (count - len(picked)):
            break
        picked.append(number)
        weights[number] = 0
    running_sum = np.cumsum(weights)
    quantiles = uniform_centres(running_sum[-1], count - len(picked))
    return sorted(picked + np.searchsorted(running_sum, quantiles).tolist())


def pick_span(log_odds: Floats) -> tuple[int, int]:
    """The first second of the likeliest stretch of evidence, and the second after its last.

    It is the stretch that holds the most odds for its length, which is padded so that one second does not always win.
    """
    odds = np.exp(_SPAN_SHARPNESS * (log_odds - log_odds.max()))
    odds_before = np.concatenate([[0], np.cumsum(odds)])
    best_density = 0.0
    best_span = (0, len(odds))
    for length_s in range(1, min(len(odds), _LONGEST_SPAN_S) + 1):
        sums = odds_before[length_s:] - odds_before[:-length_s]
        start = int(sums.argmax())
        density = sums[start] / (length_s + _SPAN_PADDING_S)
        if density > best_density:
            best_density = density
            best_span = (start, start + length_s)
    return best_span


def uniform_centres(length: float, count: int) -> list[float]:
    """The centres of so many equal spans."""
    return [(number + 0.5) * (length / count) for number in range(count)]
