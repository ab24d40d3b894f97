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
_WITH_TEXT = "sources.txt"
_WITH_PICTURES = "pictures.txt"


def views_of(location: str) -> Path:
    return kairos_home() / "views" / text_hash(location, 12)


def view_cache_folder(location: str, manifest: Manifest) -> Path:
    """The folder for views of this version of the corpus. Those of versions long out of use are removed."""
    versions = views_of(location)
    current = versions / f"{len(manifest.takedowns)}-{manifest.digest[:16]}"
    current.mkdir(parents=True, exist_ok=True)
    (current / "last-used").touch()
    for marker in versions.glob("*/last-used"):
        with contextlib.suppress(FileNotFoundError):
            if marker.stat().st_mtime < time.time() - _KEEP_OUTDATED_S:
                shutil.rmtree(marker.parent, ignore_errors=True)
    return current


def note_text(version: Path, manifest: Manifest) -> None:
    keys = [key for shard in manifest.shards for key in shard.sources]
    fingerprints = [value for shard in manifest.shards for value in (shard.fingerprints or {}).values()]
    LineSet(version / _WITH_TEXT).add([*keys, *(Source.of_file(value).key for value in fingerprints)])


def note_pictures(view_file: Path, sources: Iterable[Source]) -> None:
    version = next(folder for folder in view_file.parents if (folder / _WITH_TEXT).exists())
    LineSet(version / _WITH_PICTURES).add(source.key for source in sources)


def drop_views_before_takedown(location: str, manifest: Manifest) -> None:
    for version in views_of(location).glob("*-*"):
        if not version.name.startswith(f"{len(manifest.takedowns)}-"):
            shutil.rmtree(version, ignore_errors=True)


def drop_views_with_text(barring: Manifest) -> None:
    """Delete the views of any corpus that may hold a source of this takedown list."""
    for version in _all_versions():
        keys = LineSet(version / _WITH_TEXT).read()
        if not keys or any(map(barring.takedown_of, keys)):
            shutil.rmtree(version, ignore_errors=True)


def drop_pictures(source: Source) -> None:
    """Delete what ``map`` has cached, or is caching, of datasets with this source's frames. The views stay."""
    for version in _all_versions():
        is_unlisted = not (version / _WITH_TEXT).exists()
        if is_unlisted or source.key in LineSet(version / _WITH_PICTURES).read():
            for path in [*version.rglob("cache-*"), *version.rglob("tmp*")]:
                with contextlib.suppress(OSError):
                    path.unlink()


def _all_versions() -> list[Path]:
    return list((kairos_home() / "views").glob("*/*-*"))
