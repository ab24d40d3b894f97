"""How well chosen frames match the marked ones. Each function scores one question."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels

SSIM_LONG_SIDE = 256
_ROUNDING_S = 1e-9


class KeyframeMatch(TypedDict):
    precision: float
    recall: float
    f1: float


def temporal_match(
    chosen: Sequence[float], keyframes: Sequence[float], tolerance_s: float, *, whole_seconds: bool
) -> KeyframeMatch:
    chosen_s = np.array(chosen)
    keyframes_s = np.array(keyframes)
    if whole_seconds:
        chosen_s = np.floor(chosen_s)
        keyframes_s = np.floor(keyframes_s)
    distances_s = np.abs(chosen_s[:, None] - keyframes_s)
    return _best_matches(distances_s <= tolerance_s + _ROUNDING_S)


def visual_match(chosen: Pixels, keyframes: Pixels) -> KeyframeMatch:
    similarities = [[_ssim(picture, keyframe) for keyframe in keyframes] for picture in chosen]
    return _best_matches(np.array(similarities))


def hits_evidence(chosen: Sequence[float], evidence: Sequence[Mapping[str, float]]) -> bool:
    return any(_is_inside(time, span) for time in chosen for span in evidence)


def _is_inside(time: float, span: Mapping[str, float]) -> bool:
    # A span may have no length, and then holds just its start.
    return span["start"] <= time < span["end"] or time == span["start"]


def _ssim(one: Pixels, other: Pixels) -> float:
    """With the 11 x 11 Gaussian window that LV-Haystack uses."""
    ssim = import_extra("skimage.metrics", "search").structural_similarity
    return float(ssim(one, other, gaussian_weights=True, sigma=1.5, use_sample_covariance=False, channel_axis=-1))


def _best_matches(matches: Floats) -> KeyframeMatch:
    """``matches`` has a row for each chosen frame and a column for each keyframe."""
    if not matches.size:
        return KeyframeMatch(precision=0.0, recall=0.0, f1=0.0)
    precision = float(matches.max(axis=1).mean())
    recall = float(matches.max(axis=0).mean())
    f1 = 2 * precision * recall / (precision + recall) if min(precision, recall) > 0 else 0.0
    return KeyframeMatch(precision=precision, recall=recall, f1=f1)
