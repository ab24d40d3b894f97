"""Frames side by side with their times, as Jupyter shows them."""

import io
import math

import numpy as np
from matplotlib.figure import Figure

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.media.frames.sampling import Pixels

_MOST_FRAMES = 16
_COLUMNS = 4
_WIDTH_INCHES = 9
_TITLE_INCHES = 0.3


def contact_sheet(pixels: Pixels, seconds: Floats) -> bytes:
    """A JPEG of the frames, or of some that are evenly spread over them."""
    shown = np.linspace(0, len(pixels) - 1, min(len(pixels), _MOST_FRAMES)).round().astype(int)
    columns = min(len(shown), _COLUMNS)
    rows = math.ceil(len(shown) / columns)
    _, height, width, _ = pixels.shape
    cell_inches = _WIDTH_INCHES / max(columns, 2)
    row_inches = cell_inches * min(height / width, 2) + _TITLE_INCHES
    figure = Figure((columns * cell_inches, rows * row_inches), layout="constrained")
    for cell, frame in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, cell)
        axes.imshow(pixels[frame])
        axes.set_title(f"{seconds[frame]:.2f} s", fontsize=9)
        axes.set_axis_off()
    if len(shown) < len(pixels):
        figure.suptitle(f"{len(shown)} of {len(pixels):,} frames", fontsize=9)
    jpeg = io.BytesIO()
    figure.savefig(jpeg, format="jpeg")
    return jpeg.getvalue()
