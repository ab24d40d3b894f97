"""The report of how well questions are answered without their videos."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kairos_datasets.bench.leakage.results import GroupLeakage, Leakage, LengthFit, QuotedBenchmark
from kairos_datasets.phrases import counted, percent
from kairos_datasets.report.chart import BLUE, GREY, INK, RED, WIDTH_INCHES, Chart, shortened
from kairos_datasets.report.content import Report, Section, Table, sample_lines, settings_text
from kairos_datasets.report.intervals import Estimate, interval_chart

_NOTE = (
    "Leakage is accuracy without the video minus chance, in points. Each benchmark is ranked by the solver that did "
    "best on it, which flatters a little. A model may find leaks that simple solvers miss."
)


class _Leak(NamedTuple):
    benchmark: str
    solver: str
    figures: GroupLeakage

    @property
    def interval_text(self) -> str:
        return "{:+.1f} to {:+.1f}".format(*self.figures["interval_pp"])

    @property
    def is_clear(self) -> bool:
        return self.figures["interval_pp"][0] > 0


def leakage_report(leakage: Leakage) -> Report:
    ranking = _ranking(leakage)
    largest = [leaks[0] for leaks in ranking]
    parts: list[Table | Chart] = []
    if ranking:
        parts += [_table(largest), _intervals(ranking, options_only=leakage["options_only"])]
    if leakage["fit"] or "quoted" in leakage:
        title = "Leakage against question length"
        parts.append(Chart("leakage-length", title, (WIDTH_INCHES, 4), lambda axes: _draw_lengths(axes, leakage)))
    finding = _finding(largest, options_only=leakage["options_only"])
    return Report(finding, [Section("Leakage", parts, _NOTE)], list(_method(leakage)))


def _ranking(leakage: Leakage) -> list[list[_Leak]]:
    """Each benchmark's leaks, with the largest first within it and among them."""
    leaks = [
        _Leak(benchmark, name, figures)
        for name, solver in leakage["solvers"].items()
        for benchmark, figures in solver["benchmarks"].items()
    ]
    by_benchmark: dict[str, list[_Leak]] = {}
    for leak in sorted(leaks, key=lambda leak: -leak.figures["leakage_pp"]):
        by_benchmark.setdefault(leak.benchmark, []).append(leak)
    return list(by_benchmark.values())


def _finding(largest: list[_Leak], *, options_only: bool) -> str:
    if not largest:
        return "No question could be scored."
    top = largest[0]
    withheld = "the video or the question" if options_only else "the video"
    figure = (
        f"without {withheld}, {top.solver} scores {top.figures['leakage_pp']:+.1f} points against chance "
        f"(95% interval {top.interval_text})."
    )
    if not top.is_clear:
        return f"The largest leak is within chance. On {top.benchmark}, {figure}"
    return f"{top.benchmark} leaks{' most' if len(largest) > 1 else ''}: {figure}"


def _table(largest: list[_Leak]) -> Table:
    rows = [
        [
            leak.benchmark,
            f"{leak.figures['leakage_pp']:+.1f}",
            leak.interval_text,
            leak.solver,
            percent(leak.figures["accuracy"]),
            percent(leak.figures["chance"]),
            f"{leak.figures['questions']:,}",
        ]
        for leak in largest
    ]
    return Table(["Benchmark", "Largest leak", "95% interval", "Solver", "Accuracy", "Chance", "Questions"], rows)


def _intervals(ranking: list[list[_Leak]], *, options_only: bool) -> Chart:
    estimates = []
    for leaks in ranking:
        for leak in leaks:
            label = leak.solver if len(ranking) == 1 else f"{shortened(leak.benchmark, 24)}: {leak.solver}"
            low, high = leak.figures["interval_pp"]
            estimates.append(Estimate(label, leak.figures["leakage_pp"], low, high, RED if leak.is_clear else GREY))
    title = "Accuracy from the options alone" if options_only else "Accuracy without the video"
    unit = "Points above chance, with 95% intervals (red if above 0)"
    return interval_chart("leakage", title, estimates, unit=unit, is_signed=True)


def _method(leakage: Leakage) -> Iterator[str]:
    shown = "only the options, not the question" if leakage["options_only"] else "the question and its options"
    yield f"Solvers of the leakage: {', '.join(leakage['solvers'])}. They saw {shown}. Samples are by benchmark."
    yield from sample_lines(leakage["stage"], leakage["left_out"], leakage["sample"], leakage["seed"])
    if leakage["not_multiple_choice"]:
        yield f"Left out: {counted(leakage['not_multiple_choice'], 'question')} without options or without an answer."
    if leakage["rotations"]:
        yield "Models were asked with each option in each position."
    for name, solver in leakage["solvers"].items():
        if "settings" in solver:
            yield settings_text(name, solver["settings"])
        if solver.get("failed"):
            yield f"Left out for {name}: {counted(solver['failed'], 'question')} whose call failed."
        if solver.get("unparsed"):
            yield f"Counted as wrong for {name}: the {percent(solver['unparsed'])} of replies that chose no option."
    if "quoted" in leakage:
        yield leakage["quoted"]["source"] + "."


def _draw_lengths(axes: Axes, leakage: Leakage) -> None:
    """The dots bear numbers, since names beside them would run into each other."""
    key = _draw_benchmarks(axes, leakage["benchmarks"], leakage["fit"], BLUE, first_number=1)
    key.insert(0, _key_line(f"With {shortened(leakage['solver'], 24)}", BLUE))
    if "quoted" in leakage:
        quoted = leakage["quoted"]
        first_number = len(key)
        key.append(_key_line("The paper, with Gemini-3.1-Pro", INK))
        key += _draw_benchmarks(axes, quoted["benchmarks"], quoted["fit"], INK, first_number=first_number)
    axes.set(xlabel="Mean words in a question with its options", ylabel="Points above chance", xmargin=0.1, ymargin=0.1)
    axes.legend(handles=key, fontsize=7, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


def _key_line(label: str, colour: str | None = None) -> Line2D:
    return Line2D([], [], label=label, linestyle="", marker="o" if colour else "", color=colour)


def _draw_benchmarks(
    axes: Axes,
    benchmarks: Mapping[str, GroupLeakage | QuotedBenchmark],
    fit: LengthFit | None,
    colour: str,
    *,
    first_number: int,
) -> list[Line2D]:
    """A dot for each benchmark, and the line that was fitted through them. Returns the key to the numbers."""
    words = [figures["mean_words"] for figures in benchmarks.values()]
    points = [figures["leakage_pp"] for figures in benchmarks.values()]
    if fit:
        ends = np.array([min(words), max(words)])
        axes.plot(ends, fit["intercept_pp"] + fit["pp_per_word"] * ends, "--", color=colour, linewidth=1, zorder=1)
    axes.scatter(words, points, 120, color=colour, edgecolors="white")
    key = []
    for number, (name, x, y) in enumerate(zip(benchmarks, words, points, strict=True), first_number):
        axes.text(x, y, str(number), color="white", fontsize=6.5, ha="center", va="center_baseline")
        key.append(_key_line(f"{number}  {shortened(name, 24)}"))
    return key
