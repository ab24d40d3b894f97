"""Telling whether a second's picture has changed enough to ask a model about it."""

import numpy as np

from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels

# Compression noise cancels out over a block this size, and a single letter does not.
_BLOCK_PIXELS = 4
# Out of 255.
_LEAST_CHANGE = 20


class ChangeDetector:
    """Compares each picture with the last one that changed, so that a slow change adds up."""

    def __init__(self) -> None:
        self._cv2 = import_extra("cv2", "annotate")
        self._last_blocks: Pixels | None = None

    def has_changed(self, pixels: Pixels) -> bool:
        height, width, _ = pixels.shape
        shape = (max(1, width // _BLOCK_PIXELS), max(1, height // _BLOCK_PIXELS))
        blocks = self._cv2.resize(np.ascontiguousarray(pixels), shape, interpolation=self._cv2.INTER_AREA)
        if self._last_blocks is not None and self._cv2.absdiff(blocks, self._last_blocks).max() < _LEAST_CHANGE:
            return False
        self._last_blocks = blocks
        return True
