"""Which shards have passed every rule on this machine. The same bytes need not be checked again to be copied."""

import contextlib
import functools
import importlib.metadata
from pathlib import Path

from kairos_datasets.corpus.manifest import Shard
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home


def note_valid(shard: Shard) -> None:
    # Without the note the shard is merely checked again.
    with contextlib.suppress(OSError):
        marker = _marker(shard)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def was_valid(shard: Shard) -> bool:
    """It says nothing of the files on disk, unless they have the checksums that the shard lists."""
    return _marker(shard).exists()


def _marker(shard: Shard) -> Path:
    # It lies outside the corpus, so that a stranger's folder cannot vouch for itself.
    return kairos_home() / "checked" / text_hash(_release() + shard.model_dump_json(), 32)


@functools.cache
def _release() -> str:
    """Another release may have other rules."""
    return importlib.metadata.version("kairos-datasets")
