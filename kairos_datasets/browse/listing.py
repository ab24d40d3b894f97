"""The list of videos: filtering it, and searching it."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import MAX_DURATION_S
from kairos_datasets.search.moments import find_moments
from kairos_datasets.search.results import Moment
from kairos_datasets.search.text_index import TABLES, is_indexed, searcher_of

_PAGE = 50
_FACETS = ("domain", "category", "split", "platform")
_NAMES = ("video_id", "source_id", "domain", "category", "scenario")
_COLUMNS = [*_NAMES, "split", "platform", "duration", "synthetic", "labels"]
_INDEXING_STEP_S = 0.5
_MOST_WORDS = 20
# Platforms' ids are at least this long, so finding one inside a pasted address is no accident.
_SHORTEST_ID_IN_AN_ADDRESS = 9


class Listing:
    """The videos of one version of a corpus."""

    def __init__(self, selection: Selection, manifest: Manifest) -> None:
        self.manifest = manifest
        self._selection = selection
        self._shard_slices = selection.shard_slices(manifest)
        tables = [shard_slice.read("videos", _COLUMNS) for shard_slice in self._shard_slices]
        videos = pl.DataFrame(pa.concat_tables([arrow_schema("videos").empty_table().select(_COLUMNS), *tables]))
        counts = [count for shard_slice in self._shard_slices for count in shard_slice.row_counts("qa").tolist()]
        self._videos = videos.with_columns(questions=pl.Series(counts, dtype=pl.Int64))
        self.has_synthetic = bool(videos["synthetic"].any())

    def page(self, filters: Mapping[str, str], query: str, first: int) -> dict[str, Any]:
        """Some videos from the ``first`` on, and what each filter could be set to."""
        chosen = {name: filters[name] for name in _FACETS if filters.get(name)}
        videos = self._filtered(chosen)
        facets = {name: self._choices(name, chosen) for name in _FACETS}
        stop = first + _PAGE
        if not query.strip():
            listed = videos.drop("labels")[first:stop].to_dicts()
            return {"videos": listed, "total": len(videos), "has_more": stop < len(videos), "facets": facets}

        video_ids = set(videos["video_id"])
        shard_slices = [
            each[np.isin(each.video_ids, list(video_ids))] if chosen else each for each in self._shard_slices
        ]
        shard_slices = [shard_slice for shard_slice in shard_slices if len(shard_slice)]
        indexed_share = _index_for_a_while(shard_slices)
        if indexed_share < 1:
            return {"videos": [], "indexed": indexed_share, "has_more": True, "facets": facets}
        found = {row["video_id"]: row for row in _named(videos, query).head(stop + 1).to_dicts()}
        # One more than is shown tells whether there are more.
        moments = find_moments(
            shard_slices, query, stop + 1, tables=TABLES, all_words=True, stretch_s=MAX_DURATION_S + 1
        )
        is_hit = pl.col("video_id").is_in([moment["video_id"] for moment in moments])
        rows = videos.drop("labels").filter(is_hit).rows_by_key("video_id", named=True, include_key=True, unique=True)
        for moment in moments:
            found.setdefault(moment["video_id"], rows[moment["video_id"]] | self._match(moment))
        total = len(found) if len(found) <= stop else None
        return {"videos": list(found.values())[first:stop], "total": total, "has_more": total is None, "facets": facets}

    def _filtered(self, chosen: Mapping[str, str]) -> pl.DataFrame:
        return self._videos.filter(pl.lit(True), *(pl.col(name) == value for name, value in chosen.items()))

    def _choices(self, name: str, chosen: Mapping[str, str]) -> list[tuple[Any, ...]]:
        """Each value with its number of videos, under the other filters. A domain is chosen before its category."""
        ignored = {name, "category"} if name == "domain" else {name}
        videos = self._filtered({other: value for other, value in chosen.items() if other not in ignored})
        return videos[name].drop_nulls().value_counts().sort(name).rows()

    def _match(self, moment: Moment) -> dict[str, Any]:
        match: dict[str, Any] = {"match": moment["text"], "time": moment["time"]}
        if moment["table"] == "qa":
            (shard_slice,) = locate(self._selection.reader, self.manifest, [moment["video_id"]])
            questions = shard_slice.read("qa", ["benchmark", "question_id", "question", "options"]).to_pylist()
            for row in questions:
                if moment["text"].startswith(row["question"]) and all(
                    each in moment["text"] for each in row["options"]
                ):
                    match |= {"benchmark": row["benchmark"], "question": row["question_id"]}
        return match


def _index_for_a_while(shard_slices: list[ShardSlice]) -> float:
    """Returns the share of the shards that have an index. The page asks again until all have."""
    deadline = time.monotonic() + _INDEXING_STEP_S
    unindexed = [shard_slice for shard_slice in shard_slices if not is_indexed(shard_slice)]
    while unindexed and time.monotonic() < deadline:
        searcher_of(unindexed.pop())
    return 1 - len(unindexed) / max(1, len(shard_slices))


def _named(videos: pl.DataFrame, query: str) -> pl.DataFrame:
    """The videos of which one name or label has all the words, with that as their ``match``."""
    label = pl.format("{}: {}", pl.element().struct.field("name"), pl.element().struct.field("value"))
    names = pl.concat_list(*_NAMES, pl.col("labels").list.eval(label))
    has_words = [pl.element().str.contains(_whole_word(word)) for word in query.split()[:_MOST_WORDS]]
    match = names.list.filter(pl.all_horizontal(has_words)).list.first()
    source_id = pl.col("source_id")
    is_long = source_id.str.len_chars() >= _SHORTEST_ID_IN_AN_ADDRESS
    is_in_address = is_long & pl.lit(query).str.contains(source_id, literal=True)
    named = videos.with_columns(match=pl.when(is_in_address).then(source_id).otherwise(match))
    return named.drop("labels").drop_nulls("match").sort(pl.col("match").str.len_chars(), maintain_order=True)


def _whole_word(word: str) -> str:
    return rf"(?i)(^|[^a-z0-9]){pl.escape_regex(word)}($|[^a-z0-9])"
