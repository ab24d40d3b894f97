"""Copying videos between corpora, which is all that taking a subset and merging do."""

import os
from collections import Counter
from collections.abc import Sequence

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.manifest import Manifest, Shard
from kairos_datasets.corpus.merge.policy import Policy, on_difference
from kairos_datasets.corpus.naming import corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.validate import check_shard, shards_at_once
from kairos_datasets.corpus.write.shard_writer import copy_shard
from kairos_datasets.corpus.write.writer import InputRows, Writer, WriteSummary, is_small, writing_by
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
    manifests = [selection.reader.manifest() for selection in selections]
    by_corpus = [selection.shard_slices(manifest) for selection, manifest in zip(selections, manifests, strict=True)]
    if not (shard_slices := [shard_slice for of_one in by_corpus for shard_slice in of_one]):
        raise InvalidInput("No video matches the selection, so nothing was written.")
    with writing_by(policy, destination) as writer:
        wanted = {video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids}
        if not into_existing and not writer.base.positions.keys() <= wanted:
            raise InvalidInput(
                f"{corpus_path(destination)} already holds other videos. Choose a new folder, or add to it with "
                "`kairos merge`."
            )
        _carry_takedowns(selections, writer)
        for manifest, of_one in zip(manifests, by_corpus, strict=True):
            has_all_questions = all(shard_slice.has_all_questions for shard_slice in of_one)
            if has_all_questions and sum(map(len, of_one)) == len(manifest.positions):
                writer.build_on(manifest)
        whole = _whole_shards(by_corpus, writer)
        _take_in(whole, writer)
        for shard_slice in track([shard_slice for shard_slice in shard_slices if shard_slice not in whole], "Reading"):
            place = shard_slice.reader.name
            for video, tables in shard_slice.by_video(ANNOTATION_TABLES):
                rows = {name: InputRows(table, lambda _, place=place: place) for name, table in tables.items()}  # type: ignore[misc]
                writer.add(video, rows, place=place)
    return writer.summary


def _whole_shards(by_corpus: Sequence[Sequence[ShardSlice]], writer: Writer) -> list[ShardSlice]:
    """The shards that need no rebuilding: those that are there already, and full ones with nothing to be merged."""
    holders = Counter(
        name
        for shard_slices in by_corpus
        for name in set().union(*(shard_slice.shard.names for shard_slice in shard_slices))
    )
    present = {name for shard in writer.base.shards for name in shard.names}

    def fits(shard: Shard) -> bool:
        is_barred = any(writer.bars(key, fingerprint) for _, key, fingerprint in shard.identities())
        is_new = not is_small(shard) and shard.names.isdisjoint(present) and not is_barred
        return all(holders[name] == 1 for name in shard.names) and (is_new or shard in writer.base.shards)

    return [
        shard_slice
        for shard_slices in by_corpus
        for shard_slice in shard_slices
        if len(shard_slice) == len(shard_slice.shard.video_ids)
        and shard_slice.has_all_questions
        and fits(shard_slice.shard)
    ]


def _take_in(shard_slices: Sequence[ShardSlice], writer: Writer) -> None:
    def copy(shard_slice: ShardSlice) -> Shard:
        shard = copy_shard(writer.staging, shard_slice.reader, shard_slice.shard)
        if faults := check_shard(CorpusReader(writer.staging), shard)[0]:
            raise CorpusDamaged(f"Nothing was written, as {shard_slice.reader.name} is not valid: {faults[0]}.")
        return shard

    new = [shard_slice for shard_slice in shard_slices if shard_slice.shard not in writer.base.shards]
    for shard in track(mapped(copy, new, threads=shards_at_once()), "Copying", len(new)):
        writer.adopt(shard)
    writer.summary.videos_unchanged += sum(map(len, shard_slices)) - sum(map(len, new))
    for shard_slice in shard_slices:
        writer.summary.rows += Counter({name: int(shard_slice.row_counts(name).sum()) for name in ANNOTATION_TABLES})


def _carry_takedowns(selections: Sequence[Selection], writer: Writer) -> None:
    """Takedowns travel with copies. They do not remove what the destination has: that is for its owner to decide."""
    carried = Manifest()
    for selection in selections:
        carried = carried.obeying(selection.reader.manifest())
    hitting = [
        carried.takedown_of(key, fingerprint)
        for shard in writer.base.shards
        for video_id, key, fingerprint in shard.identities()
        if video_id in writer.base.positions
    ]
    hit_keys = {key for entry in hitting if entry for key in entry.keys}
    for entry in carried.takedowns:
        if entry.keys & hit_keys:
            writer.summary.notes[f"kept here but taken down in a source corpus ({entry.source})"] += 1
        elif not writer.base.has_takedown(entry):
            writer.add_takedown(entry)
