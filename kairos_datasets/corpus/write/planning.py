"""Deciding which shards a write leaves alone, and which videos go into each of those that it builds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kairos_datasets.corpus.arrays import cut_evenly
from kairos_datasets.corpus.manifest import Manifest, Position, Shard
from kairos_datasets.corpus.write.rebuild import Arrival
from kairos_datasets.corpus.write.spool import Spool
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord

# Sizes in memory. A write holds a few shards at once, and changing one video rewrites at most one.
SHARD_BYTES = 48 << 20
_VIDEO_ROW_BYTES = 512
# New videos sort before the stored ones.
_NOT_STORED = Position(-1, 0)

# A domain and a split. All videos of a shard have the same.
_Group = tuple[str, str]


class Plan(NamedTuple):
    kept: list[Shard]
    to_build: list[list[str]]
    """The video ids of each shard."""


def is_small(shard: Shard) -> bool:
    return shard.memory_bytes < SHARD_BYTES / 3


@dataclass(frozen=True)
class Planner:
    base: Manifest
    touched: Mapping[str, VideoRecord]
    """The new record of each video that the write adds or may change."""
    removed: set[str]
    arrivals: Mapping[tuple[str, str], Sequence[Arrival]]
    """By video id and table."""
    spools: Mapping[str, Spool]

    def plan(self) -> Plan:
        unplaced = self._new_and_moving_videos()
        leaving = self.removed.union(*unplaced.values())
        smallest = self._smallest_shards()
        plan = Plan([], [])
        for shard in self.base.shards:
            group = shard.domain, shard.split
            staying = [video_id for video_id in shard.video_ids if video_id not in leaving]
            # A small shard takes in newcomers, so that adding videos one by one does not litter the corpus with files.
            if group in unplaced and shard is smallest[group] and is_small(shard):
                unplaced[group] += staying
            elif len(staying) < len(shard.video_ids) or not self.touched.keys().isdisjoint(staying):
                plan.to_build.extend(self._pack(staying))
            else:
                plan.kept.append(shard)
        for video_ids in unplaced.values():
            # Videos that move together are read together.
            video_ids.sort(key=lambda video_id: (self.base.positions.get(video_id, _NOT_STORED), video_id))
            plan.to_build.extend(self._pack(video_ids))
        return plan

    def _new_and_moving_videos(self) -> dict[_Group, list[str]]:
        """Their ids, by the group that they go to."""
        video_ids = defaultdict(list)
        for video_id, video in self.touched.items():
            group = video.domain, video.split
            if video_id not in self.removed and group != self._stored_group(video_id):
                video_ids[group].append(video_id)
        return dict(video_ids)

    def _stored_group(self, video_id: str) -> _Group | None:
        if video_id not in self.base.positions:
            return None
        shard = self.base.shard_of(video_id)
        return shard.domain, shard.split

    def _smallest_shards(self) -> dict[_Group, Shard]:
        largest_first = sorted(self.base.shards, key=lambda shard: -shard.memory_bytes)
        return {(shard.domain, shard.split): shard for shard in largest_first}

    def _pack(self, video_ids: list[str]) -> list[list[str]]:
        """Cut a run of videos into shards of about equal size."""
        sizes_bytes = np.array([self._estimate_bytes(video_id) for video_id in video_ids], np.int64)
        return [sorted(video_ids[run]) for run in cut_evenly(sizes_bytes, SHARD_BYTES)]

    def _estimate_bytes(self, video_id: str) -> int:
        is_stored = video_id in self.base.positions
        size_bytes = _VIDEO_ROW_BYTES
        if is_stored:
            shard = self.base.shard_of(video_id)
            size_bytes = shard.memory_bytes // len(shard.video_ids)
        for table in ANNOTATION_TABLES:
            arrivals = self.arrivals.get((video_id, table), ())
            # Rows of a layer that is already there take its place, or are the same.
            if arrivals and not (is_stored and self.base.row_count(video_id, table)):
                size_bytes += sum(self.spools[table].size_bytes(arrival.rows) for arrival in arrivals)
        return size_bytes
