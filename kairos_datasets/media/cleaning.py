"""Freeing disk space. Only what this package wrote is ever deleted."""

import contextlib
import shutil
from collections.abc import Iterable
from pathlib import Path

import filelock

from kairos_datasets.corpus.remote.downloads import downloads_of
from kairos_datasets.corpus.views.cache import views_of
from kairos_datasets.media.frames import cache_limit
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.store.source_folder import SourceFolder, size_bytes
from kairos_datasets.media.store.status import Status
from kairos_datasets.schema.sources import Source


def clean(
    resolver: VideoResolver,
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

    def empty(source_folder: SourceFolder, *, with_replies: bool) -> int:
        with source_folder.status_lock():
            status = source_folder.read()
            size = sum(map(size_bytes, source_folder.contents(status, replies=with_replies)))
            if not dry_run:
                source_folder.delete(status, replies=with_replies)
                if not status.is_gone:
                    source_folder.write(Status(source=status.source))
        return size

    def clean_slot(source_folder: SourceFolder) -> int:
        source_folder.rescue_replies()
        is_given_up = gone and source_folder.read().is_gone
        if everything or is_given_up:
            return empty(source_folder, with_replies=replies or is_given_up)
        folders = [
            source_folder.staging,
            *([source_folder.derived] if caches else []),
            *([source_folder.replies] if replies else []),
        ]
        return sum(map(remove, folders))

    location = resolver.reader.location
    freed = remove(views_of(location)) + remove(downloads_of(location)) if caches or everything else 0
    for source_folder in map(resolver.source_folder, set(sources)):
        if source_folder.folder.exists():
            # A source that is being downloaded right now is left alone.
            with contextlib.suppress(filelock.Timeout), source_folder.work_lock().acquire(blocking=False):
                freed += clean_slot(source_folder)
    if not dry_run:
        cache_limit.forget_total()
    return freed
