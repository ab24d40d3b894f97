"""The figures of `kairos stats` from the plain tables, as a Polars user would get them. The benchmark's peer.

python tools/polars_stats.py CORPUS/data
"""

import itertools
import math
import sys

import polars as pl
from polars import col

PERCENTILES = (0, 5, 25, 50, 75, 90, 95, 99, 100)


def word_count(column: str) -> pl.Expr:
    # Counting spaces is the quickest way, and right for text without runs of them.
    spaces = col(column).str.count_matches(" ", literal=True)
    has_text = col(column).str.len_bytes() > 0
    return (spaces + has_text).cast(pl.Int64)


def distribution(rows: pl.LazyFrame, value: pl.Expr, bin_starts: list[int]) -> pl.LazyFrame:
    figures = [value.mean().alias("mean")]
    for rank in PERCENTILES:
        figures.append(value.quantile(rank / 100, "linear").alias(f"p{rank}"))
    for start, end in itertools.pairwise([*bin_starts, math.inf]):
        figures.append(value.is_between(start, end, "left").sum().alias(f"from {start}"))
    return rows.select(figures)


def queries(data_folder: str) -> list[pl.LazyFrame]:
    def table(name: str) -> pl.LazyFrame:
        return pl.scan_parquet(f"{data_folder}/{name}/*/*.parquet")

    videos = table("videos")
    shots = table("shots")
    totals = [pl.len(), col("duration").sum()]
    length = col("end") - col("start")
    is_empty = col("description") == ""
    chance = 1 / col("options").list.len()
    questions = table("qa").group_by("benchmark", "tier", "source_type", "capability")
    return [
        videos.group_by("domain", "category", "scenario").agg(totals),
        videos.group_by("platform").agg(totals),
        videos.group_by("split").agg(totals),
        distribution(videos, col("duration"), [0, 60, 120, 300, 600, 900, 1200, 1500, 1800, 3600]),
        distribution(shots.group_by("video_id").len(), col("len"), [0, 10, 25, 50, 100, 150, 200, 300, 500, 1000]),
        distribution(shots, length, [0, 1, 2, 3, 4, 5, 10, 20, 30, 60]),
        table("frames").group_by("is_reference").agg(pl.len(), word_count("description").sum(), empty=is_empty.sum()),
        table("entities").group_by("type").len(),
        table("audio").group_by("kind").agg(pl.len(), word_count("text").sum(), length.sum()),
        questions.agg(pl.len(), word_count("question").mean(), chance.mean()),
    ]


if __name__ == "__main__":
    for result in pl.collect_all(queries(sys.argv[1]), engine="streaming"):
        print(result)
