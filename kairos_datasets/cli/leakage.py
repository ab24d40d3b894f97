"""The command that measures leakage."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.inspecting import Charts, Report, say_written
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
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE

_COLUMNS = ["Questions", "Chance", "Accuracy", "Leakage", "95% interval"]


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
    seed: int = DEFAULT_SEED,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    options_only: Annotated[bool, typer.Option("--options-only", help="Withhold the question too.")] = False,
    rotations: Annotated[bool, typer.Option("--rotations", help="Ask a model with each option in each place.")] = False,
    quoted: Annotated[bool, typer.Option("--quoted", help="Also show the paper's results.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Add domains, tiers, capabilities and samplers.")] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Write the questions answered blind.")
    ] = None,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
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
        say_written(export, report, charts)

    return Result(found, show, exit_code=int(any(result.get("failed") for result in found["solvers"].values())))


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
