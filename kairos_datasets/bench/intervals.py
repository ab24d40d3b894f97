"""95% confidence intervals for a mean score. They allow for questions that share a video, which tend to agree."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from kairos_datasets.corpus.arrays import Floats


def accuracy_interval(
    scores: Floats, sources: Sequence[str], chances: Floats | float = 0, *, weights: Floats | float = 1
) -> tuple[float, float]:
    """Wilson's interval at the sample's effective size, for scores from 0 to 1.

    Args:
        scores: One for each question.
        sources: The source of each question's video.
        chances: Each question's chance level, if the interval is to be compared with it.
        weights: How much each question counts in the mean. Their own mean is 1.
    """
    mean = float(np.mean(scores * weights))
    residuals = scores - chances
    residuals = (residuals - np.mean(residuals * weights)) * weights
    variance, source_count = _variance_of_mean(residuals, sources)
    if source_count < 2:
        return 0.0, 1.0
    has_spread = variance > 1e-15 and 0 < mean < 1
    effective_size = mean * (1 - mean) / variance if has_spread else source_count
    shrinkage = _t_quantile(source_count) ** 2 / effective_size
    centre = (mean + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * mean * (1 - mean) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(0.0, centre - half_width), min(1.0, centre + half_width)


def difference_interval(
    differences: Floats, sources: Sequence[str], *, weights: Floats | float = 1
) -> tuple[float, float]:
    """The interval for the mean of paired differences, each from -1 to 1."""
    mean = float(np.mean(differences * weights))
    variance, source_count = _variance_of_mean((differences - mean) * weights, sources)
    if source_count < 2:
        return -1.0, 1.0
    # One more question won by each side keeps two runs that never differ from having an interval of no width.
    variance += 2 / (len(differences) + 2) ** 2
    half_width = _t_quantile(source_count) * math.sqrt(variance)
    return max(-1.0, mean - half_width), min(1.0, mean + half_width)


def _t_quantile(source_count: int) -> float:
    return float(stdtrit(source_count - 1, 0.975))


def _variance_of_mean(residuals: Floats, sources: Sequence[str]) -> tuple[float, int]:
    """The variance, clustered by source, and the number of sources."""
    _, source_numbers = np.unique(np.array(sources, object), return_inverse=True)
    source_count = int(source_numbers.max()) + 1
    source_totals = np.bincount(source_numbers, residuals)
    small_sample_factor = source_count / max(1, source_count - 1)
    clustered = (source_totals**2).sum() / len(residuals) ** 2 * small_sample_factor
    independent = residuals.var() / len(residuals)
    # Among few videos, a spread below that of independent questions is luck.
    return float(max(clustered, independent)), source_count
