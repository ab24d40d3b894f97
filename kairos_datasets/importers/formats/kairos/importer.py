"""Importing video folders."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.arrays import as_numpy, cut_by_weight
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.columns.arrow_json import ArrowParser
from kairos_datasets.importers.columns.sheets import JsonFile, JsonLinesFile, Sheet
from kairos_datasets.importers.formats.kairos import exact, keys, updating
from kairos_datasets.importers.formats.kairos.audio import AudioReader
from kairos_datasets.importers.formats.kairos.batch import BatchRows
from kairos_datasets.importers.formats.kairos.descriptions import read_descriptions
from kairos_datasets.importers.formats.kairos.entities import EntityReader
from kairos_datasets.importers.formats.kairos.shots import complete_shots, described_shots
from kairos_datasets.importers.parsing.files import find_files, stated_size_bytes
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.video_fields import video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import MAX_DURATION_S, VideoRecord
from kairos_datasets.schema.sources import PART_LENGTH_S, source_from_id

FIELDS = keys.FIELDS
_PART_NAME = re.compile(r"(?P<source>.+)-part(?P<number>\d{2,5})")
# Of descriptions. Each step on a batch has a fixed cost, and a few batches are in memory at once.
_BATCH_BYTES = 12 << 20
_LEAST_FOLDER_BYTES = 64 << 10


class _Folder(NamedTuple):
    """The files of one video."""

    path: File
    stated: Any
    """What ``video.json`` holds."""
    descriptions: JsonLinesFile
    preparation: JsonFile | None
    entities: JsonFile | None
    audio: JsonFile | None


class _ExportedFolder(NamedTuple):
    """One that we wrote."""

    path: File
    stated: dict[str, Any]
    parsed: exact.ParsedFiles


def read(run: ImportRun, paths: Sequence[File]) -> None:
    files = [file for file in find_files(paths, [".jsonl"]) if file.name.lower() == keys.DESCRIPTIONS_FILE]
    files = files[: run.options.max_files]
    if not files:
        raise InvalidInput(f"No {keys.DESCRIPTIONS_FILE} was found. Give a folder that holds a folder for each video.")
    counts_from_0 = any(_folder_of(file).name.endswith("-part00") for file in files)
    reader = _FolderReader(run, first_part=0 if counts_from_0 else 1)
    sizes_bytes = np.array([max(stated_size_bytes(file), _LEAST_FOLDER_BYTES) for file in files])
    batches = [files[cut] for cut in cut_by_weight(sizes_bytes, _BATCH_BYTES)]
    # Files are parsed on other cores, ahead of their turn.
    for _, folders in zip(track(batches, "Reading"), mapped(reader.parse, batches), strict=True):
        reader.add(folders)


def _folder_of(file: File) -> File:
    return file.absolute().parent if isinstance(file, Path) else file.parent


class _FolderReader:
    def __init__(self, run: ImportRun, first_part: int) -> None:
        self._run = run
        self._first_part = first_part
        self._description_fields = run.fields(keys.DESCRIPTION)
        self._entity_reader = EntityReader(run)
        self._audio_reader = AudioReader(run)
        self._parsers: dict[str, ArrowParser] = defaultdict(ArrowParser)

    def parse(self, descriptions_files: Iterable[File]) -> list[_Folder | _ExportedFolder]:
        return [self._parse_folder(file) for file in descriptions_files]

    def _parse_folder(self, descriptions_file: File) -> _Folder | _ExportedFolder:
        path = _folder_of(descriptions_file)
        video_file = path / keys.VIDEO_FILE
        stated = JsonFile(self._run, video_file).data if video_file.is_file() else {}
        if isinstance(stated, dict) and exact.MARK in stated:
            return _ExportedFolder(path, stated, exact.parse_files(self._run, path))
        parser = self._parsers[keys.DESCRIPTIONS_FILE]
        return _Folder(
            path,
            stated,
            JsonLinesFile(self._run, descriptions_file, self._description_fields, parser),
            self._first_of(path, keys.PREPARATION_FILES),
            self._first_of(path, [keys.ENTITIES_FILE]),
            self._first_of(path, [keys.AUDIO_FILE]),
        )

    def _first_of(self, folder: File, names: Iterable[str]) -> JsonFile | None:
        for name in names:
            if (folder / name).is_file():
                return JsonFile(self._run, folder / name, self._parsers[name])
        return None

    def add(self, folders: Iterable[_Folder | _ExportedFolder]) -> None:
        run = self._run
        accepted = []
        videos = []
        sheets = []
        for folder in folders:
            if isinstance(folder, _ExportedFolder):
                exact.add_folder(run, folder.path, folder.stated, folder.parsed)
                continue
            prepared = folder.preparation.outline if folder.preparation else {}
            video = None
            with run.checking(str(folder.path), None):
                video = self._video(folder.path, prepared if isinstance(prepared, dict) else {}, folder.stated)
            if video:
                accepted.append(folder)
                videos.append(video)
                sheets.append(folder.descriptions.sheet())
                if not sheets[-1].row_count:
                    raise InvalidInput(f"{folder.descriptions.file} describes no second.")
        if accepted:
            self._add_batch(accepted, videos, sheets)

    def _add_batch(self, folders: Sequence[_Folder], videos: Sequence[VideoRecord], sheets: Sequence[Sheet]) -> None:
        run = self._run
        source_starts_s = np.array([video.source_start for video in videos])
        described = read_descriptions(run, sheets, self._description_fields, source_starts_s)
        stated_shots = described_shots(run, described)
        entities = self._entity_reader.read([folder.entities for folder in folders], described)
        audio, audio_layers = self._audio_reader.read([folder.audio for folder in folders], described.offsets_s)
        if run.is_update:
            stated_shots = updating.keep_shot_bounds(stated_shots, self._stored_rows(videos, "shots"))
            entities = entities._replace(
                rows=updating.number_by_label(entities.rows, self._stored_rows(videos, "entities"))
            )
        preparations = [folder.preparation for folder in folders]
        shots = complete_shots(run, stated_shots, described, preparations, [video.duration for video in videos])

        tables = {"frames": described.frames, "shots": shots, "entities": entities, "audio": audio}
        spooled = {table: rows.spool(run, table, len(videos)) for table, rows in tables.items()}
        for number, video in enumerate(_with_durations(videos, shots)):
            folder = folders[number]
            layers = ["shots", "frames", *(["entities"] if folder.entities else []), *audio_layers[number]]
            run.add(video, {table: [spooled[table][number]] for table in tables}, layers, str(folder.path))

    def _stored_rows(self, videos: Sequence[VideoRecord], table: str) -> updating.StoredRows:
        writer = self._run.writer
        matches = [writer.stored.match(video) for video in videos]
        return {number: writer.stored_rows(stored.video_id, table) for number, stored in enumerate(matches) if stored}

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


def _with_durations(videos: Sequence[VideoRecord], shots: BatchRows) -> list[VideoRecord]:
    """A video that states no duration lasts until its shots end."""
    shot_ends_s = as_numpy(shots.rows["end"])
    # Any other end is a fault of its shot, and not of the video.
    is_possible = (shot_ends_s > 0) & (shot_ends_s <= MAX_DURATION_S)
    ends_s = np.zeros(len(videos))
    np.maximum.at(ends_s, as_numpy(shots.rows["video"])[is_possible], shot_ends_s[is_possible])
    completed = []
    for video, end_s in zip(videos, ends_s.tolist(), strict=True):
        if video.duration is None and end_s:
            video = video.model_copy(update={"duration": end_s, "duration_is_inferred": True})
        completed.append(video)
    return completed
