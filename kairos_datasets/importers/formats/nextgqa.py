"""``nextgqa``: NExT-QA's questions, and NExT-GQA's durations and evidence spans for them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.choices import options_from_columns
from kairos_datasets.importers.parsing.files import parse_json
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, make_labels
from kairos_datasets.importers.parsing.spans import TimeSpan, to_spans
from kairos_datasets.importers.parsing.tables import (
    TABLE_SUFFIXES,
    Table,
    open_table,
    rows_from_json,
    text_unless_parquet,
)
from kairos_datasets.importers.parsing.values import to_id, to_object, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_named
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord

FIELDS = Fields(
    {"video_id": "video", "qid": "", "question": "", "answer": "", "type": "", "duration": "", "location": ""},
    required=("video_id", "qid", "question", "answer"),
)
_SPANS_FIELDS = Fields(FIELDS.aliases, required=("duration", "location"))
_OBJECT_OF_OBJECTS = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{')


class _GroundedVideo(NamedTuple):
    video: VideoRecord
    spans_of_question: dict[str, list[TimeSpan]]


def read(run: ImportRun, paths: Sequence[File]) -> None:
    tables = {}
    grounded: dict[str, _GroundedVideo] = {}
    for file in run.find_files(paths, TABLE_SUFFIXES):
        text = text_unless_parquet(run, file)
        if text and _OBJECT_OF_OBJECTS.match(text):
            grounded |= _read_spans(run, file, text)
        else:
            tables[file] = open_table(run, file, run.fields(FIELDS), text)
    if not tables:
        raise InvalidInput("Give the questions (val.csv) as well as the spans (gsub_val.json).")
    for file, rows in tables.items():
        if grounded and rows and not any(str(row.raw("video_id")) in grounded for row in rows):
            raise InvalidInput(f"The spans file has none of the videos in {file}. Do the two belong to the same split?")
        _put_questions(run, rows, grounded)


def _read_spans(run: ImportRun, file: File, text: str) -> dict[str, _GroundedVideo]:
    grounded = {}
    for row in rows_from_json(run, parse_json(text, file), file, _SPANS_FIELDS, "video_id"):
        with run.checking(row.place, row.values):
            video = video_named(run, row.need("video_id", to_id), duration=row.get("duration", to_seconds))
            grounded[video.video_id] = _GroundedVideo(video, row.need("location", _spans_by_question))
            run.put(video, row.place)
    return grounded


def _spans_by_question(location: Any) -> dict[str, list[TimeSpan]]:
    return {number: to_spans(spans) for number, spans in to_object(location).items()}


def _put_questions(run: ImportRun, rows: Table, grounded: dict[str, _GroundedVideo]) -> None:
    # NExT-QA numbers its answers from 0; NExT-GQA spells them out.
    number_count = sum(str(row.raw("answer")).strip().isdigit() for row in rows)
    are_numbers = 2 * number_count > len(rows)
    for row in rows:
        with run.checking(row.place, row.values):
            options = options_from_columns(row)
            if not options:
                raise InvalidInput("it has no options in columns a0, a1 and so on")
            video_id = row.need("video_id", to_id)
            number = row.need("qid", to_id)
            video, spans_of_question = grounded.get(video_id) or _GroundedVideo(video_named(run, video_id), {})
            run.notes["questions that the spans file lacks"] += bool(grounded) and number not in spans_of_question
            question_type = row.get("type", to_text)
            put_question(
                run,
                row,
                video,
                benchmark="nextgqa",
                options=options,
                answer_format="index0" if are_numbers else "text",
                spans=spans_of_question.get(number),
                question_id=f"{video_id}_{number}",
                capability=question_type,
                labels=make_labels("type", question_type),
            )
