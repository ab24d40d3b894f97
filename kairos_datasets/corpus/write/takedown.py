"""Withdrawing sources from a corpus for good."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Sequence

from kairos_datasets.corpus.manifest import Manifest, Takedown
from kairos_datasets.corpus.read.selection import find_videos
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import VideoNotFound
from kairos_datasets.schema.sources import Source, source_from_url


def take_down(
    corpus: str | os.PathLike[str], names: Sequence[str], reason: str | None, pending: Sequence[Manifest] = ()
) -> tuple[list[Takedown], list[Takedown]]:
    """Remove every video of the sources that these ids or URLs name. Returns their entries, and those that are new.

    ``pending`` lists videos that are on their way into the corpus.
    """
    with writing(corpus) as writer:
        known = Manifest(shards=[shard for manifest in (writer.base, *pending) for shard in manifest.shards])
        keys = [key for name in names for key in _keys(known, writer.base, name)]
        entries = _entries(known, keys, reason)
        new = [entry for entry in entries if not writer.base.has_takedown(entry) or entry.video_ids]
        for entry in new:
            writer.add_takedown(entry)
    earlier = filter(None, map(writer.base.takedown_of, keys))
    return [*earlier, *new], new


def _keys(known: Manifest, stored: Manifest, name: str) -> list[str]:
    try:
        sources = [known.source_of(video_id) for video_id in find_videos(known, name)]
    except VideoNotFound:
        # An address is beyond doubt, so it can be barred before the corpus has it. An unknown id may be a typing error.
        if "/" in name:
            sources = [source_from_url(name)]
        elif entry := stored.takedown_of(Source("local", name).key):
            return [entry.source]
        else:
            raise
    if "/" in name:
        sources = [source.upload or source for source in sources]
    # A Bilibili upload goes with all its pages, unless one is singled out.
    names_a_page = re.search(r"[?&](p|page)=\d|_p\d", name)
    return [source.key if names_a_page else source.keys[-1] for source in sources]


def _entries(known: Manifest, keys: Sequence[str], reason: str | None) -> list[Takedown]:
    """An entry for each key, and for each other source that turns out to be the same upload or the same file."""
    today = datetime.datetime.now(datetime.UTC).date()
    entries = {key: Takedown(source=key, video_ids=[], date=today, reason=reason) for key in keys}
    left = [identity for shard in known.shards for identity in shard.identities()]
    while True:
        barring, hits = Manifest(takedowns=list(entries.values())), defaultdict(list)
        for video_id, key, fingerprint in left:
            if entry := barring.takedown_of(key, fingerprint):
                # A source that was found only by its file needs an entry that bars its name too.
                hits[entry.source if barring.takedown_of(key) else key].append((video_id, key, fingerprint))
        if not hits:
            return list(entries.values())
        for key, videos in hits.items():
            before = entries.get(key) or Takedown(source=key, video_ids=[], date=today, reason=reason)
            video_ids = {*before.video_ids, *(video_id for video_id, _, _ in videos)}
            fingerprints = {*before.fingerprints, *(fingerprint for _, _, fingerprint in videos if fingerprint)}
            entries[key] = before.model_copy(
                update={"video_ids": sorted(video_ids), "fingerprints": sorted(fingerprints)}
            )
        found = {video for videos in hits.values() for video in videos}
        left = [video for video in left if video not in found]
