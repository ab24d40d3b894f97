"""One video's annotations as timed lines of text, for the code that writes about videos or searches them."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.schema.records import VideoRecord

# Lines that start together come in this order.
LineKind = Literal["transition", "scene", "change", "caption", "sound", "speech"]
_RANK_OF_KIND = {kind: rank for rank, kind in enumerate(get_args(LineKind))}
Row = dict[str, Any]


class Line(NamedTuple):
    """One annotation's text, and the seconds for which it holds."""

    kind: LineKind
    """A scene is a reference, and a change a delta that is not empty."""
    start: float
    end: float
    text: str
    shot_id: int | None = None


@dataclass(frozen=True)
class TimedText:
    video: VideoRecord
    lines: list[Line]
    """In time order."""
    shots: list[Row]
    entities: list[Row]

    def of(self, *kinds: LineKind) -> list[Line]:
        return [line for line in self.lines if line.kind in kinds]

    def openings(self) -> list[tuple[Line, tuple[float, float]]]:
        """The first reference of each shot that has one, and the shot's span."""
        first_by_shot = {line.shot_id: line for line in reversed(self.of("scene"))}
        described = [shot for shot in self.shots if shot["shot_id"] in first_by_shot]
        return [(first_by_shot[shot["shot_id"]], (shot["start"], shot["end"])) for shot in described]

    @functools.cached_property
    def times(self) -> Floats:
        """The lines' starts and their ends."""
        return np.array([[line.start for line in self.lines], [line.end for line in self.lines]], np.float64)

    @property
    def duration(self) -> float:
        """If it is unknown, as far as the annotations go."""
        return self.video.duration or max((line.end for line in self.lines), default=0)


def read_timed_text(shard_slices: Iterable[ShardSlice]) -> Iterator[TimedText]:
    for shard_slice in shard_slices:
        for video, tables in shard_slice.by_video(("shots", "frames", "entities", "audio", "captions")):
            shots = tables["shots"].select(["shot_id", "start", "end", "transition"]).to_pylist()
            lines = [line for line in _lines(video, shots, tables) if line.text.strip()]
            lines.sort(key=lambda line: (line.start, _RANK_OF_KIND[line.kind]))
            yield TimedText(video, lines, shots, tables["entities"].to_pylist())


def _lines(video: VideoRecord, shots: list[Row], tables: dict[str, pa.Table]) -> Iterator[Line]:
    end_s = video.duration or math.inf
    frames = tables["frames"].select(["is_reference", "second", "description", "shot_id"]).to_pydict()
    for is_reference, second, description, shot_id in zip(*frames.values(), strict=True):
        yield Line("scene" if is_reference else "change", second, min(second + 1, end_s), description, shot_id)
    for shot in shots:
        yield Line("transition", shot["start"], shot["start"], shot["transition"] or "", shot["shot_id"])
    for segment in tables["audio"].to_pylist():
        kind: LineKind = "speech" if segment["kind"] == "speech" else "sound"
        yield Line(kind, segment["start"], segment["end"], segment["text"])
    for caption in tables["captions"].to_pylist():
        yield Line("caption", caption["start"], caption["end"], caption["text"])
