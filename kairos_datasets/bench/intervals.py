"""95% confidence intervals for a mean score."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from kairos_datasets.corpus.arrays import Floats


def accuracy_interval(scores: Floats, sources: Sequence[str], chances: Floats | float = 0) -> tuple[float, float]:
    """Wilson's interval at the sample's effective size, since questions on one video rise and fall together."""
    (variance, count), mean = _variance_of_mean(scores - chances, sources), float(scores.mean())
    if count < 2:
        return 0.0, 1.0
    size = mean * (1 - mean) / variance if variance > 1e-15 and 0 < mean < 1 else count
    z2 = float(stdtrit(count - 1, 0.975)) ** 2 / size
    centre, half = (mean + z2 / 2) / (1 + z2), np.sqrt(z2 * mean * (1 - mean) + z2**2 / 4) / (1 + z2)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def difference_interval(differences: Floats, sources: Sequence[str]) -> tuple[float, float]:
    """For the mean of paired differences of -1, 0 or 1."""
    variance, count = _variance_of_mean(differences, sources)
    if count < 2:
        return -1.0, 1.0
    # One more question won by each side keeps two runs that never differ from having an interval of no width.
    half = float(stdtrit(count - 1, 0.975)) * np.sqrt(variance + 2 / (len(differences) + 2) ** 2)
    return max(-1.0, float(differences.mean() - half)), min(1.0, float(differences.mean() + half))


def _variance_of_mean(values: Floats, sources: Sequence[str]) -> tuple[float, int]:
    """With the number of sources."""
    _, clusters = np.unique(np.array(sources, object), return_inverse=True)
    count, residuals = int(clusters.max()) + 1, values - values.mean()
    variance = (np.bincount(clusters, residuals) ** 2).sum() / len(values) ** 2 * count / max(1, count - 1)
    # Among few videos, a spread below that of independent questions is luck.
    return max(variance, residuals.var() / len(values)), count
