"""The commands that score models on questions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kairos_datasets.bench.evaluate.protocols import PROTOCOLS, checked_protocol
from kairos_datasets.bench.options import DEFAULT_FRAMES, DEFAULT_LONG_SIDE, checked_sample, checked_stage
from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.evaluation_text import show_evaluation, show_leaderboard
from kairos_datasets.cli.inspecting import Charts, Report, say_written
from kairos_datasets.cli.options import (
    Concurrency,
    EffortOption,
    FetchFlag,
    MaxTokens,
    Output,
    Sample,
    SizeOption,
    StageOption,
    pairs,
    parse_size,
    split_commas,
)
from kairos_datasets.cli.searching import METHODS, DetectorOption, Embedder, Encoder, Grounder, Objects, Step
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE, Effort
from kairos_datasets.report.paths import check_report_paths
from kairos_datasets.search.options import DEFAULT_ENCODER, DEFAULT_STEP_S, SearchOptions, search_method

if TYPE_CHECKING:
    from kairos_datasets.api.evaluation_result import Evaluation

_Judge = Annotated[
    str | None, typer.Option(metavar="NAME", help="Ask without options, and have this model grade from 0 to 3.")
]
_JudgeEffort = Annotated[Effort | None, typer.Option(help="How hard the judge thinks.")]
_Protocol = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help=f"How to ask and what to report: {', '.join(PROTOCOLS)}. Default: the benchmark's own."
    ),
]
_By = Annotated[
    list[str] | None, typer.Option(metavar="LABEL", help="Also break the scores down by this. Repeat it for several.")
]
_Key = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD=NAME", help="A file's own name for question_id, prediction, start, end or spans."),
]


@command("eval", videos="fetched")
def evaluate(
    selected: Selected,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model to test, such as openai:MODEL.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or score this table, JSON file or lmms-eval samples log.")
    ] = None,
    key: _Key = None,
    protocol: _Protocol = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The exact prompt, with {question} and {options} in it.")
    ] = None,
    span_template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The exact second prompt, which asks for the span.")
    ] = None,
    by: _By = None,
    judge: _Judge = None,
    stage: StageOption = DEFAULT_STAGE,
    sample: Sample = "all",
    seed: Annotated[int, typer.Option(help="Fixes the sample, and the draws of a search method.")] = DEFAULT_SEED,
    frames: Annotated[
        int | None,
        typer.Option(
            min=0, help=f"The most to show; 0 needs no video. Default: {DEFAULT_FRAMES}, or on Gemini the video itself."
        ),
    ] = None,
    picture_size: SizeOption = str(DEFAULT_LONG_SIDE),
    tolerance: Annotated[
        float, typer.Option(metavar="SECONDS", help="Show the frames within this time that are quickest to decode.")
    ] = 0,
    select: Annotated[str | None, typer.Option(metavar="METHOD", help=f"How to choose frames: {METHODS}.")] = None,
    embedder: Embedder = None,
    encoder: Encoder = DEFAULT_ENCODER,
    step: Step = DEFAULT_STEP_S,
    grounder: Grounder = None,
    objects: Objects = None,
    detector: DetectorOption = None,
    subtitles: Annotated[bool, typer.Option("--subtitles", help="Also give the speech as text.")] = False,
    output: Output = None,
    report: Report = None,
    charts: Charts = None,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    effort: EffortOption = None,
    judge_effort: _JudgeEffort = None,
    fetch: FetchFlag = True,
) -> Result:
    """Score a model, or a file of predictions, on the questions. It can be resumed."""
    check_report_paths(report, charts)
    search = SearchOptions(
        embedder=embedder, encoder=encoder, step=step, grounder=grounder, objects=objects, detector=detector
    )
    corpus = selected.open()
    result = corpus.evaluate(
        model,
        predictions=predictions,
        keys=pairs(key or [], "--key FIELD=NAME"),
        protocol=checked_protocol(protocol) if protocol else None,
        template=_read_template(template),
        span_template=_read_template(span_template),
        by=split_commas(by),
        judge=judge,
        stage=checked_stage(stage),
        sample=checked_sample(sample),
        seed=seed,
        frames=frames,
        size=parse_size(picture_size),
        tolerance=tolerance,
        select=search_method(select) if select else None,
        search=search,
        subtitles=subtitles,
        output=output,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
        judge_effort=judge_effort,
        fetch=fetch,
    )
    if report or charts:
        corpus.report(report, charts=charts, evaluation=result)

    def show() -> None:
        show_evaluation(result)
        say_written(output, report, charts)

    return Result(result, show, exit_code=int(_is_incomplete(result)))


def _read_template(path: Path | None) -> str | None:
    """The file's text, without the line break that editors put at its end."""
    from kairos_datasets.importers.parsing.files import read_text

    return read_text(path, None).removesuffix("\n") if path else None


def _is_incomplete(result: Evaluation) -> bool:
    """Whether calls failed that a rerun would retry, or nothing at all was predicted."""
    coverage = result["coverage"]
    made_calls = "model" in result or result["judge"] is not None
    if made_calls and (coverage["failed"] or result.get("incomplete")):
        return True
    return coverage["answered"] + coverage["withheld"] == 0


@command("leaderboard")
def leaderboard(
    selected: Selected,
    runs: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Predictions, as from `kairos eval --output`.")],
    key: _Key = None,
    protocol: _Protocol = None,
    by: _By = None,
    judge: _Judge = None,
    stage: StageOption = DEFAULT_STAGE,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    judge_effort: _JudgeEffort = None,
    latex: Annotated[
        Path | None, typer.Option(metavar="FILE.tex", help="Write a table for a paper, with columns for --by.")
    ] = None,
) -> Result:
    """Rank runs on the questions that all of them attempted."""
    result = selected.open().leaderboard(
        runs,
        keys=pairs(key or [], "--key FIELD=NAME"),
        protocol=checked_protocol(protocol) if protocol else None,
        by=split_commas(by),
        judge=judge,
        stage=checked_stage(stage),
        concurrency=concurrency,
        judge_effort=judge_effort,
        latex=latex,
    )
    return Result(result, lambda: show_leaderboard(result, with_breakdowns=bool(by)))
