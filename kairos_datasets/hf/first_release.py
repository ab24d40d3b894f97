"""Resuming a position that release 0.1 saved.

A step of `datasets` that cuts tables into batches saves how many pieces it has cut. So the tables must come just as
they did when the position was saved.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from kairos_datasets.corpus.arrays import cut_by_weight
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.view import View

POSITION_TYPE = "_Tables"
_TABLE_ROWS = 49_152
_TABLE_ROWS_IF_DELTAS_REPEAT = 2048


def tables_as_first_released(snapshot: Snapshot, view: View, video_ids: Sequence[str]) -> Iterator[pa.Table]:
    """They have ``video_id`` too, and must still pass the snapshot's takedowns."""
    repeats_deltas = "history" in view.schema.names or (view.stride or view.window) in range(10)
    limit = _TABLE_ROWS_IF_DELTAS_REPEAT if repeats_deltas else _TABLE_ROWS
    for shard_slice in locate(snapshot, snapshot.manifest(), video_ids):
        for videos in cut_by_weight(view.weights(shard_slice), limit):
            if pieces := list(view.unfiltered(snapshot, shard_slice[videos].video_ids, ahead=False)):
                yield pa.concat_tables(pieces)
