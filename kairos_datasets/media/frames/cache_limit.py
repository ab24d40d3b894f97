"""Keeping the frame cache within its size limit. A running total saves measuring the cache for every new file."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from kairos_datasets.atomic import editing_json
from kairos_datasets.errors import StoreError
from kairos_datasets.home import limit_bytes
from kairos_datasets.media.defaults import DEFAULT_FRAME_CACHE_GB
from kairos_datasets.media.store.source_folder import store_root

# Files used this recently stay. Otherwise each epoch over a set larger than the cache would build every file again.
_IN_USE_S = 24 * 3600
_RECOUNT_AFTER_S = 60
# Deleting goes this far below the limit, so that the next files need no recount.
_SHARE_AFTER_DELETING = 0.9


class _Usage(BaseModel):
    total_bytes: int = 0
    counted_at: float = 0
    refused_bytes: int = 0
    """The size of the last file that did not fit; the next will be much like it."""


class _StoredFile(NamedTuple):
    used_at: float
    size_bytes: int
    path: Path


def check_room() -> None:
    """Raise ``StoreError`` if another file is unlikely to fit, before the work of making it."""
    with editing_json(_usage_path(), _Usage) as usage:
        fits = _make_room(usage, usage.refused_bytes)
    if not fits:
        raise _cache_is_full()


def admit(size_bytes: int) -> None:
    """Count a new file, or raise ``StoreError`` if it does not fit."""
    with editing_json(_usage_path(), _Usage) as usage:
        fits = _make_room(usage, size_bytes)
        if fits:
            usage.total_bytes += size_bytes
        # A file that is larger than the whole cache says nothing about the next.
        is_oversized = size_bytes > _limit_bytes() > 0
        usage.refused_bytes = 0 if fits or is_oversized else size_bytes
    if not fits:
        raise _cache_is_full()


def forget_total() -> None:
    """Have the cache measured again, because files were deleted."""
    _usage_path().unlink(missing_ok=True)


def _usage_path() -> Path:
    return store_root() / "frame-cache.json"


def _limit_bytes() -> int:
    return limit_bytes("KAIROS_FRAME_CACHE_GB", DEFAULT_FRAME_CACHE_GB)


def _make_room(usage: _Usage, size_bytes: int) -> bool:
    """Delete unused files if that helps. Returns whether a file of this size then fits."""
    allowed_bytes = _limit_bytes() - size_bytes
    deleting_may_help = usage.total_bytes > allowed_bytes >= 0
    is_stale = abs(time.time() - usage.counted_at) > _RECOUNT_AFTER_S
    if not usage.counted_at or (deleting_may_help and is_stale):
        files = _stored_files()
        usage.total_bytes = sum(file.size_bytes for file in files)
        usage.counted_at = time.time()
        if usage.total_bytes > allowed_bytes >= 0:
            _delete_unused(usage, files, goal_bytes=_SHARE_AFTER_DELETING * allowed_bytes)
    return usage.total_bytes <= allowed_bytes


def _stored_files() -> list[_StoredFile]:
    files = []
    for path in store_root().glob("*/*/*/derived/frames-*.arrow"):
        with contextlib.suppress(FileNotFoundError):
            stat = path.stat()
            files.append(_StoredFile(stat.st_mtime, stat.st_size, path))
    return files


def _delete_unused(usage: _Usage, files: list[_StoredFile], *, goal_bytes: float) -> None:
    """The longest unused go first."""
    for file in sorted(files):
        is_in_use = file.used_at >= time.time() - _IN_USE_S
        if is_in_use or usage.total_bytes <= goal_bytes:
            return
        file.path.unlink(missing_ok=True)
        usage.total_bytes -= file.size_bytes


def _cache_is_full() -> StoreError:
    return StoreError(
        f"The frame cache is at its limit of {_limit_bytes() / 1e9:g} GB. "
        "Raise $KAIROS_FRAME_CACHE_GB, give a smaller size, or run `kairos clean --caches`."
    )
