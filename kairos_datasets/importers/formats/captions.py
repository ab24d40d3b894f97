"""``captions``: any table of video, start, end and text."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.columns.captions import Sentences, spool_plain_captions
from kairos_datasets.importers.parsing.moments import Query, put_moment
from kairos_datasets.importers.parsing.nesting import Nesting
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.spans import TIME_ALIASES, TimeScale, TimeSpan, has_bounds, is_pair, to_spans
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, Table
from kairos_datasets.importers.parsing.values import is_blank, parse_literal, to_id, to_list, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import VIDEO_OF_ROW_ALIASES, is_address, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord, part_name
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
_CAPTION_FIELDS = ("text", "start", "end", "span", "question_id")
_ROUNDING_S = 0.06
_BATCH_ROWS = 2000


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
        # Going through a large file's rows takes time, so its keys settle what they can.
        binding = fields.bind(rows.keys)
        self._scale = TimeScale(run, file, rows if run.options.fps or "fps" in binding else ())
        self._duration_is_own = bool(rows) and all(map(_states_own_duration, rows))
        self._fields_of_video = fields
        if self._duration_is_own:
            self._fields_of_video = dataclasses.replace(fields, mapped={**fields.mapped, "duration": ""})
        self._has_unread_keys = not set(rows.keys) <= set(binding.values())
        self._video_keys = _keys_of_videos(rows) if self._has_unread_keys else set()
        self._has_ids = bool(run.options.benchmark) and len({str(row.raw("question_id")) for row in rows}) == len(rows)

        self._layer = part_name("captions", run.options.track)
        self._recent_videos: dict[str, VideoRecord] = {}

    def put_all(self) -> None:
        for rows in itertools.batched(self._rows, _BATCH_ROWS, strict=False):
            self._recent_videos = {}
            plain = {} if self._run.options.benchmark else self._spool_plain_rows(rows)
            for index, row in enumerate(rows):
                with self._run.checking(row.place, row.values):
                    if index in plain:
                        self._put_plain_row(row, *plain[index])
                    else:
                        self._put_row(row)

    def _spool_plain_rows(self, rows: Sequence[Row]) -> dict[int, tuple[VideoRecord, range]]:
        """By the index of each plain row, its video and the numbers of its captions in the spool."""
        videos = {}
        candidates = []
        for index, row in enumerate(rows):
            # A fault shows again when the row is read alone.
            with contextlib.suppress(InvalidInput, ValidationError):
                if sentences := self._in_seconds(row, self._sentences(row)):
                    videos[index] = self._video(row)
                    candidates.append(sentences)
        spooled = spool_plain_captions(self._run, candidates, [video.duration for video in videos.values()])
        return {index: (videos[index], numbers) for index, numbers in zip(videos, spooled, strict=True) if numbers}

    def _in_seconds(self, row: Row, sentences: Sentences) -> Sentences | None:
        """The sentences, each with its own times, unless those have to be worked out."""
        field = "start" if has_bounds(row) else "span"
        if field not in row.keys or self._scale.unit(row, field) != "seconds":
            return None
        if None not in sentences.times:
            return sentences
        if self._duration_is_own and "end" not in row.keys:
            return None
        row_times = [row.raw("start"), row.raw("end")] if field == "start" else row.raw("span")
        return Sentences(row.place, sentences.texts, [row_times] * len(sentences.texts), sentences.is_list)

    def _put_plain_row(self, row: Row, video: VideoRecord, numbers: range) -> None:
        self._run.put_spooled(video, row.place, "captions", self._layer, numbers)
        self._note_own_keys(row)

    def _put_row(self, row: Row) -> None:
        run = self._run
        video = self._video(row)
        sentences = self._sentences(row)
        if not sentences.texts:
            run.put(video, row.place)
        for index, (text, times) in enumerate(zip(sentences.texts, sentences.times, strict=True)):
            place = sentences.place(index)
            if is_blank(text):
                run.notes["empty captions left out"] += 1
                continue
            with run.checking(place, row.values if place == row.place else {"timestamp": times, "sentence": text}):
                spans = self._spans(row) if times is None else self._scale.in_seconds(row, "span", to_spans(times))
                query = None
                if run.options.benchmark:
                    given_id = row.get("question_id", to_id) if self._has_ids and len(sentences.texts) == 1 else None
                    question_id = given_id or self._numbering.next_id(video.video_id)
                    query = Query(run.options.benchmark, question_id, not given_id, row.labels(self._own_keys(row)))
                put_moment(run, video, place, to_text(text), spans, query)
        if not run.options.benchmark:
            self._note_own_keys(row)

    def _own_keys(self, row: Row) -> list[str]:
        """The unread keys that describe the row, and not its video."""
        return [key for key in row.unread_keys if key not in self._video_keys]

    def _note_own_keys(self, row: Row) -> None:
        if not self._has_unread_keys:
            return
        for key in self._own_keys(row):
            self._run.notes[f"values of {key!r} left out, as a caption has only times and text"] += 1

    def _video(self, row: Row) -> VideoRecord:
        """Most rows say the same of their video as another row nearby."""
        telling_keys = {key for name, key in row.keys.items() if name not in _CAPTION_FIELDS} | self._video_keys
        stated = repr([cell for cell in row.values.items() if cell[0] in telling_keys or is_address(cell[1])])
        if stated not in self._recent_videos:
            self._recent_videos[stated] = self._read_video(row)
        return self._recent_videos[stated]

    def _read_video(self, row: Row) -> VideoRecord:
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

    def _sentences(self, row: Row) -> Sentences:
        """A sentence has None for times that are the row's."""
        texts = row.raw("text")
        if isinstance(texts, str) and fold_key(row.keys["text"]).endswith("s"):
            texts = parse_literal(texts)
        if not isinstance(texts, list):
            return Sentences(row.place, [texts], [None], is_list=False)
        times = None if has_bounds(row) else row.need("span", to_list)
        if times is None or is_pair(times):
            times = [None] * len(texts)
        if len(times) != len(texts):
            raise InvalidInput(f"it has {len(times)} timestamps for {len(texts)} sentences")
        return Sentences(row.place, texts, times, is_list=True)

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
