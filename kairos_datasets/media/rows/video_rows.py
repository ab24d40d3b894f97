"""The frames of one video's rows. Rows that are read in order are decoded together."""

import contextlib
from collections import Counter, deque
from collections.abc import Generator, Sequence

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import Frame, Frames
from kairos_datasets.media.rows.references import RowMedia, RowSpan

_MOST_PLANNED_ROWS = 1000
# Where a filter has left a longer gap between rows, seeking is quicker than decoding the rows between.
_LONGEST_GAP_S = 10


class VideoRows:
    """The rows of one video, and how far they have been read."""

    def __init__(self, resolver: VideoResolver, media: RowMedia, video_id: str) -> None:
        self.video_id = video_id
        self._resolver = resolver
        self._media = media
        self._video = resolver.record(video_id)
        tables = media.span_view.batches(resolver.reader, [video_id])
        self._spans = [span for table in tables for span in media.spans(table)]
        self._next_row = 0
        self._plan: Generator[Frames] | None = None
        self._plan_end = 0

    def read(self, span: RowSpan) -> Frames:
        try:
            return self._read(span)
        except BaseException:
            self._stop_plan()
            raise

    def _read(self, span: RowSpan) -> Frames:
        if not self._advance_to(span):
            self._stop_plan()
            with contextlib.suppress(ValueError):
                self._next_row = self._spans.index(span) + 1
            (frames,) = _decode(self._resolver, self._media, [span])
            return frames
        if self._plan is None:
            self._plan_end = min(self._next_row + _MOST_PLANNED_ROWS, len(self._spans))
            self._plan = _decode(self._resolver, self._media, self._spans[self._next_row : self._plan_end])
        frames = next(self._plan)
        self._next_row += 1
        if self._next_row == self._plan_end:
            self._stop_plan()
        # It may have been taken down since it was decoded.
        self._resolver.serve(self._video, fetch=False)
        return frames

    def _advance_to(self, span: RowSpan) -> bool:
        """Whether this is the next row, once the plan's rows shortly before it have been passed over."""
        if self._plan is None:
            return self._spans[self._next_row : self._next_row + 1] == [span]
        try:
            row = self._spans.index(span, self._next_row, self._plan_end)
        except ValueError:
            return False
        if span.start - self._spans[self._next_row].start > _LONGEST_GAP_S:
            return False
        for _ in range(self._next_row, row):
            next(self._plan)
        self._next_row = row
        return True

    def _stop_plan(self) -> None:
        if self._plan is not None:
            self._plan.close()
            self._plan = None


def _decode(resolver: VideoResolver, media: RowMedia, spans: Sequence[RowSpan]) -> Generator[Frames]:
    video = resolver.record(spans[0].video_id)
    with open_video(resolver, video, media.request, cache=media.cache, fetch=media.fetch) as reader:
        times = [reader.cheapest(media.frame_times(span, reader.duration), span.start, span.end) for span in spans]
        yield from _frames_by_row(reader, times)


def _frames_by_row(reader: FrameReader, times_by_row: Sequence[Floats]) -> Generator[Frames]:
    """Each row's frames, given its ascending times. A time is decoded once, and kept only until its last row."""
    if len(times_by_row) == 1:
        yield reader.array(times_by_row[0])
        return
    reader.check_fits(max(len(times) for times in times_by_row))
    all_times = np.concatenate(times_by_row)
    distinct_times = np.unique(all_times)
    uses_left = Counter(all_times.tolist())
    waiting_rows = deque(times.tolist() for times in times_by_row)
    decoded: dict[float, Frame] = {}
    with contextlib.closing(reader.ascending(distinct_times)) as frames:
        for latest_time, frame in zip(distinct_times.tolist(), frames, strict=True):
            decoded[latest_time] = frame
            while waiting_rows and waiting_rows[0][-1] <= latest_time:
                row_times = waiting_rows.popleft()
                yield reader.gather((decoded[time] for time in row_times), range(len(row_times)))
                uses_left.subtract(row_times)
                for time in set(row_times):
                    if not uses_left[time]:
                        del decoded[time]
