"""``nextgqa``: NExT-QA's questions, and NExT-GQA's durations and evidence spans for them."""

import re
from collections.abc import Sequence
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing import choices
from kairos_datasets.importers.parsing.files import parse_json
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_table, rows_from_json
from kairos_datasets.importers.parsing.values import to_id, to_list, to_seconds, to_span, to_text
from kairos_datasets.importers.parsing.video_fields import video_named
from kairos_datasets.importers.run import ImportRun

FIELDS = Fields(
    {"video_id": "video", "qid": "", "question": "", "answer": "", "type": "", "duration": "", "location": ""},
    required=("video_id", "qid", "question", "answer"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    fields = run.fields(FIELDS)
    tables, evidence, described = [], {}, {}
    for file in run.find_files(paths, TABLE_SUFFIXES):
        text = None if file.suffix.lower() == ".parquet" else run.read_text(file)
        if text and re.match(r'\s*\{\s*"[^"]*"\s*:\s*\{', text):
            span_fields = Fields(fields.aliases, ("duration", "location"))
            for row in rows_from_json(run, parse_json(text, file), file, span_fields, "video_id"):
                with run.checking(row.place, row.values):
                    video = video_named(run, row.need("video_id", to_id), duration=row.get("duration", to_seconds))
                    evidence[video.video_id] = row.need("location", _spans_by_question)
                    described[video.video_id] = video
                    run.put(video, row.place)
        else:
            tables.append((file, read_table(run, file, fields, text)))
    if not tables:
        raise InvalidInput("Give the questions (val.csv) as well as the spans (gsub_val.json).")
    for file, rows in tables:
        questions: list[tuple[Row, list[str]]] = []
        for row in rows:
            with run.checking(row.place, row.values):
                if not (options := choices.options_from_columns(row)):
                    raise InvalidInput("it has no options in columns a0, a1 and so on")
                questions.append((row, options))
        # NExT-QA numbers its answers from 0; NExT-GQA spells them out.
        are_texts = 2 * sum(str(row.raw("answer")).strip().isdigit() for row, _ in questions) <= len(questions)
        for row, options in questions:
            with run.checking(row.place, row.values):
                video_id, number = row.need("video_id", to_id), row.need("qid", to_id)
                spans = evidence.get(video_id, {}).get(number)
                run.notes["questions that the spans file lacks"] += bool(evidence) and spans is None
                put_question(
                    run,
                    row,
                    described.get(video_id) or video_named(run, video_id),
                    benchmark="nextgqa",
                    options=options,
                    answer_format="text" if are_texts else "index0",
                    question_id=f"{video_id}_{number}",
                    capability=row.get("type", to_text),
                    evidence=spans,
                )
        if evidence and questions and not any(str(row.raw("video_id")) in evidence for row, _ in questions):
            raise InvalidInput(f"The spans file has none of the videos in {file}. Do the two belong to the same split?")


def _spans_by_question(location: Any) -> dict[str, list[dict[str, float]]]:
    if not isinstance(location, dict):
        raise InvalidInput(f"{location!r:.80} is not an object of spans by question")
    return {number: [to_span(span) for span in to_list(spans)] for number, spans in location.items()}
