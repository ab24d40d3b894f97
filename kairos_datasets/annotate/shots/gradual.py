"""Finding fades, dissolves and wipes in a video's thumbnails. ``tools/benchmark_shots.py`` measures the thresholds."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from kairos_datasets.annotate.shots.likeness import (
    THUMBNAILS_AT_ONCE,
    content_distance,
    pixel_distance,
    share_changed,
    share_of_panning,
)
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.schema.records import Technique

_WINDOWS_S = (0.5, 0.8, 1.3, 2.0)
_STEPS_A_WINDOW = 6
_FLANK_S = 0.4
# Levels out of 255.
_LEAST_CHANGE = 15
_LEAST_COLOUR_CHANGE = 8
_LEAST_NEW_CONTENT = 6
_BLANK_MARGIN = 24
# The distance from a window's first picture to its last, as a share of the way through three pictures between.
_LEAST_DIRECTNESS = 0.48
_LARGEST_SHARE_OF_A_QUARTER = 0.6
_LEAST_SHARE_CHANGED = 0.75
_MOST_PANNING = 0.36
_LEAST_SPREAD_OF_A_WIPE = 0.37
_LONGEST_HALF_FADE_S = 1.5
_SHORTEST_HALF_FADE_S = 0.12
_BLANK_CONTRAST_SHARE = 0.2
_LEAST_CONTRAST = 5
_LEAST_RATIO_TO_MOVEMENT = 1.1


class Gradual(NamedTuple):
    """A change of shot that takes several frames."""

    first: int
    middle: int
    last: int
    technique: Technique


def find_fades(thumbnails: Pixels, fps: float) -> list[Gradual]:
    """Where the picture goes slowly to black or white, and slowly comes back."""
    brightness, contrast = _brightness_and_contrast(thumbnails)
    reach = max(1, round(_LONGEST_HALF_FADE_S * fps))
    nearby_contrast = scipy.ndimage.maximum_filter1d(contrast, 2 * reach + 1)
    is_extreme = (brightness < _BLANK_MARGIN) | (brightness > 255 - _BLANK_MARGIN)
    is_blank = is_extreme & (contrast <= np.maximum(_BLANK_CONTRAST_SHARE * nearby_contrast, 1))
    fades = []
    for (blank,) in scipy.ndimage.find_objects(scipy.ndimage.label(is_blank)[0]):
        middle = (blank.start + blank.stop) // 2
        fading_out = _ramp_length(thumbnails[max(0, blank.start - reach) : blank.start + 1][::-1])
        fading_in = _ramp_length(thumbnails[blank.stop - 1 : blank.stop + reach])
        if min(fading_out, fading_in) >= max(2, _SHORTEST_HALF_FADE_S * fps):
            fades.append(Gradual(blank.start - fading_out, middle, blank.stop - 1 + fading_in, "fade"))
    return fades


def _brightness_and_contrast(thumbnails: Pixels) -> tuple[np.ndarray, np.ndarray]:
    brightness = []
    contrast = []
    for start in range(0, len(thumbnails), THUMBNAILS_AT_ONCE):
        greys = thumbnails[start : start + THUMBNAILS_AT_ONCE].mean(axis=3, dtype=np.float32)
        brightness.append(greys.mean(axis=(1, 2)))
        contrast.append(greys.std(axis=(1, 2)))
    return np.concatenate(brightness), np.concatenate(contrast)


def _ramp_length(thumbnails: Pixels) -> int:
    """How many frames the picture takes to emerge from the blank first one. It is 0 if it jumps, or stays blank."""
    distances = pixel_distance(thumbnails, thumbnails[0])
    if distances.max() < _LEAST_CONTRAST:
        return 0
    length = int(np.argmax(distances >= 0.8 * distances.max()))
    is_jump = np.diff(distances[: length + 1]).max() > 0.6 * distances[length]
    return 0 if is_jump else length


def find_blends(thumbnails: Pixels, fps: float, known: Sequence[Gradual]) -> list[Gradual]:
    """The dissolves and wipes, apart from the changes that are ``known``."""
    is_taken = np.zeros(len(thumbnails), bool)
    for change in known:
        is_taken[change.first : change.last + 1] = True
    flank = max(1, round(_FLANK_S * fps))
    blends = []
    for _, first, last in sorted(_steady_changes(thumbnails, fps), reverse=True):
        if is_taken[first : last + 1].any() or not _joins_two_scenes(thumbnails, first, last, flank):
            continue
        blends.append(_blend_within(thumbnails, first, last))
        is_taken[max(0, first - flank) : last + flank + 1] = True
    return blends


def _steady_changes(thumbnails: Pixels, fps: float) -> Iterator[tuple[float, int, int]]:
    """The windows in which the picture goes straight and evenly to another, each after a score for how clearly."""
    for quarter in {max(1, round(window_s * fps / 4)) for window_s in _WINDOWS_S}:
        length = 4 * quarter
        all_firsts = np.arange(0, len(thumbnails) - length, max(1, length // _STEPS_A_WINDOW))
        for start in range(0, len(all_firsts), THUMBNAILS_AT_ONCE):
            firsts = all_firsts[start : start + THUMBNAILS_AT_ONCE]
            change = pixel_distance(thumbnails[firsts], thumbnails[firsts + length])
            firsts = firsts[change > _LEAST_CHANGE]
            change = change[change > _LEAST_CHANGE]
            marks = [thumbnails[firsts + number * quarter] for number in range(5)]
            steps = np.array([pixel_distance(*pair) for pair in itertools.pairwise(marks)])
            directness = change / steps.sum(axis=0)
            is_even = steps.max(axis=0) <= _LARGEST_SHARE_OF_A_QUARTER * steps.sum(axis=0)
            is_steady = is_even & (directness >= _LEAST_DIRECTNESS)
            for score, first in zip((change * directness)[is_steady], firsts[is_steady].tolist(), strict=True):
                yield score, first, first + length


def _joins_two_scenes(thumbnails: Pixels, first: int, last: int, flank: int) -> bool:
    """Whether what comes after is lastingly other than what came before. The cheap tests come first."""
    before = thumbnails[[first, max(0, first - flank)]]
    after = thumbnails[[last, min(len(thumbnails) - 1, last + flank)]]
    pairs = list(itertools.product(before, after))
    if any(share_changed(*pair) < _LEAST_SHARE_CHANGED for pair in pairs):
        return False
    if any(_colour_distance(*pair) < _LEAST_COLOUR_CHANGE for pair in pairs):
        return False
    if any(content_distance(*pair, evens_exposure=True) < _LEAST_NEW_CONTENT for pair in pairs):
        return False
    within_scenes = 1 + max(content_distance(*before), content_distance(*after))
    if any(content_distance(*pair) < _LEAST_RATIO_TO_MOVEMENT * within_scenes for pair in pairs):
        return False
    return share_of_panning(thumbnails[first : last + 1]) < _MOST_PANNING


def _colour_distance(one: Pixels, other: Pixels) -> float:
    """Compares the levels that occur, wherever they do."""
    in_order = [np.sort(thumbnail.reshape(1, -1, 3), axis=1, stable=True) for thumbnail in (one, other)]
    return float(pixel_distance(*in_order))


def _blend_within(thumbnails: Pixels, first: int, last: int) -> Gradual:
    window = thumbnails[first : last + 1]
    is_nearer_the_end = pixel_distance(window, window[-1]) < pixel_distance(window, window[0])
    middle = int(np.argmax(is_nearer_the_end))
    return Gradual(first, first + middle, last, "wipe" if _is_wipe(window) else "dissolve")


def _is_wipe(window: Pixels) -> bool:
    """In a dissolve all parts of the picture are half way at the same time, and in a wipe one after the other."""
    pictures = window.astype(np.float32)
    whole_change = pictures[-1] - pictures[0]
    size = np.square(whole_change).sum(axis=2)
    progress = ((pictures - pictures[0]) * whole_change).sum(axis=3) / (size + 1)
    progress = progress[:, size >= np.median(size)].clip(0, 1)
    midway = progress[np.abs(progress.mean(axis=1) - 0.5).argmin()]
    return bool(midway.std() > _LEAST_SPREAD_OF_A_WIPE)
