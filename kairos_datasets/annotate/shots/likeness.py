"""Ways of comparing thumbnails, each blind to something else that happens within a shot."""

import itertools

import numpy as np
import numpy.typing as npt
from scipy.spatial.distance import cdist

from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels

THUMBNAIL_SHAPE = (32, 18)
# Working on all thumbnails of a long video at once would take several times their memory.
THUMBNAILS_AT_ONCE = 4096
# The furthest that a pan is followed from one frame to the next, in pixels of a thumbnail.
_MOST_SHIFT_X = 8
_MOST_SHIFT_Y = 3
# From RGB to brightness, red against green, and yellow against blue.
_OPPONENT_COLOURS = np.array([[1 / 3, 1, 0.5], [1 / 3, -1, 0.5], [1 / 3, 0, -1]], np.float32)
_PATCH_PIXELS = 2
# Out of 255. Views of one scene are nearer than this by ``content_distance``.
OTHER_CONTENT = 6.0
_VISIBLE_CHANGE = 10


def pixel_distance(one: Pixels, other: Pixels) -> npt.NDArray[np.float64]:
    """The mean difference out of 255, of two thumbnails or of each pair in two stacks."""
    difference = np.maximum(one, other) - np.minimum(one, other)
    return np.asarray(difference.mean(axis=(-3, -2, -1)))


def share_changed(one: Pixels, other: Pixels) -> float:
    """The share of the pixels that differ visibly."""
    return float((np.abs(one.astype(np.int16) - other).max(axis=2) >= _VISIBLE_CHANGE).mean())


def content_distance(one: Pixels, other: Pixels, *, evens_exposure: bool = False) -> float:
    """How far each small patch is from the most similar one anywhere in the other picture. Movement hardly counts."""
    gain = np.sqrt((other.mean() + 1) / (one.mean() + 1)) if evens_exposure else 1.0
    distances = cdist(_patches(one) * gain, _patches(other) / gain, "cityblock")
    both_ways = distances.min(axis=0).mean() + distances.min(axis=1).mean()
    return float(both_ways / 2 / (3 * _PATCH_PIXELS**2))


def _patches(thumbnail: Pixels) -> npt.NDArray[np.float32]:
    height, width, _ = thumbnail.shape
    side = _PATCH_PIXELS
    grid = (thumbnail @ _OPPONENT_COLOURS).reshape(height // side, side, width // side, side, 3)
    return np.asarray(grid.swapaxes(1, 2).reshape(-1, 3 * side**2))


def share_of_panning(thumbnails: Pixels) -> float:
    """How much of the change from each thumbnail to the next goes away if the whole picture is shifted."""
    cv2 = import_extra("cv2", "annotate")
    pictures = thumbnails.astype(np.float32)
    unshifted = 0.0
    shifted = 0.0
    for before, after in itertools.pairwise(pictures):
        centre = before[_MOST_SHIFT_Y:-_MOST_SHIFT_Y, _MOST_SHIFT_X:-_MOST_SHIFT_X].copy()
        _, _, (x, y), _ = cv2.minMaxLoc(cv2.matchTemplate(after, centre, cv2.TM_SQDIFF))
        right = x - _MOST_SHIFT_X
        down = y - _MOST_SHIFT_Y
        error = float(np.square(before - after).mean())
        unshifted += error
        shifted += min(error, float(np.square(_overlap(before, -right, -down) - _overlap(after, right, down)).mean()))
    return 1 - shifted / unshifted if unshifted else 0.0


def _overlap(picture: npt.NDArray[np.float32], right: int, down: int) -> npt.NDArray[np.float32]:
    height, width, _ = picture.shape
    return picture[max(0, down) : height + min(0, down), max(0, right) : width + min(0, right)]
