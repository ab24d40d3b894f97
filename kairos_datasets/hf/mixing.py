"""The order of a shuffled stream. It follows from the seed alone, so a position in it is just a count of rows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.hashing import text_hash
from kairos_datasets.hf.shards import Shard, cut_into_shards

# This many rows of a table, or seconds of a view, are in memory and mixed with each other.
_POOL_WEIGHT = 100_000
_TAKEN_ROWS = 4000


def dealt_again(shards: Sequence[Shard], seed: int) -> tuple[Shard, ...]:
    """As many shards, with the same videos in a random order."""
    shares = list(itertools.chain.from_iterable(shards))
    order = _permutation(len(shares), seed, "videos")
    return cut_into_shards([shares[index] for index in order], len(shards))


def pools(shards: Sequence[Shard]) -> tuple[Shard, ...]:
    """These shards' videos, in the groups that are mixed together."""
    shares = list(itertools.chain.from_iterable(shards))
    wanted = 1 + sum(share.weight for share in shares) // _POOL_WEIGHT
    return cut_into_shards(shares, max(1, min(len(shares), wanted)))


def mixed_rows(tables: Iterable[pa.Table], pool: Shard, seed: int) -> Iterator[pa.Table]:
    """The pool's rows in a random order. ``tables`` has all rows of its videos."""
    tables = list(tables)
    if not tables:
        return
    rows = pa.concat_tables(tables)
    # How the videos lie in the corpus must not matter, since an import elsewhere may move them.
    rows_of_video = _row_ranges(rows["video_id"])
    chosen = [rows_of_video.get(share.video_id, range(0))[share.first :: share.step] for share in pool]
    indices = np.fromiter(itertools.chain.from_iterable(chosen), np.int64)
    indices = indices[_permutation(len(indices), seed, repr(pool[0]))]
    yield from _taken(rows, indices)


def _row_ranges(video_ids: pa.ChunkedArray) -> dict[str, range]:
    runs = pc.run_end_encode(video_ids.combine_chunks())
    bounds = itertools.pairwise([0, *runs.run_ends.to_pylist()])
    return {video_id: range(*bound) for video_id, bound in zip(runs.values.to_pylist(), bounds, strict=True)}


def _taken(rows: pa.Table, indices: np.ndarray) -> Iterator[pa.Table]:
    # Otherwise each `take` would join the chunks again.
    rows = rows.combine_chunks()
    for first in range(0, len(indices), _TAKEN_ROWS):
        yield rows.take(indices[first : first + _TAKEN_ROWS])


def _permutation(count: int, seed: int, purpose: str) -> np.ndarray:
    # NumPy keeps a bit generator's output the same in every release, but not that of `permutation`.
    bits = np.random.PCG64(int(text_hash(f"{seed} {purpose}", 16), 16))
    return np.argsort(bits.random_raw(count), kind="stable")
