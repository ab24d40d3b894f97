"""Carrying a shard's shots, descriptions and entities over unread, when a write cannot affect them.

They are most of a shard, and a write of labels, captions or questions would otherwise spend its time checking them.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa

from kairos_datasets.corpus.checked import was_valid
from kairos_datasets.corpus.manifest import SUMMARY
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.summary import PICTURE_TOTALS
from kairos_datasets.schema.records import VideoRecord

# Their rules refer to each other, and to nothing else but their video's domain, duration and layers.
CARRIED_TABLES = ("shots", "frames", "entities")


class Carried(NamedTuple):
    """What a shard records of the tables, apart from their files."""

    totals: pa.Table
    """Their columns of the summary."""
    memory_bytes: int


def can_carry(
    whole: ShardSlice, old: Sequence[VideoRecord | None], new: Sequence[VideoRecord], changing_tables: Collection[str]
) -> bool:
    """Whether the tables stay valid when the shard's videos get these new records, and these tables change."""
    shard = whole.shard
    if shard.is_of_format_1 or any(table in changing_tables for table in CARRIED_TABLES):
        return False
    return all(map(_fits_the_same_rows, old, new, strict=True)) and was_valid(shard)


def _fits_the_same_rows(old: VideoRecord | None, new: VideoRecord) -> bool:
    if old is None or old.domain != new.domain or old.duration != new.duration:
        return False
    return {entry.layer for entry in old.layers} <= {entry.layer for entry in new.layers}


def carry(whole: ShardSlice, other_tables: Collection[pa.Table]) -> Carried:
    """``other_tables`` are the shard's annotations that were read."""
    shard = whole.shard
    has_rows = any(table in shard.files for table in CARRIED_TABLES)
    other_bytes = sum(table.nbytes for table in (whole.read("videos"), *other_tables))
    memory_bytes = max(0, shard.memory_bytes - other_bytes) if has_rows else 0
    return Carried(whole.read(SUMMARY, PICTURE_TOTALS), memory_bytes)
