"""Copying videos between corpora, which is all that taking a subset and merging do."""

import os
from collections import Counter
from collections.abc import Sequence

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.chunk import Chunk
from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.manifest import Manifest, Shard
from kairos_datasets.corpus.naming import corpus_path
from kairos_datasets.corpus.policy import Policy, on_difference
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.shard_writer import copy_shard
from kairos_datasets.corpus.validate import check_shard, shards_at_once
from kairos_datasets.corpus.writer import Rows, Writer, WriteSummary, is_small, writing_by
from kairos_datasets.errors import CorpusDamaged, InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.schema.records import ANNOTATION_TABLES


def copy_videos(
    selections: Sequence[Selection],
    destination: str | os.PathLike[str],
    *,
    into_existing: bool,
    replace: bool = False,
    keep: bool = False,
    discard_verdicts: bool = False,
) -> WriteSummary:
    policy = Policy(on_difference(replace=replace, keep=keep), discard_verdicts=discard_verdicts, is_merge=True)
    # What is copied, and what the copy is said to build on, must be one version.
    manifests = [selection.folder.manifest() for selection in selections]
    by_corpus = [selection.chunks(manifest) for selection, manifest in zip(selections, manifests, strict=True)]
    if not (chunks := [chunk for of_one in by_corpus for chunk in of_one]):
        raise InvalidInput("No video matches the selection, so nothing was written.")
    with writing_by(policy, destination) as writer:
        wanted = {video_id for chunk in chunks for video_id in chunk.video_ids}
        if not into_existing and not writer.base.places.keys() <= wanted:
            raise InvalidInput(
                f"{corpus_path(destination)} already holds other videos. Choose a new folder, or add to it with "
                "`kairos merge`."
            )
        _carry_takedowns(selections, writer)
        for manifest, of_one in zip(manifests, by_corpus, strict=True):
            if sum(map(len, of_one)) == len(manifest.places):
                writer.build_on(manifest)
        whole = _whole_shards(by_corpus, writer)
        _take_in(whole, writer)
        for chunk in track([chunk for chunk in chunks if chunk not in whole], "Reading"):
            place = chunk.folder.name
            for video, tables in chunk.by_video(ANNOTATION_TABLES):
                rows = {name: Rows(table, lambda _, place=place: place) for name, table in tables.items()}  # type: ignore[misc]
                writer.add(video, rows, place=place)
    return writer.summary


def _whole_shards(by_corpus: Sequence[Sequence[Chunk]], writer: Writer) -> list[Chunk]:
    """The shards that need no rebuilding: those that are there already, and full ones with nothing to be merged."""
    holders = Counter(name for chunks in by_corpus for name in set().union(*(chunk.shard.names for chunk in chunks)))
    present = {name for shard in writer.base.shards for name in shard.names}

    def fits(shard: Shard) -> bool:
        is_barred = any(writer.bars(key, fingerprint) for _, key, fingerprint in shard.identities())
        is_new = not is_small(shard) and shard.names.isdisjoint(present) and not is_barred
        return all(holders[name] == 1 for name in shard.names) and (is_new or shard in writer.base.shards)

    return [
        chunk
        for chunks in by_corpus
        for chunk in chunks
        if len(chunk) == len(chunk.shard.video_ids) and fits(chunk.shard)
    ]


def _take_in(chunks: Sequence[Chunk], writer: Writer) -> None:
    def copy(chunk: Chunk) -> Shard:
        shard = copy_shard(writer.staging, chunk.folder, chunk.shard)
        if faults := check_shard(Folder(writer.staging), shard)[0]:
            raise CorpusDamaged(f"Nothing was written, as {chunk.folder.name} is not valid: {faults[0]}.")
        return shard

    new = [chunk for chunk in chunks if chunk.shard not in writer.base.shards]
    for shard in track(mapped(copy, new, threads=shards_at_once()), "Copying", len(new)):
        writer.adopt(shard)
    writer.summary.videos_unchanged += sum(map(len, chunks)) - sum(map(len, new))
    for chunk in chunks:
        writer.summary.rows += Counter({name: int(chunk.row_counts(name).sum()) for name in ANNOTATION_TABLES})


def _carry_takedowns(selections: Sequence[Selection], writer: Writer) -> None:
    """Takedowns travel with copies. They do not remove what the destination has: that is for its owner to decide."""
    carried = Manifest()
    for selection in selections:
        carried = carried.obeying(selection.folder.manifest())
    hitting = [
        carried.takedown_of(key, fingerprint)
        for shard in writer.base.shards
        for video_id, key, fingerprint in shard.identities()
        if video_id in writer.base.places
    ]
    hit_keys = {key for entry in hitting if entry for key in entry.keys}
    for entry in carried.takedowns:
        if entry.keys & hit_keys:
            writer.summary.notes[f"kept here but taken down in a source corpus ({entry.source})"] += 1
        elif not writer.base.has_takedown(entry):
            writer.add_takedown(entry)
