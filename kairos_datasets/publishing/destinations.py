"""What publishing needs of the Hub, a file system or a folder."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from kairos_datasets.corpus.manifest import DATA_PATH_PATTERN, MANIFEST_NAME, Manifest
from kairos_datasets.corpus.read.reader import CARD_NAME
from kairos_datasets.errors import ContentConflict


class DestinationState(NamedTuple):
    """What a destination held when the publisher looked."""

    sizes: Mapping[str, int]
    """The bytes of each file, by its path from the corpus's root."""
    manifest: Manifest | None
    card: str

    @classmethod
    def read(cls, location: str, sizes: Mapping[str, int], read_file: Callable[[str], bytes]) -> Self:
        manifest = None
        if MANIFEST_NAME in sizes:
            manifest = Manifest.parse(read_file(MANIFEST_NAME), f"{location}/{MANIFEST_NAME}")
        card = read_file(CARD_NAME) if CARD_NAME in sizes else b""
        return cls(sizes, manifest, card.decode(errors="replace"))


class Change(NamedTuple):
    """The steps of a publication, in the order that leaves a whole version at every moment."""

    placeholder_card: str | None
    """Before the first version, a card that lists nothing, or stock `datasets` would read whichever files arrive."""
    uploads: Mapping[str, Path]
    manifest: Manifest
    card: str
    outdated: Sequence[str]

    def is_new_version(self, before: DestinationState) -> bool:
        return not is_same_version(self.manifest, before.manifest) or self.card != before.card


class Destination(ABC):
    location: str
    is_private: bool | None = None
    """None where the storage decides."""
    history_keeps_takedowns = False
    """Whether the publisher chose to leave withdrawn rows in earlier commits."""

    @abstractmethod
    def state(self) -> DestinationState: ...

    @abstractmethod
    def apply(self, change: Change, before: DestinationState) -> int:
        """Publish, unless somebody else has since ``before``. Returns how many files were deleted."""

    def overtaken(self, cause: str = "") -> ContentConflict:
        return ContentConflict(
            f"Somebody else is publishing to {self.location}, or just has, so this version was not published. "
            f"Run `kairos merge {self.location}` to take in theirs, then publish again. {cause}".strip()
        )


def is_data_file(name: str) -> bool:
    return bool(re.match(DATA_PATH_PATTERN, name))


def is_same_version(one: Manifest | None, other: Manifest | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.model_dump_json() == other.model_dump_json()
