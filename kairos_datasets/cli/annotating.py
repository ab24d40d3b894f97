"""The command that annotates videos."""

from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.options import Concurrency, DryRun, Effort, Ray, Shard
from kairos_datasets.cli.printing import counted, say, say_usage
from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.errors import InvalidInput


def _model(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text, rich_help_panel="Models")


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
    model: Annotated[str | None, _model("A vision-language model, such as openai:MODEL@URL.")] = None,
    speech_model: Annotated[str | None, _model("Whisper, such as openai/whisper-large-v3.")] = None,
    ambient_model: Annotated[str | None, _model("A model that takes sound, named as --model is.")] = None,
    detector: Annotated[str, _model("adaptive, or transnetv2:FILE.onnx.")] = "adaptive",
    language: Annotated[str | None, typer.Option(help="Of the speech, such as en or zh. Default: detected.")] = None,
    subtitles: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Take speech from these files.")] = None,
    classify: Annotated[
        bool, typer.Option("--classify", help="Have the model label videos that have no domain.")
    ] = False,
    skip_unchanged: Annotated[bool, typer.Option(help="Make no call for a second in which nothing changes.")] = True,
    long_side: Annotated[int, typer.Option(min=16, help="Of the pictures that the model sees, at most.")] = 1024,
    max_tokens: Annotated[
        int, typer.Option(min=1, help="A reference starts with this room, and other replies with a quarter.")
    ] = 1024,
    effort: Effort = None,
    context_shots: Annotated[int, typer.Option(min=0, help="Earlier shots that a reference is told of.")] = 20,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    dry_run: DryRun = False,
    shard: Shard = None,
    ray: Ray = None,
) -> Result:
    """Add the layers that videos lack: shots, descriptions, entities, speech and sound. It can be resumed."""
    from kairos_datasets import annotate_videos

    options: dict[str, Any] = {
        **{"model": model, "speech_model": speech_model, "ambient_model": ambient_model, "detector": detector},
        **{"language": language, "subtitles": subtitles or (), "classify": classify, "skip_unchanged": skip_unchanged},
        **{"long_side": long_side, "max_tokens": max_tokens, "effort": effort, "context_shots": context_shots},
        **{"concurrency": concurrency, "dry_run": dry_run, "shard": shard, "ray": ray},
    }
    if inputs:
        labels = {name: value for name, value in selected.filters.items() if value is not None}
        if labels.keys() - {"domain", "split"} or any(len(names) > 1 for names in labels.values()):
            raise InvalidInput(
                "With videos named, one --domain and one --split label them; other selection options do not apply."
            )
        options |= {name: names[0] for name, names in labels.items()}
        found = annotate_videos(*inputs, corpus=selected.corpus, **selected.media(), **options)
    else:
        found = selected.open().annotate(**options)
    data = found if dry_run else vars(found)
    return Result(data, lambda: (_show_estimate if dry_run else _show)(data), exit_code=int(bool(data.get("failed"))))


def _show_estimate(cost: dict[str, Any]) -> None:
    say(f"To annotate: {counted(cost['videos'], 'video')}, {cost['hours']:,.2f} hours", "bold")
    if cost["unknown_duration"]:
        say(f"{cost['unknown_duration']:,} of unknown duration count as 17 minutes each.")
    say(
        "About {calls:,} calls, with {input_tokens:,} tokens in and {output_tokens:,} out; "
        "fewer if the picture is often still.".format_map(cost)
    )
    _show_left_null(cost)


def _show(done: dict[str, Any]) -> None:
    say(
        f"Annotated {counted(len(done['annotated']), 'video')} in {done['corpus']}; "
        f"{done['unchanged']:,} lacked nothing",
        "bold",
    )
    if done["layers"]:
        say("Layers added: " + ", ".join(f"{name} {count:,}" for name, count in done["layers"].items()))
    say_usage(done["usage"])
    for note, count in done["notes"].items():
        say(f"  {note.capitalize()}: {count:,}")
    _show_left_null(done)
    for name, reason in done["failed"].items():
        say(f"Failed: {name}: {reason}")


def _show_left_null(data: dict[str, Any]) -> None:
    for layer, why in data["left_null"].items():
        say(f"Left null: {layer}, as {why}.")
