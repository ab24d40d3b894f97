"""One video's annotations as timed lines of text, for the code that writes about videos or searches them."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.schema.records import VideoRecord

# Lines that start together come in this order.
_KINDS = ("transition", "scene", "change", "caption", "sound", "speech")
Kind = Literal["transition", "scene", "change", "caption", "sound", "speech"]
Row = dict[str, Any]


class Line(NamedTuple):
    kind: Kind
    """A scene is a reference, and a change a delta that is not empty."""
    start: float
    end: float
    text: str
    shot_id: int | None = None


@dataclass(frozen=True)
class TimedText:
    video: VideoRecord
    lines: list[Line]
    shots: list[Row]
    entities: list[Row]

    def of(self, *kinds: Kind) -> list[Line]:
        return [line for line in self.lines if line.kind in kinds]

    def openings(self) -> list[tuple[Line, tuple[float, float]]]:
        """The first reference of each shot that has one, and the shot's span."""
        firsts = {line.shot_id: line for line in reversed(self.of("scene"))}
        return [(firsts[s["shot_id"]], (s["start"], s["end"])) for s in self.shots if s["shot_id"] in firsts]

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
            last = video.duration or math.inf
            shots = tables["shots"].select(["shot_id", "start", "end", "transition"]).to_pylist()
            frames = tables["frames"].select(["is_reference", "second", "description", "shot_id"]).to_pydict()
            lines = [
                Line("scene" if is_reference else "change", second, min(second + 1, last), text, shot_id)
                for is_reference, second, text, shot_id in zip(*frames.values(), strict=True)
            ]
            lines += [Line("transition", s["start"], s["start"], s["transition"] or "", s["shot_id"]) for s in shots]
            for row in tables["audio"].to_pylist():
                lines.append(
                    Line("speech" if row["kind"] == "speech" else "sound", row["start"], row["end"], row["text"])
                )
            lines += [Line("caption", row["start"], row["end"], row["text"]) for row in tables["captions"].to_pylist()]
            lines = sorted((line for line in lines if line.text.strip()), key=lambda x: (x.start, _KINDS.index(x.kind)))
            yield TimedText(video, lines, shots, tables["entities"].to_pylist())
