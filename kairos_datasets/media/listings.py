"""Which sources each corpus has listed for this user, and so may withdraw.

Anyone can write a takedown list. It reaches the store only for sources that the user fetched, read or copied through
that same corpus: the same place, holding a manifest with the same id.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import filelock

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.view_cache import drop_views_before_takedown
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home
from kairos_datasets.media.status import Finding
from kairos_datasets.media.store import Slot, store_root
from kairos_datasets.schema.sources import Source


class Listing:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._name = text_hash(f"{folder.location}\n{folder.manifest().corpus_id}", 24)
        self._known: set[str] = set()

    def add(self, sources: Iterable[Source]) -> None:
        if keys := {source.key for source in sources} - self._known:
            # A read-only store serves all the same.
            with contextlib.suppress(OSError):
                self._known = _update(self._sources_file, add=keys)
            self._known |= keys

    def remember_files(self, paths: Iterable[Path]) -> None:
        """Note where the corpus's local videos were imported from. This stays on this machine, outside the store."""
        _update(self._places_file, add={str(path.absolute()) for path in paths})

    def forget(self) -> None:
        """For a corpus that was only temporary."""
        for path in (self._sources_file, self._places_file):
            path.unlink(missing_ok=True)
            path.with_suffix(".lock").unlink(missing_ok=True)

    @property
    def remembered_files(self) -> list[Path]:
        return [Path(line) for line in sorted(_read(self._places_file))]

    def apply_takedowns(self) -> None:
        """Purge what the corpus has withdrawn. A read-only store is purged when a writer next opens the corpus."""
        manifest = self._folder.manifest()
        if not manifest.takedowns:
            return
        drop_views_before_takedown(self._folder, manifest)
        purged = set()
        for key in _read(self._sources_file):
            if entry := manifest.takedown_of(key):
                with contextlib.suppress(OSError):
                    _purge(Source.from_key(key), entry.explanation)
                    purged.add(key)
        if purged:
            _update(self._sources_file, remove=purged)

    @property
    def _sources_file(self) -> Path:
        return store_root() / "listings" / f"{self._name}.txt"

    @property
    def _places_file(self) -> Path:
        return kairos_home() / "imported-from" / f"{self._name}.txt"


def _purge(source: Source, reason: str) -> None:
    slot = Slot(store_root(), source)
    with slot.editing() as status:
        if source.platform == "local":
            # Another corpus may use the same name for another file, so only what was derived goes.
            slot.delete(status)
        else:
            status.record(Finding(state="gone", reason=reason))
            status.withdrawn = True


def _read(path: Path) -> set[str]:
    try:
        return set(filter(None, path.read_text("utf-8", "surrogateescape").split("\n")))
    except FileNotFoundError:
        return set()


def _update(path: Path, add: Iterable[str] = (), remove: Iterable[str] = ()) -> set[str]:
    if not remove and (lines := _read(path)).issuperset(add):
        return lines
    with filelock.FileLock(path.with_suffix(".lock")), replacing(path) as temporary:
        lines = _read(path).union(add).difference(remove)
        temporary.write_text("\n".join(sorted(lines)), "utf-8", "surrogateescape")
    return lines
