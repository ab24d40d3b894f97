"""Copying videos between corpora, which is all that taking a subset and merging do."""

import os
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
    chunks = [chunk for selection in selections for chunk in selection.chunks()]
    if not chunks:
        raise InvalidInput("No video matches the selection, so nothing was written.")
    with writing(destination, replace=replace) as writer:
        wanted = {video_id for chunk in chunks for video_id in chunk.video_ids}
        if not into_existing and not writer.base.places.keys() <= wanted:
            raise InvalidInput(
                f"{corpus_path(destination)} already holds other videos. Choose a new folder, or add to it with "
                "`kairos merge`."
            )
        _carry_takedowns(selections, writer)
        for chunk in track(chunks, "Reading"):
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
