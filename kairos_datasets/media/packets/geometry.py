"""How stored pictures are laid out on screen: cropped, stretched to square pixels, turned and mirrored."""

import struct

import av
import numpy as np

from kairos_datasets.media.frames.sampling import Pixels, Size

# A pixel that is wider or narrower than this comes from a damaged header.
_MOST_STRETCH = 10


class Geometry:
    """Shapes are (width, height). They are those of the first picture, since a stream's size may change."""

    def __init__(self, stream: av.VideoStream) -> None:
        side_data = stream.cctx.coded_side_data
        self._width = stream.cctx.width
        self._height = stream.cctx.height

        # The decoder applies the codec's own cropping, but not the container's.
        cropping = side_data.get("frame_cropping", bytes(16))
        top, bottom, left, right = struct.unpack_from("<4I", cropping)
        if left + right >= self._width or top + bottom >= self._height:
            top = bottom = left = right = 0
        self.is_cropped = any((top, bottom, left, right))
        self._left = left
        self._top = top
        self._visible_width = self._width - left - right
        self._visible_height = self._height - top - bottom

        stretch = float(stream.sample_aspect_ratio or 1)
        self._stretch = stretch if 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH else 1

        # The matrix shows the stored point (x, y) at (a x + c y, b x + d y).
        matrix = side_data.get("display_matrix")
        a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist() if matrix else (1, 0, 0, 0, 1)
        self._swaps_axes = abs(b) > abs(a)
        down, across = (b, c) if self._swaps_axes else (d, a)
        self._row_step = -1 if down < 0 else 1
        self._column_step = -1 if across < 0 else 1

    @property
    def is_mirrored(self) -> bool:
        # Each of these is a reflection, and two reflections make a rotation.
        reflections = [self._swaps_axes, self._row_step < 0, self._column_step < 0]
        return sum(reflections) % 2 == 1

    def shape(self, size: Size) -> tuple[int, int]:
        """The shape of the pictures that ``size`` asks for."""
        if isinstance(size, tuple):
            return size
        width = self._visible_width * self._stretch
        height = self._visible_height
        scale = size / max(width, height) if size else 1
        scaled_width = max(1, round(width * scale))
        scaled_height = max(1, round(height * scale))
        return self._turned((scaled_width, scaled_height))

    def stored_shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        """What a stored picture is scaled to, so that ``on_screen`` can make this shape of it."""
        width, height = self._turned(shape)
        uncropped_width = round(width * self._width / self._visible_width)
        uncropped_height = round(height * self._height / self._visible_height)
        return uncropped_width, uncropped_height

    def on_screen(self, pixels: Pixels, shape: tuple[int, int]) -> Pixels:
        """Crop, turn and mirror a picture of ``stored_shape``, without copying it."""
        if self.is_cropped:
            stored_height, stored_width, _ = pixels.shape
            width, height = self._turned(shape)
            left = min(round(self._left * width / self._visible_width), stored_width - width)
            top = min(round(self._top * height / self._visible_height), stored_height - height)
            pixels = pixels[top : top + height, left : left + width]
        if self._swaps_axes:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self._row_step, :: self._column_step]

    def _turned(self, shape: tuple[int, int]) -> tuple[int, int]:
        return shape[::-1] if self._swaps_axes else shape
