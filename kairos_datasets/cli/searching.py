"""The command that searches videos for a question's frames, and a corpus for a text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.options import Benchmark, Effort, FetchFlag, Output, Sample, StageOption
from kairos_datasets.cli.printing import counted, number, percent, say, say_left_out, say_settings, say_usage, table
from kairos_datasets.defaults import DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Search methods")


METHODS = "uniform, annotations, tstar or guided"
Embedder = Annotated[
    str | None, _option("NAME", "annotations, guided: a sentence-embedding model, in place of matching words.")
]
Grounder = Annotated[str | None, _option("NAME", "tstar, guided: a vision-language model that says what to look for.")]
Objects = Annotated[
    str | None, _option("A,B", "tstar, guided: what to look for, where a question has no objects of its own.")
]
DetectorOption = Annotated[
    str | None, _option("NAME", "An OWL-ViT or OWLv2 model. Default: google/owlvit-base-patch32.")
]
_Cues = Annotated[str | None, _option("A,B", "Things that are probably near the objects.")]
_Grid = Annotated[int | None, _option("N", "Frames along a grid's side. Default: 4.")]
_Budget = Annotated[float | None, _option("SHARE", "Of the seconds, to look at. Default: 0.5.")]
_Threshold = Annotated[float | None, _option("CONFIDENCE", "At which an object counts as found. Default: 0.15.")]


@command("search", videos="fetched")
def search(
    selected: Selected,
    text: Annotated[str | None, typer.Argument(help="Find this text's moments in the annotations.")] = None,
    method: Annotated[str | None, typer.Option(metavar="M", help=f"Or find each question's frames: {METHODS}.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or score this file of question_id and seconds.")
    ] = None,
    k: Annotated[int, typer.Option("-k", min=1, help="Frames a question, or moments in all.")] = 8,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    sample: Sample = "all",
    seed: int = DEFAULT_SEED,
    tolerance: Annotated[float, typer.Option(metavar="SECONDS", help="Within which two frames match.")] = 5,
    whole_seconds: Annotated[
        bool, typer.Option("--whole-seconds", help="Truncate times first, as LV-Haystack's authors do.")
    ] = False,
    visual: Annotated[bool, typer.Option("--visual", help="Also score by SSIM, which needs the videos.")] = False,
    output: Output = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each question's search.")] = None,
    embedder: Embedder = None,
    grounder: Grounder = None,
    effort: Effort = None,
    objects: Objects = None,
    cues: _Cues = None,
    detector: DetectorOption = None,
    grid: _Grid = None,
    budget: _Budget = None,
    threshold: _Threshold = None,
    cache: Annotated[bool, typer.Option("--cache", help="Read frames through the frame cache.")] = False,
    fetch: FetchFlag = True,
) -> Result:
    """Find the frames that answer each question and score them, or find a text's moments."""
    corpus = selected.open()
    if text is not None:
        if method or predictions or embedder or output:
            raise InvalidInput("A text is matched by its words, and takes only -k and the selection options.")
        moments = corpus.search(text, k)
        return Result({"moments": moments}, lambda: _show_moments(moments))
    found = corpus.search_questions(
        method,
        **{"k": k, "predictions": predictions, "benchmark": benchmark, "stage": stage, "sample": sample, "seed": seed},
        **{"tolerance": tolerance, "whole_seconds": whole_seconds, "visual": visual, "output": output, "plots": plots},
        **{"embedder": embedder, "grounder": grounder, "objects": objects, "cues": cues, "detector": detector},
        **{"grid": grid, "budget": budget, "threshold": threshold, "cache": cache, "fetch": fetch},
        effort=effort,
    )
    return Result(found, lambda: _show(found), exit_code=int(not found["searched"]))


def _show_moments(moments: Sequence[Mapping[str, Any]]) -> None:
    say(f"Found {counted(len(moments), 'moment')}", "bold")
    if moments:
        rows = ([m["video_id"], number(m["time"]), m["table"], m["text"][:300]] for m in moments)
        table(["Video", "Second", "Table", "Text"], rows, numeric=[1])


def _show(found: Mapping[str, Any]) -> None:
    what = f"{found['method']} at k={found['k']}" if found["method"] else "The file"
    say(f"{what} has frames for {found['searched']:,} of {counted(found['total'], 'question')}", "bold")
    for reason, count in found["reasons"].items():
        say(f"  {count:,}: {reason}")
    if found["unmatched_rows"]:
        say(f"Rows of the file that name no selected question: {found['unmatched_rows']:,}")
    say_left_out(found["left_out"])
    titles = {"temporal": f"Temporal, within {found['temporal']['threshold_s']:g} s", "visual": "Visual, by SSIM"}
    rows = [
        [
            title,
            number(found[kind]["questions"]),
            *(percent(found[kind][name]) for name in ("precision", "recall", "f1")),
        ]
        for kind, title in titles.items()
        if found[kind]["questions"]
    ]
    if rows:
        table(["Against keyframes", "Questions", "Precision", "Recall", "F1"], rows, numeric=range(1, 5))
        say()
    if count := found["evidence_questions"]:
        interval = "{:.1%} to {:.1%}".format(*found["evidence_interval"])
        say(f"Evidence hit rate: {percent(found['evidence_hit_rate'])} ({interval}), on {counted(count, 'question')}")
    elif found["searched"] and not rows:
        say("These questions have neither keyframes nor evidence to score against. --output saves the frames.")
    if None not in (cost := found["cost"]).values():
        say(
            f"A question took {cost['frames_decoded']:,.1f} frames, {cost['detector_calls']:,.1f} detector calls, "
            f"about {cost['flops'] / 1e9:,.0f} GFLOPs and {cost['time_s']:.3f} s"
        )
    if "grounder" in (found["search"] or {}):
        say_usage(found["search"]["grounder_usage"])
        say_settings(found["search"]["grounder_settings"])
