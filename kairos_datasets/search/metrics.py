"""How well chosen frames match the marked ones. Each function scores one question."""

from collections.abc import Mapping, Sequence

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels

Scores = dict[str, float]
SSIM_LONG_SIDE = 256


def temporal(chosen: Sequence[float], keyframes: Sequence[float], tolerance_s: float, *, whole_seconds: bool) -> Scores:
    ours, theirs = (np.floor(times) if whole_seconds else np.array(times) for times in (chosen, keyframes))
    return _scores(np.abs(ours[:, None] - theirs) <= tolerance_s + 1e-9)


def visual(chosen: Pixels, keyframes: Pixels) -> Scores:
    ssim = import_extra("skimage.metrics", "search").structural_similarity
    settings = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": -1}
    return _scores(np.array([[ssim(ours, theirs, **settings) for theirs in keyframes] for ours in chosen]))


def hits_evidence(chosen: Sequence[float], evidence: Sequence[Mapping[str, float]]) -> bool:
    return any(span["start"] <= time < span["end"] or time == span["start"] for time in chosen for span in evidence)


def _scores(matches: Floats) -> Scores:
    """From how well each chosen frame matches each keyframe."""
    precision, recall = (float(matches.max(axis).mean()) if matches.size else 0.0 for axis in (1, 0))
    f1 = 2 * precision * recall / (precision + recall) if min(precision, recall) > 0 else 0.0
    return {"precision": precision, "recall": recall, "f1": f1}
