"""Telling whether a second's picture has changed enough to ask a model about it, and where."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels

# Compression noise cancels out over a block this size, and a single letter does not.
_BLOCK_PIXELS = 4
# Levels out of 255.
_LEAST_CHANGE = 20
_LARGEST_FLICKER = 12
_NOISE_FACTOR = 4
_MOST_NOISE = 10


class Region(NamedTuple):
    """A part of a picture, in pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def area(self) -> int:
        return (self.right - self.left) * (self.bottom - self.top)


def enclosing(regions: Iterable[Region | None]) -> Region | None:
    present = [region for region in regions if region]
    if not present:
        return None
    lefts, tops, rights, bottoms = zip(*present, strict=True)
    return Region(min(lefts), min(tops), max(rights), max(bottoms))


class ChangeDetector:
    """Compares each picture with the last one that changed, so that a slow change adds up."""

    def __init__(self) -> None:
        self._cv2 = import_extra("cv2", "annotate")
        self._last_blocks: Pixels | None = None

    def changed_region(self, pixels: Pixels) -> Region | None:
        height, width, _ = pixels.shape
        shape = (max(1, width // _BLOCK_PIXELS), max(1, height // _BLOCK_PIXELS))
        blocks = self._cv2.resize(np.ascontiguousarray(pixels), shape, interpolation=self._cv2.INTER_AREA)
        if self._last_blocks is None:
            self._last_blocks = blocks
            return Region(0, 0, width, height)
        is_changed = self._changed_blocks(self._last_blocks, blocks)
        if not is_changed.any():
            return None
        self._last_blocks = blocks
        left, top, columns, rows = self._cv2.boundingRect(is_changed.astype(np.uint8))
        return Region(*(_BLOCK_PIXELS * edge for edge in (left, top, left + columns, top + rows)))

    def _changed_blocks(self, before: Pixels, after: Pixels) -> np.ndarray:
        cv2 = self._cv2
        # Lamps flicker and exposure hunts, which shifts the whole picture a little.
        sampled_change = after[::4, ::4].astype(np.int16) - before[::4, ::4]
        flicker = np.median(sampled_change, axis=(0, 1))
        evened = cv2.add(before, (*flicker.tolist(), 0))
        residue = _largest_channel(cv2.absdiff(evened, after))
        typical_residue = float(np.median(residue[::2, ::2]))
        noise = min(typical_residue, _MOST_NOISE)
        if np.abs(flicker).max() <= _LARGEST_FLICKER:
            before = evened
        difference = _largest_channel(cv2.absdiff(before, after))
        if noise:
            # In a camera's picture, edges tremble. On a screen they do not, and one letter may replace another.
            difference = _largest_channel(cv2.max(self._beyond(before, after), self._beyond(after, before)))
        return np.asarray(difference >= max(_LEAST_CHANGE, _NOISE_FACTOR * noise))

    def _beyond(self, blocks: Pixels, other: Pixels) -> Pixels:
        """How far each of the other's blocks lies outside the levels of the same block and its neighbours."""
        cv2 = self._cv2
        above = cv2.subtract(other, cv2.dilate(blocks, None))
        below = cv2.subtract(cv2.erode(blocks, None), other)
        return np.asarray(cv2.max(above, below))


def _largest_channel(blocks: Pixels) -> Pixels:
    red_or_green: np.ndarray = np.maximum(blocks[..., 0], blocks[..., 1])
    return np.asarray(np.maximum(red_or_green, blocks[..., 2]))
