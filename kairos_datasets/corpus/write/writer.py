"""The one way to change a corpus: collect changes, then rebuild the shards that they touch and commit."""

import contextlib
import functools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus import rules
from kairos_datasets.corpus.arrays import cut_by_weight
from kairos_datasets.corpus.manifest import Manifest, Shard, Takedown
from kairos_datasets.corpus.merge.credit import Credit, add_credit, united
from kairos_datasets.corpus.merge.differences import Differences
from kairos_datasets.corpus.merge.losses import announce, in_words
from kairos_datasets.corpus.merge.matching import StoredVideos
from kairos_datasets.corpus.merge.policy import Policy, on_difference
from kairos_datasets.corpus.merge.video import merge_videos, names_its_source, stated_duration
from kairos_datasets.corpus.naming import corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.corpus.write.rebuild import Arrival, Rebuilder, Reject
from kairos_datasets.corpus.write.shard_writer import upgrade_shard, write_shard
from kairos_datasets.corpus.write.spool import Spool
from kairos_datasets.corpus.write.transaction import Transaction, check_writable, transaction
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import ANNOTATION_TABLES, TABLES, Provenance, VideoRecord
from kairos_datasets.schema.taxonomy import DOMAIN_SLUGS

# Sizes in memory. A write holds a few shards at once, and changing one video rewrites at most one.
SHARD_BYTES = 48 << 20
_SHARDS_AT_ONCE = 2
_VIDEO_ROW_BYTES = 512


class InputRows(NamedTuple):
    """One video's rows of one table. Their ``video_id`` and ``domain`` are overwritten."""

    table: pa.Table
    place_of_row: Callable[[int], str]

    @classmethod
    def of(cls, table: str, placed: Sequence[tuple[Mapping[str, Any], str]]) -> Self:
        """From each row's values and its place."""
        rows = pa.Table.from_pylist([values for values, _ in placed], arrow_schema(table))
        return cls(rows, [place for _, place in placed].__getitem__)


@dataclass
class WriteSummary:
    """What a write did."""

    corpus: str
    changed: bool = False
    videos_added: int = 0
    videos_updated: int = 0
    videos_unchanged: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    """Rows given, by table."""
    rows_removed: Counter[str] = field(default_factory=Counter)
    """Stored rows that went with none in their place, by table. Takedowns do not count."""
    values_removed: Counter[str] = field(default_factory=Counter)
    """What else went, such as transitions and verdicts."""
    left_out: Counter[str] = field(default_factory=Counter)
    """What came in and gave way to the corpus's own version."""
    notes: Counter[str] = field(default_factory=Counter)
    """How often each documented rule adjusted the input."""
    skipped: int = 0
    invalid_file: str | None = None


