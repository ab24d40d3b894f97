"""What getting a dataset returns."""

from dataclasses import dataclass

from kairos_datasets.importers.catalogue.entry import CatalogueEntry


@dataclass(frozen=True)
class GetSummary:
    """What a corpus holds after ``get_corpus``, and what that call added."""

    entry: CatalogueEntry
    """The dataset, with its licence and citation, and whether it is verified."""
    corpus: str
    """The corpus's folder."""
    changed: bool
    """False if the corpus already had all that was asked for."""
    rows: dict[str, int]
    """The rows that the corpus now has, by table."""
    parts_added: list[str]
    """The parts, or for a large set the files, that this call imported."""
    parts_held: dict[str, list[str]]
    """All that the corpus has been given, each with where its files came from."""
    parts_published: int | None
    """How many the whole dataset has. None if only a folder has been read of a set of many files."""
    parts_missing: dict[str, str]
    """Those that this call could not import, each with the reason."""
    notes: dict[str, int]
    """How often each of the importer's rules adjusted the input."""
    skipped: int
    """How many invalid rows were set aside."""
    invalid_file: str | None
    """Where those are listed."""
