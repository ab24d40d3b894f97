"""The frames that belong to rows of a table or view."""

import contextlib
import math
from collections import Counter, deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from kairos_datasets.checks import skips_missing
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import NO_PICTURES, InvalidInput
from kairos_datasets.media.frames.decoders.pyav import Frame
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.reading import FrameReader, Frames
from kairos_datasets.media.frames.sampling import Request
from kairos_datasets.media.resolver import VideoResolver

# A question gets the whole video: frames from its evidence would give the answer away.
SPAN_COLUMNS = {
    "seconds": ["video_id", "second"],
    "windows": ["video_id", "start", "end"],
    "qa": ["video_id"],
    "videos": ["video_id"],
}
_LAST_INSTANT_S = 1e-4


class RowSpan(NamedTuple):
    video_id: str
    start: float = 0
    end: float | None = None


def spans_of(name: str, batch: Mapping[str, Sequence[Any]]) -> list[RowSpan]:
    rows = zip(*(batch[column] for column in SPAN_COLUMNS[name]), strict=True)
    return [RowSpan(row[0], row[1], row[1] + 1) if name == "seconds" else RowSpan(*row) for row in rows]


@dataclass(frozen=True)
class RowFrames:
    resolver: VideoResolver
    name: str
    request: Request
    cache: bool
    fetch: bool
    skips: bool

    @classmethod
    def parse(
        cls,
        resolver: VideoResolver,
        name: str,
        *,
        frames: int | None = None,
        cache: bool = False,
        fetch: bool = True,
        on_missing: str = "raise",
        **options: Any,
    ) -> Self | None:
        """None if no pictures are asked for."""
        if frames is None and options.get("fps") is None:
            given = options | {"cache": cache, "on_missing": on_missing != "raise"}
            for option in filter(given.get, given):
                raise InvalidInput(f"{option}= applies to pictures; add frames= or fps=.")
            return None
        if name not in SPAN_COLUMNS:
            raise InvalidInput(f"Rows of {name!r} cannot have frames. Choose from: {', '.join(SPAN_COLUMNS)}.")
        if frames is not None and options.get("fps") is not None:
            raise InvalidInput("Give frames= or fps=, not both.")
        return cls(resolver, name, Request.parse(count=frames, **options), cache, fetch, skips_missing(on_missing))

    def with_span_columns(self, view: View) -> View:
        return view.with_columns([*view.schema.names, *SPAN_COLUMNS[self.name]])

    def read(self, spans: Sequence[RowSpan]) -> Generator[Frames | Exception]:
        """For each span its frames, or why its video has none. Neighbours in one video are decoded together."""
        for run in _runs(spans):
            done = 0
            try:
                video = self.resolver.record(run[0].video_id)
                with open_video(self.resolver, video, self.request, cache=self.cache, fetch=self.fetch) as reader:
                    for frames in _share_out(reader, [self._times(span, reader) for span in run]):
                        done += 1
                        yield frames
            except NO_PICTURES as error:
                yield from [error] * (len(run) - done)

    def _times(self, span: RowSpan, reader: FrameReader) -> Floats:
        if self.name != "seconds":
            return replace(self.request, start=span.start, end=span.end).times_within(reader.duration, reader.name)
        # The first is the picture that the row describes. A video's last second may be short, but has as many frames.
        rate = self.request.count or self.request.fps or 1
        return np.minimum(span.start + np.arange(math.ceil(rate)) / rate, reader.duration - _LAST_INSTANT_S)


def _runs(spans: Sequence[RowSpan]) -> Iterator[Sequence[RowSpan]]:
    first = 0
    for place in range(1, len(spans) + 1):
        if (
            place == len(spans)
            or spans[place].video_id != spans[first].video_id
            or spans[place].start < spans[place - 1].start
        ):
            yield spans[first:place]
            first = place


def _share_out(reader: FrameReader, times: Sequence[Floats]) -> Iterator[Frames]:
    """Decode each time once, and keep its frame only until its last row."""
    if len(times) == 1:
        yield reader.array(times[0])
        return
    reader.check_fits(max(map(len, times)))
    union = np.unique(np.concatenate(times))
    uses, due = Counter(np.concatenate(times).tolist()), deque(row.tolist() for row in times)
    held: dict[float, Frame] = {}
    with contextlib.closing(reader.ascending(union)) as frames:
        for time, frame in zip(union.tolist(), frames, strict=True):
            held[time] = frame
            while due and due[0][-1] <= time:
                row = due.popleft()
                yield reader.gather((held[time] for time in row), range(len(row)))
                uses.subtract(row)
                for spent in {time for time in row if not uses[time]}:
                    del held[spent]
