"""Finding a text's moments across a corpus."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from tantivy import Occur, Query

from kairos_datasets.ahead import mapped
from kairos_datasets.checks import whole_number
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.progress import track
from kairos_datasets.search.bm25 import rarity
from kairos_datasets.search.results import Moment
from kairos_datasets.search.text_index import NO_TIME, SCHEMA, TABLES, is_indexed, read_lines, searcher_of, terms_of

ANNOTATIONS = ("frames", "audio", "captions", "entities")
_MOST_WORDS = 20
_MOST_MOMENTS = 1_000_000
_FIRST_LINES_A_SHARD = 16


class _Hit(NamedTuple):
    score: float
    video_id: str
    time: float
    shard_slice: ShardSlice
    position: int
    """The video's, in its shard."""
    table: str
    row: int
    """In the shard's file of that table."""


def search_selection(selection: Selection, text: str, count: int) -> list[Moment]:
    """See ``Corpus.search``."""
    count = whole_number("k", count, _MOST_MOMENTS)
    return selection.reader.consistently(lambda manifest: find_moments(selection.shard_slices(manifest), text, count))


def find_moments(
    shard_slices: Sequence[ShardSlice],
    text: str,
    count: int,
    *,
    tables: Sequence[str] = ANNOTATIONS,
    all_words: bool = False,
    stretch_s: float = 30,
) -> list[Moment]:
    """The best lines by BM25, at most one from each stretch of a video."""
    terms = terms_of(text)[:_MOST_WORDS]
    if not terms:
        return []
    unindexed = [shard_slice for shard_slice in shard_slices if not is_indexed(shard_slice)]
    if unindexed:
        list(track(mapped(searcher_of, unindexed), "Indexing", len(unindexed)))
    searches = [_ShardSearch(shard_slice, terms) for shard_slice in shard_slices]
    line_count = sum(search.line_count for search in searches)
    weights = {term: rarity(sum(search.lines_with[term] for search in searches), line_count) for term in terms}

    best: list[_Hit] = []
    limit = _FIRST_LINES_A_SHARD
    while searches:
        found = {search: search.best_lines(weights, tables, limit, all_words=all_words) for search in searches}
        best = _best_of_each_stretch([*best, *(hit for hits, _ in found.values() for hit in hits)], stretch_s)[:count]
        score_to_beat = best[-1].score if len(best) == count else -math.inf
        searches = [search for search, (_, next_score) in found.items() if next_score > score_to_beat]
        limit *= 4
    return _as_moments(best)


class _ShardSearch:
    def __init__(self, shard_slice: ShardSlice, terms: Sequence[str]) -> None:
        self._shard_slice = shard_slice
        self._searcher = searcher_of(shard_slice)
        self.line_count = self._searcher.num_docs
        self.lines_with = {term: self._searcher.doc_freq("text", term) for term in terms}

    def best_lines(
        self, weights: Mapping[str, float], tables: Sequence[str], limit: int, *, all_words: bool
    ) -> tuple[list[_Hit], float]:
        """The selected lines among the best, and the most that any further line can score."""
        scored = self._searcher.search(self._query(weights, tables, all_words), limit, count=False).hits
        addresses = [address for _, address in scored]
        fields = [self._searcher.fast_field_values(name, addresses) for name in ("time", "video", "table", "row")]
        shard_slice = self._shard_slice
        hits = []
        for (score, _), time, *numbers in zip(scored, *fields, strict=True):
            position, table, row = cast(list[int], numbers)
            if shard_slice.has_row(TABLES[table], row):
                video_id = shard_slice.shard.video_ids[position]
                hits.append(_Hit(score, video_id, cast(float, time), shard_slice, position, TABLES[table], row))
        return hits, scored[-1][0] if len(scored) == limit else -math.inf

    def _query(self, weights: Mapping[str, float], tables: Sequence[str], all_words: bool) -> Query:
        words = []
        for term, weight in weights.items():
            # Tantivy weighs a word by its rarity in this shard, and scores must compare across shards.
            boost = weight / rarity(self.lines_with[term], self.line_count)
            query = Query.boost_query(Query.term_query(SCHEMA, "text", term, "basic"), boost)
            words.append((Occur.Must if all_words else Occur.Should, query))
        clauses = [(Occur.Must, Query.boolean_query(words))]
        for number, table in enumerate(TABLES):
            if table not in tables:
                clauses.append((Occur.MustNot, Query.term_query(SCHEMA, "table", number)))
        if not self._shard_slice.has_all_videos:
            videos = Query.term_set_query(SCHEMA, "video", self._shard_slice.positions.tolist())
            clauses.append((Occur.Must, Query.const_score_query(videos, 0)))
        return Query.boolean_query(clauses)


def _best_of_each_stretch(hits: Iterable[_Hit], stretch_s: float) -> list[_Hit]:
    best: dict[tuple[str, float], _Hit] = {}
    for hit in sorted(hits, key=lambda hit: (-hit.score, hit.video_id, hit.time)):
        best.setdefault((hit.video_id, max(hit.time, 0) // stretch_s), hit)
    return list(best.values())


def _as_moments(hits: Sequence[_Hit]) -> list[Moment]:
    """The index holds no text, so that is read from the corpus, once for each file."""
    by_file = defaultdict(list)
    for hit in hits:
        by_file[hit.shard_slice, hit.table].append(hit)
    texts: dict[_Hit, str] = {}
    for (shard_slice, table), own_hits in by_file.items():
        videos = ShardSlice(shard_slice.reader, shard_slice.shard, np.unique([hit.position for hit in own_hits]))
        lines = read_lines(videos, table)["text"]
        rows = videos.stored_rows(table)
        texts |= {hit: lines[np.searchsorted(rows, hit.row)].as_py() for hit in own_hits}
    return [
        Moment(
            video_id=hit.video_id,
            time=None if hit.time == NO_TIME else hit.time,
            table=hit.table,
            text=texts[hit],
            score=hit.score,
        )
        for hit in hits
    ]
