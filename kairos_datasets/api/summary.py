"""The few lines in which a corpus shows itself."""

import numpy as np

from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.schema.records import ANNOTATION_TABLES


def summary_lines(shard_slices: list[ShardSlice]) -> dict[str, str]:
    """Each line's text by its name. It reads nothing but the manifest, unless some videos are synthetic."""
    synthetic_count = sum(
        sum(each.read("videos", ["synthetic"])["synthetic"].to_pylist())
        for each in shard_slices
        if each.shard.synthetic_videos
    )
    row_counts = {table: sum(int(each.row_counts(table).sum()) for each in shard_slices) for table in ANNOTATION_TABLES}
    lines = {
        "videos": _count_and_length(shard_slices),
        "synthetic": f"{synthetic_count:,} of them, drawn by a script" if synthetic_count else "",
        "domains": ", ".join(dict.fromkeys(each.shard.domain for each in shard_slices)),
        "splits": ", ".join(sorted({each.shard.split for each in shard_slices})),
        "rows": ", ".join(f"{count:,} {table}" for table, count in row_counts.items() if count),
    }
    return {name: text for name, text in lines.items() if text}


def _count_and_length(shard_slices: list[ShardSlice]) -> str:
    durations_s = np.concatenate([[], *(each.durations for each in shard_slices)])
    unknown_count = int(np.isnan(durations_s).sum())
    if unknown_count == len(durations_s):
        return f"{len(durations_s):,}, duration unknown"
    text = f"{len(durations_s):,}, {np.nansum(durations_s) / 3600:,.2f} hours"
    return f"{text} and {unknown_count:,} of unknown duration" if unknown_count else text
