"""The JSON files beside a video's descriptions: its entities and its sound."""

import contextlib
from collections.abc import Iterable
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.descriptions import Descriptions, clamped_shot_id, second_of
from kairos_datasets.importers.formats.kairos.shots import PlacedRows
from kairos_datasets.importers.parsing.files import parse_json, read_bytes
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import rows_from_json
from kairos_datasets.importers.parsing.values import is_blank, to_int, to_list, to_seconds, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Layer

_AMBIENT_KINDS = ("ambient", "environment", "sound", "non_speech", "non-speech", "summary")
_AUDIO_LAYERS: tuple[Layer, ...] = ("speech", "ambient")


class SideFiles:
    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self._entity_fields = run.fields(keys.ENTITY)
        self._appearance_fields = run.fields(keys.APPEARANCE)
        self._audio_fields = run.fields(keys.AUDIO)
        self._audio_list_fields = run.fields(keys.AUDIO_LISTS)

    def first_of(self, folder: File, names: Iterable[str]) -> Any:
        """The content of the first of these files that is there, or an empty object."""
        for name in names:
            if (folder / name).is_file():
                return self._json(folder / name)
        return {}

    def entities(self, file: File, described: Descriptions) -> PlacedRows:
        data = self._json(file)
        if isinstance(data, dict) and isinstance(data.get("entities"), list | dict):
            data = data["entities"]
        appearances = _AppearanceReader(described, self._appearance_fields)
        entities = []
        for entity_id, row in enumerate(self._rows(data, file, self._entity_fields, key_field="label")):
            with self._run.checking(row.place, row.values):
                entity = {
                    "entity_id": entity_id,
                    "label": row.need("label", to_text),
                    "type": row.get("type", _to_lower_case),
                    "visual_details": row.get("visual_details", _to_details),
                    "appearances": [appearances.read(value) for value in _given_appearances(row)],
                }
                entities.append((entity, row.place))
        return entities

    def audio(self, file: File, offset_s: float) -> tuple[PlacedRows, list[Layer]]:
        """The segments, and the layers that the file annotates, even if with no segment."""
        lists = self._audio_lists(file)
        segments = []
        for list_name, listed in lists.items():
            place = file if list_name == "segments" else f"{file}, {list_name}"
            for row in self._rows(listed, place, self._audio_fields):
                with self._run.checking(row.place, row.values):
                    segment = _segment(row, list_name, offset_s)
                    if segment:
                        segments.append((segment, row.place))
                    else:
                        self._run.notes["audio segments without text dropped"] += 1
        kinds = {segment["kind"] for segment, _ in segments}
        kinds |= {"speech" if list_name == "segments" else list_name for list_name in lists}
        return segments, [layer for layer in _AUDIO_LAYERS if layer in kinds]

    def _audio_lists(self, file: File) -> dict[str, Any]:
        """Under ``speech`` and ``ambient``, or under ``segments`` where one list holds both."""
        data = self._json(file)
        if not isinstance(data, dict):
            return {"segments": data}
        self._audio_list_fields.require(data, file)
        return {name: data[key] for name, key in self._audio_list_fields.bind(data).items() if data[key] is not None}

    def _json(self, file: File) -> Any:
        # JSON is UTF-8 by definition, and weighing other encodings takes five times as long as parsing it.
        with contextlib.suppress(ValueError, LookupError):
            return parse_json(read_bytes(file).decode(self._run.options.encoding or "utf-8"), file)
        return parse_json(self._run.read_text(file), file)

    def _rows(self, data: Any, place: object, fields: Fields, key_field: str | None = None) -> list[Row]:
        rows = list(rows_from_json(self._run, data, place, fields, key_field))
        unread = {key for row in rows for key in row.unread_keys}
        self._run.notes.update(f"files with the unread key {key!r}" for key in unread)
        return rows


class _AppearanceReader:
    """An appearance gives a time or a shot, and the descriptions supply the other."""

    def __init__(self, described: Descriptions, fields: Fields) -> None:
        self._fields = fields
        self._offset_s = described.offset_s
        self._shot_of_second = dict(zip(described.seconds.tolist(), described.shot_ids.tolist(), strict=True))
        self._first_second_of_shot = described.first_second_of_shot

    def read(self, value: Any) -> dict[str, Any]:
        row = Row("", value, self._fields) if isinstance(value, dict) else Row("", {"time": value}, keys.APPEARANCE)
        time_s = row.get("timestamp", to_seconds)
        shot_id = row.get("shot_id", to_int)
        if time_s is not None:
            second = second_of(time_s - self._offset_s)
        elif shot_id in self._first_second_of_shot:
            second = self._first_second_of_shot[shot_id]
        else:
            raise InvalidInput(f"the appearance {value!r:.80} has no time, and names no described shot")
        shot_id = self._shot_of_second.get(second) if shot_id is None else clamped_shot_id(shot_id)
        return {"second": second, "shot_id": shot_id, "phrase": row.get("phrase", to_text)}


def _given_appearances(entity: Row) -> list[Any]:
    listed = entity.get("appearances", to_list)
    if listed:
        return listed
    if entity.raw("first_appearance") is not None:
        return [entity.raw("first_appearance")]
    if "first_shot" in entity.keys:
        return [{"shot_id": entity.raw("first_shot")}]
    return []


def _segment(row: Row, list_name: str, offset_s: float) -> dict[str, Any] | None:
    text_field = "summary" if is_blank(row.raw("text")) else "text"
    if is_blank(row.raw(text_field)):
        return None
    kind = list_name
    if list_name == "segments":
        kind = row.get("kind", _to_lower_case) or ("speech" if text_field == "text" else "ambient")
    return {
        "kind": "ambient" if kind in _AMBIENT_KINDS else kind,
        "start": round(row.need("start", to_seconds) - offset_s, 6),
        "end": round(row.need("end", to_seconds) - offset_s, 6),
        "text": row.need(text_field, to_text),
    }


def _to_lower_case(value: Any) -> str:
    return to_text(value).lower()


def _to_details(value: Any) -> str:
    if isinstance(value, dict):
        return to_text("; ".join(f"{name}: {detail}" for name, detail in value.items()))
    if isinstance(value, list):
        return "; ".join(to_text(detail) for detail in value)
    return to_text(value)
