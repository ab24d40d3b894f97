"""Charts of estimates with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from kairos_datasets.report.chart import BLUE, INK, WIDTH_INCHES, Chart, shortened


class Estimate(NamedTuple):
    label: str
    value: float
    low: float
    high: float
    colour: str = BLUE


def interval_chart(name: str, title: str, estimates: Sequence[Estimate], *, unit: str, is_signed: bool) -> Chart:
    def draw(axes: Axes) -> None:
        for position, estimate in enumerate(estimates):
            axes.plot([estimate.low, estimate.high], [position, position], color=estimate.colour)
            axes.plot(estimate.value, position, "o", color=estimate.colour, markersize=4)
        values = [f"{estimate.value:+.1f}" if is_signed else f"{estimate.value:.1f}" for estimate in estimates]
        value_column = axes.secondary_yaxis("right")
        value_column.set_yticks(range(len(estimates)), values, fontsize=8)
        value_column.tick_params(length=0)
        if is_signed:
            axes.axvline(0, color=INK, linewidth=0.7)
        axes.set_yticks(range(len(estimates)), [shortened(estimate.label, 48) for estimate in estimates], fontsize=8)
        axes.set(ylim=(len(estimates) - 0.4, -0.6), xlabel=unit)

    return Chart(name, title, (WIDTH_INCHES, 1 + 0.22 * len(estimates)), draw)
