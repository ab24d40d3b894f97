"""Importing video folders."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.merge.video import TOLERANCE_S
from kairos_datasets.corpus.write.writer import InputRows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats.kairos import exact, keys, updating
from kairos_datasets.importers.formats.kairos.descriptions import (
    Columns,
    Descriptions,
    read_descriptions,
    read_if_regular,
    second_of,
    shot_of_row,
)
from kairos_datasets.importers.parsing.files import File, parse_json, read_bytes
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import rows_from_json
from kairos_datasets.importers.parsing.values import is_blank, to_int, to_list, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import Layer, VideoRecord
from kairos_datasets.schema.sources import PART_LENGTH_S, source_from_id

FIELDS = keys.FIELDS
Placed = list[tuple[dict[str, Any], str]]
_PART = re.compile(r"(.+)-part(\d{2,5})")
_AMBIENT_KINDS = ("ambient", "environment", "sound", "non_speech", "non-speech", "summary")


def read(run: ImportRun, paths: Sequence[File]) -> None:
    files = [file for file in run.find_files(paths, [".jsonl"]) if file.name.lower() == keys.DESCRIPTIONS_FILE]
    if not files:
        raise InvalidInput(f"No {keys.DESCRIPTIONS_FILE} was found. Give a folder that holds a folder for each video.")
    folders: list[Any] = [file.absolute().parent if isinstance(file, Path) else file.parent for file in files]
    reader = _Reader(run, first_part=0 if any(folder.name.endswith("-part00") for folder in folders) else 1)
    parsed = mapped(lambda file: None if run.options.encoding else read_if_regular(file, reader.description), files)
    for file, folder, columns in zip(track(files, "Reading"), folders, parsed, strict=True):
        reader.read_video(file, folder, columns)


class _Reader:
    def __init__(self, run: ImportRun, first_part: int) -> None:
        self.run, self.first_part = run, first_part
        self.description = run.fields(keys.DESCRIPTION)
        self.entity, self.audio = run.fields(keys.ENTITY), run.fields(keys.AUDIO)
        self.appearance = run.fields(keys.APPEARANCE)

    def read_video(self, file: File, folder: File, columns: Columns | None) -> None:
        run = self.run
        stated = self._json(path) if (path := folder / keys.VIDEO_FILE).is_file() else {}
        if isinstance(stated, dict) and exact.MARK in stated:
            exact.read_folder(run, folder, stated)
            return
        prepared: Any = next((self._json(folder / n) for n in keys.PREPARATION_FILES if (folder / n).is_file()), {})
        prepared = prepared if isinstance(prepared, dict) else {}
        video = None
        with run.checking(str(folder), None):
            video = self._video(folder, prepared, stated)
        if video is None:
            return
        described = read_descriptions(run, file, self.description, video.source_start, columns)
        stored = run.writer.stored.match(video) if run.writer.policy.on_difference == "update" else None
        if stored:
            updating.keep_shot_bounds(described.shots, run.writer.stored_rows(stored.video_id, "shots"))
        shots = self._shots(described, prepared, video.duration)
        if video.duration is None and shots:
            video = video.model_copy(
                update={"duration": max(shot["end"] for shot, _ in shots), "duration_is_inferred": True}
            )
        tables = {"frames": described.frames, "shots": InputRows.of("shots", shots)}
        layers: list[Layer] = ["shots", "frames"]
        if (path := folder / keys.ENTITIES_FILE).is_file():
            entities = list(self._entities(path, described))
            if stored:
                updating.number_by_label(entities, run.writer.stored_rows(stored.video_id, "entities"))
            tables["entities"] = InputRows.of("entities", entities)
            layers.append("entities")
        if (path := folder / keys.AUDIO_FILE).is_file():
            segments, kinds = self._audio(path, described.offset_s)
            tables["audio"] = InputRows.of("audio", segments)
            layers += kinds
        run.add(video, tables, layers, str(folder))

    def _json(self, file: File) -> Any:
        # JSON is UTF-8 by definition, and weighing other encodings takes five times as long as parsing it.
        with contextlib.suppress(ValueError, LookupError):
            return parse_json(read_bytes(file).decode(self.run.options.encoding or "utf-8"), file)
        return parse_json(self.run.read_text(file), file)

    def _video(self, folder: File, prepared: dict[str, Any], stated: Any) -> VideoRecord:
        part = _PART.fullmatch(folder.name)
        name = part[1] if part else folder.name
        source = source_from_id(name)
        if not isinstance(stated, dict):
            raise InvalidInput(f"{keys.VIDEO_FILE} must hold one object")
        implied = {"video_id": name, "platform": self.run.options.platform or (source and source.platform)}
        duration = Row("", prepared, keys.VIDEO).raw("duration")
        row = Row(str(folder / keys.VIDEO_FILE), {**implied, "duration": duration, **stated}, keys.VIDEO)
        video = video_of_row(self.run, row, strict_labels=True, labels=row.labels(row.unread_keys))
        if not part:
            return video
        start = float((int(part[2]) - self.first_part) * PART_LENGTH_S)
        return video.model_copy(update={"video_id": folder.name, "part": int(part[2]), "source_start": start})

    def _shots(self, described: Descriptions, prepared: dict[str, Any], duration: float | None) -> Placed:
        shots = {shot["shot_id"]: (shot, place) for shot, place in described.shots}
        listed = self._prepared_shots(prepared, described.offset_s)
        if listed and all(
            key in listed and abs(listed[key]["start"] - s["start"]) <= 1 for key, (s, _) in shots.items()
        ):
            # The preparation also knows the shots that are too short to hold a second.
            for key, shot in listed.items():
                known, place = shots.get(key, ({}, f"{described.shots[0][1]}, prepared shot {key}"))
                stated = {name: value for name, value in known.items() if value is not None and name != "start"}
                shots[key] = (shot | stated, place)
        elif prepared.get("shots"):
            self.run.notes["prepared shot lists passed over, as they do not match the descriptions"] += 1
        ordered = [shots[key] for key in sorted(shots)]
        for (shot, _), following in zip(ordered, [*(shot["start"] for shot, _ in ordered[1:]), duration], strict=False):
            # The files give the time of a shot's last frame, and spans here end where the next begins.
            last_second = shot.get("last_second", -1)
            if shot["end"] is None or shot["end"] <= last_second:
                shot["end"] = min(
                    last_second + 1.0, following if following and following > last_second else float("inf")
                )
            if following and 0 < following - shot["end"] <= TOLERANCE_S:
                shot["end"] = following
        return ordered

    def _prepared_shots(self, prepared: dict[str, Any], offset_s: float) -> dict[int, dict[str, Any]]:
        items = prepared.get("shots")
        if not isinstance(items, list) or any(not isinstance(i, dict) or keys.PREPARED_SHOT.missing(i) for i in items):
            return {}
        shots = {}
        for number, item in enumerate(items):
            row = Row("", item, keys.PREPARED_SHOT)
            try:
                key = number if (given := row.get("shot_id", to_int)) is None else given
                row.need("shot_start", to_seconds)
                shots[key] = shot_of_row(row, offset_s) | {"shot_id": key}
            except InvalidInput:
                return {}
        return shots

    def _entities(self, file: File, described: Descriptions) -> Iterator[tuple[dict[str, Any], str]]:
        frames = described.frames.table
        shot_of_second = dict(zip(frames["second"].to_pylist(), frames["shot_id"].to_pylist(), strict=True))
        first_second = {shot: second for second, shot in sorted(shot_of_second.items(), reverse=True)}

        def appearance(value: Any) -> dict[str, Any]:
            row = (
                Row("", value, self.appearance)
                if isinstance(value, dict)
                else Row("", {"time": value}, keys.APPEARANCE)
            )
            time, shot_id = row.get("timestamp", to_seconds), row.get("shot_id", to_int)
            if time is None and shot_id not in first_second:
                raise InvalidInput(f"the appearance {value!r:.80} has no time, and names no described shot")
            second = first_second[shot_id] if time is None else int(second_of(time - described.offset_s))
            shot_id = shot_of_second.get(second) if shot_id is None else max(-1, min(shot_id, 2**31 - 1))
            return {"second": second, "shot_id": shot_id, "phrase": row.get("phrase", to_text)}

        data = self._json(file)
        if isinstance(data, dict) and isinstance(data.get("entities"), list | dict):
            data = data["entities"]
        for number, row in enumerate(self._rows(data, file, self.entity, key_field="label")):
            with self.run.checking(row.place, row.values):
                first = row.raw("first_appearance")
                first = {"shot_id": row.raw("first_shot")} if first is None and "first_shot" in row.keys else first
                seen = row.get("appearances", to_list) or [first] * (first is not None)
                entity = {
                    "entity_id": number,
                    "label": row.need("label", to_text),
                    "type": row.get("type", lambda value: to_text(value).lower()),
                    "visual_details": row.get("visual_details", _details),
                    "appearances": [*map(appearance, seen)],
                }
                yield entity, row.place

    def _audio(self, file: File, offset_s: float) -> tuple[Placed, list[Layer]]:
        data = self._json(file)
        lists = {"segments": data}
        if isinstance(data, dict):
            (names := self.run.fields(keys.AUDIO_LISTS)).require(data, file)
            lists = {name: data[key] for name, key in names.bind(data).items() if data[key] is not None}
        segments = []
        for name, items in lists.items():
            for row in self._rows(items, file if name == "segments" else f"{file}, {name}", self.audio):
                with self.run.checking(row.place, row.values):
                    field = "summary" if is_blank(row.raw("text")) else "text"
                    if is_blank(row.raw(field)):
                        self.run.notes["audio segments without text dropped"] += 1
                        continue
                    kind = (row.get("kind", to_text) or ("speech" if field == "text" else "ambient")).lower()
                    kind = name if name != "segments" else "ambient" if kind in _AMBIENT_KINDS else kind
                    times = {end: round(row.need(end, to_seconds) - offset_s, 6) for end in ("start", "end")}
                    segments.append(({"kind": kind, **times, "text": row.need(field, to_text)}, row.place))
        present = {*lists, *(segment["kind"] for segment, _ in segments), *(["speech"] if "segments" in lists else [])}
        return segments, [kind for kind in ("speech", "ambient") if kind in present]

    def _rows(self, data: Any, place: object, fields: Fields, key_field: str | None = None) -> list[Row]:
        rows = rows_from_json(self.run, data, place, fields, key_field)
        unread = {key for row in rows for key in row.unread_keys}
        self.run.notes.update(f"files with the unread key {key!r}" for key in unread)
        return rows


def _details(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {detail}" for name, detail in value.items())
    return "; ".join(map(to_text, value)) if isinstance(value, list) else to_text(value)
