"""``kairos``: a folder for each video with the authors' files, from which importing gives back every value."""

from collections.abc import Iterator

import orjson

from kairos_datasets.export.output import ExportRun, Row
from kairos_datasets.file_names import FileNames
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.exact import FILES, MARK, renamed, without
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord


def write_video_folders(run: ExportRun) -> None:
    file_name_of = FileNames()
    for video, rows in run.each_video(ANNOTATION_TABLES):
        folder = run.path / file_name_of(video.video_id)
        folder.mkdir()
        lines = _description_lines(rows["frames"], rows["shots"])
        (folder / keys.DESCRIPTIONS_FILE).write_bytes(b"".join(lines))
        for name, content in _json_files(video, rows).items():
            (folder / name).write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))
        run.rows["videos"] += 1
        run.rows.update({table: len(rows[table]) for table in rows if rows[table]})


def _description_lines(frames: list[Row], shots: list[Row]) -> Iterator[bytes]:
    """A line for each second. Each repeats its shot's extent, and a shot's first line has the transition."""
    extents = {}
    unwritten_transitions = {}
    for shot in shots:
        extents[shot["shot_id"]] = {their_key: shot[column] for column, their_key in keys.EXPORTED_SHOT_KEYS.items()}
        if shot["transition"]:
            unwritten_transitions[shot["shot_id"]] = shot["transition"]
    for frame in frames:
        shot_id = frame["shot_id"]
        line = {
            "timestamp": frame["second"],
            "shot_id": shot_id,
            **extents.get(shot_id, {}),
            "is_reference": frame["is_reference"],
            "description": frame["description"],
        }
        if shot_id in unwritten_transitions:
            line["transition"] = unwritten_transitions.pop(shot_id)
        yield orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _json_files(video: VideoRecord, rows: dict[str, list[Row]]) -> dict[str, object]:
    """The content of each file, by its name. A layer that was not annotated has no file."""
    layers = {entry.layer for entry in video.layers}
    contents = {
        "shots": {"duration": video.duration, "shots": rows["shots"]},
        "entities": [_exported_entity(entity) for entity in rows["entities"]],
        "captions": rows["captions"],
        "qa": rows["qa"],
    }
    files: dict[str, object] = {FILES[layer]: content for layer, content in contents.items() if layer in layers}
    audio = {}
    for kind in ("speech", "ambient"):
        if kind in layers:
            audio[kind] = [without(segment, "kind") for segment in rows["audio"] if segment["kind"] == kind]
    if audio:
        files[FILES["audio"]] = audio
    files[keys.VIDEO_FILE] = {MARK: 1, **video.model_dump()}
    return files


def _exported_entity(entity: Row) -> Row:
    appearances = [renamed(appearance, "second", "timestamp") for appearance in entity["appearances"]]
    first_second = min((appearance["timestamp"] for appearance in appearances), default=None)
    return entity | {"first_appearance": first_second, "appearances": appearances}
