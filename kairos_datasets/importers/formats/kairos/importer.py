"""Importing video folders."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.write.writer import InputRows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats.kairos import exact, keys, updating
from kairos_datasets.importers.formats.kairos.descriptions import Columns, read_descriptions, read_if_regular
from kairos_datasets.importers.formats.kairos.shots import complete_shots
from kairos_datasets.importers.formats.kairos.side_files import SideFiles
from kairos_datasets.importers.parsing.files import find_files
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.video_fields import video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import Layer, VideoRecord
from kairos_datasets.schema.sources import PART_LENGTH_S, source_from_id

FIELDS = keys.FIELDS
_PART_NAME = re.compile(r"(?P<source>.+)-part(?P<number>\d{2,5})")


def read(run: ImportRun, paths: Sequence[File]) -> None:
    files = [file for file in find_files(paths, [".jsonl"]) if file.name.lower() == keys.DESCRIPTIONS_FILE]
    files = files[: run.options.max_files]
    if not files:
        raise InvalidInput(f"No {keys.DESCRIPTIONS_FILE} was found. Give a folder that holds a folder for each video.")
    counts_from_0 = any(_folder_of(file).name.endswith("-part00") for file in files)
    reader = _FolderReader(run, first_part=0 if counts_from_0 else 1)
    # The bulk is parsed on other cores, ahead of its turn.
    for file, columns in zip(track(files, "Reading"), mapped(reader.parse_quickly, files), strict=True):
        reader.read_folder(file, columns)


def _folder_of(file: File) -> File:
    return file.absolute().parent if isinstance(file, Path) else file.parent


class _FolderReader:
    def __init__(self, run: ImportRun, first_part: int) -> None:
        self._run = run
        self._first_part = first_part
        self._description_fields = run.fields(keys.DESCRIPTION)
        self._side_files = SideFiles(run)

    def parse_quickly(self, file: File) -> Columns | None:
        return None if self._run.options.encoding else read_if_regular(file, self._description_fields)

    def read_folder(self, descriptions_file: File, columns: Columns | None) -> None:
        run = self._run
        folder = _folder_of(descriptions_file)
        stated = self._side_files.first_of(folder, [keys.VIDEO_FILE])
        if isinstance(stated, dict) and exact.MARK in stated:
            exact.read_folder(run, folder, stated)
            return
        prepared = self._side_files.first_of(folder, keys.PREPARATION_FILES)
        if not isinstance(prepared, dict):
            prepared = {}
        video = None
        with run.checking(str(folder), None):
            video = self._video(folder, prepared, stated)
        if video is None:
            return

        described = read_descriptions(run, descriptions_file, self._description_fields, video.source_start, columns)
        stored = run.writer.stored.match(video) if run.is_update else None
        if stored:
            updating.keep_shot_bounds(described.shots, run.writer.stored_rows(stored.video_id, "shots"))
        shots = complete_shots(run, described.shots, prepared.get("shots"), described.offset_s, video.duration)
        if video.duration is None and shots:
            end_s = max(shot["end"] for shot, _ in shots)
            video = video.model_copy(update={"duration": end_s, "duration_is_inferred": True})
        tables = {"frames": described.frames, "shots": InputRows.of(shots)}
        layers: list[Layer] = ["shots", "frames"]

        entities_file = folder / keys.ENTITIES_FILE
        if entities_file.is_file():
            entities = self._side_files.entities(entities_file, described)
            if stored:
                updating.number_by_label(entities, run.writer.stored_rows(stored.video_id, "entities"))
            tables["entities"] = InputRows.of(entities)
            layers.append("entities")
        audio_file = folder / keys.AUDIO_FILE
        if audio_file.is_file():
            segments, audio_layers = self._side_files.audio(audio_file, described.offset_s)
            tables["audio"] = InputRows.of(segments)
            layers += audio_layers
        run.add(video, tables, layers, str(folder))

    def _video(self, folder: File, prepared: dict[str, Any], stated: Any) -> VideoRecord:
        if not isinstance(stated, dict):
            raise InvalidInput(f"{keys.VIDEO_FILE} must hold one object")
        part_name = _PART_NAME.fullmatch(folder.name)
        name = part_name["source"] if part_name else folder.name
        source = source_from_id(name)
        implied = {
            "video_id": name,
            "platform": self._run.options.platform or (source.platform if source else None),
            "duration": Row("", prepared, keys.VIDEO).raw("duration"),
        }
        row = Row(str(folder / keys.VIDEO_FILE), implied | stated, keys.VIDEO)
        video = video_of_row(self._run, row, strict_labels=True, labels=row.labels(row.unread_keys))
        if not part_name:
            return video
        part = int(part_name["number"])
        start_s = float((part - self._first_part) * PART_LENGTH_S)
        return video.model_copy(update={"video_id": folder.name, "part": part, "source_start": start_s})