class Writer:
    def __init__(self, change: Transaction, policy: Policy, reject: Reject | None) -> None:
        self._change = change
        self.policy = policy
        self.reader, self.base, self.staging = change.reader, change.base, change.staging
        self.summary = WriteSummary(str(self.reader.path))
        self._spools = {name: Spool(change.staging / f"spool-{name}") for name in ANNOTATION_TABLES}
        self._arrivals: dict[tuple[str, str], list[Arrival]] = {}
        self._credits: dict[str, Credit] = defaultdict(Credit)
        self._differences = Differences(policy)
        self._rebuilder = Rebuilder(self._spools, self._arrivals, self._credits, self._differences, reject)
        self.stored = StoredVideos(self.reader, self.base)
        """The videos as they were before this write."""
        self._touched: dict[str, VideoRecord] = {}
        self._barred = Manifest(corpus_id=self.base.corpus_id, takedowns=self.base.takedowns)
        self._removed: set[str] = set()
        self._ancestors = [*self.base.ancestors, *([] if change.is_new else [self.base.digest])]
        self._taken_in: list[Manifest] = []
        self._adopted: list[Shard] = []
        self._kept_split: set[str] = set()
        self._splits = {source: shard.split for shard in self.base.shards for source in shard.sources}

    def merge(self, old: VideoRecord, new: VideoRecord, place: str) -> VideoRecord:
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
        return [
            row
            for shard_slice in locate(self.reader, self.base, [video_id])
            for row in shard_slice.read(table).to_pylist()
        ]

    def add(
        self,
        video: VideoRecord,
        tables: Mapping[str, InputRows],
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
        if self.bars(video.source.key, video.fingerprint or (stored.fingerprint if stored else None)):
            self.summary.notes["videos left out because they were taken down"] += 1
            return
        if (
            stored
            and stored.is_clip != video.is_clip
            and stored.source == video.source
            and names_its_source(stored)
            and names_its_source(video)
        ):
            # One dataset's clip may have the id that another gives to the whole upload.
            self.summary.notes["videos renamed, as a clip and its whole source had one id"] += 1
            video = video.model_copy(update={"video_id": f"{video.video_id}-{'clip' if video.is_clip else 'whole'}"})
            stored = self.stored.match(video)
        video_id = stored.video_id if stored else video.video_id
        if stored and video.fingerprint and stored.fingerprint == video.fingerprint and video_id != video.video_id:
            self.summary.notes["files that the corpus has under another name, which it keeps"] += 1
        if old := self._touched.get(video_id, stored):
            record = self.merge(old, video, place)
        else:
            record = video.model_copy(update={"split": self._splits.get(video.source.key, video.split)})
        self._splits.setdefault(record.source.key, record.split)
        if record.split != video.split:
            self._kept_split.add(video_id)
        if self.policy.is_merge:
            self._differences.left_out["differing split"] += record.split != video.split
            self._differences.left_out["differing video id"] += video_id != given_id
        self._touched[video_id] = record
        if video.layers:
            self._note_credit(video_id, video.layers, credit_if_changed)
        for name, rows in tables.items():
            if len(rows.table):
                arrival = Arrival(self._spools[name].put(rows.table), rows.place_of_row, stated_duration(video))
                self._arrivals.setdefault((video_id, name), []).append(arrival)
                self.summary.rows[name] += len(rows.table)

    def _note_credit(self, video_id: str, entries: Sequence[Provenance], if_changed: Collection[str]) -> None:
        credit = self._credits[video_id]
        # Of two inputs with one layer, the second only repeats the first. Questions and updates add to it.
        adding = [entry for entry in entries if entry.layer == "qa" or self.policy.on_difference == "update"]
        credit.entries = united([*add_credit(credit.entries, entries), *adding])
        if self.policy.on_difference == "replace":
            credit.corrects |= {entry.layer for entry in entries if entry.layer not in if_changed}

    def adopt(self, shard: Shard) -> None:
        """Take in a checked shard whose files are in ``staging``. No other change may touch its videos."""
        self._adopted.append(shard)
        self._splits |= dict.fromkeys(shard.sources, shard.split)
        self.summary.videos_added += len(shard.video_ids)

    def bars(self, source_key: str, fingerprint: str | None) -> bool:
        return self._barred.takedown_of(source_key, fingerprint) is not None

    def build_on(self, other: Manifest) -> None:
        """Say that this write was given all of another version, so that it may be published over that one.

        It is not recorded if some of that version gives way to this corpus's own without the user having chosen so.
        """
        self._taken_in.append(other)

    def put(self, video: VideoRecord) -> None:
        """Overwrite the ``videos`` row of a stored video."""
        self._touched[video.video_id] = video

    def remove(self, video_id: str, *, is_superseded: bool = False) -> None:
        """Remove a stored video. Its rows count as lost, unless other videos of this write stand for it."""
        if video_id not in self._removed and not is_superseded:
            for shard_slice in locate(self.reader, self.base, [video_id]):
                self._differences.losses.rows += Counter(
                    {name: int(shard_slice.row_counts(name).sum()) for name in TABLES}
                )
        self._removed.add(video_id)

    def add_takedown(self, entry: Takedown) -> None:
        """Remove the entry's videos, and keep its source from being added from now on."""
        self._barred = Manifest(corpus_id=self.base.corpus_id, takedowns=[*self._barred.takedowns, entry])

    def commit(self) -> None:
        self.summary.notes["videos kept in the split that their source already had"] += len(self._kept_split)
        self._removed |= Manifest(shards=self.base.shards, takedowns=self._barred.takedowns).withheld
        kept, plans = self._plan()
        built = self._build_all(plans)
        self._differences.raise_refusals()
        self._record_taken_in()
        shards = sorted(
            [*kept, *built, *self._adopted], key=lambda s: (DOMAIN_SLUGS.index(s.domain), s.split, s.video_ids[0])
        )
        manifest = self._manifest_of(shards)
        self._check_across_shards(manifest)
        if (
            manifest.digest == self.base.digest
            and manifest.ancestors == self.base.ancestors
            and not self._change.is_new
        ):
            manifest = self.base
        elif any(shard.is_of_format_1 for shard in shards):
            self._ancestors.append(manifest.digest)
            manifest = self._manifest_of([self._upgraded(shard) for shard in shards])
        self._announce_losses()
        self._change.commit(manifest)
        self.summary.changed = self._change.is_new or manifest.digest != self.base.digest
        self.summary.notes = +self.summary.notes

    def _record_taken_in(self) -> None:
        left_out = self.summary.left_out = +self._differences.left_out
        if not left_out or self.policy.on_difference == "keep":
            for other in self._taken_in:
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
        return upgrade_shard(self.staging, self._whole(shard, "videos")) if shard.is_of_format_1 else shard

    def _whole(self, shard: Shard, table: str) -> ShardSlice:
        """A shard of the next version, in the folder that has its file of this table."""
        is_staged = (self.staging / shard.files[table].path).exists()
        return ShardSlice.whole(CorpusReader(self.staging) if is_staged else self.reader, shard)

    def _plan(self) -> tuple[list[Shard], list[list[str]]]:
        """The shards that stay as they are, and the video ids of each shard to build."""
        loose: dict[tuple[str, str], list[str]] = defaultdict(list)
        leaving = set(self._removed)
        for video_id, video in self._touched.items():
            old = self.stored.get(video_id)
            if video_id not in self._removed and (not old or (old.domain, old.split) != (video.domain, video.split)):
                loose[video.domain, video.split].append(video_id)
                leaving.add(video_id)
        kept, plans = [], []
        affected = {
            self.base.positions[key][0] for key in {*self._touched, *self._removed} if key in self.base.positions
        }
        smallest = {(s.domain, s.split): s for s in sorted(self.base.shards, key=lambda s: -s.memory_bytes)}
        for number, shard in enumerate(self.base.shards):
            group = shard.domain, shard.split
            staying = [video_id for video_id in shard.video_ids if video_id not in leaving]
            # A small shard takes in newcomers, so that adding videos one by one does not litter the corpus with files.
            if group in loose and shard is smallest[group] and is_small(shard):
                loose[group] += staying
            elif number in affected or len(staying) < len(shard.video_ids):
                plans += self._pack(staying)
            else:
                kept.append(shard)
        for video_ids in loose.values():
            # Videos that move together are read together.
            plans += self._pack(sorted(video_ids, key=lambda key: (self.base.positions.get(key, (-1, 0)), key)))
        return kept, plans

    def _pack(self, video_ids: list[str]) -> list[list[str]]:
        sizes = np.array([self._estimate_bytes(video_id) for video_id in video_ids], np.int64)
        count = max(1, round(sizes.sum() / SHARD_BYTES))
        return [sorted(video_ids[part]) for part in cut_by_weight(sizes, sizes.sum() / count + 1)]

    def _estimate_bytes(self, video_id: str) -> int:
        shard = self.base.shards[place[0]] if (place := self.base.positions.get(video_id)) else None
        size = shard.memory_bytes // len(shard.video_ids) if shard else _VIDEO_ROW_BYTES
        for name in ANNOTATION_TABLES:
            # Rows of a layer that is already there take its place, or are the same.
            if not (shard and place and name in shard.files and shard.files[name].rows[place[1]]):
                size += sum(arrival.ticket.size_bytes for arrival in self._arrivals.get((video_id, name), ()))
        return size

    def _build_all(self, plans: list[list[str]]) -> list[Shard]:
        """Shards are checked one by one, so that faults come in order, while the one before is compressed."""
        written: list[Future[Shard]] = []
        with ThreadPoolExecutor(_SHARDS_AT_ONCE) as pool:
            for video_ids in track(plans, "Writing"):
                write = self._build(video_ids)
                if self._differences.stops_the_write:
                    # The other shards are still compared, so that the error counts all that is at stake.
                    continue
                wait(written[: len(written) + 1 - _SHARDS_AT_ONCE])
                written.append(pool.submit(write))
        return [shard.result() for shard in written]

    def _build(self, video_ids: list[str]) -> Callable[[], Shard]:
        old = [self.stored.get(video_id) for video_id in video_ids]
        videos = [video for key in video_ids if (video := self._touched.get(key) or self.stored.get(key))]
        shard_slices = locate(self.reader, self.base, video_ids)
        merged, before = self._rebuilder.build(videos, shard_slices)
        self.summary.notes += merged.notes
        for number, (was, now) in enumerate(zip(old, merged.videos, strict=True)):
            if was is None:
                self.summary.videos_added += 1
            elif number in merged.changed_videos or was != now:
                self.summary.videos_updated += 1
            elif now.video_id in self._touched:
                self.summary.videos_unchanged += 1
        unchanged = {}
        if (
            len(shard_slices) == 1
            and (shard := shard_slices[0].shard).video_ids == video_ids
            and shard.split == videos[0].split
        ):
            unchanged = {n: f for n, f in shard.files.items() if n in before and before[n].equals(merged.tables[n])}
            if len(unchanged) == sum(len(merged.tables[name]) > 0 for name in before) and old == list(merged.videos):
                return lambda: shard
        edits = {
            key: shard_slice.shard.edits[key]
            for shard_slice in shard_slices
            for key in shard_slice.video_ids
            if key in shard_slice.shard.edits
        }
        edits |= {video_ids[number]: self.base.digest[:8] for number in sorted(merged.changed_videos) if old[number]}
        return functools.partial(write_shard, self.staging, merged.videos, merged.tables, unchanged, edits)

    def _check_across_shards(self, manifest: Manifest) -> None:
        problems = list(rules.check_sources(manifest.shards))
        if self.summary.rows["qa"]:
            keys = [
                self._whole(shard, "qa").read("qa", [*rules.QUESTION_KEY, "video_id"])
                for shard in manifest.shards
                if "qa" in shard.files
            ]
            problems += (
                f"{text}; give the sets different --benchmark names" for text in rules.check_question_ids(keys)
            )
        if problems:
            raise InvalidInput(f"Nothing was written, because {problems[0]}.")


def is_small(shard: Shard) -> bool:
    return shard.memory_bytes < SHARD_BYTES / 3


def writing(
    corpus: str | os.PathLike[str],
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
def writing_by(policy: Policy, corpus: str | os.PathLike[str], reject: Reject | None = None) -> Iterator[Writer]:
    check_writable(corpus)
    with transaction(corpus_path(corpus)) as change:
        writer = Writer(change, policy, reject)
        yield writer
        writer.commit()
