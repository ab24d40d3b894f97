"""Charts of how well questions are answered without their videos."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kairos_datasets.report.chart import BLUE, GREY, INK, RED, WIDTH_INCHES, Chart, shortened

# A result of ``Corpus.leakage``, or a part of one.
LeakageFigures = Mapping[str, Any]
_MOST_BENCHMARKS = 10


class _Estimate(NamedTuple):
    """One solver's leakage on one benchmark, in points."""

    label: str
    leakage: float
    low: float
    high: float


def leakage_charts(leakage: LeakageFigures) -> Iterator[Chart]:
    estimates = list(_estimates(leakage))
    yield Chart(
        "leakage",
        "Leakage",
        "Accuracy without the video, above chance",
        (WIDTH_INCHES, 1 + 0.22 * len(estimates)),
        lambda axes: _draw_intervals(axes, estimates),
    )
    if leakage["fit"] or "quoted" in leakage:
        yield Chart(
            "leakage-length",
            "Leakage",
            "Leakage against question length",
            (WIDTH_INCHES, 4),
            lambda axes: _draw_against_length(axes, leakage),
        )


def _estimates(leakage: LeakageFigures) -> Iterator[_Estimate]:
    benchmarks = list(leakage["benchmarks"])
    for benchmark in benchmarks[:_MOST_BENCHMARKS]:
        for solver, result in leakage["solvers"].items():
            figures = result["benchmarks"].get(benchmark)
            if figures is None:
                continue
            label = solver if len(benchmarks) == 1 else f"{shortened(benchmark, 24)}: {solver}"
            low, high = figures["interval_pp"]
            yield _Estimate(label, figures["leakage_pp"], low, high)


def _draw_intervals(axes: Axes, estimates: list[_Estimate]) -> None:
    for position, estimate in enumerate(estimates):
        colour = RED if estimate.low > 0 else GREY
        axes.plot([estimate.low, estimate.high], [position, position], color=colour)
        axes.plot(estimate.leakage, position, "o", color=colour, markersize=4)
    axes.axvline(0, color=INK, linewidth=0.7)
    axes.set_yticks(range(len(estimates)), [shortened(estimate.label, 48) for estimate in estimates], fontsize=8)
    axes.set(ylim=(len(estimates) - 0.4, -0.6), xlabel="Points, with 95% intervals; red where those lie above 0")


def _draw_against_length(axes: Axes, leakage: LeakageFigures) -> None:
    _draw_benchmarks(axes, leakage, f"Measured, with {shortened(leakage['solver'])}", BLUE)
    if "quoted" in leakage:
        _draw_benchmarks(axes, leakage["quoted"], "Quoted from the paper, with Gemini-3.1-Pro", GREY)
    axes.set(xlabel="Mean words in a question with its options", ylabel="Points above chance", xmargin=0.15)
    axes.legend(fontsize=8, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def _draw_benchmarks(axes: Axes, result: LeakageFigures, label: str, colour: str) -> None:
    """A named dot for each benchmark, and the line that was fitted through them."""
    benchmarks = result["benchmarks"]
    words = [figures["mean_words"] for figures in benchmarks.values()]
    points = [figures["leakage_pp"] for figures in benchmarks.values()]
    axes.scatter(words, points, color=colour, label=label)
    for number, name in enumerate(benchmarks):
        # Names go above and below their dots in turn, so that fewer collide.
        offset = (5, -8) if number % 2 else (5, 3)
        dot = (words[number], points[number])
        axes.annotate(shortened(name, 20), dot, offset, textcoords="offset points", fontsize=7, color=colour)
    fit = result["fit"]
    if fit:
        ends = np.array([min(words), max(words)])
        axes.plot(ends, fit["intercept_pp"] + fit["pp_per_word"] * ends, "--", color=colour, linewidth=1)
