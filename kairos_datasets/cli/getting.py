"""The command that gets a public dataset from the catalogue."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.printing import heading, say
from kairos_datasets.errors import InvalidInput
from kairos_datasets.phrases import counted

if TYPE_CHECKING:
    from kairos_datasets.importers.catalogue.entry import CatalogueEntry
    from kairos_datasets.importers.catalogue.results import GetSummary


@command("get")
def get(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A dataset of --list, such as nextgqa.")] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Describe the datasets, or NAME, and get none.")] = False,
    from_folder: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Take the files from under DIR, and download nothing.")
    ] = None,
    corpus: Annotated[
        str | None, typer.Option(metavar="DIR", help="Put it into this corpus, not the one kept as kairos-NAME.")
    ] = None,
    max_files: Annotated[int | None, typer.Option(metavar="N", help="Of a large set, only the first N files.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Where the corpus differs, take the dataset.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Where the corpus differs, leave it as it is.")] = False,
    skip_invalid: Annotated[bool, typer.Option("--skip-invalid", help="Save bad rows to a file and go on.")] = False,
) -> Result:
    """Download and import a public dataset, which then loads by the name kairos-NAME."""
    from kairos_datasets.importers.catalogue.entry import find_entry, list_catalogue
    from kairos_datasets.importers.catalogue.getting import get_corpus

    if only_list:
        entries = [find_entry(name)] if name else list_catalogue()
        return Result({"entries": [_described(entry) for entry in entries]}, lambda: _show_entries(entries))
    if name is None:
        raise InvalidInput("Name a dataset, as in `kairos get nextgqa`. `kairos get --list` describes them all.")
    summary = get_corpus(
        name,
        from_folder=from_folder,
        corpus=corpus,
        max_files=max_files,
        replace=replace,
        keep=keep,
        skip_invalid=skip_invalid,
    )
    data = vars(summary) | {"entry": _described(summary.entry)}
    return Result(data, lambda: _show_summary(summary, corpus or summary.entry.corpus_name))


def _described(entry: CatalogueEntry) -> dict[str, Any]:
    return entry.model_dump(exclude={"edition"})


def _show_entries(entries: list[CatalogueEntry]) -> None:
    for entry in entries:
        heading(f"{entry.name}: {_title(entry)}")
        say(f"  {entry.summary}")
        say(f"  Layers:   {', '.join(entry.layers)}")
        say(f"  Size:     {entry.size}")
        _show_terms(entry)
    say('\n`kairos get NAME` gets one, and so does load_dataset("kairos-NAME").', "dim")


def _title(entry: CatalogueEntry) -> str:
    return entry.title if entry.verified else f"{entry.title} (unverified)"


def _show_terms(entry: CatalogueEntry) -> None:
    say(f"  Licence:  {entry.license}")
    say(f"  Cite:     {entry.citation}")
    say(f"  Homepage: {entry.homepage}")
    say(f"  Videos:   {entry.videos}")
    if entry.unverified:
        say(f"  Unverified: {entry.unverified}")


def _show_summary(summary: GetSummary, corpus_name: str) -> None:
    verb = "Imported" if summary.changed else "Already have"
    say(f"{verb} {_title(summary.entry)} in {summary.corpus}", "bold")
    say("Rows: " + ", ".join(f"{count:,} {table}" for table, count in summary.rows.items()))
    for note, count in summary.notes.items():
        say(f"Note: {count:,} {note}")
    if summary.skipped:
        say(f"Left out {counted(summary.skipped, 'invalid row')}; see {summary.invalid_file}")
    for part, reason in summary.parts_missing.items():
        say(f"Not imported: {part} ({reason})")
    held = len(summary.parts_held)
    if summary.parts_published and held < summary.parts_published:
        unit = "files" if summary.entry.file_set else "parts"
        say(f"It has {held:,} of {summary.parts_published:,} {unit}. `kairos get {summary.entry.name}` adds the rest.")
    _show_terms(summary.entry)
    say(f"Use it with --corpus {corpus_name}, or load_dataset({corpus_name!r}).", "dim")
