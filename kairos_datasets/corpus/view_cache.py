"""Where views that are too large for memory are kept on disk."""

import shutil
import time
from pathlib import Path

from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home

# A job that started before the corpus changed may still be reading an older view.
_KEEP_OUTDATED_S = 7 * 24 * 3600


def views_of(folder: Folder) -> Path:
    return kairos_home() / "views" / text_hash(folder.location, 12)


def drop_views_before_takedown(folder: Folder, manifest: Manifest) -> None:
    for version in views_of(folder).glob("*-*"):
        if not version.name.startswith(f"{len(manifest.takedowns)}-"):
            shutil.rmtree(version, ignore_errors=True)


def view_cache_folder(folder: Folder, manifest: Manifest) -> Path:
    """The folder for views of this version of the corpus. Those of versions long out of use are removed."""
    versions = views_of(folder)
    current = versions / f"{len(manifest.takedowns)}-{manifest.digest[:16]}"
    current.mkdir(parents=True, exist_ok=True)
    (current / "last-used").touch()
    for marker in versions.glob("*/last-used"):
        if marker.stat().st_mtime < time.time() - _KEEP_OUTDATED_S:
            shutil.rmtree(marker.parent, ignore_errors=True)
    return current
