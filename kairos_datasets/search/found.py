"""What a search gives, and how its frames are picked from scores."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kairos_datasets.corpus.arrays import Floats

COSTS = ("frames_decoded", "detector_calls", "flops", "time_s")
_WIDEST_GAP_S = 10


class Round(NamedTuple):
    distribution: list[float]
    """For each second, its chance of being drawn."""
    seconds: list[int]
    scores: list[float]


@dataclass
class Found:
    seconds: list[float]
    """The chosen times, ascending."""
    cost: dict[str, float] = field(default_factory=lambda: dict.fromkeys(COSTS, 0))
    scores: list[float] = field(default_factory=list, repr=False)
    """For each second of the video; empty for ``uniform``."""
    rounds: list[Round] = field(default_factory=list, repr=False)
    objects: dict[str, float | None] = field(default_factory=dict)
    """Each target, and the second at which it was verified."""

    def plot(
        self, path: str | os.PathLike[str], title: str = "Search", marks: list[tuple[float, float]] | None = None
    ) -> None:
        """Draw the distribution round by round, as PNG or SVG. ``marks`` are spans to shade."""
        from kairos_datasets.search.plot import plot

        plot(self, Path(path).expanduser(), title, marks or [])


def best_moments(scores: Floats, count: int) -> list[int]:
    """The best seconds, best first, none near a better one while any other is left."""
    gap = min(_WIDEST_GAP_S, len(scores) / (1.5 * count))
    order, chosen = np.argsort(-scores, kind="stable").tolist(), dict[int, None]()
    is_near = np.zeros(len(scores), bool)
    for second in order:
        if len(chosen) < count and not is_near[second]:
            chosen[second] = None
            is_near[max(0, int(np.floor(second - gap)) + 1) : int(np.ceil(second + gap))] = True
    return list(chosen | dict.fromkeys(order))[:count]
