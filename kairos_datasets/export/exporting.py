"""Running an export."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from kairos_datasets import progress
from kairos_datasets.checks import one_of, skips_missing
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.view import View, ViewOptions
from kairos_datasets.errors import InvalidInput
from kairos_datasets.export.flat import write_jsonl, write_parquet, write_parquet_parts
from kairos_datasets.export.kairos import write_folders
from kairos_datasets.export.output import Export, staged
from kairos_datasets.export.vtt import LAYERS, write_vtt
from kairos_datasets.export.webdataset import write_webdataset
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.records import TABLES

_PICTURE_OPTIONS = ("frames", "fps", "size", "cache", "fetch", "on_missing")
_OPTIONS: dict[str, tuple[str, ...]] = {
    "kairos": (),
    "vtt": ("name",),
    **dict.fromkeys(("jsonl", "parquet"), ("name", *ViewOptions.__annotations__)),
    "webdataset": ("name", *ViewOptions.__annotations__, *_PICTURE_OPTIONS),
    "sft": ("frames", "size", "tasks", "benchmark", "against", "fetch", "on_missing"),
    "lmms-eval": ("benchmark", "stage", "fetch", "on_missing"),
}


def export(
    selection: Selection, resolver: VideoResolver, format: str, destination: Path, name: str | None, **options: Any
) -> Export:
    format = one_of("format", format, _OPTIONS)
    for option in {*options, *["name"] * bool(name)} - {*_OPTIONS[format]}:
        raise InvalidInput(f"{'A view' if option == 'name' else option} does not apply to the format {format}.")
    if destination.resolve().is_relative_to(selection.reader.path.resolve()):
        raise InvalidInput(f"{destination} lies inside the corpus. Choose another place.")
    skipped, left_out = Counter[str](), Counter[str]()
    with staged(destination) as path:
        is_one_file = format in ("jsonl", "parquet") and destination.suffix.lower() == f".{format}"
        if not is_one_file:
            path.mkdir()
        rows: Mapping[str, int]
        if format == "kairos":
            rows = write_folders(selection, path)
        elif format in ("sft", "lmms-eval"):
            from kairos_datasets.export.bench import BenchExport

            fetch, skips = options.pop("fetch", True), skips_missing(options.pop("on_missing", "raise"))
            job = BenchExport(selection, resolver, path, destination.absolute(), skipped, left_out, fetch, skips)
            rows = job.sft(**options) if format == "sft" else job.lmms_eval(**options)
        elif format == "vtt":
            rows = write_vtt(selection, path, [one_of("layer", name, LAYERS)] if name else list(LAYERS))
        elif format == "webdataset":
            name = name or "windows"
            rows = {name: write_webdataset(_samples(selection, resolver, name, options, skipped), path, name)}
        else:
            name = name or ("seconds" if is_one_file or options else None)
            stored = [
                table
                for table in TABLES
                if any(shard_slice.row_counts(table).any() for shard_slice in selection.shard_slices())
            ]
            rows = {}
            for view in (View.parse(each, **options) for each in ([name] if name else stored)):
                if format == "jsonl":
                    file = path if is_one_file else path / f"{view.name}.jsonl"
                    rows[view.name] = write_jsonl(_batches(selection, view), file)
                elif is_one_file:
                    rows[view.name] = write_parquet(_batches(selection, view), view.schema, path)
                else:
                    rows[view.name] = write_parquet_parts(selection, view, path)
        if skipped and not any(rows.values()):
            raise InvalidInput("None of the videos is available, so nothing was exported. See `kairos status`.")
        if not any(rows.values()):
            raise InvalidInput(f"The selected videos have no rows of {name or 'that kind'}, so nothing was exported.")
        sizes = [file.stat().st_size for file in ([path] if is_one_file else path.rglob("*")) if file.is_file()]
    return Export(str(destination), len(sizes), sum(sizes), dict(rows), dict(skipped), dict(+left_out))


def _batches(selection: Selection, view: View) -> Iterator[pa.Table]:
    for shard_slice in progress.track(selection.shard_slices(), f"Exporting {view.name}"):
        yield from view.batches(selection.reader, shard_slice.video_ids)


def _samples(
    selection: Selection, resolver: VideoResolver, name: str, options: dict[str, Any], skipped: Counter[str]
) -> Iterator[tuple[dict[str, Any], list[bytes]]]:
    from kairos_datasets.media.frames.cache import to_jpeg
    from kairos_datasets.media.frames.row_frames import RowFrames, spans_of

    source = RowFrames.parse(resolver, name, **{key: options.pop(key) for key in _PICTURE_OPTIONS if key in options})
    view = View.parse(name, **options)
    if source is None:
        yield from ((row, []) for table in _batches(selection, view) for row in table.to_pylist())
        return
    for table in _batches(selection, source.with_span_columns(view)):
        spans = spans_of(name, table.to_pydict())
        for row, span, frames in zip(
            table.select(view.schema.names).to_pylist(), spans, source.read(spans), strict=True
        ):
            if not isinstance(frames, Exception):
                yield row | {"frame_seconds": frames.seconds.tolist()}, list(map(to_jpeg, frames.data))
            elif source.skips:
                skipped[span.video_id] += 1
            else:
                raise frames
