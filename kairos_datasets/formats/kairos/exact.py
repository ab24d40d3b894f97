"""Video folders as we write them: the authors' files, with enough added that importing gives back every value."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.writer import Rows
from kairos_datasets.errors import FormatTooNew, InvalidInput
from kairos_datasets.formats.exports.output import Names, each_video
from kairos_datasets.formats.files import File, parse_json, read_bytes
from kairos_datasets.formats.job import Job
from kairos_datasets.formats.kairos import keys
from kairos_datasets.formats.tables import json_lines
from kairos_datasets.schema.records import ANNOTATION_TABLES, TABLES, Provenance, VideoRecord

MARK = "kairos_datasets_export"
_UNKNOWN_EDITOR = "edits to exported files"
_FILES = {
    "shots": keys.PREPARATION_FILES[0],
    "frames": keys.DESCRIPTIONS_FILE,
    "entities": keys.ENTITIES_FILE,
    "audio": keys.AUDIO_FILE,
    "captions": "captions.json",
    "qa": "qa.json",
}
_SHOT_KEYS = {
    "start": "shot_start",
    "end": "shot_end",
    "first_frame": "shot_start_frame",
    "last_frame": "shot_end_frame",
}
Row = dict[str, Any]


def write_folders(selection: Selection, root: Path) -> Counter[str]:
    names, counts = Names(), Counter[str]()
    for video, rows in each_video(selection, ANNOTATION_TABLES):
        counts.update({"videos": 1} | {name: len(table) for name, table in rows.items()})
        (folder := root / names(video.video_id)).mkdir()
        (folder / keys.DESCRIPTIONS_FILE).write_bytes(b"".join(_lines(rows["frames"], rows["shots"])))
        layers = {entry.layer for entry in video.layers}
        contents = {
            "shots": {"duration": video.duration, "shots": rows["shots"]},
            "entities": list(map(_entity_out, rows["entities"])),
            "audio": {
                kind: [_without(row, "kind") for row in rows["audio"] if row["kind"] == kind]
                for kind in ("speech", "ambient")
                if kind in layers
            },
            "captions": rows["captions"],
            "qa": rows["qa"],
        }
        files = {
            _FILES[name]: content
            for name, content in contents.items()
            if name in layers or (name == "audio" and content)
        }
        for name, content in (files | {keys.VIDEO_FILE: {MARK: 1, **video.model_dump()}}).items():
            (folder / name).write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))
    return +counts


def _lines(frames: list[Row], shots: list[Row]) -> list[bytes]:
    extents = {shot["shot_id"]: {name: shot[key] for key, name in _SHOT_KEYS.items()} for shot in shots}
    transitions = {shot["shot_id"]: {"transition": shot["transition"]} for shot in shots if shot["transition"]}
    return [
        orjson.dumps(
            {
                "timestamp": row["second"],
                "shot_id": (shot_id := row["shot_id"]),
                **extents.get(shot_id, {}),
                "is_reference": row["is_reference"],
                "description": row["description"],
                **transitions.pop(shot_id, {}),
            },
            option=orjson.OPT_APPEND_NEWLINE,
        )
        for row in frames
    ]


def _entity_out(row: Row) -> Row:
    seen = [_renamed(appearance, "second", "timestamp") for appearance in row["appearances"]]
    return row | {"first_appearance": min((item["timestamp"] for item in seen), default=None), "appearances": seen}


def read_folder(job: Job, folder: File, stated: Mapping[str, Any]) -> None:
    """Import a folder whose ``video.json`` has the mark. Nothing is guessed or adjusted."""
    if stated[MARK] != 1:
        raise FormatTooNew(f"{folder} was exported by a later release. Upgrade kairos-datasets.")
    video = None
    with job.checking(str(folder / keys.VIDEO_FILE), stated):
        video = VideoRecord.model_validate(_without(stated, MARK))
    if video is None:
        return
    tables = {}
    for name, file in ((name, folder / file_name) for name, file_name in _FILES.items()):
        if file.is_file() and read_bytes(file).strip():
            placed = []
            for place, row in _rows_in(job, name, file):
                with job.checking(place, row):
                    placed.append((TABLES[name].model_validate(row | {"video_id": video.video_id}).model_dump(), place))
            tables[name] = Rows.of(name, placed)
    layers, if_changed = _credit(job, video)
    job.add(video.model_copy(update={"layers": layers}), tables, [], str(folder), if_changed)


def _credit(job: Job, video: VideoRecord) -> tuple[list[Provenance], list[str]]:
    """The makers to name, and the layers for which that holds only if their rows differ from the stored ones.

    An export names the makers of the rows as they were written out, whoever has edited them since.
    """
    layers = list(dict.fromkeys(entry.layer for entry in video.layers))
    if job.options.made_by:
        return [Provenance(layer=layer, made_by=job.options.made_by) for layer in layers], [*layers]
    stored = job.writer.stored.match(video)
    known = stored.layers if stored else []
    newly_credited = {entry.layer for entry in video.layers if entry not in known}
    editors = [Provenance(layer=layer, made_by=_UNKNOWN_EDITOR) for layer in layers if layer not in newly_credited]
    return [*video.layers, *editors], [entry.layer for entry in editors]


def _rows_in(job: Job, name: str, file: File) -> list[tuple[str, Row]]:
    try:
        if name == "frames":
            return [
                (place, _without(_renamed(row, "timestamp", "second"), "transition", *_SHOT_KEYS.values()))
                for place, row in json_lines(job, file, job.read_text(file))
            ]
        rows = parse_json(job.read_text(file), file)
        if name == "shots":
            rows = rows["shots"]
        elif name == "audio":
            rows = [row | {"kind": kind} for kind, of_kind in rows.items() for row in of_kind]
        elif name == "entities":
            rows = [
                _without(row, "first_appearance")
                | {"appearances": [_renamed(seen, "timestamp", "second") for seen in row["appearances"]]}
                for row in rows
            ]
        return [(f"{file}, row {number}", {**row}) for number, row in enumerate(rows, 1)]
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInput(
            f"{file} no longer has the shape that was exported ({error!r}). Restore it, or delete {keys.VIDEO_FILE} "
            "to have the folder read as the authors' own."
        ) from None


def _without(row: Mapping[str, Any], *names: str) -> Row:
    return {key: value for key, value in row.items() if key not in names}


def _renamed(row: Row, old: str, new: str) -> Row:
    return {new if key == old else key: value for key, value in row.items()}
