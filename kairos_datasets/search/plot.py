"""A picture of one search."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from kairos_datasets.atomic import replacing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.report.charts import Chart
from kairos_datasets.search.found import Found

_MOST_ROUNDS = 12


def plot(found: Found, path: Path, title: str, marks: Sequence[tuple[float, float]]) -> None:
    if (format := path.suffix.lower()[1:]) not in ("png", "svg"):
        raise InvalidInput(f"A plot's name must end in .png or .svg, unlike {path}.")
    shown = np.unique(np.linspace(0, len(found.rounds) - 1, min(len(found.rounds), _MOST_ROUNDS)).round()).astype(int)

    def draw(axes: Axes) -> None:
        def ridge(row: int, values: Sequence[float], colour: str) -> None:
            heights = np.array(values) - min(0, *values)
            axes.fill_between(
                range(len(values)), -row, 0.8 * heights / (heights.max() or 1) - row, color=colour, lw=0, step="mid"
            )

        for number, (start, end) in enumerate(marks):
            axes.axvspan(start, end, color="#f28e2b", alpha=0.3, label=None if number else "Evidence")
        for row, number in enumerate(shown):
            ridge(row, (each := found.rounds[number]).distribution, "#9bbbdc")
            axes.plot(
                each.seconds, [-row] * len(each.seconds), "|", color="#222a33", ms=5, label=None if row else "Looked at"
            )
        if found.scores:
            ridge(len(shown), found.scores, "#3b6ea8")
        axes.plot(found.seconds, [-len(shown) - 0.1] * len(found.seconds), "^", color="#e15759", ms=5, label="Chosen")
        names = [*(f"Round {number + 1}" for number in shown), "Scores"]
        axes.set_yticks(0.3 - np.arange(len(names)), names)
        axes.set(xlabel="Seconds", ylim=(-len(shown) - 0.3, 1))
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3)

    chart = Chart("search", "", textwrap.shorten(title, 90, placeholder="…"), (8, 2 + 0.45 * len(shown)), draw)
    with replacing(path) as temporary:
        temporary.write_bytes(chart.render(format))
