"""``captions``: any table of video, start, end and text."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.moments import Query, put_moment
from kairos_datasets.importers.parsing.nesting import Nesting
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.spans import TIME_ALIASES, TimeScale, TimeSpan, has_bounds, is_pair, to_spans
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, Table
from kairos_datasets.importers.parsing.values import is_blank, parse_literal, to_id, to_list, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import VIDEO_OF_ROW_ALIASES, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import source_from_id

FIELDS = Fields(
    {
        **VIDEO_OF_ROW_ALIASES,
        **TIME_ALIASES,
        "text": "sentences captions queries caption sentence narration query description desc label",
        "question_id": "qid query_id desc_id id",
    },
    required=("url|video_id", "text", "start|span"),
)
_MARKS = ("text", "start|span")
_ROUNDING_S = 0.06


def read(run: ImportRun, paths: Sequence[File]) -> None:
    read_files(run, run.find_files(paths, TABLE_SUFFIXES), run.fields(FIELDS))


def read_files(run: ImportRun, files: list[File], fields: Fields) -> None:
    if run.options.video_id:
        fields = dataclasses.replace(fields, required=_MARKS)
    nesting = Nesting(run, fields, _MARKS, key_field="video_id")
    numbering = Numbering()
    for file in track(files, "Reading"):
        _CaptionFile(run, file, nesting.read(file), fields, numbering).put_all()
        run.flush()


class _CaptionFile:
    """What a column means is decided for a file as a whole."""

    def __init__(self, run: ImportRun, file: File, rows: Table, fields: Fields, numbering: Numbering) -> None:
        self._run = run
        self._rows = rows
        self._numbering = numbering
        self._scale = TimeScale(run, file, rows)
        self._duration_is_own = bool(rows) and all(map(_states_own_duration, rows))
        self._fields_of_video = fields
        if self._duration_is_own:
            self._fields_of_video = dataclasses.replace(fields, mapped={**fields.mapped, "duration": ""})
        self._video_keys = _keys_of_videos(rows)
        self._has_ids = bool(run.options.benchmark) and len({str(row.raw("question_id")) for row in rows}) == len(rows)

    def put_all(self) -> None:
        for row in self._rows:
            with self._run.checking(row.place, row.values):
                self._put_row(row)

    def _put_row(self, row: Row) -> None:
        run = self._run
        video = self._video(row)
        own_keys = [key for key in row.unread_keys if key not in self._video_keys]
        sentences = list(self._sentences(row))
        if not sentences:
            run.put(video, row.place)
        for place, text, times in sentences:
            if is_blank(text):
                run.notes["empty captions left out"] += 1
                continue
            with run.checking(place, row.values if place == row.place else {"timestamp": times, "sentence": text}):
                spans = self._spans(row) if times is None else self._scale.in_seconds(row, "span", to_spans(times))
                query = None
                if run.options.benchmark:
                    given_id = row.get("question_id", to_id) if self._has_ids and len(sentences) == 1 else None
                    question_id = given_id or self._numbering.next_id(video.video_id)
                    query = Query(run.options.benchmark, question_id, not given_id, row.labels(own_keys))
                put_moment(run, video, place, to_text(text), spans, query)
        if not run.options.benchmark:
            run.notes.update(f"values of {key!r} left out, as a caption has only times and text" for key in own_keys)

    def _video(self, row: Row) -> VideoRecord:
        labels = row.labels(key for key in row.unread_keys if key in self._video_keys)
        video_row = Row(row.place, row.values, self._fields_of_video)
        video = video_of_row(self._run, video_row, strict_labels=False, labels=labels)
        changes: dict[str, Any] = {}
        if video.duration is None and (duration_s := self._scale.duration_s(row)):
            changes["duration"] = duration_s
        # ActivityNet, and the many datasets that copy its layout, write a YouTube id as v_ID.
        source = source_from_id(video.video_id[2:]) if video.video_id.startswith("v_") else None
        is_platform_stated = self._run.options.platform or row.raw("platform")
        if source and source.platform == "youtube" and video.platform == "local" and not is_platform_stated:
            changes |= source.columns()
        return VideoRecord.model_validate(video.model_dump(exclude_unset=True) | changes) if changes else video

    def _sentences(self, row: Row) -> Iterator[tuple[str, Any, Any]]:
        """The place and text of each sentence in a row, and its own times unless they are the row's."""
        texts = row.raw("text")
        if isinstance(texts, str) and fold_key(row.keys["text"]).endswith("s"):
            texts = parse_literal(texts)
        if not isinstance(texts, list):
            yield row.place, texts, None
            return
        times = None if has_bounds(row) else row.need("span", to_list)
        if times is None or is_pair(times):
            times = [None] * len(texts)
        if len(times) != len(texts):
            raise InvalidInput(f"it has {len(times)} timestamps for {len(texts)} sentences")
        for number, (text, span) in enumerate(zip(texts, times, strict=True), 1):
            yield f"{row.place}, caption {number}", text, span

    def _spans(self, row: Row) -> list[TimeSpan]:
        if self._duration_is_own and "end" not in row.keys:
            start = row.need("start", to_seconds)
            end = round(start + row.need("duration", to_seconds), 6)
            return self._scale.in_seconds(row, "start", [TimeSpan(start, end)])
        return self._scale.spans(row)


def _states_own_duration(row: Row) -> bool:
    """Whether ``duration`` is the length of the caption, and not of its video."""
    if "start" not in row.keys or fold_key(row.keys.get("duration", "v")).startswith("v"):
        return False
    if "end" not in row.keys:
        return True
    try:
        length = row.need("end", to_seconds) - row.need("start", to_seconds)
        return math.isclose(length, row.need("duration", to_seconds), abs_tol=_ROUNDING_S)
    except InvalidInput:
        # A bad row is reported later, and says nothing about the others.
        return not is_blank(row.raw("duration"))


def _keys_of_videos(rows: Table) -> set[str]:
    """The unread keys that have one value in each video, and so describe it."""
    first_values: dict[str, dict[str, Any]] = {}
    keys: set[str] = set()
    varying_keys: set[str] = set()
    for row in rows:
        values = {key: row.values[key] for key in row.unread_keys if key not in varying_keys}
        first = first_values.setdefault(str(row.raw("video_id") or row.raw("url")), values)
        keys |= values.keys()
        varying_keys |= {key for key in keys if values.get(key) != first.get(key)}
    if len(first_values) == len(rows):
        # With one row to a video, an id may as well be the row's.
        varying_keys |= {key for key in keys if fold_key(key).endswith("id")}
    return keys - varying_keys
