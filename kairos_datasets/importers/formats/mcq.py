"""``mcq``: any table of questions."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing import choices
from kairos_datasets.importers.parsing.files import File
from kairos_datasets.importers.parsing.questions import Numbering, put_question
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_table
from kairos_datasets.importers.parsing.values import is_blank, to_id, to_list, to_seconds, to_span, to_text
from kairos_datasets.importers.parsing.video_fields import VIDEO_ALIASES, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Label, Sampler, VideoRecord

FIELDS = Fields(
    {
        # In a table of questions, "category" and "length" describe the question.
        **{name: aliases for name, aliases in VIDEO_ALIASES.items() if name not in ("category", "scenario")},
        "duration": "duration_s duration_sec duration_seconds video_duration",
        "question_id": "qid q_uid id uid",
        "question": "query stem question_text prompt",
        "options": "choices candidates",
        "answer": "answer_index correct_answer correct correct_choice correct_option answer_idx answer_id gt label",
        "reasoning": "rationale explanation",
        "evidence": "",
        "keyframes": "",
        "tier": "",
        "capability": "question_type task_type type task category",
        "source_type": "sampler",
        "benchmark": "",
    },
    required=("url|video_id", "question", "answer"),
)


class _Parsed(NamedTuple):
    row: Row
    video: VideoRecord
    fallback_id: str
    stem: str
    options: list[str]


def read(run: ImportRun, paths: Sequence[File]) -> None:
    fields = run.fields(FIELDS)
    waived = {"url|video_id": run.options.video_id, "answer": run.options.keys.get("answer") == ""}
    fields = dataclasses.replace(fields, required=tuple(name for name in fields.required if not waived.get(name)))
    numbering = Numbering()
    for file in run.find_files(paths, TABLE_SUFFIXES):
        questions = []
        for row in read_table(run, file, fields):
            with run.checking(row.place, row.values):
                video = video_of_row(run, row, strict_labels=False)
                questions.append(_Parsed(row, video, numbering.next_id(video.video_id), *_stem_and_options(run, row)))
        _put_all(run, file, questions)
        numbering = numbering if run.options.benchmark else Numbering()


def _stem_and_options(run: ImportRun, row: Row) -> tuple[str, list[str]]:
    text = row.need("question", to_text)
    if options := row.get("options", choices.options_from_list) or choices.options_from_columns(row):
        return text, options
    if not (found := choices.options_from_question(text)):
        return text, []
    stem, options, closing = found
    # Prompts wrap the question in instructions, which are no part of it.
    opening, *after = re.split(r"(?im)^question:\s*", stem, maxsplit=1)
    run.notes["questions freed of a prompt's instructions"] += bool(closing or (after and opening))
    return re.sub(r"(?i)(^|\s)(options|choices):$", "", after[0] if after else opening).strip(), options


def _put_all(run: ImportRun, file: File, questions: list[_Parsed]) -> None:
    if not questions:
        return
    if not any(question.options for question in questions) and run.options.answer_format != "text":
        raise InvalidInput(
            f"{file} has no options in a list, in columns such as A, B, C or inside its questions. Found: "
            f"{', '.join(questions[0].row.values)}. Map a list with --key options=NAME, or pass --answer-format text "
            "if the questions are open."
        )
    answers = [(q.row.raw("answer"), q.options) for q in questions if q.options and not is_blank(q.row.raw("answer"))]
    is_our_column = fold_key(questions[0].row.keys.get("answer")) == "answer_index"
    answer_format = run.options.answer_format or (
        "index0" if is_our_column else choices.infer_answer_format(answers, file)
    )
    videos_of_id = defaultdict(set)
    for question in questions:
        if not is_blank(given := question.row.raw("question_id")):
            videos_of_id[str(given)].add(question.video.video_id)
    numbered_by_video = any(len(videos) > 1 for videos in videos_of_id.values())
    for row, video, fallback_id, stem, options in questions:
        with run.checking(row.place, row.values):
            if not options and answer_format != "text":
                raise InvalidInput("it has no options")
            given = row.get("question_id", to_id)
            put_question(
                run,
                row,
                video,
                benchmark=row.get("benchmark", to_text) or file.stem,
                options=options,
                answer_format=answer_format,
                question=stem,
                question_id=fallback_id if not given else f"{video.video_id}_{given}" if numbered_by_video else given,
                is_numbered=not given,
                **_details(row, stem),
            )


def _details(row: Row, stem: str) -> dict[str, Any]:
    labels = row.labels(key for key in row.unread_keys if key not in choices.option_columns(row))
    if (text := row.need("question", to_text)) != stem:
        labels.append(Label(name="prompt", value=text))
    sampler = row.get("source_type", to_text)
    if sampler not in get_args(Sampler):
        sampler, labels = None, [*labels, *row.labels_of("source_type")]
    return {
        "reasoning": row.get("reasoning", to_text),
        "evidence": row.get("evidence", _spans),
        "keyframes": row.get("keyframes", lambda value: sorted(map(to_seconds, to_list(value)))),
        "tier": row.get("tier", lambda value: to_text(value).upper()),
        "capability": row.get("capability", to_text),
        "source_type": sampler,
        "labels": labels,
    }


def _spans(value: Any) -> list[dict[str, float]]:
    spans = to_list(value)
    spans = [spans] if spans and not isinstance(spans[0], list | dict) else spans
    return [to_span([span.get("start"), span.get("end")] if isinstance(span, dict) else span) for span in spans]
