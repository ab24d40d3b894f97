"""The command that exports."""

from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.options import SizeOption, parse_size, split_commas
from kairos_datasets.cli.printing import counted, say, say_left_out, size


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
    stage: Annotated[str | None, typer.Option(help="lmms-eval: kept, audited, verified or all.")] = None,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Leave out videos that have no frames.")] = False,
) -> Result:
    """Write the selection in another format."""
    options: dict[str, Any] = {
        "columns": split_commas(columns),
        "history": history or None,
        "window": int(window) if window and window.isdecimal() else window,
        "stride": stride,
        "frames": frames,
        "size": parse_size(picture_size),
        "tasks": split_commas(tasks),
        "benchmark": benchmark or None,
        "against": against or None,
        "stage": stage,
        "on_missing": "skip" if skip_missing else None,
    }
    given = {key: value for key, value in options.items() if value is not None}
    done = selected.open().export(format, destination, view, **given)

    def show() -> None:
        say(f"Wrote {counted(done.files, 'file')}, {size(done.bytes)}, to {done.destination}", "bold")
        say("Rows: " + ", ".join(f"{count:,} {name}" for name, count in done.rows.items()))
        if done.skipped:
            say(f"Left out {counted(len(done.skipped), 'video')} without frames.")
        say_left_out(done.left_out)
        if frames or format.lower() == "sft":
            say("The pictures belong to the videos' owners, and takedowns do not reach them. Do not pass them on.")

    return Result(vars(done), show)
