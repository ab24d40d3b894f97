"""Video folders as we write them: the authors' files, with enough added that importing gives back every value."""

from collections.abc import Mapping
from typing import Any

from kairos_datasets.corpus.write.writer import InputRows
from kairos_datasets.errors import FormatTooNew, InvalidInput
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.parsing.files import File, parse_json, read_bytes
from kairos_datasets.importers.parsing.tables import json_lines
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import TABLES, Provenance, VideoRecord

MARK = "kairos_datasets_export"
_UNKNOWN_EDITOR = "edits to exported files"
FILES = {
    "shots": keys.PREPARATION_FILES[0],
    "frames": keys.DESCRIPTIONS_FILE,
    "entities": keys.ENTITIES_FILE,
    "audio": keys.AUDIO_FILE,
    "captions": "captions.json",
    "qa": "qa.json",
}
SHOT_KEYS = {
    "start": "shot_start",
    "end": "shot_end",
    "first_frame": "shot_start_frame",
    "last_frame": "shot_end_frame",
}
Row = dict[str, Any]


def read_folder(run: ImportRun, folder: File, stated: Mapping[str, Any]) -> None:
    """Import a folder whose ``video.json`` has the mark. Nothing is guessed or adjusted."""
    if stated[MARK] != 1:
        raise FormatTooNew(f"{folder} was exported by a later release. Upgrade kairos-datasets.")
    video = None
    with run.checking(str(folder / keys.VIDEO_FILE), stated):
        video = VideoRecord.model_validate(without(stated, MARK))
    if video is None:
        return
    tables = {}
    for name, file in ((name, folder / file_name) for name, file_name in FILES.items()):
        if file.is_file() and read_bytes(file).strip():
            placed = []
            for place, row in _rows_in(run, name, file):
                with run.checking(place, row):
                    placed.append((TABLES[name].model_validate(row | {"video_id": video.video_id}).model_dump(), place))
            tables[name] = InputRows.of(name, placed)
    layers, if_changed = _credit(run, video)
    run.add(video.model_copy(update={"layers": layers}), tables, [], str(folder), if_changed)


def _credit(run: ImportRun, video: VideoRecord) -> tuple[list[Provenance], list[str]]:
    """The makers to name, and the layers for which that holds only if their rows differ from the stored ones.

    An export names the makers of the rows as they were written out, whoever has edited them since.
    """
    layers = list(dict.fromkeys(entry.layer for entry in video.layers))
    if run.options.made_by:
        return [Provenance(layer=layer, made_by=run.options.made_by) for layer in layers], [*layers]
    stored = run.writer.stored.match(video)
    known = stored.layers if stored else []
    newly_credited = {entry.layer for entry in video.layers if entry not in known}
    editors = [Provenance(layer=layer, made_by=_UNKNOWN_EDITOR) for layer in layers if layer not in newly_credited]
    return [*video.layers, *editors], [entry.layer for entry in editors]


def _rows_in(run: ImportRun, name: str, file: File) -> list[tuple[str, Row]]:
    try:
        if name == "frames":
            return [
                (place, without(renamed(row, "timestamp", "second"), "transition", *SHOT_KEYS.values()))
                for place, row in json_lines(run, file, run.read_text(file))
            ]
        rows = parse_json(run.read_text(file), file)
        if name == "shots":
            rows = rows["shots"]
        elif name == "audio":
            rows = [row | {"kind": kind} for kind, of_kind in rows.items() for row in of_kind]
        elif name == "entities":
            rows = [
                without(row, "first_appearance")
                | {"appearances": [renamed(seen, "timestamp", "second") for seen in row["appearances"]]}
                for row in rows
            ]
        return [(f"{file}, row {number}", {**row}) for number, row in enumerate(rows, 1)]
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInput(
            f"{file} no longer has the shape that was exported ({error!r}). Restore it, or delete {keys.VIDEO_FILE} "
            "to have the folder read as the authors' own."
        ) from None


def without(row: Mapping[str, Any], *names: str) -> Row:
    return {key: value for key, value in row.items() if key not in names}


def renamed(row: Row, old: str, new: str) -> Row:
    return {new if key == old else key: value for key, value in row.items()}
