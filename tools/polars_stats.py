"""The figures of `kairos stats` from the plain tables, as a Polars user would get them. The benchmark's peer."""

import sys

import polars as pl
from polars import col


def table(name: str) -> pl.LazyFrame:
    return pl.scan_parquet(f"{sys.argv[1]}/{name}/*/*.parquet")


def words(name: str) -> pl.Expr:
    # Counting spaces is the quickest way, and right for text without runs of them.
    return (col(name).str.count_matches(" ", literal=True) + (col(name).str.len_bytes() > 0)).cast(pl.Int64)


def spread(rows: pl.LazyFrame, value: pl.Expr, edges: list[int]) -> list[pl.LazyFrame]:
    percentiles = [value.quantile(n / 100, "linear").alias(f"p{n}") for n in (0, 5, 25, 50, 75, 90, 95, 99, 100)]
    bins = (
        value.is_between(a, b, "left").sum().alias(f"from {a}") for a, b in zip(edges, [*edges[1:], 1e9], strict=True)
    )
    return [rows.select(value.mean().alias("mean"), *percentiles, *bins)]


videos, shots, audio = table("videos"), table("shots"), table("audio")
queries = [
    *(
        videos.group_by(keys).agg(pl.len(), col("duration").sum())
        for keys in (["domain", "category", "scenario"], "platform", "split")
    ),
    *spread(videos, col("duration"), [0, 60, 120, 300, 600, 900, 1200, 1500, 1800, 3600]),
    *spread(shots.group_by("video_id").len(), col("len"), [0, 10, 25, 50, 100, 150, 200, 300, 500, 1000]),
    *spread(shots, col("end") - col("start"), [0, 1, 2, 3, 4, 5, 10, 20, 30, 60]),
    table("frames")
    .group_by("is_reference")
    .agg(pl.len(), words=words("description").sum(), empty=(col("description") == "").sum()),
    table("entities").group_by("type").len(),
    audio.group_by("kind").agg(pl.len(), words("text").sum(), (col("end") - col("start")).sum()),
    table("qa")
    .group_by("benchmark", "tier", "source_type", "capability")
    .agg(pl.len(), words("question").mean(), (1 / col("options").list.len()).mean()),
]
print(*pl.collect_all(queries, engine="streaming"), sep="\n")
