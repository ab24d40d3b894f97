"""Commands that show what a corpus is like: statistics, leakage and the browser."""

import json
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.options import Benchmark, Concurrency, Effort, MaxTokens, StageOption
from kairos_datasets.cli.printing import (
    counted,
    heading,
    number,
    percent,
    say,
    say_left_out,
    say_settings,
    say_usage,
    table,
)
from kairos_datasets.cli.stats_text import show_stats

Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts, which works offline.")
]
Charts = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the charts as SVG and PNG.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.", show_default=False)]
Launch = Annotated[bool, typer.Option("--open/--no-open", help="Open the page in your browser.")]
_COLUMNS = ["Questions", "Chance", "Accuracy", "Leakage", "95% interval"]


@command("stats")
def stats(
    selected: Selected,
    full: Annotated[
        bool, typer.Option("--full", help="Add all taxonomy levels, histograms and question axes.")
    ] = False,
    report: Report = None,
    charts: Charts = None,
) -> Result:
    """Count videos, hours, shots, words, entities and questions."""
    corpus = selected.open()
    figures = corpus.report(report, charts=charts) if report or charts else corpus.stats()

    def show() -> None:
        show_stats(figures, full=full)
        _say_written(report, charts)

    return Result(figures, show)


@command("leakage")
def leakage(
    selected: Selected,
    solver: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A model such as openai:MODEL, or classifier, longest, shortest, position, overlap or central. "
            "Repeat it for several. Default: those six.",
        ),
    ] = None,
    sample: Annotated[str, typer.Option(metavar="N|all", help="Questions from each benchmark.")] = "500",
    seed: int = 42,
    benchmark: Benchmark = None,
    stage: StageOption = "kept",
    options_only: Annotated[bool, typer.Option("--options-only", help="Withhold the question too.")] = False,
    rotations: Annotated[bool, typer.Option("--rotations", help="Ask a model with each option in each place.")] = False,
    quoted: Annotated[bool, typer.Option("--quoted", help="Also show the paper's results.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Add domains, tiers, capabilities and samplers.")] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Write the questions answered blind.")
    ] = None,
    concurrency: Concurrency = 8,
    max_tokens: MaxTokens = 2048,
    effort: Effort = None,
    report: Report = None,
    charts: Charts = None,
) -> Result:
    """Measure how well the questions can be answered without the videos."""
    corpus = selected.open()
    found = corpus.leakage(
        solver,
        sample=sample,
        stage=stage,
        seed=seed,
        benchmark=benchmark,
        options_only=options_only,
        rotations=rotations,
        quoted=quoted,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
    )
    if export:
        lines = (row | {"solver": name} for name, result in found["solvers"].items() for row in result["leaking"])
        export.write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")
    if report or charts:
        corpus.report(report, charts=charts, leakage=found)

    def show() -> None:
        _show_leakage(found, full)
        _say_written(export, report, charts)

    return Result(found, show, exit_code=int(any(result.get("failed") for result in found["solvers"].values())))


@command("browse", videos="held")
def browse(
    selected: Selected,
    port: Port = 0,
    launch: Launch = True,
    as_json: bool = False,
) -> Result:
    """Look through the videos and their annotations in a web browser, on this machine only."""
    from kairos_datasets.browse.server import serve

    serve(selected.open(), port, announcer("", launch, as_json))
    raise typer.Exit


def announcer(page: str, launch: bool, as_json: bool) -> Callable[[str], None]:
    def announce(root: str) -> None:
        url = root + page
        print(json.dumps({"url": url}) if as_json else f"Open {url} (Ctrl-C stops it)", flush=True)
        if launch and sys.stdout.isatty():
            threading.Thread(target=typer.launch, args=(url,), daemon=True).start()

    return announce


def _say_written(*paths: Path | None) -> None:
    for path in filter(None, paths):
        say(f"Wrote {path}")


def _cells(row: Mapping[str, Any]) -> list[str]:
    interval = "{:+.1f} to {:+.1f}".format(*row["interval_pp"]) + (" *" if row["interval_pp"][0] > 0 else "  ")
    return [
        number(row["questions"]),
        percent(row["chance"]),
        percent(row["accuracy"]),
        f"{row['leakage_pp']:+.1f}",
        interval,
    ]


def _show_leakage(found: Mapping[str, Any], full: bool) -> None:
    results = found["solvers"]
    say("Accuracy without the video" + ", and without the question" * found["options_only"], "bold")
    names = sorted({name for result in results.values() for name in result["benchmarks"]})
    rows = (
        [name, solver, *_cells(result["benchmarks"][name])]
        for name in names
        for solver, result in results.items()
        if name in result["benchmarks"]
    )
    table(["Benchmark", "Solver", *_COLUMNS], rows, numeric=range(2, 7))
    say("\nLeakage is accuracy minus chance, in points. * marks an interval above 0.", "dim")
    for axis in ("domains", "tiers", "capabilities", "samplers") if full else ():
        table(
            [f"{axis.capitalize()}, with {found['solver']}", *_COLUMNS],
            ([name, *_cells(row)] for name, row in found[axis].items()),
            numeric=range(1, 6),
        )
    if fit := found["fit"]:
        say(
            f"With {found['solver']}, leakage changes by {100 * fit['pp_per_word']:+.1f} points for 100 more words "
            f"(r = {number(fit['r'], 2)}, {fit['benchmarks']} benchmarks)."
        )
    say_left_out(found["left_out"])
    if found["not_multiple_choice"]:
        say(f"Left out {counted(found['not_multiple_choice'], 'question')} without options or without an answer.")
    for name, result in results.items():
        if usage := result.get("usage"):
            heading(name)
            say(f"Unparsed replies, which count as wrong: {percent(result['unparsed'])}")
            say(
                "Letters chosen: "
                + (", ".join(f"{letter} {share:.0%}" for letter, share in result["letters"].items()) or "none")
            )
            if found["rotations"]:
                say(f"Right in all rotations: {percent(result['right_in_all_rotations'])}")
            say_usage(usage)
            say_settings(result["settings"])
            if result["failed"]:
                say(
                    f"{counted(result['failed'], 'question')} failed and are not scored; run it again to retry them.",
                    "bold",
                )
                say("\n".join(result["errors"]))
    if "quoted" in found:
        heading(found["quoted"]["source"])
        rows = (
            [name, percent(r["chance"]), percent(r["accuracy"]), f"{r['leakage_pp']:+.1f}"]
            for name, r in found["quoted"]["benchmarks"].items()
        )
        table(["Benchmark", *_COLUMNS[1:4]], rows, numeric=range(1, 4))
