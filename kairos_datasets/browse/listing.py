"""The list of videos: filtering it, and searching their annotations a few shards at a time."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.schema.records import MAX_DURATION_S
from kairos_datasets.search.moments import ANNOTATIONS, find_moments

PAGE = 50
FACETS = ("domain", "category", "split", "platform")
_SEARCH_STEP_S = 0.3
_COLUMNS = ["video_id", "source_id", "scenario", "duration", "synthetic", "labels", *FACETS]


class Listing:
    """The videos of one version of a corpus."""

    def __init__(self, selection: Selection) -> None:
        manifest = selection.reader.manifest()
        self.digest, self._chunks = manifest.digest, selection.shard_slices(manifest)
        tables = [
            shard_slice.read("videos", _COLUMNS)
            .append_column("shots", pa.array(shard_slice.row_counts("shots")))
            .append_column("questions", pa.array(shard_slice.row_counts("qa")))
            .append_column("chunk", pa.repeat(number, len(shard_slice)))
            for number, shard_slice in enumerate(self._chunks)
        ]
        self._videos = pl.DataFrame(pa.concat_tables(tables)) if tables else None

    def facets(self) -> dict[str, Any]:
        videos = self._videos
        counts = (
            {}
            if videos is None
            else {name: videos[name].drop_nulls().value_counts().sort(name).rows() for name in FACETS}
        )
        return {
            "facets": counts,
            "videos": 0 if videos is None else len(videos),
            "synthetic": videos is not None and videos["synthetic"].any(),
        }

    def page(self, filters: Mapping[str, str], query: str, cursor: int) -> dict[str, Any]:
        """Some videos, and the ``cursor`` at which to go on: a row without a query, and a shard with one."""
        if (videos := self._videos) is None:
            return {"videos": [], "total": 0, "cursor": None}
        videos = videos.filter(pl.lit(True), *(pl.col(name) == filters[name] for name in FACETS if filters.get(name)))
        if not (words := query.split()[:20]):
            more = cursor + PAGE if cursor + PAGE < len(videos) else None
            return {
                "videos": videos.drop("labels")[cursor : cursor + PAGE].to_dicts(),
                "total": len(videos),
                "cursor": more,
            }
        labels = pl.col("labels").list.eval(pl.element().struct.field("value")).list.join(" ")
        names = pl.concat_str(
            "video_id", "source_id", "domain", "category", "scenario", labels, separator=" ", ignore_nulls=True
        )
        videos = videos.with_columns(
            is_named=_has_all(names, words)
            | (pl.col("source_id").str.len_chars() > 8) & pl.lit(query).str.contains(pl.col("source_id"), literal=True)
        ).drop("labels")
        # Ids and labels are at hand, so their matches come first and at once.
        if cursor == 0:
            return {"videos": videos.filter("is_named").head(1000).to_dicts(), "cursor": 1, "searched": 0}
        found: list[dict[str, Any]] = []
        deadline = time.monotonic() + _SEARCH_STEP_S
        while cursor <= len(self._chunks) and len(found) < PAGE and time.monotonic() < deadline:
            members = videos.filter(chunk=cursor - 1, is_named=False).rows_by_key(
                "video_id", named=True, include_key=True, unique=True
            )
            shard_slice = self._chunks[cursor - 1]
            shard_slice = shard_slice[np.array([name in members for name in shard_slice.video_ids])]
            hits = find_moments(
                [shard_slice],
                query,
                len(shard_slice),
                tables=(*ANNOTATIONS, "qa"),
                all_words=True,
                stretch_s=MAX_DURATION_S + 1,
            )
            found += [members[hit["video_id"]] | {"match": hit["text"], "time": hit["time"]} for hit in hits]
            cursor += 1
        return {
            "videos": found,
            "cursor": cursor if cursor <= len(self._chunks) else None,
            "searched": (cursor - 1) / len(self._chunks),
        }


def _has_all(text: pl.Expr, words: list[str]) -> pl.Expr:
    return pl.all_horizontal(text.str.contains(f"(?i){pl.escape_regex(word)}") for word in words)
