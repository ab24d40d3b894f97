"""Deleting all that this machine holds of sources that were taken down. This is the one list of where that may be.

- The source's folder in the store: its files, cached frames, searches, work in progress and models' replies.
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


def purge_everywhere(reader: CorpusReader, takedowns: Sequence[Takedown]) -> None:
    """For the user's own takedown in this corpus, which reaches the sources whichever corpus brought them here."""
    barring = Manifest(takedowns=list(takedowns))
    try:
        for takedown in takedowns:
            for source in _sources_of(takedown):
                purge_source(source, takedown)
        drop_views_with_text(barring)
        for downloads in downloads_root().glob("*"):
            erase_from_downloads(downloads, barring)
        _purge_waiting(waiting_corpora(reader), takedowns)
        # To another corpus, a mere name may mean another video.
        unambiguous = [takedown for takedown in takedowns if _names_content(takedown)]
        _purge_waiting(waiting_corpora(), unambiguous)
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
    for listing in SourceListing.of_all_locations(reader):
        drop_views_before_takedown(listing.location, manifest)
        purged_keys = []
        for key in list(listing.keys.read()):
            if takedown := manifest.takedown_of(key):
                with contextlib.suppress(OSError):
                    purge_source(Source.from_key(key), takedown)
                    purged_keys.append(key)
        if purged_keys:
            listing.keys.remove(purged_keys)
    with contextlib.suppress(OSError):
        _purge_waiting(waiting_corpora(reader), manifest.takedowns)


def purge_source(source: Source, takedown: Takedown) -> None:
    """Delete what the store holds of one source. An upload is also marked, so that it is never fetched again."""
    source_folder = SourceFolder(store_root(), source)
    if source.platform != "local":
        with source_folder.editing() as status:
            status.record(Finding(state="gone", reason=takedown.explanation))
            status.withdrawn = True
    elif source_folder.folder.exists():
        # The user's file stays theirs to use in other corpora, so only what was derived from it goes.
        with source_folder.status_lock():
            source_folder.delete(source_folder.read())
    else:
        drop_pictures(source)


def _names_content(takedown: Takedown) -> bool:
    return bool(takedown.fingerprints or Source.from_key(takedown.source).upload)


def _sources_of(takedown: Takedown) -> Iterable[Source]:
    """Its own sources, and every stored page of a Bilibili upload that it takes down whole."""
    yield from takedown.sources
    for key in takedown.keys:
        platform, _, upload_id = key.partition(":")
        if platform == "bilibili" and ":" not in upload_id:
            yield from pages_in_store(upload_id)


def _purge_waiting(readers: Sequence[CorpusReader], takedowns: Sequence[Takedown]) -> None:
    """Take the sources down in corpora that wait to be annotated. This also stops the work on them."""
    barring = Manifest(takedowns=list(takedowns))
    for reader in readers:
        manifest = manifest_or_empty(reader)
        withheld_ids = manifest.obeying(barring).withheld
        if not withheld_ids:
            continue
        # Opening a corpus comes through this module, and should not pay for loading the writer.
        from kairos_datasets.corpus.write.writer import writing

        videos = []
        for shard_slice in locate(reader, manifest, withheld_ids):
            videos += shard_slice.records()
        with writing(reader.path) as writer:
            for takedown in takedowns:
                writer.add_takedown(takedown)
        for video in videos:
            if its_takedown := barring.takedown_of(video.source.key, video.fingerprint):
                purge_source(video.identity, its_takedown)
