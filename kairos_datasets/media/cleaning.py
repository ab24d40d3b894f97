"""Freeing disk space. Only what this package wrote is ever deleted."""

import contextlib
import shutil
from collections.abc import Iterable
from pathlib import Path

import filelock

from kairos_datasets.corpus.remote import downloads_of
from kairos_datasets.corpus.view_cache import views_of
from kairos_datasets.media.frames import cache_limit
from kairos_datasets.media.library import Library
from kairos_datasets.media.status import Status
from kairos_datasets.media.store import Slot, size_bytes
from kairos_datasets.schema.sources import Source


def clean(
    library: Library, sources: Iterable[Source], *, gone: bool, caches: bool, everything: bool, dry_run: bool
) -> int:
    """Delete unfinished downloads and whatever else is asked for. Returns the bytes that it frees."""

    def remove(folder: Path) -> int:
        size = size_bytes(folder)
        if not dry_run:
            shutil.rmtree(folder, ignore_errors=True)
        return size

    def empty(slot: Slot) -> int:
        with slot.status_lock():
            status = slot.read()
            size = sum(map(size_bytes, slot.contents(status)))
            if not dry_run:
                slot.delete(status)
                if not status.is_gone:
                    slot.write(Status(source=status.source))
        return size

    folders = (views_of(library.folder), downloads_of(library.folder.location))
    freed = sum(map(remove, folders)) if caches or everything else 0
    for slot in map(library.slot, set(sources)):
        if not slot.folder.exists():
            continue
        # A source that is being downloaded right now is left alone.
        with contextlib.suppress(filelock.Timeout), slot.work_lock().acquire(blocking=False):
            if everything or (gone and slot.read().is_gone):
                freed += empty(slot)
            else:
                freed += remove(slot.staging) + (remove(slot.derived) if caches else 0)
    if not dry_run:
        cache_limit.forget_total()
    return freed
