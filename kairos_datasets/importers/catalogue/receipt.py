"""The note inside a corpus of what it has been given from one entry of the catalogue."""

from pathlib import Path

from pydantic import BaseModel

from kairos_datasets.atomic import read_json, replacing
from kairos_datasets.corpus.manifest import MANIFEST_NAME
from kairos_datasets.corpus.read.reader import WORK_DIR
from kairos_datasets.importers.catalogue.entry import CatalogueEntry


class Receipt(BaseModel):
    recipe_digest: str | None = None
    """That of the entry when the parts were imported."""
    parts: dict[str, list[str]] = {}
    """The addresses of each imported part's files, with the revision that was read."""
    parts_wanted: int = 0
    """With fewer, readers are told that the corpus is incomplete."""
    parts_published: int | None = None
    """None if the publisher was never asked."""
    pristine_digest: str | None = None
    """That of the corpus, for as long as it holds the entry's content and nobody's own work."""

    def is_outdated(self, entry: CatalogueEntry) -> bool:
        return bool(self.parts) and self.recipe_digest != entry.recipe_digest


def read_receipt(corpus_folder: Path, entry: CatalogueEntry) -> Receipt:
    if not (corpus_folder / MANIFEST_NAME).exists():
        return Receipt()
    return read_json(_path(corpus_folder, entry), Receipt)


def write_receipt(corpus_folder: Path, entry: CatalogueEntry, receipt: Receipt) -> None:
    with replacing(_path(corpus_folder, entry)) as temporary:
        temporary.write_text(receipt.model_dump_json(indent=2), "utf-8")


def _path(corpus_folder: Path, entry: CatalogueEntry) -> Path:
    return corpus_folder / WORK_DIR / f"catalogue-{entry.name}.json"
