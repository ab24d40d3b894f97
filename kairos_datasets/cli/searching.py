"""The commands that search videos for a question's frames, or a corpus for a text, and compare the methods."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.bench.evaluate.protocols import checked_protocol
from kairos_datasets.bench.options import DEFAULT_LONG_SIDE, checked_sample, checked_stage
from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import (
    Benchmark,
    Concurrency,
    EffortOption,
    FetchFlag,
    Output,
    Sample,
    SizeOption,
    StageOption,
    parse_size,
    split_commas,
)
from kairos_datasets.cli.printing import heading, number, say, say_left_out, say_settings, say_usage, table
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput
from kairos_datasets.phrases import counted, percent
from kairos_datasets.search.options import (
    DEFAULT_BUDGET,
    DEFAULT_DETECTOR,
    DEFAULT_ENCODER,
    DEFAULT_GRID,
    DEFAULT_K,
    DEFAULT_STEP_S,
    DEFAULT_THRESHOLD,
    DEFAULT_TOLERANCE_S,
    SEARCH_METHODS,
    SearchOptions,
    search_method,
)
from kairos_datasets.search.results import (
    KeyframeScores,
    MeanCost,
    Moment,
    PairedScore,
    PairedScores,
    SearchComparison,
    SearchScores,
)

_LONGEST_SHOWN_TEXT = 300


def _method_option(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text, rich_help_panel="Search methods")


METHODS = ", ".join(SEARCH_METHODS)
Embedder = Annotated[
    str | None,
    _method_option("NAME", "annotations, guided: a sentence-embedding model, to match meaning as well as words."),
]
Encoder = Annotated[str, _method_option("NAME", "similarity: a SigLIP or CLIP model.")]
Step = Annotated[int, _method_option("SECONDS", "similarity: the time between the frames that are scored.")]
Grounder = Annotated[
    str | None, _method_option("NAME", "tstar, guided: a vision-language model that says what to look for.")
]
Objects = Annotated[
    str | None, _method_option("A,B", "tstar, guided: what to look for, where a question has no objects of its own.")
]
DetectorOption = Annotated[
    str | None, _method_option("NAME", f"tstar, guided: an OWL-ViT or OWLv2 model. Default: {DEFAULT_DETECTOR}.")
]
_Cues = Annotated[str | None, _method_option("A,B", "tstar, guided: things that are probably near the objects.")]
_Grid = Annotated[int, _method_option("N", "tstar, guided: the frames along each side of the detector's picture.")]
_Budget = Annotated[float, _method_option("SHARE", "tstar, guided: the share of the seconds that may be looked at.")]
_Threshold = Annotated[
    float, _method_option("CONFIDENCE", "tstar, guided: the confidence at which an object counts as found.")
]
_Tolerance = Annotated[float, typer.Option(metavar="SECONDS", help="Within how long a frame matches a keyframe.")]
_Seed = Annotated[int, typer.Option(help="Fixes the sample, and the seconds that tstar and guided draw.")]
_Cache = Annotated[bool, typer.Option("--cache", help="Read frames through the frame cache.")]


@command("search", videos="fetched")
def search(
    selected: Selected,
    text: Annotated[str | None, typer.Argument(help="Find this text's moments in the annotations.")] = None,
    method: Annotated[str | None, typer.Option(metavar="M", help=f"Or find each question's frames: {METHODS}.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or score this file of question_id and seconds.")
    ] = None,
    k: Annotated[int, typer.Option("-k", min=1, help="The frames for each question, or moments in all.")] = DEFAULT_K,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    sample: Sample = "all",
    seed: _Seed = DEFAULT_SEED,
    tolerance: _Tolerance = DEFAULT_TOLERANCE_S,
    whole_seconds: Annotated[
        bool, typer.Option("--whole-seconds", help="Truncate times first, as LV-Haystack's authors do.")
    ] = False,
    visual: Annotated[bool, typer.Option("--visual", help="Also score by SSIM, which needs the videos.")] = False,
    output: Output = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each question's search.")] = None,
    embedder: Embedder = None,
    encoder: Encoder = DEFAULT_ENCODER,
    step: Step = DEFAULT_STEP_S,
    frame_tolerance: Annotated[
        float, typer.Option(metavar="SECONDS", help="similarity: score the nearby frames that are quickest to decode.")
    ] = 0,
    grounder: Grounder = None,
    effort: EffortOption = None,
    objects: Objects = None,
    cues: _Cues = None,
    detector: DetectorOption = None,
    grid: _Grid = DEFAULT_GRID,
    budget: _Budget = DEFAULT_BUDGET,
    threshold: _Threshold = DEFAULT_THRESHOLD,
    cache: _Cache = False,
    fetch: FetchFlag = True,
) -> Result:
    """Find the frames that answer each question and score them, or find a text's moments."""
    corpus = selected.open()
    if text is not None:
        if method or predictions or embedder or output:
            raise InvalidInput("A text is matched by its words, and takes only -k and the selection options.")
        moments = corpus.search(text, k)
        return Result({"moments": moments}, lambda: _show_moments(moments))
    scores = corpus.search_questions(
        None if method is None else search_method(method),
        k=k,
        predictions=predictions,
        benchmark=benchmark,
        stage=checked_stage(stage),
        sample=checked_sample(sample),
        seed=seed,
        tolerance=tolerance,
        whole_seconds=whole_seconds,
        visual=visual,
        output=output,
        plots=plots,
        embedder=embedder,
        encoder=encoder,
        step=step,
        frame_tolerance=frame_tolerance,
        objects=objects,
        cues=cues,
        grounder=grounder,
        effort=effort,
        detector=detector or DEFAULT_DETECTOR,
        grid=grid,
        budget=budget,
        threshold=threshold,
        cache=cache,
        fetch=fetch,
    )
    return Result(scores, lambda: _show_scores(scores), exit_code=0 if scores["searched"] else 1)


