"""The one way to change a corpus: collect changes, then rebuild the shards that they touch and commit."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from kairos_datasets.ahead import in_order
from kairos_datasets.corpus import rules
from kairos_datasets.corpus.manifest import Manifest, Shard, Takedown
from kairos_datasets.corpus.merge.credit import Credit, add_credit, united
from kairos_datasets.corpus.merge.differences import Differences
from kairos_datasets.corpus.merge.losses import announce, in_words
from kairos_datasets.corpus.merge.matching import StoredVideos
from kairos_datasets.corpus.merge.policy import Policy, on_difference
from kairos_datasets.corpus.merge.rows import Merged
from kairos_datasets.corpus.merge.video import merge_videos, names_its_source, stated_duration
from kairos_datasets.corpus.naming import CorpusName, corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.corpus.results import WriteSummary as WriteSummary
from kairos_datasets.corpus.write.carrying import CARRIED_TABLES, can_carry, carry
from kairos_datasets.corpus.write.planning import Planner
from kairos_datasets.corpus.write.rebuild import Arrival, Rebuilder, Reject, StoredRows
from kairos_datasets.corpus.write.shard_writer import upgrade_shard, write_shard
from kairos_datasets.corpus.write.spool import InputRows, Spool, SpooledRows, count_rows
from kairos_datasets.corpus.write.transaction import Transaction, check_writable, transaction
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.garbage import collecting_rarely
from kairos_datasets.progress import track
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import ANNOTATION_TABLES, TABLES, Provenance, VideoRecord
from kairos_datasets.schema.taxonomy import DOMAIN_SLUGS

_SHARDS_WRITTEN_AT_ONCE = 2


class _ShardToBuild(NamedTuple):
    videos: list[VideoRecord]
    old_records: list[VideoRecord | None]
    shard_slices: list[ShardSlice]
    """They hold those of the videos that are stored."""
    is_same_shard: bool
    carries: bool
    stored: StoredRows


class Writer:
    """Collects the changes of one write. Get one from ``writing``.

    A *place* says where in the input something came from, such as a file and a line, for errors to name.
    """

    def __init__(self, change: Transaction, policy: Policy, reject: Reject | None) -> None:
        self._change = change
        self.policy = policy
        self.reader = change.reader
        self.staging = change.staging
        self.base = change.base
        """The version that this write starts from."""
        self.stored = StoredVideos(self.reader, self.base)
        """The videos as they were before this write."""
        self.summary = WriteSummary(str(self.reader.path))

        self.spools = {
            table: Spool(change.staging / f"spool-{table}", arrow_schema(table)) for table in ANNOTATION_TABLES
        }
        """By table. Rows that are put here count only once ``add`` is given their numbers."""
        self._arrivals: dict[tuple[str, str], list[Arrival]] = {}
        self._credits: dict[str, Credit] = defaultdict(Credit)
        self._differences = Differences(policy)
        self._cleared: dict[str, Collection[str]] = {}
        self._rebuilder = Rebuilder(
            self.spools, self._arrivals, self._cleared, self._credits, self._differences, reject
        )

        # The new record of each video that is added or may change.
        self._touched: dict[str, VideoRecord] = {}
        self._removed: set[str] = set()
        self._adopted_shards: list[Shard] = []
        # Only its takedowns count: those of the base, and those that this write adds.
        self._barred = Manifest(takedowns=self.base.takedowns)
        self._ancestors = [] if change.is_new else [*self.base.ancestors, self.base.digest]
        self._versions_given_whole: list[Manifest] = []
        self._split_of_source = {source: shard.split for shard in self.base.shards for source in shard.sources}
        self._videos_in_another_split: set[str] = set()

    def merge(self, old: VideoRecord, new: VideoRecord, place: str) -> VideoRecord:
        """Combine two records of one video under this write's policy."""
        if self.policy.on_difference == "update" and new.duration_is_inferred and old.duration:
            # A few rows do not show how long the video is.
            new = new.model_copy(update={"duration": max(old.duration, new.duration or 0)})
        try:
            return merge_videos(old, new, replace=self.policy.overwrites)
        except ContentConflict as error:
            if self.policy.on_difference != "keep":
                raise ContentConflict(f"{place}: {error}\n{self.policy.ways_forward()}") from None
        self._differences.left_out["differing video record"] += 1
        return merge_videos(old, new, replace=False, keep=True)

    def stored_rows(self, video_id: str, table: str) -> list[dict[str, Any]]:
        """A video's rows as they were before this write."""
        shard_slices = locate(self.reader, self.base, [video_id])
        return [row for shard_slice in shard_slices for row in shard_slice.read(table).to_pylist()]

    def add(
        self,
        video: VideoRecord,
        tables: Mapping[str, InputRows | SpooledRows],
        *,
        place: str,
        credit_if_changed: Collection[str] = (),
    ) -> None:
        """Add a video, or add to it. ``place`` names its origin in errors.

        Replacing a layer with the same rows still gives it the video's credit, unless it is in ``credit_if_changed``.
        """
        given_id = video.video_id
        stored = self.stored.match(video)
        # Subtitles for a file are not barred because another file of that name was.
        fingerprint = video.fingerprint or (stored.fingerprint if stored else None)
        if self.bars(video.source.key, fingerprint):
            self.summary.notes["videos left out because they were taken down"] += 1
            return
        if stored and _are_clip_and_whole(stored, video):
            self.summary.notes["videos renamed, as a clip and its whole source had one id"] += 1
            suffix = "clip" if video.is_clip else "whole"
            video = video.model_copy(update={"video_id": f"{given_id}-{suffix}"})
            stored = self.stored.match(video)
        video_id = self._add_record(video, stored, place)
        if self.policy.is_merge and video_id != given_id:
            self._differences.left_out["differing video id"] += 1
        if video.layers:
            self._note_credit(video_id, video.layers, credit_if_changed)
        for table, given in tables.items():
            runs = [self.spools[table].put(given)] if isinstance(given, InputRows) else given
            if rows := [run for run in runs if run]:
                self._arrivals.setdefault((video_id, table), []).append(Arrival(rows, stated_duration(video)))
                self.summary.rows[table] += count_rows(rows)

    def _add_record(self, video: VideoRecord, stored: VideoRecord | None, place: str) -> str:
        """Merge a record with what is known of its video, and return the id that this has in the corpus."""
        video_id = stored.video_id if stored else video.video_id
        is_same_file = stored and video.fingerprint and stored.fingerprint == video.fingerprint
        if is_same_file and video_id != video.video_id:
            self.summary.notes["files that the corpus has under another name, which it keeps"] += 1
        known = self._touched.get(video_id, stored)
        if known:
            record = self.merge(known, video, place)
        else:
            split = self._split_of_source.get(video.source.key, video.split)
            record = video.model_copy(update={"split": split})
        self._split_of_source.setdefault(record.source.key, record.split)
        if record.split != video.split:
            self._videos_in_another_split.add(video_id)
            if self.policy.is_merge:
                self._differences.left_out["differing split"] += 1
        self._touched[video_id] = record
        return video_id

    def _note_credit(self, video_id: str, entries: Sequence[Provenance], if_changed: Collection[str]) -> None:
        credit = self._credits[video_id]
        # Of two inputs with one layer, the second only repeats the first. Questions and updates add to it.
        adding = [entry for entry in entries if entry.layer == "qa" or self.policy.on_difference == "update"]
        credit.entries = united([*add_credit(credit.entries, entries), *adding])
        if self.policy.on_difference == "replace":
            credit.corrects |= {entry.part for entry in entries if entry.part not in if_changed}

    def adopt(self, shard: Shard) -> None:
        """Take in a checked shard whose files are in ``staging``. No other change may touch its videos."""
        self._adopted_shards.append(shard)
        self._split_of_source |= dict.fromkeys(shard.sources, shard.split)
        self.summary.videos_added += len(shard.video_ids)

    def bars(self, source_key: str, fingerprint: str | None) -> bool:
        """Whether a takedown keeps out a video of this source and file."""
        return self._barred.takedown_of(source_key, fingerprint) is not None

    def build_on(self, other: Manifest) -> None:
        """Say that this write was given all of another version, so that it may be published over that one.

        It is not recorded if some of that version gives way to this corpus's own without the user having chosen so.
        """
        self._versions_given_whole.append(other)

    def put(self, video: VideoRecord) -> None:
        """Overwrite the ``videos`` row of a stored video."""
        self._touched[video.video_id] = video

    def clear(self, video: VideoRecord, layers: Collection[str]) -> None:
        """Remove some layers of a stored video, with their credit. Call it before adding what takes their place."""
        self._cleared[video.video_id] = layers
        self.put(video.model_copy(update={"layers": [entry for entry in video.layers if entry.layer not in layers]}))

    def remove(self, video_id: str, *, is_superseded: bool = False) -> None:
        """Remove a stored video. Its rows count as lost, unless other videos of this write stand for it."""
        if video_id not in self._removed and not is_superseded:
            for shard_slice in locate(self.reader, self.base, [video_id]):
                self._differences.losses.rows += shard_slice.count_rows(TABLES)
        self._removed.add(video_id)

    def add_takedown(self, entry: Takedown) -> None:
        """Remove the entry's videos, and keep its source from being added from now on."""
        self._barred = Manifest(takedowns=[*self._barred.takedowns, entry])

    def commit(self) -> None:
        """Build the shards that change, check the whole, and make it the corpus's version."""
        self.summary.notes["videos kept in the split that their source already had"] += len(
            self._videos_in_another_split
        )
        self._removed |= Manifest(shards=self.base.shards, takedowns=self._barred.takedowns).withheld
        plan = Planner(self.base, self._touched, self._removed, self._arrivals, self.spools).plan()
        built = self._build_all(plan.to_build)
        self._differences.raise_refusals()
        self._record_what_it_builds_on()
        manifest = self._next_manifest([*plan.kept, *built, *self._adopted_shards])
        self._announce_losses()
        self._change.commit(manifest)
        self.summary.changed = self._change.is_new or manifest.digest != self.base.digest
        # The plus drops counts of zero.
        self.summary.notes = +self.summary.notes

    def _next_manifest(self, shards: list[Shard]) -> Manifest:
        shards = sorted(shards, key=lambda shard: (DOMAIN_SLUGS.index(shard.domain), shard.split, shard.video_ids[0]))
        manifest = self._manifest_of(shards)
        self._check_across_shards(manifest)
        is_same = manifest.digest == self.base.digest and manifest.ancestors == self.base.ancestors
        if is_same and not self._change.is_new:
            return self.base
        if any(shard.is_of_format_1 for shard in shards):
            self._ancestors.append(manifest.digest)
            return self._manifest_of([self._upgraded(shard) for shard in shards])
        return manifest

    def _record_what_it_builds_on(self) -> None:
        self.summary.left_out = +self._differences.left_out
        if not self.summary.left_out or self.policy.on_difference == "keep":
            for other in self._versions_given_whole:
                self._ancestors += [*other.ancestors, other.digest]

    def _announce_losses(self) -> None:
        losses = self._differences.losses
        self.summary.rows_removed = +losses.rows
        self.summary.values_removed = +losses.values
        if losses:
            announce(f"Removing {losses} from {self.reader.path}.")
        if self.summary.left_out and self.policy.on_difference == "keep":
            announce(
                f"Leaving out {in_words(self.summary.left_out)}. "
                "Publishing this corpus over the merged one will overwrite them there."
            )

    def _manifest_of(self, shards: list[Shard]) -> Manifest:
        manifest = Manifest(corpus_id=self.base.corpus_id, shards=shards, takedowns=self._barred.takedowns)
        ancestors = [digest for digest in dict.fromkeys(self._ancestors) if digest != manifest.digest]
        return manifest.model_copy(update={"ancestors": ancestors})

    def _upgraded(self, shard: Shard) -> Shard:
        if not shard.is_of_format_1:
            return shard
        return upgrade_shard(self.staging, shard, lambda table: self._whole(shard, table).read(table))

    def _whole(self, shard: Shard, table: str) -> ShardSlice:
        """A shard of the next version, in the folder that has its file of this table."""
        is_staged = (self.staging / shard.files[table].path).exists()
        return ShardSlice.whole(CorpusReader(self.staging) if is_staged else self.reader, shard)

    def _build_all(self, shards_to_build: list[list[str]]) -> list[Shard]:
        """Shards are checked one by one, so that faults come in order, while the next is read and the last written."""
        written: list[Future[Shard]] = []
        read_shards = in_order(map(self._read, shards_to_build), threads=1, depth=2, jobs_ahead=1)
        with ThreadPoolExecutor(_SHARDS_WRITTEN_AT_ONCE) as pool, contextlib.closing(read_shards):
            for to_build in track(read_shards, "Writing", len(shards_to_build)):
                write = self._build(to_build)
                if self._differences.stops_the_write:
                    # The other shards are still compared, so that the error counts all that is at stake.
                    continue
                # Waiting for a free thread keeps built shards from piling up in memory.
                wait(written[: len(written) + 1 - _SHARDS_WRITTEN_AT_ONCE])
                written.append(pool.submit(write))
        return [future.result() for future in written]

    def _read(self, video_ids: list[str]) -> Generator[_ShardToBuild]:
        old_records = [self.stored.get(video_id) for video_id in video_ids]
        records = [self._touched.get(video_id, old) for video_id, old in zip(video_ids, old_records, strict=True)]
        shard_slices = locate(self.reader, self.base, video_ids)
        videos = [video for video in records if video]
        is_same_shard = len(shard_slices) == 1 and _is_same_shard(shard_slices[0].shard, videos)
        carries = is_same_shard and can_carry(shard_slices[0], old_records, videos, self._changing_tables(video_ids))
        stored = StoredRows(videos, shard_slices, CARRIED_TABLES if carries else ())
        yield _ShardToBuild(videos, old_records, shard_slices, is_same_shard, carries, stored)

    def _build(self, to_build: _ShardToBuild) -> Callable[[], Shard]:
        """Merge and check the rows of one shard. The result writes its files."""
        videos, old_records, shard_slices, is_same_shard, carries, stored = to_build
        merged, tables_before, rows_set_aside = self._rebuilder.build(videos, stored)
        self.summary.notes += merged.notes
        self.summary.rows -= rows_set_aside
        self._count_videos(old_records, merged)

        unchanged_files = {}
        if is_same_shard:
            shard = shard_slices[0].shard
            unchanged = [table for table, rows in tables_before.items() if rows.equals(merged.tables[table])]
            if len(unchanged) == len(tables_before) and old_records == list(merged.videos):
                return lambda: shard
            if not shard.is_of_format_1:
                unchanged_files = {table: shard.files[table] for table in unchanged if table in shard.files}
        edited = [videos[number].video_id for number in sorted(merged.changed_videos) if old_records[number]]
        edits = _earlier_edits(shard_slices) | dict.fromkeys(edited, self.base.digest[:8])
        carried = carry(shard_slices[0], tables_before.values()) if carries else None
        return functools.partial(
            write_shard, self.staging, merged.videos, merged.tables, unchanged_files, edits, carried
        )

    def _changing_tables(self, video_ids: Sequence[str]) -> set[str]:
        """The tables in which any of these videos gets rows, and the layers that any loses."""
        tables = {table for table in ANNOTATION_TABLES for video_id in video_ids if (video_id, table) in self._arrivals}
        return tables.union(*(self._cleared.get(video_id, ()) for video_id in video_ids))

    def _count_videos(self, old_records: Sequence[VideoRecord | None], merged: Merged) -> None:
        for number, (old, new) in enumerate(zip(old_records, merged.videos, strict=True)):
            if old is None:
                self.summary.videos_added += 1
            elif number in merged.changed_videos or old != new:
                self.summary.videos_updated += 1
            elif new.video_id in self._touched:
                self.summary.videos_unchanged += 1

    def _check_across_shards(self, manifest: Manifest) -> None:
        problems = list(rules.check_sources(manifest.shards))
        if self.summary.rows["qa"]:
            shard_slices = [self._whole(shard, "qa") for shard in manifest.shards if "qa" in shard.files]
            keys = [shard_slice.read("qa", [*rules.QUESTION_KEY, "video_id"]) for shard_slice in shard_slices]
            for problem in rules.check_question_ids(keys):
                problems.append(f"{problem}; give the sets different --benchmark names")
        if problems:
            raise InvalidInput(f"Nothing was written, because {problems[0]}.")


