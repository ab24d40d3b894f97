"""Where views that are too large for memory are kept on disk, with what `datasets` computes from them."""

import contextlib
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from kairos_datasets.atomic import LineSet
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home
from kairos_datasets.schema.sources import Source

# A job that started before the corpus changed may still be reading an older view.
_KEEP_OUTDATED_S = 7 * 24 * 3600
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
    """The folder for views of this version of the corpus. Those of versions long out of use are removed."""
    root = kairos_home() / "views"
    if cache_dir:
        # A folder of our own, as a takedown deletes whatever it finds there.
        root = cache_dir / "kairos-datasets-views"
        _other_roots().add([str(root)])
    versions = root / text_hash(location, 12)
    current = versions / f"{len(manifest.takedowns)}-{manifest.digest[:16]}"
    current.mkdir(parents=True, exist_ok=True)
    (current / "last-used").touch()
    for marker in versions.glob("*/last-used"):
        with contextlib.suppress(FileNotFoundError):
            if marker.stat().st_mtime < time.time() - _KEEP_OUTDATED_S:
                shutil.rmtree(marker.parent, ignore_errors=True)
    return current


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
