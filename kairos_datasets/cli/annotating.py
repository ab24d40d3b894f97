"""The command that annotates videos."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kairos_datasets.annotate.defaults import (
    DEFAULT_CONTEXT_SHOTS,
    DEFAULT_DESCRIBED_LONG_SIDE,
    DEFAULT_REFERENCE_TOKENS,
    DEFAULT_SHOT_DETECTOR,
)
from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import Concurrency, DryRun, EffortOption, Ray, Shard, split_commas
from kairos_datasets.cli.printing import say, say_usage
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.errors import InvalidInput
from kairos_datasets.phrases import counted

if TYPE_CHECKING:
    from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary

_model_option = functools.partial(typer.Option, metavar="NAME", rich_help_panel="Models")


@command("annotate", videos="fetched")
def annotate(
    selected: Selected,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[VIDEO]...",
            help="Files, folders, URLs or lists of URLs. Without any, the corpus's selected videos.",
        ),
    ] = None,
    model: Annotated[str | None, _model_option(help="A vision-language model, such as openai:MODEL@URL.")] = None,
    speech_model: Annotated[str | None, _model_option(help="A Whisper model, such as openai/whisper-large-v3.")] = None,
    ambient_model: Annotated[str | None, _model_option(help="A model that takes sound, named as --model is.")] = None,
    detector: Annotated[
        str, _model_option(help="How shots are found: adaptive, or transnetv2:FILE.onnx.")
    ] = DEFAULT_SHOT_DETECTOR,
    language: Annotated[
        str | None, typer.Option(help="The language of the speech, such as en or zh. By default it is detected.")
    ] = None,
    subtitles: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Take speech from these files.")] = None,
    classify: Annotated[
        bool, typer.Option("--classify", help="Have the model label videos that have no domain.")
    ] = False,
    redo: Annotated[
        list[str] | None,
        typer.Option(metavar="LAYER", help="Make a layer again: shots, frames, entities, speech or ambient."),
    ] = None,
    skip_unchanged: Annotated[bool, typer.Option(help="Make no call for a second in which nothing changes.")] = True,
    seconds_per_call: Annotated[
        int, typer.Option(min=1, help="Describe up to this many seconds in one call. 8 costs far less.")
    ] = 1,
    long_side: Annotated[
        int, typer.Option(min=16, help="The most pixels on the longer side of a picture that the model sees.")
    ] = DEFAULT_DESCRIBED_LONG_SIDE,
    max_tokens: Annotated[
        int, typer.Option(min=1, help="The token limit that a full description starts with. Others get a quarter.")
    ] = DEFAULT_REFERENCE_TOKENS,
    effort: EffortOption = None,
    context_shots: Annotated[
        int, typer.Option(min=0, help="How many earlier shots a full description is told of.")
    ] = DEFAULT_CONTEXT_SHOTS,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    dry_run: DryRun = False,
    shard: Shard = None,
    ray: Ray = None,
) -> Result:
    """Add the layers that videos lack: shots, descriptions, entities, speech and sound. It can be resumed."""
    from kairos_datasets.api.annotating import annotate_videos

    options: dict[str, Any] = {
        "model": model,
        "speech_model": speech_model,
        "ambient_model": ambient_model,
        "detector": detector,
        "language": language,
        "subtitles": subtitles or (),
        "classify": classify,
        "redo": split_commas([layer.lower() for layer in redo or ()]) or (),
        "skip_unchanged": skip_unchanged,
        "seconds_per_call": seconds_per_call,
        "long_side": long_side,
        "max_tokens": max_tokens,
        "effort": effort,
        "context_shots": context_shots,
        "concurrency": concurrency,
        "dry_run": dry_run,
        "shard": shard,
        "ray": ray,
    }
    from kairos_datasets.annotate.results import AnnotationSummary

    done: AnnotationSummary | AnnotationEstimate
    if inputs:
        options |= selected.media() | _domain_and_split(selected)
        done = annotate_videos(*inputs, corpus=selected.corpus, **options)
    else:
        done = selected.open().annotate(**options)
    if isinstance(done, AnnotationSummary):
        return Result(vars(done), functools.partial(_show_summary, done), exit_code=1 if done.failed else 0)
    return Result(done, functools.partial(_show_estimate, done))


def _domain_and_split(selected: Selected) -> dict[str, str]:
    """New videos cannot be selected from, so these two options label them instead."""
    labels = {}
    for option, values in selected.filters.items():
        if values is None:
            continue
        if option not in ("domain", "split") or len(values) > 1:
            raise InvalidInput(
                "With videos named, one --domain and one --split label them; other selection options do not apply."
            )
        labels[option] = values[0]
    return labels


def _show_estimate(estimate: AnnotationEstimate) -> None:
    say(f"To annotate: {counted(estimate['videos'], 'video')}, {estimate['hours']:,.2f} hours", "bold")
    if estimate["unknown_duration"]:
        say(f"{estimate['unknown_duration']:,} of unknown duration count as 17 minutes each.")
    say(
        f"About {estimate['calls']:,} calls, with {estimate['input_tokens']:,} tokens in and "
        f"{estimate['output_tokens']:,} out."
    )
    say(f"A server's cache can hold {estimate['cached_input_tokens']:,} of the tokens in.")
    if estimate["hours_read"]:
        say(f"This rests on the shots and changes in {estimate['hours_read'] * 60:,.1f} minutes of these videos.")
    elif estimate["calls"]:
        say("No video was read, so every second is taken to change.")
    _show_left_null(estimate["left_null"])


def _show_summary(summary: AnnotationSummary) -> None:
    videos = counted(len(summary.annotated), "video")
    say(f"Annotated {videos} in {summary.corpus}; {summary.unchanged:,} lacked nothing", "bold")
    if summary.layers:
        say("Layers added: " + ", ".join(f"{layer} {count:,}" for layer, count in summary.layers.items()))
    say_usage(summary.usage)
    for note, count in summary.notes.items():
        say(f"  {note.capitalize()}: {count:,}")
    _show_left_null(summary.left_null)
    for name, reason in summary.failed.items():
        say(f"Failed: {name}: {reason}")


def _show_left_null(left_null: dict[str, str]) -> None:
    for layer, reason in left_null.items():
        say(f"Left null: {layer}, as {reason}.")
