"""Copying videos between corpora, which is all that taking a subset and merging do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.manifest import Manifest, Shard
from kairos_datasets.corpus.merge.policy import Policy, on_difference
from kairos_datasets.corpus.naming import CorpusName, corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.corpus.validate import recheck_shard, shards_at_once
from kairos_datasets.corpus.write.planning import is_small
from kairos_datasets.corpus.write.shard_writer import copy_shard
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import Writer, writing_by
from kairos_datasets.errors import CorpusDamaged, InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.schema.records import ANNOTATION_TABLES


def copy_videos(
    selections: Sequence[Selection],
    destination: CorpusName,
    *,
    into_existing: bool,
    replace: bool,
    keep: bool,
    discard_verdicts: bool,
) -> WriteSummary:
    """Add the selections to a corpus. Unless ``into_existing`` is set, that may hold no other videos."""
    policy = Policy(on_difference(replace=replace, keep=keep), discard_verdicts=discard_verdicts, is_merge=True)
    originals = [_Original.of(selection) for selection in selections]
    shard_slices = [shard_slice for original in originals for shard_slice in original.shard_slices]
    if not shard_slices:
        raise InvalidInput("No video matches the selection, so nothing was written.")
    with writing_by(policy, destination) as writer:
        video_ids = {video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids}
        if not into_existing and not video_ids.issuperset(writer.base.positions):
            raise InvalidInput(
                f"{corpus_path(destination)} already holds other videos. Choose a new folder, or add to it with "
                "`kairos merge`."
            )
        _carry_takedowns(selections, writer)
        for original in originals:
            if original.is_selected_whole:
                writer.build_on(original.manifest)
        whole_shards = _shards_to_copy_whole(originals, writer)
        _copy_whole(whole_shards, writer)
        for shard_slice in track([each for each in shard_slices if each not in whole_shards], "Reading"):
            _copy_by_video(shard_slice, writer)
    return writer.summary


class _Original(NamedTuple):
    """What is selected of one corpus. What is copied, and what the copy is said to build on, must be one version."""

    manifest: Manifest
    shard_slices: list[ShardSlice]

    @classmethod
    def of(cls, selection: Selection) -> Self:
        manifest = selection.reader.manifest()
        return cls(manifest, selection.shard_slices(manifest))

    @property
    def is_selected_whole(self) -> bool:
        video_count = sum(len(shard_slice) for shard_slice in self.shard_slices)
        has_all_rows = all(shard_slice.has_all_rows for shard_slice in self.shard_slices)
        return video_count == len(self.manifest.positions) and has_all_rows


def _shards_to_copy_whole(originals: Sequence[_Original], writer: Writer) -> list[ShardSlice]:
    """The shards that need no rebuilding: those that are there already, and full ones with nothing to be merged."""
    originals_with_name: Counter[str] = Counter()
    for original in originals:
        originals_with_name.update({name for shard_slice in original.shard_slices for name in shard_slice.shard.names})
    stored_names = {name for shard in writer.base.shards for name in shard.names}

    def can_be_copied(shard_slice: ShardSlice) -> bool:
        shard = shard_slice.shard
        if not shard_slice.has_all_videos or not shard_slice.has_all_rows:
            return False
        names = shard.names
        if any(originals_with_name[name] > 1 for name in names):
            return False
        if shard in writer.base.shards:
            return True
        is_barred = any(writer.bars(video.source_key, video.fingerprint) for video in shard.identities())
        return not is_small(shard) and names.isdisjoint(stored_names) and not is_barred

    shard_slices = [shard_slice for original in originals for shard_slice in original.shard_slices]
    return [shard_slice for shard_slice in shard_slices if can_be_copied(shard_slice)]


def _copy_whole(shard_slices: Sequence[ShardSlice], writer: Writer) -> None:
    def copy(shard_slice: ShardSlice) -> Shard:
        shard = copy_shard(writer.staging, shard_slice.reader, shard_slice.shard)
        faults = recheck_shard(CorpusReader(writer.staging), shard).faults
        if faults:
            raise CorpusDamaged(f"Nothing was written, as {shard_slice.reader.name} is not valid: {faults[0]}.")
        return shard

    new = []
    for shard_slice in shard_slices:
        writer.summary.rows += shard_slice.count_rows(ANNOTATION_TABLES)
        if shard_slice.shard in writer.base.shards:
            writer.summary.videos_unchanged += len(shard_slice)
        else:
            new.append(shard_slice)
    for shard in track(mapped(copy, new, threads=shards_at_once()), "Copying", len(new)):
        writer.adopt(shard)


def _copy_by_video(shard_slice: ShardSlice, writer: Writer) -> None:
    place = shard_slice.reader.name
    for video, tables in shard_slice.by_video(ANNOTATION_TABLES):
        rows = {name: InputRows(table, lambda _: place) for name, table in tables.items()}
        writer.add(video, rows, place=place)


def _carry_takedowns(selections: Sequence[Selection], writer: Writer) -> None:
    """Takedowns travel with copies. They do not remove what the destination has: that is for its owner to decide."""
    carried = Manifest()
    for selection in selections:
        carried = carried.obeying(selection.reader.manifest())
    keys_in_use = set()
    for video in writer.base.identities():
        entry = carried.takedown_of(video.source_key, video.fingerprint)
        if entry and video.video_id in writer.base.positions:
            keys_in_use |= entry.keys
    for entry in carried.takedowns:
        if entry.keys & keys_in_use:
            writer.summary.notes[f"kept here but taken down in a source corpus ({entry.source})"] += 1
        elif not writer.base.has_takedown(entry):
            writer.add_takedown(entry)
