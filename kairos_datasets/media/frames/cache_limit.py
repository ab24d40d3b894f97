"""Keeping the frame cache within its size limit, without measuring it for every file."""

import contextlib
import os
import re
import time

from pydantic import BaseModel

from kairos_datasets.atomic import editing_json
from kairos_datasets.errors import InvalidInput, StoreError
from kairos_datasets.media.store.source_folder import store_root

DEFAULT_LIMIT_GB = 100
# Dropping what is in use would have each epoch over a larger set build every file again.
_IN_USE_S = 24 * 3600
_RECOUNT_AFTER_S = 60
_LEDGER_NAME = "frame-cache.json"


class _Ledger(BaseModel):
    total_bytes: int = 0
    counted_at: float = 0
    refused_bytes: int = 0
    """The size of the last file that did not fit; the next will be much like it."""


def limit_bytes() -> int:
    if not re.fullmatch(
        r"\d*\.?\d+(e-?\d+)?", given := os.environ.get("KAIROS_FRAME_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    ):
        raise InvalidInput(f"$KAIROS_FRAME_CACHE_GB is {given!r}, but must be a number of gigabytes.")
    return int(float(given) * 1e9)


def check_room() -> None:
    with _ledger() as ledger:
        fits = _make_room(ledger, ledger.refused_bytes)
    if not fits:
        raise _full()


def admit(size_bytes: int) -> None:
    with _ledger() as ledger:
        fits = _make_room(ledger, size_bytes)
        ledger.total_bytes += size_bytes * fits
        ledger.refused_bytes = 0 if fits or size_bytes > limit_bytes() > 0 else size_bytes
    if not fits:
        raise _full()


def forget_total() -> None:
    (store_root() / _LEDGER_NAME).unlink(missing_ok=True)


def _ledger() -> contextlib.AbstractContextManager[_Ledger]:
    return editing_json(store_root() / _LEDGER_NAME, _Ledger)


def _make_room(ledger: _Ledger, size_bytes: int) -> bool:
    room = limit_bytes() - size_bytes
    if not ledger.counted_at or (
        ledger.total_bytes > room >= 0 and abs(time.time() - ledger.counted_at) > _RECOUNT_AFTER_S
    ):
        packs = []
        for path in store_root().glob("*/*/*/derived/frames-*.arrow"):
            with contextlib.suppress(FileNotFoundError):
                packs.append((path.stat().st_mtime, path.stat().st_size, path))
        ledger.total_bytes, ledger.counted_at = sum(size for _, size, _ in packs), time.time()
        # Go well below the limit, so that the next files need no count.
        goal = 0.9 * room if ledger.total_bytes > room >= 0 else ledger.total_bytes
        for used_at, size, path in sorted(packs):
            if ledger.total_bytes > goal and used_at < time.time() - _IN_USE_S:
                path.unlink(missing_ok=True)
                ledger.total_bytes -= size
    return ledger.total_bytes <= room


def _full() -> StoreError:
    return StoreError(
        f"The frame cache is at its limit of {limit_bytes() / 1e9:g} GB. "
        "Raise $KAIROS_FRAME_CACHE_GB, give a smaller size, or run `kairos clean --caches`."
    )
