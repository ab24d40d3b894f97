"""Video folders: the authors' files, with enough added that importing gives back every value."""

from collections import Counter
from pathlib import Path

import orjson

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.export.output import each_video
from kairos_datasets.file_names import FileNames
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.exact import FILES, MARK, SHOT_KEYS, Row, renamed, without
from kairos_datasets.schema.records import ANNOTATION_TABLES


def write_folders(selection: Selection, root: Path) -> Counter[str]:
    names, counts = FileNames(), Counter[str]()
    for video, rows in each_video(selection, ANNOTATION_TABLES):
        counts.update({"videos": 1} | {name: len(table) for name, table in rows.items()})
        (folder := root / names(video.video_id)).mkdir()
        (folder / keys.DESCRIPTIONS_FILE).write_bytes(b"".join(_lines(rows["frames"], rows["shots"])))
        layers = {entry.layer for entry in video.layers}
        contents = {
            "shots": {"duration": video.duration, "shots": rows["shots"]},
            "entities": list(map(_entity_out, rows["entities"])),
            "audio": {
                kind: [without(row, "kind") for row in rows["audio"] if row["kind"] == kind]
                for kind in ("speech", "ambient")
                if kind in layers
            },
            "captions": rows["captions"],
            "qa": rows["qa"],
        }
        files = {
            FILES[name]: content
            for name, content in contents.items()
            if name in layers or (name == "audio" and content)
        }
        for name, content in (files | {keys.VIDEO_FILE: {MARK: 1, **video.model_dump()}}).items():
            (folder / name).write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))
    return +counts


def _lines(frames: list[Row], shots: list[Row]) -> list[bytes]:
    extents = {shot["shot_id"]: {name: shot[key] for key, name in SHOT_KEYS.items()} for shot in shots}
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
    seen = [renamed(appearance, "second", "timestamp") for appearance in row["appearances"]]
    return row | {"first_appearance": min((item["timestamp"] for item in seen), default=None), "appearances": seen}
