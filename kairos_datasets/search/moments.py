"""Finding a text's moments across a corpus, in one pass and without an index."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from kairos_datasets.ahead import mapped
from kairos_datasets.bench.terms import stems, words
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.progress import track
from kairos_datasets.search.ranking import bm25

_MOST_WORDS = 20
# For each table its text, the column that holds its time, and how to read that.
_TEXTS = {
    "frames": ("description", "second", pl.col("second")),
    "audio": ("text", "start", pl.col("start")),
    "captions": ("text", "start", pl.col("start")),
    "entities": ("label", "appearances", pl.col("appearances").list.first().struct.field("second")),
    "qa": ("question", "evidence", pl.col("evidence").list.first().struct.field("start")),
}
ANNOTATIONS = ("frames", "audio", "captions", "entities")


def find_moments(
    shard_slices: Iterable[ShardSlice],
    text: str,
    count: int,
    *,
    tables: Sequence[str] = ANNOTATIONS,
    all_words: bool = False,
    stretch_s: float = 30,
) -> list[dict[str, Any]]:
    """The best lines by BM25, at most one from each stretch of a video."""
    terms = dict(list(dict(zip(stems(text), words(text), strict=True)).items())[:_MOST_WORDS])
    holders, lines, length, kept = Counter[str](), 0, 0, list[pl.DataFrame]()
    flags, place = [f"has {number}" for number in range(len(terms))], ["video_id", "stretch"]
    parts = [
        (shard_slice, table)
        for shard_slice in shard_slices
        for table in tables
        if terms and shard_slice.row_counts(table).any()
    ]

    def read(part: tuple[ShardSlice, str]) -> pl.DataFrame:
        (shard_slice, table), (column, source, time) = part, _TEXTS[part[1]]
        shard_slice.prefetch([table])
        rows = pl.DataFrame(shard_slice.read(table, ["video_id", column, source])).select(
            "video_id",
            time=time.cast(pl.Float64),
            table=pl.lit(table),
            text=column,
            length=pl.col(column).str.len_bytes(),
        )
        return rows.with_columns(
            _has(rows["text"], *term).alias(flag) for flag, term in zip(flags, terms.items(), strict=True)
        )

    for rows in track(mapped(read, parts), "Searching", len(parts)):
        lines, length = lines + int((rows["length"] > 0).sum()), length + int(rows["length"].cast(pl.Int64).sum())
        holders.update(rows.select(flags).sum().row(0, named=True))
        rows = rows.filter((pl.all_horizontal if all_words else pl.any_horizontal)(flags))
        rows = pl.concat([*kept, rows.with_columns(stretch=pl.col("time").fill_null(0) // stretch_s)])
        # Among lines with the same words the shortest score best, however rare the words turn out to be.
        rows = rows.sort("length", "video_id", "time").unique([*flags, *place], keep="first", maintain_order=True)
        kept = [rows.filter(pl.int_range(pl.len()).over(flags) < count)]
    if not lines:
        return []
    relative = pl.col("length") / (length / lines)
    score = pl.sum_horizontal(pl.col(flag) * bm25(holders[flag], lines, 1, relative) for flag in flags)
    best = kept[0].with_columns(score=score).sort(-pl.col("score"), "video_id", "time")
    best = best.unique(place, keep="first", maintain_order=True).head(count)
    return best.select("video_id", "time", "table", "text", "score").to_dicts()


def _has(texts: pl.Series, stem: str, word: str) -> pl.Series:
    """Whether each text has a word with this stem. Only the few words that start like it are stemmed."""
    if "\u3400" <= word <= "\u9fff":
        return texts.str.contains(word, literal=True)
    root = os.path.commonprefix([stem, word])  # noqa: RUF071
    root = pl.escape_regex(root[:-1] if len(root) > 2 and root[-1] in "eiy" else root)
    letter = r"[\w--\u3400-\u9fff]"
    found = texts.str.contains(f"(?i){root}")
    rows = found.arg_true()
    near = texts.gather(rows).str.extract_all(f"(?i){letter}*{root}{letter}*")
    same = [other for other in near.explode().drop_nulls().unique() if stems(other) == [stem]]
    return found.scatter(rows, near.list.eval(pl.element().is_in(same)).list.any()) if same else found & False
