"""Commands that hand a corpus to other people and other tools."""

import os
from pathlib import Path
from typing import Annotated

import typer

import kairos_datasets
from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import CorpusOption
from kairos_datasets.cli.printing import say, size
from kairos_datasets.phrases import counted
from kairos_datasets.publishing.results import Publication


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
    publication = kairos_datasets.open_corpus(corpus).publish(
        destination,
        license=license,
        public=public,
        squash_history=squash_history,
        keep_history=keep_history,
        replace=replace,
    )
    return Result(vars(publication), lambda: _show_publication(publication))


def _show_publication(publication: Publication) -> None:
    destination = publication.destination
    if publication.private is not None:
        destination += " (private)" if publication.private else " (public)"
    if publication.changed:
        say(f"Published {counted(publication.videos, 'video')} to {destination}", "bold")
    else:
        say(f"{destination} is up to date", "bold")
    uploaded = f"{publication.files_uploaded:,} uploaded ({size(publication.bytes_uploaded)})"
    say(f"Files: {uploaded}, {publication.files_deleted:,} deleted")
    if not publication.license:
        say("The card names no licence; give one with --license.")
    if publication.history_keeps_takedowns:
        say("Earlier revisions still hold the rows that were taken down. --squash-history erases them.")


@command("link")
def link(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="ORG/NAME[@revision], an fsspec URL or a folder.")],
) -> Result:
    """Make the name 'kairos' mean this corpus in the current folder, for stock datasets too."""
    corpus = kairos_datasets.open_corpus(source)
    corpus.link()

    def show() -> None:
        say(f"./kairos now stands for {corpus.path}, with {counted(len(corpus), 'video')}.")
        if os.environ.get("KAIROS_CORPUS"):
            say("$KAIROS_CORPUS is set, and this package reads that first.")

    return Result({"link": str(Path("kairos").absolute()), "source": str(corpus.path), "videos": len(corpus)}, show)
