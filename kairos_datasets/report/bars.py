"""Charts of counts, as horizontal bars."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from kairos_datasets.report.chart import BLUE, WIDTH_INCHES, Chart, shortened

_MOST_BARS = 40


class Bar(NamedTuple):
    label: str
    length: int
    colour: str = BLUE


def longest_first(bars: Sequence[Bar]) -> list[Bar]:
    return sorted(bars, key=lambda bar: -bar.length)


def bar_chart(name: str, title: str, bars: Sequence[Bar], *, unit: str, key: Mapping[str, str] = {}) -> Chart:
    """``key`` has the colours that need explaining, by their meaning."""
    shown = bars[:_MOST_BARS]
    if len(bars) > _MOST_BARS:
        title += f": the largest {_MOST_BARS} of {len(bars)}"
    colours = {bar.colour for bar in shown}
    legend = [Patch(color=colour, label=meaning) for meaning, colour in key.items() if colour in colours]

    def draw(axes: Axes) -> None:
        positions = range(len(shown))
        drawn = axes.barh(positions, [bar.length for bar in shown], color=[bar.colour for bar in shown], height=0.72)
        axes.bar_label(drawn, fmt="{:,.0f}", padding=3, fontsize=8)
        axes.set_yticks(positions, [shortened(bar.label) for bar in shown], fontsize=8)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xticks=[], xmargin=0.12, xlabel=unit)
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)
        if legend:
            axes.legend(handles=legend, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, handlelength=1)

    return Chart(name, title, (WIDTH_INCHES, 0.8 + 0.2 * max(len(shown), len(legend))), draw)
