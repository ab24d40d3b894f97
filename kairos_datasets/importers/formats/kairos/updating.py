"""Reading the authors' files as an update. What is derived from a whole file cannot be derived from a few lines."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
from polars import col

from kairos_datasets.corpus.merge.video import TOLERANCE_S

type StoredRows = Mapping[int, Sequence[Mapping[str, Any]]]
"""By the number of each video of the batch that is stored."""


def keep_shot_bounds(shots: pl.DataFrame, stored: StoredRows) -> pl.DataFrame:
    """Give shots the stored start and end, where the lines state no others."""
    known = [(video, shot["shot_id"], shot["start"], shot["end"]) for video in stored for shot in stored[video]]
    schema = {"video": pl.Int64, "shot_id": pl.Int64, "stored_start": pl.Float64, "stored_end": pl.Float64}
    bounds = pl.DataFrame(known, schema, orient="row")
    shots = shots.join(bounds, ["video", "shot_id"], how="left", maintain_order="left")
    keeps_start = col("start_is_inferred") & col("stored_start").is_not_null()
    # The files give the time of a shot's last frame, which was extended to the start of the next.
    keeps_end = col("end").is_null() | (col("stored_end") - col("end")).is_between(0, TOLERANCE_S)
    return shots.with_columns(
        start=pl.when(keeps_start).then("stored_start").otherwise("start"),
        end=pl.when(keeps_end).then("stored_end").otherwise("end"),
    )


def number_by_label(entities: pa.Table, stored: StoredRows) -> pa.Table:
    """The files have no ids, so an entity takes that of the stored one with its label, or else a new one."""
    ids_of_label = defaultdict(list)
    new_ids = {}
    for video, rows in stored.items():
        new_ids[video] = itertools.count(max((entity["entity_id"] for entity in rows), default=-1) + 1)
        for entity in rows:
            ids_of_label[video, entity["label"]].append(entity["entity_id"])
    entity_ids = []
    for entity in entities.select(["video", "entity_id", "label"]).to_pylist():
        video = entity["video"]
        if ids := ids_of_label[video, entity["label"]]:
            entity_ids.append(ids.pop(0))
        else:
            entity_ids.append(next(new_ids[video]) if video in stored else entity["entity_id"])
    return entities.drop_columns("entity_id").append_column("entity_id", pa.array(entity_ids, pa.int64()))
