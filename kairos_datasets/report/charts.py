"""The paper's figures, drawn for any corpus."""

import colorsys
import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from kairos_datasets.schema.taxonomy import DOMAIN_SLUGS

Figures = Mapping[str, Any]
_BLUE, _GREY, _INK = "#3b6ea8", "#9aa3ad", "#222a33"
_PALETTE = "#4e79a7 #f28e2b #59a14f #e15759 #76b7b2 #c9a227 #b07aa1 #e87d96 #9c755f #5f5aa2 #8cb33e #2f8f9d".split()  # noqa: SIM905
COLOURS = dict(zip(DOMAIN_SLUGS, [*_PALETTE, _GREY], strict=True))
_MOST_BARS = 40
_STYLE: dict[Any, Any] = {
    # A dollar sign in a label is not mathematics.
    "text.parse_math": False,
    "font.size": 9,
    "svg.hashsalt": "kairos",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), _INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), _GREY),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
}


class Chart(NamedTuple):
    name: str
    section: str
    title: str
    size_inches: tuple[float, float]
    draw: Callable[[Axes], None]

    def render(self, format: str, note: str = "") -> bytes:
        with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            figure = Figure(self.size_inches, layout="constrained")
            self.draw(figure.add_subplot())
            figure.suptitle(self.title + note, x=0.01, ha="left", fontweight="bold", fontsize=10)
            figure.savefig(
                buffer := io.BytesIO(), format=format, dpi=200, metadata={"Date": None} if format == "svg" else {}
            )
        return buffer.getvalue()


def charts(stats: Figures, leakage: Figures | None) -> Iterator[Chart]:
    """Every chart for which the corpus has data."""
    domains = stats["domains"]
    categories = [(name, group, slug) for slug in domains for name, group in domains[slug]["categories"].items()]
    yield Chart("taxonomy", "Taxonomy", "Videos by domain and category", (6.4, 5.2), lambda axes: _rings(axes, domains))
    scenarios = [
        (name, group, slug) for _, category, slug in categories for name, group in category["scenarios"].items()
    ]
    for name, groups in (("categories", categories), ("scenarios", scenarios)):
        if bars := [(label, group["videos"], COLOURS[slug]) for label, group, slug in groups if label != "unknown"]:
            yield _bars(name, "Taxonomy", f"{name.capitalize()}, in videos", sorted(bars, key=lambda bar: -bar[1]))
    for name, title, spread, unit, scale in (
        ("duration", "Video length", stats["duration"], "Minutes", 60),
        ("shots-per-video", "Shots a video", stats["shots"]["per_video"], "Shots", 1),
        ("shot-length", "Shot length", stats["shots"]["length"], "Seconds", 1),
    ):
        if spread["count"]:
            yield _histogram(name, title, spread, unit, scale)
    for axis in ("tiers", "samplers", "capabilities", "benchmarks"):
        bars = [(name, group["count"], _BLUE) for name, group in stats["questions"][axis].items()]
        if [name for name, *_ in bars if name != "unknown"]:
            yield _bars(
                f"question-{axis}",
                "Questions",
                f"{axis.capitalize()}, in questions",
                bars if axis == "tiers" else sorted(bars, key=lambda bar: -bar[1]),
            )
    if leakage:
        rows = [
            (solver if len(leakage["benchmarks"]) == 1 else f"{_short(name, 24)}: {solver}", result["benchmarks"][name])
            for name in list(leakage["benchmarks"])[:10]
            for solver, result in leakage["solvers"].items()
            if name in result["benchmarks"]
        ]
        title = "Accuracy without the video, above chance"
        yield Chart("leakage", "Leakage", title, (6.4, 1 + 0.22 * len(rows)), lambda axes: _intervals(axes, rows))
        if leakage["fit"] or "quoted" in leakage:
            yield Chart(
                "leakage-length",
                "Leakage",
                "Leakage against question length",
                (6.4, 4),
                lambda axes: _against_length(axes, leakage),
            )


def _short(label: str, length: int = 36) -> str:
    label = "".join(filter(str.isprintable, " ".join(label.split())))
    return label if len(label) <= length else label[: length - 1] + "…"


