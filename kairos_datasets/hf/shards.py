"""Dividing a stream into shards, which `datasets` deals out to nodes and workers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.view import View

_MIN_SHARDS = 32
# Resuming computes the current shard again from its start.
_SHARD_WEIGHT = 200_000


class VideoShare(NamedTuple):
    """Every ``step``-th row of a video, from its row ``first`` on."""

    video_id: str
    weight: int
    """How many rows of a table, or seconds of a view, it has."""
    first: int = 0
    step: int = 1


type Shard = tuple[VideoShare, ...]


def video_shares(view: View, shard_slices: Sequence[ShardSlice], *, divide: bool) -> list[VideoShare]:
    """Each video that has rows. With ``divide``, too few videos are divided, so that every worker gets some rows."""
    videos = [
        VideoShare(video_id, weight)
        for shard_slice in shard_slices
        for video_id, weight in zip(shard_slice.video_ids, view.weights(shard_slice).tolist(), strict=True)
        if weight
    ]
    if not divide or len(videos) >= 4 * _MIN_SHARDS:
        return videos
    share_weight = max(_row_weight(view), sum(video.weight for video in videos) // (4 * _MIN_SHARDS))
    shares = []
    for video in videos:
        count = max(1, video.weight // share_weight)
        shares += [VideoShare(video.video_id, math.ceil(video.weight / count), first, count) for first in range(count)]
    return shares


def _row_weight(view: View) -> int:
    if view.name != "windows" or view.window == "shot":
        return 1
    return max(view.window, view.stride or 0)


def shard_count(shares: Sequence[VideoShare]) -> int:
    """It is a power of two, which most numbers of nodes divide."""
    wanted = max(_MIN_SHARDS, 2 * sum(share.weight for share in shares) // _SHARD_WEIGHT)
    possible = max(1, min(len(shares), wanted))
    return 1 << (possible.bit_length() - 1)


def cut_into_shards(shares: Sequence[VideoShare], count: int) -> tuple[Shard, ...]:
    """Runs of about equal weight."""
    if not shares:
        return ((),) * count
    reached = np.cumsum([share.weight for share in shares])
    numbers = np.arange(1, count)
    cuts = np.searchsorted(reached, reached[-1] * numbers / count, side="right")
    # One long video must not leave a shard beside it empty.
    cuts = np.clip(np.maximum.accumulate(cuts - numbers), 0, len(shares) - count) + numbers
    starts = [0, *cuts.tolist()]
    ends = [*cuts.tolist(), len(shares)]
    return tuple(tuple(shares[start:end]) for start, end in zip(starts, ends, strict=True))


def video_ids_of(shard: Shard) -> list[str]:
    return list(dict.fromkeys(share.video_id for share in shard))
