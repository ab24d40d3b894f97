"""The pictures that requests carry: whole ones, smaller ones and close-ups."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import PIL.Image
import PIL.ImageDraw
import simplejpeg

from kairos_datasets.annotate.changes import Region
from kairos_datasets.media.frames.cache import to_jpeg
from kairos_datasets.models import Image

# Around a change, so that the model sees what it belongs to.
_MARGIN_PIXELS = 40
_CAPTION_PIXELS = 22
_GAP_PIXELS = 8


class Pictures(Protocol):
    """A video as the describer needs it."""

    changes: list[Region | None]

    def picture(self, second: int) -> Image: ...

    def pictures_at(self, times_s: Sequence[float], long_side: int) -> list[Image]: ...


def size_of(picture: Image) -> tuple[int, int]:
    """Its width and height."""
    height, width, *_ = simplejpeg.decode_jpeg_header(picture.content)
    return width, height


def scaled(picture: Image, scale: float) -> Image:
    if scale == 1:
        return picture
    width, height = size_of(picture)
    shape = max(1, round(width * scale)), max(1, round(height * scale))
    return Image(to_jpeg(np.asarray(PIL.Image.fromarray(picture.pixels).resize(shape))))


def with_margin(region: Region, size: tuple[int, int]) -> Region:
    width, height = size
    return Region(
        max(0, region.left - _MARGIN_PIXELS),
        max(0, region.top - _MARGIN_PIXELS),
        min(width, region.right + _MARGIN_PIXELS),
        min(height, region.bottom + _MARGIN_PIXELS),
    )


def close_ups(video: Pictures, seconds: Sequence[int], region: Region) -> Image:
    """One region at each of the seconds, under its time. They share a picture, as some models charge by the picture."""
    cell_width = region.right - region.left + _GAP_PIXELS
    cell_height = region.bottom - region.top + _CAPTION_PIXELS

    def cost(columns: int) -> tuple[int, int]:
        """Empty cells, and then the longer side."""
        rows = math.ceil(len(seconds) / columns)
        return rows * columns - len(seconds), max(columns * cell_width, rows * cell_height)

    most_in_a_line = math.isqrt(len(seconds)) + 2
    choices = [count for count in range(1, most_in_a_line + 1) if len(seconds) <= count * most_in_a_line]
    columns = min(choices, key=cost)
    sheet = PIL.Image.new("RGB", (columns * cell_width, math.ceil(len(seconds) / columns) * cell_height), "white")
    for number, second in enumerate(seconds):
        row, column = divmod(number, columns)
        left = column * cell_width
        top = row * cell_height
        PIL.ImageDraw.Draw(sheet).text((left + 2, top + 1), f"{second} s", "black", font_size=16)
        sheet.paste(PIL.Image.fromarray(video.picture(second).pixels).crop(region), (left, top + _CAPTION_PIXELS))
    return Image(to_jpeg(np.asarray(sheet)))