def _rings(axes: Axes, domains: Figures) -> None:
    total = sum(group["videos"] for group in domains.values())
    wedge = {"width": 0.36, "edgecolor": "white", "linewidth": 0.8}
    shared: dict[str, Any] = {"startangle": 90, "counterclock": False, "wedgeprops": wedge}
    axes.pie(
        [group["videos"] for group in domains.values()],
        radius=0.64,
        colors=[COLOURS[slug] for slug in domains],
        **shared,
    )
    outer = [
        (name, c["videos"], _lighter(COLOURS[slug], n))
        for slug in domains
        for n, (name, c) in enumerate(domains[slug]["categories"].items())
    ]
    labels = [_short(name, 26) if count >= total / 70 and name != "unknown" else "" for name, count, _ in outer]
    colours = [colour if name != "unknown" else "#eceff2" for name, _, colour in outer]
    axes.pie(
        [count for _, count, _ in outer],
        labels=labels,
        colors=colours,
        rotatelabels=True,
        labeldistance=1.02,
        textprops={"fontsize": 6.5},
        **shared,
    )
    axes.text(0, 0, f"{total:,}\nvideos", ha="center", va="center", fontweight="bold")
    axes.set(xlim=(-1.75, 1.75), ylim=(-1.75, 1.75))
    handles = [
        Patch(color=COLOURS[slug], label=f"{slug} {group['videos'] / total:.0%}") for slug, group in domains.items()
    ]
    axes.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1)
    # Turned labels report boxes that would shrink the rings.
    for text in axes.texts:
        text.set_in_layout(False)


def _lighter(colour: str, step: int) -> tuple[float, float, float]:
    hue, lightness, saturation = colorsys.rgb_to_hls(*mpl.colors.to_rgb(colour))
    return colorsys.hls_to_rgb(hue, lightness + (1 - lightness) * (0.2 + 0.14 * (step % 5)), saturation)


def _bars(name: str, section: str, title: str, bars: list[tuple[str, int, str]]) -> Chart:
    shown = bars[:_MOST_BARS]

    def draw(axes: Axes) -> None:
        labels, counts, colours = zip(*shown, strict=True)
        axes.bar_label(
            axes.barh(range(len(shown)), counts, color=colours, height=0.72), fmt="{:,.0f}", padding=3, fontsize=8
        )
        axes.set_yticks(range(len(shown)), list(map(_short, labels)), fontsize=8)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xticks=[], xmargin=0.12)
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)

    more = f": the largest {_MOST_BARS} of {len(bars)}" if len(bars) > _MOST_BARS else ""
    return Chart(name, section, title + more, (6.4, 0.6 + 0.2 * len(shown)), draw)


def _histogram(name: str, title: str, spread: Figures, unit: str, scale: int) -> Chart:
    bins = spread["histogram"]

    def draw(axes: Axes) -> None:
        # The bins differ in width, so each is named rather than drawn to scale.
        labels = [f"{b['from'] / scale:g}" + (f"\u2013{b['to'] / scale:g}" if b["to"] else "+") for b in bins]
        axes.bar(labels, [b["count"] for b in bins], color=_BLUE, width=0.85)
        axes.set_xlabel(f"{unit}; median {spread['median'] / scale:,.1f}, mean {spread['mean'] / scale:,.1f}")
        axes.tick_params("x", labelsize=7.5, length=0)
        axes.yaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}"))

    return Chart(
        name, "Lengths", title + (f" ({spread['unknown']:,} unknown)" if spread["unknown"] else ""), (6.4, 2.8), draw
    )


def _intervals(axes: Axes, rows: list[tuple[str, Figures]]) -> None:
    for place, (_, row) in enumerate(rows):
        colour = COLOURS[DOMAIN_SLUGS[3]] if row["interval_pp"][0] > 0 else _GREY
        axes.plot(row["interval_pp"], [place, place], color=colour)
        axes.plot(row["leakage_pp"], place, "o", color=colour, markersize=4)
    axes.axvline(0, color=_INK, linewidth=0.7)
    axes.set_yticks(range(len(rows)), [_short(label, 48) for label, _ in rows], fontsize=8)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Points, with 95% intervals; red where those lie above 0")


def _against_length(axes: Axes, leakage: Figures) -> None:
    series = [(leakage, f"Measured, with {_short(leakage['solver'])}", _BLUE)]
    if "quoted" in leakage:
        series.append((leakage["quoted"], "Quoted from the paper, with Gemini-3.1-Pro", _GREY))
    for result, label, colour in series:
        words, points = np.array([(row["mean_words"], row["leakage_pp"]) for row in result["benchmarks"].values()]).T
        axes.scatter(words, points, color=colour, label=label)
        for number, (name, *place) in enumerate(zip(result["benchmarks"], words, points, strict=True)):
            axes.annotate(
                _short(name, 20),
                (place[0], place[1]),
                (5, -8 if number % 2 else 3),
                textcoords="offset points",
                fontsize=7,
                color=colour,
            )
        if fit := result["fit"]:
            ends = np.array([words.min(), words.max()])
            axes.plot(ends, fit["intercept_pp"] + fit["pp_per_word"] * ends, "--", color=colour, linewidth=1)
    axes.set(xlabel="Mean words in a question with its options", ylabel="Points above chance", xmargin=0.15)
    axes.legend(fontsize=8, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
