"""What getting a dataset needs of the publisher, or of a folder that stands in for it."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.importers.catalogue.entry import FileSet, Part


class SuppliedFile(NamedTuple):
    location: Path | str
    """What the importer reads."""
    origin: str
    """Where it came from, for the record."""


class Supplier(ABC):
    knows_all_files: bool
    """Whether ``parts_of`` lists the whole of a set."""

    @abstractmethod
    def parts_of(self, file_set: FileSet) -> list[Part]:
        """A part for each file that can be had, in the order of their names."""

    @abstractmethod
    def files_of(self, part: Part) -> list[SuppliedFile]:
        """Raises ``MissingFile`` if this supplier lacks one of them."""

    def discard_files(self) -> None:  # noqa: B027 (most suppliers own no files)
        """Called once all that was supplied so far has been imported."""


class MissingFile(Exception):
    """The folder has no copy of a file. The other parts can still be imported."""
