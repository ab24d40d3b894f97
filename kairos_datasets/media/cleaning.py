"""Freeing disk space. Only what this package wrote is ever deleted."""

import contextlib
import shutil
from collections.abc import Iterable
from pathlib import Path

import filelock

from kairos_datasets.corpus.downloads import downloads_of
from kairos_datasets.corpus.view_cache import views_of
from kairos_datasets.media.frames import cache_limit
from kairos_datasets.media.library import Library
from kairos_datasets.media.status import Status
from kairos_datasets.media.store import Slot, size_bytes
from kairos_datasets.schema.sources import Source


def clean(
    library: Library,
    sources: Iterable[Source],
    *,
    gone: bool,
    caches: bool,
    replies: bool,
    everything: bool,
    dry_run: bool,
) -> int:
    """Delete unfinished downloads and whatever else is asked for. Returns the bytes that it frees."""

    def remove(folder: Path) -> int:
        size = size_bytes(folder)
        if not dry_run:
            shutil.rmtree(folder, ignore_errors=True)
        return size

    def empty(slot: Slot, *, with_replies: bool) -> int:
        with slot.status_lock():
            status = slot.read()
            size = sum(map(size_bytes, slot.contents(status, replies=with_replies)))
            if not dry_run:
                slot.delete(status, replies=with_replies)
                if not status.is_gone:
                    slot.write(Status(source=status.source))
        return size

    def clean_slot(slot: Slot) -> int:
        slot.rescue_replies()
        is_given_up = gone and slot.read().is_gone
        if everything or is_given_up:
            return empty(slot, with_replies=replies or is_given_up)
        folders = [slot.staging, *([slot.derived] if caches else []), *([slot.replies] if replies else [])]
        return sum(map(remove, folders))

    location = library.folder.location
    freed = remove(views_of(location)) + remove(downloads_of(location)) if caches or everything else 0
    for slot in map(library.slot, set(sources)):
        if slot.folder.exists():
            # A source that is being downloaded right now is left alone.
            with contextlib.suppress(filelock.Timeout), slot.work_lock().acquire(blocking=False):
                freed += clean_slot(slot)
    if not dry_run:
        cache_limit.forget_total()
    return freed
