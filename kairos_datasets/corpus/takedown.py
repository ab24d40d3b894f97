"""Withdrawing sources from a corpus for good."""

import datetime
import os
import re
from collections.abc import Sequence

from kairos_datasets.corpus.manifest import Manifest, Takedown
from kairos_datasets.corpus.selection import find_videos
from kairos_datasets.corpus.writer import writing
from kairos_datasets.errors import VideoNotFound, VideoTakenDown
from kairos_datasets.schema.sources import Source, source_from_url


def take_down(corpus: str | os.PathLike[str], names: Sequence[str], reason: str | None) -> list[Takedown]:
    """Remove every video of the sources that these ids or URLs name, and return the new entries."""
    entries = []
    with writing(corpus) as writer:
        for key in dict.fromkeys(key for name in names for key in _keys(writer.base, name)):
            video_ids = [
                video_id
                for video_id in writer.base.videos_by_source_id.get(Source.from_key(key).id, ())
                if key in writer.base.source_of(video_id).keys
            ]
            if video_ids or not writer.base.takedown_of(key):
                today = datetime.datetime.now(datetime.UTC).date()
                entries.append(Takedown(source=key, video_ids=sorted(video_ids), date=today, reason=reason))
                writer.add_takedown(entries[-1])
    return entries


def _keys(manifest: Manifest, name: str) -> list[str]:
    try:
        sources = [manifest.source_of(video_id) for video_id in find_videos(manifest, name)]
    except VideoNotFound as error:
        # An address is beyond doubt, so it can be barred before the corpus has it. An unknown id may be a typing error.
        if "/" not in name and not isinstance(error, VideoTakenDown):
            raise
        sources = [source_from_url(name)] if "/" in name else []
    # A Bilibili upload goes with all its pages, unless one is singled out.
    names_a_page = re.search(r"[?&](p|page)=\d|_p\d", name)
    return [source.key if names_a_page else source.keys[-1] for source in sources]
