"""The paper's figures of taxonomy and lengths, drawn for any corpus."""

import colorsys
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from kairos_datasets.report.bars import Bar, bar_chart, longest_first
from kairos_datasets.report.chart import BLUE, GREY, PALETTE, WIDTH_INCHES, Chart, shortened
from kairos_datasets.schema.taxonomy import DOMAIN_SLUGS, UNLABELED
from kairos_datasets.stats.results import UNKNOWN, Bin, Distribution, DomainStats, Stats

_DOMAIN_COLOURS = dict(zip(DOMAIN_SLUGS, [*PALETTE, GREY], strict=True))
_UNKNOWN_COLOUR = "#eceff2"
# The labels of narrower wedges would run into each other.
_MOST_RING_LABELS = 70


def taxonomy_charts(stats: Stats) -> Iterator[Chart]:
    domains = stats["domains"]
    if domains.keys() != {UNLABELED}:
        title = "Videos by domain and category"
        yield Chart("taxonomy", title, (WIDTH_INCHES, 5.2), lambda axes: _draw_rings(axes, domains))
    categories = []
    scenarios = []
    for slug, domain in domains.items():
        colour = _DOMAIN_COLOURS[slug]
        for category_name, category in domain["categories"].items():
            categories.append(Bar(category_name, category["videos"], colour))
            scenarios += [Bar(name, totals["videos"], colour) for name, totals in category["scenarios"].items()]
    for name, bars in (("categories", categories), ("scenarios", scenarios)):
        labelled = [bar for bar in bars if bar.label != UNKNOWN]
        unlabelled = stats["videos"] - sum(bar.length for bar in labelled)
        unit = f"Videos. Not shown: {unlabelled:,} without this label." if unlabelled else "Videos"
        if labelled:
            yield bar_chart(name, name.capitalize(), longest_first(labelled), unit=unit, key=_DOMAIN_COLOURS)
    platforms = [Bar(name, totals["videos"]) for name, totals in stats["platforms"].items()]
    yield bar_chart("platforms", "Platforms", platforms, unit="Videos")


def length_charts(stats: Stats) -> Iterator[Chart]:
    shots = stats["shots"]
    if stats["duration"]["count"]:
        yield _histogram("duration", "Video length", stats["duration"], counts="Videos", unit="Minutes", unit_size=60)
    if shots["per_video"]["count"]:
        yield _histogram("shots-per-video", "Shots a video", shots["per_video"], counts="Videos", unit="Shots")
    if shots["length"]["count"]:
        yield _histogram("shot-length", "Shot length", shots["length"], counts="Shots", unit="Seconds")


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
    if _UNKNOWN_COLOUR in colours:
        legend.append(Patch(color=_UNKNOWN_COLOUR, label="no category"))
    axes.legend(handles=legend, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1)
    # Turned labels report boxes that would shrink the rings.
    for text in axes.texts:
        text.set_in_layout(False)


def _tint(colour: str, number: int) -> str:
    """One of five lighter shades, so that neighbours differ."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*mpl.colors.to_rgb(colour))
    lightness += (1 - lightness) * (0.2 + 0.14 * (number % 5))
    return mpl.colors.to_hex(colorsys.hls_to_rgb(hue, lightness, saturation))


def _histogram(
    name: str, title: str, distribution: Distribution, *, counts: str, unit: str, unit_size: int = 1
) -> Chart:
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
        axes.set_ylabel(counts)
        axes.tick_params("x", labelsize=7, length=0)
        axes.yaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}"))

    return Chart(name, title, (WIDTH_INCHES, 2.8), draw)


def _bin_label(bin: Bin, unit_size: int) -> str:
    start = bin["from"] / unit_size
    if bin["to"] is None:
        return f"{start:g}+"
    return f"{start:g}\N{EN DASH}{bin['to'] / unit_size:g}"
