"""Commands that hand a corpus to other people and other tools."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import CorpusOption, Result, Selected, command
from kairos_datasets.cli.options import SizeOption, parse_size, split_commas
from kairos_datasets.cli.printing import counted, say, say_left_out, size


@command("publish")
def publish(
    destination: Annotated[str, typer.Argument(metavar="DEST", help="ORG/NAME on the Hub, an fsspec URL or a folder.")],
    corpus: CorpusOption = "kairos",
    license: Annotated[str | None, typer.Option(metavar="ID", help="Such as cc-by-4.0. It is remembered.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Make a new Hub repository public.")] = False,
    squash_history: Annotated[
        bool, typer.Option("--squash-history", help="Erase the Hub's earlier revisions, and taken-down rows with them.")
    ] = False,
    keep_history: Annotated[
        bool, typer.Option("--keep-history", help="Leave taken-down rows readable in the Hub's earlier revisions.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite DEST even if this corpus does not build on what it holds.")
    ] = False,
) -> Result:
    """Validate the corpus and upload what has changed. Readers see the old version or the new, never a mix."""
    opened = Selected(corpus, {}).open()
    done = opened.publish(
        destination,
        license=license,
        public=public,
        squash_history=squash_history,
        keep_history=keep_history,
        replace=replace,
    )

    def show() -> None:
        where = done.destination + {True: " (private)", False: " (public)", None: ""}[done.private]
        say(
            f"Published {counted(done.videos, 'video')} to {where}" if done.changed else f"{where} is up to date",
            "bold",
        )
        say(f"Files: {done.files_uploaded:,} uploaded ({size(done.bytes_uploaded)}), {done.files_deleted:,} deleted")
        if not done.license:
            say("The card names no licence; give one with --license.")
        if done.history_keeps_takedowns:
            say("Earlier revisions still hold the rows that were taken down. --squash-history erases them.")

    return Result(vars(done), show)


@command("link")
def link(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="ORG/NAME[@revision], an fsspec URL or a folder.")],
) -> Result:
    """Make the name 'kairos' mean this corpus in the current folder, for stock datasets too."""

    (corpus := Selected(source, {}).open()).link()
    note = "\n$KAIROS_CORPUS is set, and this package reads that first." * bool(os.environ.get("KAIROS_CORPUS"))
    data = {"link": str(Path("kairos").absolute()), "source": str(corpus.path), "videos": len(corpus)}
    return Result(
        data, lambda: say(f"./kairos now stands for {corpus.path}, with {counted(len(corpus), 'video')}.{note}")
    )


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
