"""What a dataset stores in place of pictures and sound: a text that says where and how to read them.

A reference has four lines: the ``RowMedia`` as JSON, the start, the end, and the video's id. Users keep references in
saved datasets, so every later release must read them.
"""

import functools
import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.frames.sampling import EPSILON_S, Decoder, FrameRequest, Size

SPAN_COLUMNS = {
    "seconds": ["video_id", "second"],
    "windows": ["video_id", "start", "end"],
    "captions": ["video_id", "start", "end"],
    "shots": ["video_id", "start", "end"],
    # A question gets the whole video, because frames from its evidence would give the answer away.
    "qa": ["video_id"],
    "videos": ["video_id"],
}
# How long before its end a video shows its last frame.
LAST_INSTANT_S = 1e-4


class RowSpan(NamedTuple):
    """The part of a video that a row is about."""

    video_id: str
    start: float
    end: float


class RowMedia(pydantic.BaseModel, frozen=True, extra="forbid"):
    """What the rows of one dataset have in common. It holds no token, cookie or proxy."""

    corpus: str
    videos: tuple[str, ...] | None = None
    table: str
    window: int | Literal["shot"] | None = None
    stride: int | None = None
    frames: int | None = None
    fps: float | None = None
    max_frames: int | None = None
    size: Size = None
    tolerance: float = 0
    decoder: Decoder = "pyav"
    threads: int | None = None
    cache: bool = False
    fetch: bool = True
    sample_rate: int | None = None

    @property
    def has_frames(self) -> bool:
        return self.frames is not None or self.fps is not None

    @property
    def has_sound(self) -> bool:
        return self.sample_rate is not None

    @property
    def request(self) -> FrameRequest:
        return FrameRequest(
            count=self.frames,
            fps=self.fps,
            size=self.size,
            tolerance=self.tolerance,
            decoder=self.decoder,
            threads=self.threads,
        )

    @property
    def span_view(self) -> View:
        """The dataset's rows, with only the columns that give their spans."""
        columns = SPAN_COLUMNS[self.table]
        if self.window is None:
            return View.parse(self.table, columns=columns)
        return View.parse(self.table, columns=columns, window=self.window, stride=self.stride)

    def with_span_columns(self, view: View) -> View:
        return view.with_columns([*view.schema.names, *SPAN_COLUMNS[self.table]])

    def spans(self, rows: pa.Table) -> list[RowSpan]:
        columns = [column.to_pylist() for column in self._span_columns(rows)]
        return [RowSpan(*values) for values in zip(*columns, strict=True)]

    def references(self, rows: pa.Table) -> pa.ChunkedArray:
        """A reference for each row. The rows must have their table's ``SPAN_COLUMNS``."""
        video_ids, starts, ends = (column.cast(pa.string()) for column in self._span_columns(rows))
        settings = self.model_dump_json(exclude_defaults=True)
        return pc.binary_join_element_wise(settings, starts, ends, video_ids, "\n")

    def frame_times(self, span: RowSpan, duration_s: float) -> Floats:
        """When the row's frames are taken."""
        last_instant_s = duration_s - LAST_INSTANT_S
        if self.table == "seconds":
            # The first is the picture that the row describes. A video's last second may be short, but has as many.
            rate = min(self.frames or self.fps or 1, self.max_frames or math.inf)
            return np.minimum(span.start + np.arange(math.ceil(rate)) / rate, last_instant_s)
        length_s = min(span.end, duration_s) - span.start
        if length_s <= 0:
            return np.full(self.frames or 1, min(span.start, last_instant_s))
        request = replace(self.request, start=span.start, end=span.end)
        if self.fps and self.max_frames and (length_s - EPSILON_S) * self.fps > self.max_frames:
            request = replace(request, fps=None, count=self.max_frames)
        return request.times_within(duration_s, span.video_id)

    def _span_columns(self, rows: pa.Table) -> tuple[pa.ChunkedArray, pa.ChunkedArray, pa.ChunkedArray]:
        video_ids = rows["video_id"]
        if self.table == "seconds":
            return video_ids, rows["second"], pc.add(rows["second"], 1)
        if "start" in SPAN_COLUMNS[self.table]:
            return video_ids, rows["start"], rows["end"]
        starts = pa.chunked_array([np.zeros(len(rows))])
        ends = pa.chunked_array([np.full(len(rows), math.inf)])
        return video_ids, starts, ends


def parse_reference(reference: str) -> tuple[RowMedia, RowSpan]:
    try:
        settings, start, end, video_id = reference.split("\n", 3)
        return _parse_settings(settings), RowSpan(video_id, float(start), float(end))
    except ValueError:
        raise InvalidInput(
            f"{reference[:200]!r} is not a reference to a video, or a later release of kairos-datasets wrote it."
        ) from None


@functools.lru_cache
def _parse_settings(text: str) -> RowMedia:
    return RowMedia.model_validate_json(text)
