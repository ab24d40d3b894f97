"""The command that exports."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import SizeOption, parse_size, split_commas
from kairos_datasets.cli.printing import say, say_left_out, size
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.defaults import DEFAULT_STAGE
from kairos_datasets.export.results import SFT_TASKS, Export
from kairos_datasets.phrases import counted


@command("export", videos="fetched")
def export(
    selected: Selected,
    format: Annotated[
        str, typer.Argument(metavar="FORMAT", help="kairos, jsonl, parquet, vtt, webdataset, sft or lmms-eval.")
    ],
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A new folder, or a .jsonl or .parquet file.")],
    view: Annotated[
        str | None, typer.Option("--view", "--table", metavar="NAME", help="A table or view; for vtt, a layer.")
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Only these columns.")] = None,
    history: Annotated[bool, typer.Option("--history", help="seconds: add the deltas since the reference.")] = False,
    window: Annotated[str | None, typer.Option(metavar="SECONDS|shot", help="windows: their length.")] = None,
    stride: Annotated[int | None, typer.Option(metavar="SECONDS", help="windows: from one start to the next.")] = None,
    frames: Annotated[int | None, typer.Option(help="webdataset, sft: JPEGs a row, for your own use only.")] = None,
    picture_size: SizeOption = None,
    tasks: Annotated[str | None, typer.Option(metavar="A,B", help="sft: some of qa, caption and grounding.")] = None,
    benchmark: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="lmms-eval: the one to write. sft: the one to keep out.")
    ] = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="CORPUS", help="sft: keep this corpus's sources out too.")
    ] = None,
    stage: Annotated[
        str, typer.Option(metavar="NAME", help="lmms-eval: kept, audited, verified or all.")
    ] = DEFAULT_STAGE,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Leave out videos that have no frames.")] = False,
) -> Result:
    """Write the selection in another format."""
    # The casts pass on what was typed. The method checks it, and lists the choices if it is wrong.
    exported = selected.open().export(
        cast(Any, format),
        destination,
        view,
        columns=split_commas(columns),
        history=history,
        window=cast(Any, _number_or_word(window)),
        stride=stride,
        frames=frames,
        size=parse_size(picture_size),
        on_missing="skip" if skip_missing else "raise",
        tasks=cast(Any, split_commas(tasks) or SFT_TASKS),
        benchmark=benchmark or None,
        against=against or (),
        stage=cast(Any, stage),
    )
    has_pictures = bool(frames) or format.lower() == "sft"
    return Result(vars(exported), lambda: _show_export(exported, has_pictures=has_pictures))


def _number_or_word(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() else text


def _show_export(exported: Export, *, has_pictures: bool) -> None:
    say(f"Wrote {counted(exported.files, 'file')}, {size(exported.bytes)}, to {exported.destination}", "bold")
    say("Rows: " + ", ".join(f"{count:,} {name}" for name, count in exported.rows.items()))
    if exported.skipped:
        say(f"Left out {counted(len(exported.skipped), 'video')} without frames.")
    say_left_out(exported.left_out)
    if has_pictures:
        say("The pictures belong to the videos' owners, and takedowns do not reach them. Do not pass them on.")
