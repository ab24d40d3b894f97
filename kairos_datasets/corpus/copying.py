"""Copying videos between corpora, which is all that taking a subset and merging do."""

import os
from collections import Counter
from collections.abc import Sequence

from kairos_datasets.corpus.naming import corpus_path
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.writer import Rows, Writer, WriteSummary, writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.schema.records import ANNOTATION_TABLES


def copy_videos(
    selections: Sequence[Selection], destination: str | os.PathLike[str], *, into_existing: bool, replace: bool = False
) -> WriteSummary:
    by_corpus = [selection.chunks() for selection in selections]
    if not (chunks := [chunk for of_one in by_corpus for chunk in of_one]):
        raise InvalidInput("No video matches the selection, so nothing was written.")
    with writing(destination, replace=replace) as writer:
        wanted = {video_id for chunk in chunks for video_id in chunk.video_ids}
        if not into_existing and not writer.base.places.keys() <= wanted:
            raise InvalidInput(
                f"{corpus_path(destination)} already holds other videos. Choose a new folder, or add to it with "
                "`kairos merge`."
            )
        _carry_takedowns(selections, writer)
        holders = Counter(name for of_one in by_corpus for name in set().union(*(c.shard.names for c in of_one)))
        whole = [
            chunk
            for chunk in chunks
            if len(chunk) == len(chunk.shard.video_ids)
            and all(holders[name] == 1 for name in chunk.shard.names)
            and writer.adopts(chunk.shard)
        ]
        writer.adopt(whole)
        for chunk in track([chunk for chunk in chunks if chunk not in whole], "Reading"):
            place = chunk.folder.name
            for video, tables in chunk.by_video(ANNOTATION_TABLES):
                rows = {name: Rows(table, lambda _, place=place: place) for name, table in tables.items()}  # type: ignore[misc]
                writer.add(video, rows, place=place)
    return writer.summary


def _carry_takedowns(selections: Sequence[Selection], writer: Writer) -> None:
    """Takedowns travel with copies. They do not remove what the destination has: that is for its owner to decide."""
    entries = {entry.source: entry for selection in selections for entry in selection.folder.manifest().takedowns}
    if not entries:
        return
    present = {name for video_id in writer.base.places for name in (video_id, *writer.base.source_of(video_id).keys)}
    for entry in entries.values():
        if entry.names & present:
            writer.summary.notes[f"kept here but taken down in a source corpus ({entry.source})"] += 1
        elif not writer.base.takedown_of(entry.source):
            writer.add_takedown(entry)
