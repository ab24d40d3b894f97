"""The cache of what is made from a corpus's text: large views, what `datasets` computes from them, and indexes."""

import contextlib
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from kairos_datasets.atomic import LineSet
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home, limit_bytes
from kairos_datasets.schema.sources import Source

# A job that started before the corpus changed may still be reading an older view.
_KEEP_OUTDATED_S = 7 * 24 * 3600
# Even when the cache is full, since a job's workers open its files again at each epoch.
_KEEP_IN_USE_S = 24 * 3600
_DEFAULT_LIMIT_GB = 50
_LAST_USED = "last-used"
# Each version's folder lists the sources whose text it may hold, and those whose pictures it may hold.
_TEXT_LIST = "sources.txt"
_PICTURE_LIST = "pictures.txt"


def views_of(location: str) -> list[Path]:
    """Each has a folder for each version of the corpus, whose name starts with the number of takedowns."""
    return [root / text_hash(location, 12) for root in _roots()]


def _roots() -> list[Path]:
    return [kairos_home() / "views", *map(Path, _other_roots().read())]


def _other_roots() -> LineSet:
    """The folders that users chose, which takedowns must reach too."""
    return LineSet(kairos_home() / "view-folders.txt")


def view_cache_folder(location: str, manifest: Manifest, cache_dir: Path | None = None) -> Path:
    """The folder for views of this version of the corpus."""
    return cache_entry(location, manifest, manifest.digest[:16], cache_dir)


def cache_entry(location: str, manifest: Manifest, name: str, cache_dir: Path | None = None) -> Path:
    """A folder that is marked as just used, and that lasts until the corpus's next takedown at most."""
    root = kairos_home() / "views"
    if cache_dir:
        # A folder of our own, as a takedown deletes whatever it finds there.
        root = cache_dir / "kairos-datasets-views"
        _other_roots().add([str(root)])
    folder = root / text_hash(location, 12) / f"{len(manifest.takedowns)}-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _LAST_USED).touch()
    return folder


def trim_cache(keep: Path) -> None:
    """Delete the entries beside this one that are outdated, and the least recently used while the cache is full."""
    most_bytes = limit_bytes("KAIROS_VIEW_CACHE_GB", _DEFAULT_LIMIT_GB)
    entries = []
    for marker in keep.parents[1].glob(f"*/*/{_LAST_USED}"):
        with contextlib.suppress(FileNotFoundError):
            size_bytes = sum(path.stat().st_size for path in marker.parent.rglob("*"))
            entries.append((time.time() - marker.stat().st_mtime, size_bytes, marker.parent))
    total_bytes = sum(size_bytes for _, size_bytes, _ in entries)
    for unused_s, size_bytes, folder in sorted(entries, reverse=True):
        is_outdated = folder.parent == keep.parent and unused_s > _KEEP_OUTDATED_S
        is_in_the_way = total_bytes > most_bytes and unused_s > _KEEP_IN_USE_S
        if folder != keep and (is_outdated or is_in_the_way):
            shutil.rmtree(folder, ignore_errors=True)
            total_bytes -= size_bytes


def note_text(version: Path, manifest: Manifest) -> None:
    """Record that a version's folder may hold text of any of its sources."""
    keys = []
    for video in manifest.identities():
        keys.append(video.source_key)
        if video.fingerprint:
            keys.append(Source.of_file(video.fingerprint).key)
    LineSet(version / _TEXT_LIST).add(keys)


def note_pictures(view_file: Path, sources: Iterable[Source]) -> None:
    """Record that what is computed from this view may hold these sources' pictures."""
    version = next(folder for folder in view_file.parents if (folder / _TEXT_LIST).exists())
    LineSet(version / _PICTURE_LIST).add(source.key for source in sources)


def drop_views_before_takedown(location: str, manifest: Manifest) -> None:
    """Delete the views of the corpus's versions that had another number of takedowns."""
    for version in [each for versions in views_of(location) for each in versions.glob("*-*")]:
        if not version.name.startswith(f"{len(manifest.takedowns)}-"):
            shutil.rmtree(version, ignore_errors=True)


def drop_views_with_text(barring: Manifest) -> None:
    """Delete the views of any corpus that may hold a source of this takedown list."""
    for version in _all_versions():
        keys = LineSet(version / _TEXT_LIST).read()
        if not keys or any(barring.takedown_of(key) for key in keys):
            shutil.rmtree(version, ignore_errors=True)


def drop_pictures(source: Source) -> None:
    """Delete what ``map`` has cached, or is caching, of datasets with this source's frames. The views stay."""
    for version in _all_versions():
        is_unlisted = not (version / _TEXT_LIST).exists()
        if is_unlisted or source.key in LineSet(version / _PICTURE_LIST).read():
            for path in [*version.rglob("cache-*"), *version.rglob("tmp*")]:
                with contextlib.suppress(OSError):
                    path.unlink()


def _all_versions() -> list[Path]:
    return [version for root in _roots() for version in root.glob("*/*-*")]
