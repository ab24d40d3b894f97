"""A picture of one search."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from kairos_datasets.atomic import replacing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.report.chart import Chart

_MOST_ROUNDS = 12
_LONGEST_TITLE = 90
_ORANGE = "#f28e2b"
_PALE_BLUE = "#9bbbdc"
_BLUE = "#3b6ea8"
_BLACK = "#222a33"
_RED = "#e15759"


@dataclass(frozen=True, kw_only=True)
class SearchPlot:
    """A row for each round, from the top, and a last row for the scores. Time runs to the right."""

    distributions: Sequence[Sequence[float]]
    """For each round, every second's chance of being drawn."""
    looked_at: Sequence[Sequence[int]]
    """For each round, the seconds that were drawn."""
    scores: Sequence[float]
    chosen: Sequence[float]
    shaded: Sequence[tuple[float, float]]

    def save(self, path: Path, title: str) -> None:
        file_format = path.suffix.lower().removeprefix(".")
        if file_format not in ("png", "svg"):
            raise InvalidInput(f"A plot's name must end in .png or .svg, unlike {path}.")
        size_inches = (8, 2 + 0.45 * len(self._shown_rounds()))
        title = textwrap.shorten(title, _LONGEST_TITLE, placeholder="…")
        chart = Chart("search", title, size_inches, self._draw)
        with replacing(path) as temporary:
            temporary.write_bytes(chart.render([file_format])[file_format])

    def _shown_rounds(self) -> list[int]:
        """All the rounds, or evenly spaced ones if there are many."""
        count = len(self.distributions)
        spaced = np.linspace(0, count - 1, min(count, _MOST_ROUNDS))
        return sorted({round(number) for number in spaced.tolist()})

    def _draw(self, axes: Axes) -> None:
        for number, (start, end) in enumerate(self.shaded):
            axes.axvspan(start, end, color=_ORANGE, alpha=0.3, label=None if number else "Evidence")

        shown_rounds = self._shown_rounds()
        for row, number in enumerate(shown_rounds):
            _draw_curve(axes, row, self.distributions[number], _PALE_BLUE)
            seconds = self.looked_at[number]
            axes.plot(seconds, [-row] * len(seconds), "|", color=_BLACK, ms=5, label=None if row else "Looked at")

        last_row = len(shown_rounds)
        if self.scores:
            _draw_curve(axes, last_row, self.scores, _BLUE)
        axes.plot(self.chosen, [-last_row - 0.1] * len(self.chosen), "^", color=_RED, ms=5, label="Chosen")

        row_names = [f"Round {number + 1}" for number in shown_rounds] + ["Scores"]
        axes.set_yticks(0.3 - np.arange(len(row_names)), row_names)
        axes.set(xlabel="Seconds", ylim=(-last_row - 0.3, 1))
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3)


def _draw_curve(axes: Axes, row: int, values: Sequence[float], colour: str) -> None:
    heights = np.array(values) - min(0, *values)
    heights = 0.8 * heights / (heights.max() or 1)
    axes.fill_between(range(len(values)), -row, heights - row, color=colour, lw=0, step="mid")
