"""Freeing disk space. Only what this package wrote is ever deleted."""

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import filelock

from kairos_datasets.corpus.checked import forget_old_checks
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice, filed_under
from kairos_datasets.corpus.remote.downloads import downloads_of
from kairos_datasets.corpus.views.cache import views_of
from kairos_datasets.corpus.write.transaction import remove_unheld
from kairos_datasets.corpus.write.waiting import drop_waiting, manifest_or_empty, waiting_corpora
from kairos_datasets.media.frames import cache_limit
from kairos_datasets.media.store.source_folder import SourceFolder, size_bytes, store_root
from kairos_datasets.media.store.status import SourceStatus


@dataclass(frozen=True, kw_only=True)
class CleanOptions:
    """What goes besides unfinished downloads. The fields are the keywords of ``Corpus.clean``."""

    gone: bool
    caches: bool
    replies: bool
    all: bool
    dry_run: bool


def clean(selection: Selection, options: CleanOptions) -> int:
    """Delete unfinished downloads and whatever else is asked for. Returns the bytes that it frees."""
    reader = selection.reader
    # Unfinished annotations belong to no selection, so they go with the whole corpus.
    waiting = waiting_corpora(reader) if selection.is_everything else []
    shard_slices = list(selection.shard_slices())
    for waiting_reader in waiting:
        for shard in manifest_or_empty(waiting_reader).shards:
            shard_slices.append(ShardSlice.whole(waiting_reader, shard))
    sources = {alias for source in filed_under(shard_slices) for alias in source.aliases}

    freed_bytes = 0
    if options.caches or options.all:
        for folder in [*views_of(reader.location), downloads_of(reader.location)]:
            freed_bytes += _remove(folder, dry_run=options.dry_run)
    for source in sources:
        source_folder = SourceFolder(store_root(), source)
        if source_folder.folder.exists():
            # A source that is being downloaded right now is left alone.
            with contextlib.suppress(filelock.Timeout), source_folder.work_lock().acquire(blocking=False):
                freed_bytes += _clean_source(source_folder, options)
    if options.dry_run:
        return freed_bytes

    cache_limit.forget_total()
    forget_old_checks()
    if not reader.is_remote:
        remove_unheld(reader.path)
        if options.all and options.replies:
            drop_waiting(waiting)
    return freed_bytes


def _clean_source(source_folder: SourceFolder, options: CleanOptions) -> int:
    source_folder.rescue_replies()
    if options.gone and source_folder.read().is_gone:
        return _empty(source_folder, replies=True, dry_run=options.dry_run)
    if options.all:
        return _empty(source_folder, replies=options.replies, dry_run=options.dry_run)
    folders = [source_folder.staging]
    if options.caches:
        folders.append(source_folder.derived)
    if options.replies:
        folders.append(source_folder.replies)
    return sum(_remove(folder, dry_run=options.dry_run) for folder in folders)


def _empty(source_folder: SourceFolder, *, replies: bool, dry_run: bool) -> int:
    with source_folder.status_lock():
        status = source_folder.read()
        freed_bytes = sum(size_bytes(path) for path in source_folder.contents(status, replies=replies))
        if not dry_run:
            source_folder.delete(status, replies=replies)
            # That a source is gone must be remembered. Any other is as if it had never been tried.
            if not status.is_gone:
                source_folder.write(SourceStatus(source=status.source))
    return freed_bytes


def _remove(folder: Path, *, dry_run: bool) -> int:
    freed_bytes = size_bytes(folder)
    if not dry_run:
        shutil.rmtree(folder, ignore_errors=True)
    return freed_bytes
