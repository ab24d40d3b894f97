"""Video files of one shade of grey, by which a test can tell whose pictures it got."""

from pathlib import Path

import av
import numpy as np


def write_grey(name, shade, seconds=2, title=None):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        file.metadata["title"] = title or ""
        stream = file.add_stream("libx264", rate=2)
        stream.cctx.width = 48
        stream.cctx.height = 32
        pixels = np.full((32, 48, 3), shade, np.uint8)
        for _ in range(2 * seconds):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
    return path


def shade_of(pixels):
    """To the nearest ten."""
    return round(float(np.mean(pixels)), -1)
