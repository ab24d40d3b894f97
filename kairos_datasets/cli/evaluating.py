"""The commands that score models on questions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.options import (
    Benchmark,
    Concurrency,
    Effort,
    FetchFlag,
    MaxTokens,
    Output,
    Sample,
    SizeOption,
    StageOption,
    parse_size,
)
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
from kairos_datasets.cli.searching import METHODS, DetectorOption, Embedder, Grounder, Objects
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE

Judge = Annotated[
    str | None, typer.Option(metavar="NAME", help="Ask without options, and have this model grade from 0 to 3.")
]
JudgeEffort = Annotated[str | None, typer.Option(metavar="LEVEL", help="How hard the judge thinks.")]
_AXES = {
    "benchmarks": "Benchmark",
    "tiers": "Tier",
    "capabilities": "Capability",
    "samplers": "Sampler",
    "domains": "Domain",
}
_NOT_SCORED = {
    "unavailable": "whose video is unavailable (see `kairos status`)",
    "failed": "without a usable reply",
    "missing": "that the file lacks",
    "withheld": "whose true answer is withheld",
}


@command("eval", videos="fetched")
def evaluate(
    selected: Selected,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model to test, such as openai:MODEL.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or score this file of question_id and prediction.")
    ] = None,
    judge: Judge = None,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    sample: Sample = "all",
    seed: int = DEFAULT_SEED,
    frames: Annotated[
        int | None,
        typer.Option(min=0, help="The most to show; 0 needs no video. Default: 32, or on Gemini the video itself."),
    ] = None,
    picture_size: SizeOption = "512",
    select: Annotated[str | None, typer.Option(metavar="METHOD", help=f"How to choose frames: {METHODS}.")] = None,
    embedder: Embedder = None,
    grounder: Grounder = None,
    objects: Objects = None,
    detector: DetectorOption = None,
    subtitles: Annotated[bool, typer.Option("--subtitles", help="Also give the speech as text.")] = False,
    output: Output = None,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    effort: Effort = None,
    judge_effort: JudgeEffort = None,
    fetch: FetchFlag = True,
) -> Result:
    """Score a model, or a file of predictions, on the questions. It can be resumed."""
    found = selected.open().evaluate(
        model,
        predictions=predictions,
        judge=judge,
        benchmark=benchmark,
        stage=stage,
        sample=sample,
        seed=seed,
        frames=frames,
        size=parse_size(picture_size),
        select=select,
        search={"embedder": embedder, "grounder": grounder, "objects": objects, "detector": detector},
        subtitles=subtitles,
        output=output,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
        judge_effort=judge_effort,
        fetch=fetch,
    )
    coverage = found["coverage"]
    is_incomplete = (coverage["failed"] and (model or judge)) or not coverage["answered"] + coverage["withheld"]
    return Result(found, lambda: _show(found, output), exit_code=int(bool(is_incomplete)))


@command("leaderboard")
def leaderboard(
    selected: Selected,
    runs: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Predictions, as from `kairos eval --output`.")],
    judge: Judge = None,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    judge_effort: JudgeEffort = None,
) -> Result:
    """Rank runs on the questions that all of them answered."""
    found = selected.open().leaderboard(
        runs, judge=judge, benchmark=benchmark, stage=stage, concurrency=concurrency, judge_effort=judge_effort
    )

    def behind_best(row: Mapping[str, Any]) -> list[str]:
        if not (pair := row["against"].get(found["runs"][0]["run"])):
            return ["", ""]
        low, high = (100 * end for end in pair["interval"])
        return [f"{100 * pair['difference']:+.1f}", f"{low:+.1f} to {high:+.1f}" + (" *" if high < 0 else "  ")]

    def show() -> None:
        say(f"On the {found['common']:,} of {counted(found['total'], 'question')} that every run answered", "bold")
        rows = ([r["run"], number(r["answered_alone"]), *_accuracy(r), *behind_best(r)] for r in found["runs"])
        table(
            ["Run", "Answered", "Accuracy", "95% interval", "To the best", "Paired interval"], rows, numeric=range(1, 6)
        )
        say("\nDifferences are in points. * marks a run that is clearly behind the best.", "dim")
        say_left_out(found["left_out"])

    return Result(found, show)


def _accuracy(row: Mapping[str, Any]) -> list[str]:
    return [percent(row["accuracy"]), "{:.1%} to {:.1%}".format(*row["interval"])] if row["answered"] else ["", ""]


def _show(found: Mapping[str, Any], output: Path | None) -> None:
    share = f"{found['answered']:,} of {counted(found['total'], 'question')}"
    if found["answered"]:
        beside = (
            f"mean score {found['mean_score']:.2f} of 3" if found["judge"] else f"chance {percent(found['chance'])}"
        )
        say("Accuracy {} ({}; {beside}), on {share}".format(*_accuracy(found), beside=beside, share=share), "bold")
    else:
        say(f"No accuracy: {share} could be scored", "bold")
    if found["answered"] and found["coverage"]["failed"]:
        say(f"With the failed questions counted as wrong: {percent(found['accuracy_with_failed'])}", "bold")
    for status, why in _NOT_SCORED.items():
        if count := found["coverage"][status]:
            say(f"Not scored: {count:,} {why}")
    for reason, count in found["reasons"].items():
        say(f"  {count:,}: {reason}")
    if found.get("unparsed"):
        say(f"Replies that chose no option, which count as wrong: {found['unparsed']:,}")
    if found.get("unmatched_rows"):
        say(f"Rows of the file that name no selected question: {found['unmatched_rows']:,}")
    say_left_out(found["left_out"])
    for axis, title in _AXES.items():
        if found["answered"] and len(found[axis]) > 1:
            rows = ([name, number(r["total"]), number(r["answered"]), *_accuracy(r)] for name, r in found[axis].items())
            table([title, "Questions", "Scored", "Accuracy", "95% interval"], rows, numeric=range(1, 5))
    if "usage" in found:
        say()
        say_usage(found["usage"])
        say_settings(found["settings"])
    if found["judge"]:
        heading(f"The judge, {found['judge']}")
        say_usage(found["judge_usage"])
        say_settings(found["judge_settings"])
    if output:
        say(f"Wrote {output}")