def _are_clip_and_whole(one: VideoRecord, other: VideoRecord) -> bool:
    """One dataset's clip may have the id that another gives to the whole upload."""
    if one.is_clip == other.is_clip or one.source != other.source:
        return False
    return names_its_source(one) and names_its_source(other)


def _is_same_shard(shard: Shard, videos: Sequence[VideoRecord]) -> bool:
    return shard.video_ids == [video.video_id for video in videos] and shard.split == videos[0].split


def _earlier_edits(shard_slices: Sequence[ShardSlice]) -> dict[str, str]:
    edits: dict[str, str] = {}
    for shard_slice in shard_slices:
        of_shard = shard_slice.shard.edits
        edits |= {video_id: of_shard[video_id] for video_id in shard_slice.video_ids if video_id in of_shard}
    return edits


def writing(
    corpus: CorpusName,
    *,
    replace: bool = False,
    update: bool = False,
    discard_verdicts: bool = False,
    reject: Reject | None = None,
) -> contextlib.AbstractContextManager[Writer]:
    """Open or create a corpus for writing. The changes are committed together when the block ends without an error.

    Rows that break a rule stop the write, unless ``reject`` is there to take them.
    """
    policy = Policy(on_difference(replace=replace, update=update), discard_verdicts=discard_verdicts)
    return writing_by(policy, corpus, reject)


@contextlib.contextmanager
def writing_by(policy: Policy, corpus: CorpusName, reject: Reject | None = None) -> Iterator[Writer]:
    """Like ``writing``, with a policy that is already made."""
    check_writable(corpus)
    with collecting_rarely(), transaction(corpus_path(corpus)) as change:
        writer = Writer(change, policy, reject)
        yield writer
        writer.commit()
