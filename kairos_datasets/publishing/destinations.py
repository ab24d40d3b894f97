"""What publishing needs of a place that holds a corpus."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.corpus.manifest import DATA_PATH_PATTERN, MANIFEST_NAME, Manifest
from kairos_datasets.corpus.read.reader import CARD_NAME
from kairos_datasets.errors import ContentConflict


class DestinationState(NamedTuple):
    """A destination as a publisher found it."""

    sizes: Mapping[str, int]
    """Of each file, by its path from the corpus's root."""
    manifest: Manifest | None
    card: str


class Change(NamedTuple):
    """A publication. Its parts are in the order that keeps every moment a whole version."""

    placeholder: str | None
    """Before the first version, a card that lists nothing, or stock `datasets` would read whichever files arrive."""
    uploads: Mapping[str, Path]
    manifest: Manifest
    card: str
    outdated: Sequence[str]

    @property
    def manifest_and_card(self) -> dict[str, bytes]:
        return {MANIFEST_NAME: self.manifest.model_dump_json().encode(), CARD_NAME: self.card.encode()}


class Destination(ABC):
    location: str
    is_private: bool | None = None
    """None where the storage decides."""

    @abstractmethod
    def snapshot(self) -> DestinationState: ...

    @abstractmethod
    def apply(self, change: Change, found: DestinationState) -> int:
        """Publish, unless somebody else has since ``found`` was taken. Returns how many files were deleted."""

    def overtaken(self, cause: str = "") -> ContentConflict:
        return ContentConflict(
            f"Somebody else is publishing to {self.location}, or just has, so this version was not published. "
            f"Run `kairos merge {self.location}` to take in theirs, then publish again. {cause}".strip()
        )

    def _snapshot_of(self, sizes: Mapping[str, int], texts: Mapping[str, bytes]) -> DestinationState:
        manifest = None
        if MANIFEST_NAME in texts:
            manifest = Manifest.parse(texts[MANIFEST_NAME], f"{self.location}/{MANIFEST_NAME}")
        return DestinationState(sizes, manifest, texts.get(CARD_NAME, b"").decode(errors="replace"))


def is_data_file(name: str) -> bool:
    return bool(re.match(DATA_PATH_PATTERN, name))


def is_same_version(one: Manifest | None, other: Manifest | None) -> bool:
    return (one and one.model_dump_json()) == (other and other.model_dump_json())
