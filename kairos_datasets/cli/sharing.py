"""Commands that hand a corpus to other people and other tools."""

import os
from pathlib import Path
from typing import Annotated

import typer

from kairos_datasets.cli.app import CorpusOption, Result, Selected, command
from kairos_datasets.cli.printing import counted, say, size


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
