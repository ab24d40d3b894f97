"""95% confidence intervals for a mean score."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from kairos_datasets.corpus.arrays import Floats


def accuracy_interval(scores: Floats, sources: Sequence[str], chances: Floats | float = 0) -> tuple[float, float]:
    """Wilson's interval at the sample's effective size, since questions on one video rise and fall together."""
    _, clusters = np.unique(np.array(sources, object), return_inverse=True)
    count, mean = clusters.max() + 1, float(scores.mean())
    if count < 2:
        return 0.0, 1.0
    residuals = scores - chances - (scores - chances).mean()
    variance = (np.bincount(clusters, residuals) ** 2).sum() / len(scores) ** 2 * count / (count - 1)
    # Among few videos, a spread below that of independent questions is luck.
    variance = max(variance, residuals.var() / len(scores))
    size = mean * (1 - mean) / variance if variance > 1e-15 and 0 < mean < 1 else count
    z2 = float(stdtrit(count - 1, 0.975)) ** 2 / size
    centre, half = (mean + z2 / 2) / (1 + z2), np.sqrt(z2 * mean * (1 - mean) + z2**2 / 4) / (1 + z2)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))