@command("compare-search", videos="fetched")
def compare_search(
    selected: Selected,
    methods: Annotated[
        list[str], typer.Argument(metavar="METHOD...", help=f"Two or more of {METHODS}. The first is the baseline.")
    ],
    k: Annotated[int, typer.Option("-k", min=1, help="The frames for each question.")] = DEFAULT_K,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also have this model answer from each method's frames.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="How the model is asked. Default: each benchmark's own.")
    ] = None,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    sample: Sample = "all",
    seed: _Seed = DEFAULT_SEED,
    tolerance: _Tolerance = DEFAULT_TOLERANCE_S,
    picture_size: SizeOption = str(DEFAULT_LONG_SIDE),
    effort: EffortOption = None,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    embedder: Embedder = None,
    encoder: Encoder = DEFAULT_ENCODER,
    step: Step = DEFAULT_STEP_S,
    grounder: Grounder = None,
    objects: Objects = None,
    detector: DetectorOption = None,
    fetch: FetchFlag = True,
) -> Result:
    """Compare ways of choosing frames, at an equal number of frames and with paired intervals."""
    comparison = selected.open().compare_search(
        [search_method(method) for method in split_commas(methods) or ()],
        k=k,
        model=model,
        protocol=checked_protocol(protocol) if protocol else None,
        benchmark=benchmark,
        stage=checked_stage(stage),
        sample=checked_sample(sample),
        seed=seed,
        tolerance=tolerance,
        size=parse_size(picture_size),
        effort=effort,
        concurrency=concurrency,
        search=SearchOptions(
            embedder=embedder, encoder=encoder, step=step, grounder=grounder, objects=objects, detector=detector
        ),
        fetch=fetch,
    )
    return Result(comparison, lambda: _show_comparison(comparison), exit_code=0 if _measures(comparison) else 1)


def _measures(comparison: SearchComparison) -> dict[str, PairedScores]:
    """Those that could be taken, by title."""
    measures = {
        f"Accuracy of {comparison['model']}": comparison["accuracy"],
        "Evidence hit rate": comparison["evidence_hit_rate"],
        "Temporal F1": comparison["temporal_f1"],
    }
    return {title: scores for title, scores in measures.items() if scores}


