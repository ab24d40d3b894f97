"""Running an export."""

import importlib
from pathlib import Path
from typing import cast, get_args

from kairos_datasets.checks import one_of, skips_missing
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import InvalidInput
from kairos_datasets.export.options import ExportOptions
from kairos_datasets.export.output import ExportRun, staged
from kairos_datasets.export.results import Export, ExportFormat
from kairos_datasets.media.resolver import VideoResolver

# The module and function of each format. Only the chosen one is imported, as some need video decoders.
_WRITERS: dict[ExportFormat, tuple[str, str]] = {
    "kairos": ("kairos", "write_video_folders"),
    "vtt": ("vtt", "write_vtt"),
    "jsonl": ("flat", "write_jsonl"),
    "parquet": ("flat", "write_parquet"),
    "webdataset": ("webdataset", "write_webdataset"),
    "sft": ("sft", "write_sft"),
    "lmms-eval": ("lmms_eval", "write_lmms_eval_task"),
}


def export(
    selection: Selection, resolver: VideoResolver, format: ExportFormat, destination: Path, options: ExportOptions
) -> Export:
    format = cast(ExportFormat, one_of("format", format, get_args(ExportFormat)))
    options.check_applies_to(format)
    # A misspelt value fails now, not at the first missing video.
    skips_missing(options.on_missing)
    if destination.resolve().is_relative_to(selection.reader.path.resolve()):
        raise InvalidInput(f"{destination} lies inside the corpus. Choose another place.")
    module_name, function_name = _WRITERS[format]
    write = getattr(importlib.import_module(f"{__package__}.{module_name}"), function_name)

    with staged(destination) as path:
        is_one_file = format in ("jsonl", "parquet") and destination.suffix.lower() == f".{format}"
        if not is_one_file:
            path.mkdir()
        run = ExportRun(selection, resolver, options, path, destination.absolute())
        write(run)
        _check_not_empty(run)
        written = [path] if is_one_file else path.rglob("*")
        sizes = [file.stat().st_size for file in written if file.is_file()]
    return Export(
        destination=str(destination),
        files=len(sizes),
        bytes=sum(sizes),
        rows=dict(run.rows),
        skipped=dict(run.skipped),
        left_out={reason: count for reason, count in run.left_out.items() if count},
    )


def _check_not_empty(run: ExportRun) -> None:
    if run.rows.total():
        return
    if run.skipped:
        raise InvalidInput("None of the videos is available, so nothing was exported. See `kairos status`.")
    wanted = run.options.name or ", ".join(run.rows) or "that kind"
    raise InvalidInput(f"The selected videos have no rows of {wanted}, so nothing was exported.")
