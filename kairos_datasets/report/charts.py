"""The paper's figures of taxonomy, lengths and questions, drawn for any corpus."""

import colorsys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from kairos_datasets.report.chart import BLUE, GREY, WIDTH_INCHES, Chart, shortened
from kairos_datasets.schema.taxonomy import DOMAIN_SLUGS
from kairos_datasets.stats.results import UNKNOWN, Bin, Distribution, DomainStats, QuestionStats, Stats

_PALETTE = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#76b7b2", "#c9a227"),
    *("#b07aa1", "#e87d96", "#9c755f", "#5f5aa2", "#8cb33e", "#2f8f9d"),
)
_DOMAIN_COLOURS = dict(zip(DOMAIN_SLUGS, [*_PALETTE, GREY], strict=True))
_UNKNOWN_COLOUR = "#eceff2"
_MOST_BARS = 40
# The labels of narrower wedges would run into each other.
_MOST_RING_LABELS = 70


class _Bar(NamedTuple):
    label: str
    length: int
    colour: str


def stats_charts(stats: Stats) -> Iterator[Chart]:
    """Every chart for which the corpus has data."""
    yield from _taxonomy_charts(stats["domains"])
    yield from _length_charts(stats)
    yield from _question_charts(stats["questions"])


def _taxonomy_charts(domains: Mapping[str, DomainStats]) -> Iterator[Chart]:
    title = "Videos by domain and category"
    yield Chart("taxonomy", "Taxonomy", title, (WIDTH_INCHES, 5.2), lambda axes: _draw_rings(axes, domains))
    categories = []
    scenarios = []
    for slug, domain in domains.items():
        colour = _DOMAIN_COLOURS[slug]
        for category_name, category in domain["categories"].items():
            categories.append(_Bar(category_name, category["videos"], colour))
            scenarios += [_Bar(name, totals["videos"], colour) for name, totals in category["scenarios"].items()]
    for name, bars in (("categories", categories), ("scenarios", scenarios)):
        labelled = [bar for bar in bars if bar.label != UNKNOWN]
        if labelled:
            yield _bar_chart(name, "Taxonomy", f"{name.capitalize()}, in videos", _longest_first(labelled))


def _length_charts(stats: Stats) -> Iterator[Chart]:
    shots = stats["shots"]
    if stats["duration"]["count"]:
        yield _histogram("duration", "Video length", stats["duration"], unit="Minutes", unit_size=60)
    if shots["per_video"]["count"]:
        yield _histogram("shots-per-video", "Shots a video", shots["per_video"], unit="Shots")
    if shots["length"]["count"]:
        yield _histogram("shot-length", "Shot length", shots["length"], unit="Seconds")


def _question_charts(questions: QuestionStats) -> Iterator[Chart]:
    for axis in ("tiers", "samplers", "capabilities", "benchmarks"):
        bars = [_Bar(name, totals["count"], BLUE) for name, totals in questions[axis].items()]
        if all(bar.label == UNKNOWN for bar in bars):
            continue
        # Tiers have an order of their own.
        if axis != "tiers":
            bars = _longest_first(bars)
        yield _bar_chart(f"question-{axis}", "Questions", f"{axis.capitalize()}, in questions", bars)


def _draw_rings(axes: Axes, domains: Mapping[str, DomainStats]) -> None:
    """The domains inside, and their categories around them."""
    total = sum(domain["videos"] for domain in domains.values())
    ring: dict[str, Any] = {
        "startangle": 90,
        "counterclock": False,
        "wedgeprops": {"width": 0.36, "edgecolor": "white", "linewidth": 0.8},
    }
    domain_counts = [domain["videos"] for domain in domains.values()]
    axes.pie(domain_counts, radius=0.64, colors=[_DOMAIN_COLOURS[slug] for slug in domains], **ring)

    counts = []
    labels = []
    colours = []
    for slug, domain in domains.items():
        for number, (name, category) in enumerate(domain["categories"].items()):
            has_label = name != UNKNOWN and category["videos"] >= total / _MOST_RING_LABELS
            counts.append(category["videos"])
            labels.append(shortened(name, 26) if has_label else "")
            colours.append(_UNKNOWN_COLOUR if name == UNKNOWN else _tint(_DOMAIN_COLOURS[slug], number))
    axes.pie(
        counts,
        labels=labels,
        colors=colours,
        rotatelabels=True,
        labeldistance=1.02,
        textprops={"fontsize": 6.5},
        **ring,
    )

    axes.text(0, 0, f"{total:,}\nvideos", ha="center", va="center", fontweight="bold")
    axes.set(xlim=(-1.75, 1.75), ylim=(-1.75, 1.75))
    legend = []
    for slug, domain in domains.items():
        legend.append(Patch(color=_DOMAIN_COLOURS[slug], label=f"{slug} {domain['videos'] / total:.0%}"))
    axes.legend(handles=legend, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1)
    # Turned labels report boxes that would shrink the rings.
    for text in axes.texts:
        text.set_in_layout(False)


def _tint(colour: str, number: int) -> str:
    """One of five lighter shades, so that neighbours differ."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*mpl.colors.to_rgb(colour))
    lightness += (1 - lightness) * (0.2 + 0.14 * (number % 5))
    return mpl.colors.to_hex(colorsys.hls_to_rgb(hue, lightness, saturation))


def _longest_first(bars: list[_Bar]) -> list[_Bar]:
    return sorted(bars, key=lambda bar: -bar.length)


def _bar_chart(name: str, section: str, title: str, bars: list[_Bar]) -> Chart:
    shown = bars[:_MOST_BARS]
    if len(bars) > _MOST_BARS:
        title += f": the largest {_MOST_BARS} of {len(bars)}"

    def draw(axes: Axes) -> None:
        positions = range(len(shown))
        drawn = axes.barh(positions, [bar.length for bar in shown], color=[bar.colour for bar in shown], height=0.72)
        axes.bar_label(drawn, fmt="{:,.0f}", padding=3, fontsize=8)
        axes.set_yticks(positions, [shortened(bar.label) for bar in shown], fontsize=8)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xticks=[], xmargin=0.12)
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)

    return Chart(name, section, title, (WIDTH_INCHES, 0.6 + 0.2 * len(shown)), draw)


def _histogram(name: str, title: str, distribution: Distribution, *, unit: str, unit_size: int = 1) -> Chart:
    bins = distribution["histogram"] or []
    median = (distribution["median"] or 0) / unit_size
    mean = (distribution["mean"] or 0) / unit_size
    if distribution["unknown"]:
        title += f" ({distribution['unknown']:,} unknown)"

    def draw(axes: Axes) -> None:
        # The bins differ in width, so each is named rather than drawn to scale.
        labels = [_bin_label(bin, unit_size) for bin in bins]
        axes.bar(labels, [bin["count"] for bin in bins], color=BLUE, width=0.85)
        axes.set_xlabel(f"{unit}; median {median:,.1f}, mean {mean:,.1f}")
        axes.tick_params("x", labelsize=7.5, length=0)
        axes.yaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}"))

    return Chart(name, "Lengths", title, (WIDTH_INCHES, 2.8), draw)


def _bin_label(bin: Bin, unit_size: int) -> str:
    start = bin["from"] / unit_size
    if bin["to"] is None:
        return f"{start:g}+"
    return f"{start:g}\N{EN DASH}{bin['to'] / unit_size:g}"
