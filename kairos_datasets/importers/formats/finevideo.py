"""``finevideo``: FineVideo's annotations. Its Parquet files also hold the videos, which are never read.

A model divided each video into scenes by its story. They are not shots, so they become captions.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.dense import put_credited, rows_of_dense_file
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.values import is_blank, to_list, to_object, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_named
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import (
    Appearance,
    AudioSegment,
    Caption,
    Entity,
    Layer,
    Question,
    Record,
    VideoRecord,
)
from kairos_datasets.schema.sources import source_from_id

_LABELS = ("content_parent_category", "content_fine_category", "youtube_title", "youtube_channel")
FIELDS = Fields(
    {
        "file_name": "original_video_filename original_json_filename",
        "duration": "duration_seconds",
        "content": "content_metadata",
        "speech": "timecoded_text_to_speech",
        **dict.fromkeys(_LABELS, ""),
    },
    required=("content", "duration"),
)
# Parquet has the fields above in one column. The publisher's recipe saves each such value as a JSON file.
_COLUMNS = Fields({"json": ""}, required=("json",), can_be_mapped=False)
_BY_MODEL = "FineVideo, written by Gemini 1.5 Pro and structured by GPT-4o"
_CREDIT: dict[Layer, str] = {
    "captions": _BY_MODEL,
    "entities": _BY_MODEL,
    "qa": _BY_MODEL,
    "speech": "FineVideo, from the video's transcript",
}
_Object = Mapping[str, Any]


class _Span(NamedTuple):
    start: float
    end: float


def read(run: ImportRun, paths: Sequence[File]) -> None:
    fields = run.fields(FIELDS)
    for file in track(run.find_files(paths, [".parquet", ".json", ".jsonl"]), "Reading"):
        is_parquet = file.suffix.lower() == ".parquet"
        for row in rows_of_dense_file(run, file, _COLUMNS if is_parquet else fields):
            with run.checking(row.place, None):
                sample = Row(row.place, row.need("json", to_object), fields) if is_parquet else row
                video = _video(run, sample, file)
                records = _Annotations(run, video).records(sample)
                put_credited(run, video, row.place, records, _CREDIT)
            run.flush()


def _video(run: ImportRun, sample: Row, file: File) -> VideoRecord:
    """The publisher named each file by its YouTube id. Without that name, the video is a local file."""
    file_name = sample.get("file_name", to_text)
    if file_name:
        name = PurePosixPath(file_name).stem
    elif file.suffix.lower() == ".json":
        name = file.stem
    else:
        raise InvalidInput("it has no original_video_filename; name the key with --key file_name=YOUR_NAME")
    source = source_from_id(name) if file_name else None
    platform = run.options.platform or (source.platform if source else "local")
    duration_s = sample.need("duration", to_seconds)
    return video_named(run, name, platform=platform, duration=duration_s, labels=sample.labels_of(*_LABELS))


def _objects(parent: _Object, key: str) -> list[_Object]:
    return [to_object(value) for value in to_list(parent.get(key) or []) if value is not None]


def _text(parent: _Object, key: str) -> str:
    return "" if is_blank(parent.get(key)) else to_text(parent[key])


class _Annotations:
    """The rows of one video. A model wrote most times, so one that cannot be right costs only its own row."""

    def __init__(self, run: ImportRun, video: VideoRecord) -> None:
        self._run = run
        self._video_id = video.video_id
        self._duration_s = video.duration or 0

    def records(self, sample: Row) -> dict[Layer, Sequence[Record]]:
        content = sample.get("content", to_object) or {}
        speech = [to_object(sentence) for sentence in sample.get("speech", to_list) or []]
        scenes = [(scene, self._span_of(scene)) for scene in _objects(content, "scenes")]
        return {
            "entities": list(self._entities(content, scenes)),
            "speech": list(self._speech(speech)),
            "captions": list(self._captions(content, scenes)),
            "qa": list(self._questions(content)),
        }

    def _captions(self, content: _Object, scenes: Sequence[tuple[_Object, _Span | None]]) -> Iterator[Caption]:
        """The whole video's description, each scene's title, and what is done in it."""
        timed_texts = [(_text(content, "description"), _Span(0, self._duration_s))]
        for scene, scene_span in scenes:
            if scene_span:
                timed_texts.append((_text(scene, "title"), scene_span))
            for activity in _objects(scene, "activities"):
                span = self._span_of(activity)
                if span:
                    timed_texts.append((_text(activity, "description"), span))
        for text, span in timed_texts:
            if text:
                yield Caption(video_id=self._video_id, start=span.start, end=span.end, text=text)

    def _entities(self, content: _Object, scenes: Sequence[tuple[_Object, _Span | None]]) -> Iterator[Entity]:
        """The characters, who appear where a scene with them starts, and then the props."""
        characters = [character for character in _objects(content, "characterList") if _text(character, "name")]
        details = {_text(character, "name"): _text(character, "description") for character in characters}
        starts: dict[str, list[float]] = {name: [] for name in details}
        # The cast is given by name, or by id, in any case of letters.
        name_of = {_text(character, "characterId").casefold(): _text(character, "name") for character in characters}
        name_of |= {name.casefold(): name for name in details}
        for scene, scene_span in scenes:
            for member in to_list(scene.get("cast") or []):
                name = None if is_blank(member) else name_of.get(to_text(member).casefold())
                if name and scene_span:
                    starts[name].append(scene_span.start)
            for prop in _objects(scene, "props"):
                prop_name = _text(prop, "name")
                span = self._span_of(prop) if prop_name else None
                if span:
                    name = name_of.setdefault(prop_name.casefold(), prop_name)
                    starts.setdefault(name, []).append(span.start)
        for entity_id, name in enumerate(starts):
            seconds = sorted({self._first_second_from(start) for start in starts[name]})
            yield Entity(
                video_id=self._video_id,
                entity_id=entity_id,
                label=name,
                visual_details=details.get(name) or None,
                appearances=[Appearance(second=second) for second in seconds],
            )

    def _first_second_from(self, time: float) -> int:
        return min(math.ceil(time), math.ceil(self._duration_s) - 1)

    def _speech(self, sentences: Sequence[_Object]) -> Iterator[AudioSegment]:
        for sentence in sentences:
            text = " ".join(_text(sentence, "text").split())
            span = self._fitted(sentence.get("start"), sentence.get("end")) if text else None
            if span:
                yield AudioSegment(video_id=self._video_id, kind="speech", start=span.start, end=span.end, text=text)

    def _questions(self, content: _Object) -> Iterator[Question]:
        for number, pair in enumerate(_objects(content, "qAndA"), start=1):
            if _text(pair, "question"):
                yield Question(
                    video_id=self._video_id,
                    benchmark=self._run.options.benchmark or "finevideo",
                    question_id=f"{self._video_id}_{number}",
                    question=_text(pair, "question"),
                    answer=_text(pair, "answer") or None,
                )

    def _span_of(self, timed: _Object) -> _Span | None:
        times = timed.get("timestamps") or timed.get("timestamp")
        if not isinstance(times, dict):
            times = {}
        return self._fitted(times.get("start_timestamp"), times.get("end_timestamp"))

    def _fitted(self, start_text: object, end_text: object) -> _Span | None:
        notes = self._run.notes
        try:
            start = to_seconds(start_text)
            end = to_seconds(end_text)
        except InvalidInput:
            notes["spans left out, as their times cannot be read"] += 1
            return None
        if not 0 <= start < self._duration_s or end < start:
            notes["spans left out, as they lie outside the video or end before they start"] += 1
            return None
        notes["spans cut to the video's end"] += end > self._duration_s
        return _Span(start, min(end, self._duration_s))
