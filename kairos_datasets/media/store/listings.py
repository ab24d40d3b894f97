"""Which sources each corpus has listed for this user, and so may withdraw.

Anyone can write a takedown list. It reaches the store only for sources that the user fetched, read or copied through
that same corpus: one with the same id, at the same location or moved from it.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from kairos_datasets.atomic import LineSet
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.store.source_folder import store_root
from kairos_datasets.schema.sources import Source


class SourceListing:
    """The keys of the sources that came through one corpus at one location."""

    def __init__(self, location: str, corpus_id: str) -> None:
        self.location = location
        self.keys = LineSet(store_root() / "listings" / f"{listing_name(location, corpus_id)}.txt")
        self._locations = LineSet(store_root() / "listings" / f"places-{text_hash(corpus_id, 24)}.txt")

    @classmethod
    def of(cls, reader: CorpusReader) -> Self:
        return cls(reader.location, reader.manifest().corpus_id)

    @classmethod
    def of_all_locations(cls, reader: CorpusReader) -> list[Self]:
        """The corpus's listing, and those from the folders that it was moved away from."""
        current = cls.of(reader)
        listings = [current]
        if reader.is_remote:
            return listings
        for location in current._locations.read():
            path = Path(location)
            if path.is_absolute() and not path.exists():
                listings.append(cls(location, reader.manifest().corpus_id))
        return listings

    def add(self, sources: Iterable[Source]) -> None:
        # A read-only store serves all the same.
        with contextlib.suppress(OSError):
            self._locations.add([self.location])
            self.keys.add(source.key for source in sources)

    def forget(self) -> None:
        """For a corpus that was only temporary."""
        self.keys.delete()
        self._locations.delete()


def listing_name(location: str, corpus_id: str) -> str:
    return text_hash(f"{location}\n{corpus_id}", 24)
