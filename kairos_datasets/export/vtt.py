"""``vtt``: a subtitle file for each video and timed layer, for any player."""

from urllib.parse import quote

import polars as pl

from kairos_datasets.ahead import mapped
from kairos_datasets.checks import one_of
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.export.output import ExportRun
from kairos_datasets.file_names import FileNames
from kairos_datasets.progress import track
from kairos_datasets.schema.records import DEFAULT_TRACK

_TABLE_OF_LAYER = {"speech": "audio", "ambient": "audio", "captions": "captions", "frames": "frames"}
_MS_AN_HOUR = 3_600_000


def write_vtt(run: ExportRun) -> None:
    layers = list(_TABLE_OF_LAYER)
    if run.options.name:
        layers = [one_of("layer", run.options.name, layers)]
    jobs = [(shard_slice, layer) for shard_slice in run.selection.shard_slices() for layer in layers]
    file_name_of = FileNames()
    for files in track(mapped(lambda job: _files(*job), jobs), "Exporting", len(jobs)):
        for layer, video_id, track_name, cue_count, cues in files.iter_rows():
            folder = layer if track_name == DEFAULT_TRACK else f"{layer}-{quote(track_name, safe='')}"
            path = run.path / folder / f"{file_name_of(video_id)}.vtt"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(b"WEBVTT\n\n" + cues)
            run.rows[layer] += cue_count


def _files(shard_slice: ShardSlice, layer: str) -> pl.DataFrame:
    """A row for each file. Cues are written column by column, as subtitle libraries take ten times as long."""
    # Only one line, and no markup: a blank line or an arrow would start another cue.
    line = pl.col("text").str.replace_all(r"[\s\x1c-\x1f]{2,}|[^\S ]|[\x1c-\x1f]", " ").str.strip_chars(" ")
    escaped = line.str.replace_many({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
    start_ms = (pl.col("start") * 1000).round().cast(pl.Int64)
    end_ms = pl.max_horizontal((pl.col("end") * 1000).round().cast(pl.Int64), start_ms + 1)
    cues = _timed_texts(shard_slice, layer).with_columns(text=escaped).filter(pl.col("text") != "")
    cues = cues.with_columns(cue=pl.format("{} --> {}\n{}\n", _timestamp(start_ms), _timestamp(end_ms), "text"))
    files = cues.group_by("video_id", "track", maintain_order=True).agg(pl.len(), pl.col("cue").str.join("\n"))
    return files.select(pl.lit(layer), "video_id", "track", "len", pl.col("cue").cast(pl.Binary))


def _timed_texts(shard_slice: ShardSlice, layer: str) -> pl.DataFrame:
    table = _TABLE_OF_LAYER[layer]
    shard_slice.prefetch([table])
    rows = pl.DataFrame(shard_slice.read(table))
    if table == "captions":
        return rows
    rows = rows.with_columns(track=pl.lit(DEFAULT_TRACK))
    if table == "audio":
        return rows.filter(kind=layer)
    durations_s = pl.Series(shard_slice.durations[shard_slice.owners(table)])
    start = pl.col("second").cast(pl.Float64)
    return rows.with_columns(start=start, end=pl.min_horizontal(start + 1, durations_s), text="description")


def _timestamp(milliseconds: pl.Expr) -> pl.Expr:
    parts = [milliseconds // _MS_AN_HOUR, milliseconds // 60_000 % 60, milliseconds // 1000 % 60]
    hours, minutes, seconds = (part.cast(pl.String).str.zfill(2) for part in parts)
    return pl.format("{}:{}:{}.{}", hours, minutes, seconds, (milliseconds % 1000).cast(pl.String).str.zfill(3))
