"""The command that measures leakage."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kairos_datasets.bench.options import DEFAULT_LEAKAGE_SAMPLE, checked_sample, checked_stage
from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.inspecting import Charts, Report, say_written
from kairos_datasets.cli.options import Concurrency, EffortOption, MaxTokens, StageOption
from kairos_datasets.cli.printing import heading, number, say, say_left_out, say_settings, say_usage, table
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.phrases import counted, percent
from kairos_datasets.report.paths import check_report_paths

if TYPE_CHECKING:
    from kairos_datasets.bench.leakage.results import GroupLeakage, Leakage, QuotedLeakage, SolverLeakage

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
    sample: Annotated[str, typer.Option(metavar="N|all", help="Questions from each benchmark.")] = str(
        DEFAULT_LEAKAGE_SAMPLE
    ),
    seed: Annotated[int, typer.Option(help="Fixes the sample and the order of options.")] = DEFAULT_SEED,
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
    effort: EffortOption = None,
    report: Report = None,
    charts: Charts = None,
) -> Result:
    """Measure how well the questions can be answered without the videos."""
    check_report_paths(report, charts)
    corpus = selected.open()
    result = corpus.leakage(
        solver,
        sample=checked_sample(sample),
        seed=seed,
        stage=checked_stage(stage),
        options_only=options_only,
        rotations=rotations,
        quoted=quoted,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
    )
    if export:
        _write_leaking(result, export)
    if report or charts:
        corpus.report(report, charts=charts, leakage=result)

    def show() -> None:
        _show(result, full=full)
        say_written(export, report, charts)

    has_failed = any(solver.get("failed") for solver in result["solvers"].values())
    return Result(result, show, exit_code=int(has_failed))


def _write_leaking(result: Leakage, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for name, solver in result["solvers"].items():
            for question in solver["leaking"]:
                print(json.dumps({**question, "solver": name}), file=file)


def _show(result: Leakage, *, full: bool) -> None:
    _show_benchmarks(result)
    if full:
        _show_axes(result)
    if fit := result["fit"]:
        say(
            f"With {result['solver']}, leakage changes by {100 * fit['pp_per_word']:+.1f} points for 100 more words "
            f"(r = {number(fit['r'], 2)}, {fit['benchmarks']} benchmarks)."
        )
    say_left_out(result["left_out"])
    if result["not_multiple_choice"]:
        say(f"Left out {counted(result['not_multiple_choice'], 'question')} without options or without an answer.")
    for name, solver in result["solvers"].items():
        if "usage" in solver:
            _show_model(name, solver)
    if "quoted" in result:
        _show_quoted(result["quoted"])


def _show_benchmarks(result: Leakage) -> None:
    withheld = "the video, and without the question" if result["options_only"] else "the video"
    say(f"Accuracy without {withheld}", "bold")
    solvers = result["solvers"]
    rows = []
    for benchmark in sorted({name for solver in solvers.values() for name in solver["benchmarks"]}):
        for name, solver in solvers.items():
            if benchmark in solver["benchmarks"]:
                rows.append([benchmark, name, *_cells(solver["benchmarks"][benchmark])])
    table(["Benchmark", "Solver", *_COLUMNS], rows, numeric=range(2, 7))
    say("\nLeakage is accuracy minus chance, in points. * marks an interval above 0.", "dim")


def _show_axes(result: Leakage) -> None:
    axes = {
        "Domains": result["domains"],
        "Tiers": result["tiers"],
        "Capabilities": result["capabilities"],
        "Samplers": result["samplers"],
    }
    for title, groups in axes.items():
        rows = [[name, *_cells(group)] for name, group in groups.items()]
        table([f"{title}, with {result['solver']}", *_COLUMNS], rows, numeric=range(1, 6))


def _cells(group: GroupLeakage) -> list[str]:
    low, high = group["interval_pp"]
    star = "*" if low > 0 else " "
    return [
        number(group["questions"]),
        percent(group["chance"]),
        percent(group["accuracy"]),
        f"{group['leakage_pp']:+.1f}",
        f"{low:+.1f} to {high:+.1f} {star}",
    ]


def _show_model(name: str, solver: SolverLeakage) -> None:
    heading(name)
    say(f"Unparsed replies, which count as wrong: {percent(solver['unparsed'])}")
    letters = ", ".join(f"{letter} {share:.0%}" for letter, share in solver["letters"].items())
    say(f"Letters chosen: {letters or 'none'}")
    if "right_in_all_rotations" in solver:
        say(f"Right in all rotations: {percent(solver['right_in_all_rotations'])}")
    say_usage(solver["usage"])
    say_settings(solver["settings"])
    if solver["failed"]:
        say(f"{counted(solver['failed'], 'question')} failed and are not scored; run it again to retry them.", "bold")
        say("\n".join(solver["errors"]))


def _show_quoted(quoted: QuotedLeakage) -> None:
    heading(quoted["source"])
    rows = [
        [name, percent(row["chance"]), percent(row["accuracy"]), f"{row['leakage_pp']:+.1f}"]
        for name, row in quoted["benchmarks"].items()
    ]
    table(["Benchmark", "Chance", "Accuracy", "Leakage"], rows, numeric=range(1, 4))
