"""Withdrawing sources from a corpus for good."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.corpus.manifest import Identity, Manifest, Takedown
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import find_videos
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import InvalidInput, VideoNotFound
from kairos_datasets.schema.sources import Source, source_from_url


def take_down(
    corpus: CorpusName, names: Sequence[str], reason: str | None, pending: Sequence[Manifest] = ()
) -> tuple[list[Takedown], list[Takedown]]:
    """Remove every video of the sources that these ids or URLs name. Returns their entries, and those that are new.

    ``pending`` lists videos that are on their way into the corpus.
    """
    with writing(corpus) as writer:
        known = Manifest(shards=[shard for manifest in (writer.base, *pending) for shard in manifest.shards])
        keys = [key for name in names for key in _source_keys(known, writer.base, name)]
        entries = _entries(known, keys, reason)
        new = [entry for entry in entries if not writer.base.has_takedown(entry) or entry.video_ids]
        for entry in new:
            writer.add_takedown(entry)
    earlier = [writer.base.takedown_of(key) for key in keys]
    return [entry for entry in earlier if entry] + new, new


def _source_keys(known: Manifest, stored: Manifest, name: str) -> list[str]:
    """The keys of the sources that an id or a URL names."""
    is_address = "/" in name
    try:
        sources = [known.source_of(video_id) for video_id in find_videos(known, name)]
    except VideoNotFound:
        # An address is beyond doubt, so it can be barred before the corpus has it. An unknown id may be a typing error.
        if not is_address:
            earlier = stored.takedown_of(Source("local", name).key)
            if earlier is None:
                raise
            return [earlier.source]
        if Path(name).is_file():
            raise InvalidInput(
                f"{name} is a file. Give its video's id, which is usually {Path(name).stem!r}."
            ) from None
        sources = [source_from_url(name)]
    if is_address:
        sources = [source.upload or source for source in sources]
    # A Bilibili upload goes with all its pages, unless one is singled out.
    names_a_page = re.search(r"[?&](p|page)=\d|_p\d", name)
    return [source.key if names_a_page else source.keys[-1] for source in sources]


def _entries(known: Manifest, keys: Sequence[str], reason: str | None) -> list[Takedown]:
    """An entry for each key, and for each other source that turns out to be the same upload or the same file."""
    today = datetime.datetime.now(datetime.UTC).date()

    def empty_entry(key: str) -> Takedown:
        return Takedown(source=key, video_ids=[], date=today, reason=reason)

    entries = {key: empty_entry(key) for key in keys}
    remaining = list(known.identities())
    # Each video that is found adds names and files, which may lead to further videos.
    while barred := _barred_videos(Manifest(takedowns=list(entries.values())), remaining):
        for key, videos in barred.items():
            entries[key] = _with_videos(entries.get(key) or empty_entry(key), videos)
        found = {video for videos in barred.values() for video in videos}
        remaining = [video for video in remaining if video not in found]
    return list(entries.values())


def _barred_videos(barring: Manifest, videos: Sequence[Identity]) -> dict[str, list[Identity]]:
    """The videos that a takedown list bars, by the source of the entry that should list them."""
    barred = defaultdict(list)
    for video in videos:
        entry = barring.takedown_of(video.source_key, video.fingerprint)
        if entry:
            # A source that was found only by its file needs an entry that bars its name too.
            key = entry.source if barring.takedown_of(video.source_key) else video.source_key
            barred[key].append(video)
    return barred


def _with_videos(entry: Takedown, videos: Sequence[Identity]) -> Takedown:
    video_ids = {video.video_id for video in videos}.union(entry.video_ids)
    fingerprints = {video.fingerprint for video in videos if video.fingerprint}.union(entry.fingerprints)
    return entry.model_copy(update={"video_ids": sorted(video_ids), "fingerprints": sorted(fingerprints)})