def _show_comparison(comparison: SearchComparison) -> None:
    methods = counted(len(comparison["methods"]), "method")
    say(f"Compared {methods} at k={comparison['k']}, on {counted(comparison['total'], 'question')}", "bold")
    for method, run in comparison["methods"].items():
        for reason, count in run["reasons"].items():
            say(f"  {method}, {count:,}: {reason}")
    say_left_out(comparison["left_out"])
    for title, scores in _measures(comparison).items():
        heading(f"{title}, on the {counted(scores['questions'], 'question')} that every method has a score for")
        header = ["Method", "Score", "95% interval", f"Against {comparison['baseline']}", "95% interval"]
        rows = [[method, *_paired_cells(score)] for method, score in scores["methods"].items()]
        table(header, rows, numeric=range(1, 5))


def _paired_cells(score: PairedScore) -> list[str]:
    cells = [percent(score["value"]), "{:.1%} to {:.1%}".format(*score["interval"])]
    if score["difference_interval"]:
        cells += [f"{score['difference']:+.2%}", "{:+.1%} to {:+.1%}".format(*score["difference_interval"])]
    return cells


def _show_moments(moments: Sequence[Moment]) -> None:
    say(f"Found {counted(len(moments), 'moment')}", "bold")
    rows = [
        [moment["video_id"], number(moment["time"]), moment["table"], moment["text"][:_LONGEST_SHOWN_TEXT]]
        for moment in moments
    ]
    if rows:
        table(["Video", "Second", "Table", "Text"], rows, numeric=[1])


def _show_scores(scores: SearchScores) -> None:
    subject = f"{scores['method']} at k={scores['k']}" if scores["method"] else "The file"
    say(f"{subject} has frames for {scores['searched']:,} of {counted(scores['total'], 'question')}", "bold")
    for reason, count in scores["reasons"].items():
        say(f"  {count:,}: {reason}")
    if scores["unmatched_rows"]:
        say(f"Rows of the file that name no selected question: {scores['unmatched_rows']:,}")
    say_left_out(scores["left_out"])

    # Only a question with keyframes, and so with a temporal score, has a visual one.
    has_keyframes = scores["temporal"]["questions"] > 0
    if has_keyframes:
        _show_keyframe_scores(scores)
    if scores["evidence_interval"]:
        low, high = scores["evidence_interval"]
        questions = counted(scores["evidence_questions"], "question")
        say(f"Evidence hit rate: {percent(scores['evidence_hit_rate'])} ({low:.1%} to {high:.1%}), on {questions}")
    elif scores["searched"] and not has_keyframes:
        say("These questions have neither keyframes nor evidence to score against. --output saves the frames.")
    if grounding := scores["grounding"]:
        say(f"Spans against the evidence: mIoU {percent(grounding['miou'])}, mIoP {percent(grounding['miop'])}")

    _show_cost(scores["cost"])
    record = scores["search"]
    if record and "grounder" in record:
        say_usage(record["grounder_usage"])
        say_settings(record["grounder_settings"])


def _show_keyframe_scores(scores: SearchScores) -> None:
    def row(title: str, match: KeyframeScores) -> list[str]:
        shares = [match["precision"], match["recall"], match["f1"]]
        return [title, number(match["questions"]), *map(percent, shares)]

    rows = [row(f"Temporal, within {scores['temporal']['threshold_s']:g} s", scores["temporal"])]
    if scores["visual"]["questions"]:
        rows.append(row("Visual, by SSIM", scores["visual"]))
    table(["Against keyframes", "Questions", "Precision", "Recall", "F1"], rows, numeric=range(1, 5))
    say()


def _show_cost(cost: MeanCost) -> None:
    if None in cost.values():
        return
    gigaflops = (cost["flops"] or 0) / 1e9
    say(
        f"A question took {cost['frames_decoded']:,.1f} frames, {cost['detector_calls']:,.1f} detector calls, "
        f"about {gigaflops:,.0f} GFLOPs and {cost['time_s']:.3f} s"
    )
