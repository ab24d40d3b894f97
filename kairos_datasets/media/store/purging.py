"""Deleting all that this machine holds of sources that were taken down. This is the one list of where that may be.

- The source's slot in the store: its files, cached frames, searches, work in progress and models' replies.
- Cached views, and what `datasets` has computed from them.
- Downloads of published corpora.
- The corpora in which videos wait to be annotated.

A corpus's own outdated files go in the commit that records the takedown.
"""

import contextlib
from collections.abc import Iterable, Sequence

from kairos_datasets.corpus.manifest import Manifest, Takedown
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.remote.downloads import downloads_root, erase_from_downloads
from kairos_datasets.corpus.views.cache import drop_pictures, drop_views_before_takedown, drop_views_with_text
from kairos_datasets.corpus.write.waiting import manifest_or_empty, waiting_corpora
from kairos_datasets.errors import StoreError
from kairos_datasets.media.store.listings import SourceListing
from kairos_datasets.media.store.source_folder import SourceFolder, pages_in_store, store_root
from kairos_datasets.media.store.status import Finding
from kairos_datasets.schema.sources import Source


def purge_everywhere(reader: CorpusReader, entries: Sequence[Takedown]) -> None:
    """For the user's own takedown in ``folder``, which reaches the sources whichever corpus brought them here."""
    barring = Manifest(takedowns=list(entries))
    try:
        for entry in entries:
            for source in _filed_under(entry):
                purge_source(source, entry)
        drop_views_with_text(barring)
        for downloads in downloads_root().glob("*"):
            erase_from_downloads(downloads, barring)
        _purge_waiting(waiting_corpora(reader), entries)
        # To another corpus, a mere name may mean another video.
        certain = [entry for entry in entries if entry.fingerprints or Source.from_key(entry.source).upload]
        _purge_waiting(waiting_corpora(), certain)
    except OSError as error:
        raise StoreError(
            f"The takedown is recorded, but not all copies on this machine could be deleted: {error}. "
            "Repeat it as a user who may write to $KAIROS_HOME."
        ) from None


def purge_listed(reader: CorpusReader) -> None:
    """For a list that somebody else may have written, which reaches only what came through that same corpus.

    A read-only store is purged when a writer next opens the corpus.
    """
    manifest = reader.manifest()
    if not manifest.takedowns:
        return
    for listing in SourceListing.of_all_places(reader):
        drop_views_before_takedown(listing.location, manifest)
        purged = []
        for key in list(listing.keys.read()):
            if entry := manifest.takedown_of(key):
                with contextlib.suppress(OSError):
                    purge_source(Source.from_key(key), entry)
                    purged.append(key)
        if purged:
            listing.keys.remove(purged)
    with contextlib.suppress(OSError):
        _purge_waiting(waiting_corpora(reader), manifest.takedowns)


def purge_source(source: Source, entry: Takedown) -> None:
    source_folder = SourceFolder(store_root(), source)
    if source.platform != "local":
        with source_folder.editing() as status:
            status.record(Finding(state="gone", reason=entry.explanation))
            status.withdrawn = True
    elif source_folder.folder.exists():
        # The user's file stays theirs to use in other corpora, so only what was derived from it goes.
        with source_folder.status_lock():
            source_folder.delete(source_folder.read())
    else:
        drop_pictures(source)


def _filed_under(entry: Takedown) -> Iterable[Source]:
    yield from entry.sources
    for key in entry.keys:
        platform, _, upload_id = key.partition(":")
        if platform == "bilibili" and ":" not in upload_id:
            yield from pages_in_store(upload_id)


def _purge_waiting(folders: Sequence[CorpusReader], entries: Sequence[Takedown]) -> None:
    """This also stops the run that is working on them."""
    barring = Manifest(takedowns=list(entries))
    for reader in folders:
        manifest = manifest_or_empty(reader)
        if not (withheld := manifest.obeying(barring).withheld):
            continue
        from kairos_datasets.corpus.write.writer import writing

        videos = [video for shard_slice in locate(reader, manifest, withheld) for video in shard_slice.records()]
        with writing(reader.path) as writer:
            for entry in entries:
                writer.add_takedown(entry)
        for video in videos:
            if found := barring.takedown_of(video.source.key, video.fingerprint):
                purge_source(video.identity, found)
