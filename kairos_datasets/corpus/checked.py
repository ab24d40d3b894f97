"""Which shards have passed every rule on this machine. The same bytes need not be checked again to be copied."""

import contextlib
import functools
import importlib.metadata
import time
from pathlib import Path

from kairos_datasets.corpus.manifest import Shard
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home

_KEPT_S = 90 * 24 * 3600


def note_valid(shard: Shard) -> None:
    # Without the note the shard is merely checked again.
    with contextlib.suppress(OSError):
        marker = _marker(shard)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def was_valid(shard: Shard) -> bool:
    """It says nothing of the files on disk, unless they have the checksums that the shard lists."""
    return _marker(shard).exists()


def forget_old_checks() -> None:
    """Each shard that is written leaves a note, and most are soon replaced."""
    for marker in _folder().glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - marker.stat().st_mtime > _KEPT_S:
                marker.unlink()


def _marker(shard: Shard) -> Path:
    return _folder() / text_hash(_release() + shard.model_dump_json(), 32)


def _folder() -> Path:
    # It lies outside the corpus, so that a stranger's folder cannot vouch for itself.
    return kairos_home() / "checked"


@functools.cache
def _release() -> str:
    """Another release may have other rules."""
    return importlib.metadata.version("kairos-datasets")
