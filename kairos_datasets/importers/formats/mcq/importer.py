"""Importing tables of questions."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats.mcq import checks
from kairos_datasets.importers.formats.mcq.answer_files import AnswerFiles
from kairos_datasets.importers.formats.mcq.checks import ParsedQuestion
from kairos_datasets.importers.formats.mcq.fields import FIELDS as FIELDS
from kairos_datasets.importers.parsing import choices
from kairos_datasets.importers.parsing.answers import names_an_option
from kairos_datasets.importers.parsing.nesting import Nesting, load_entries
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering, put_question
from kairos_datasets.importers.parsing.rows import Fields, Row, make_labels
from kairos_datasets.importers.parsing.spans import TimeScale, fit_span, to_spans
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, all_keys
from kairos_datasets.importers.parsing.values import is_blank, means_unknown, to_id, to_list, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import clip_of, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Label, Sampler, VideoRecord

_QUESTION_HEADING = re.compile(r"(?im)^question:\s*")
_OPTIONS_HEADING = re.compile(r"(?i)(^|\s)(options|choices):$")


def read(run: ImportRun, paths: Sequence[File]) -> None:
    fields = run.fields(FIELDS)
    answers = AnswerFiles(run, fields)
    tables = _read_tables(run, run.find_files(paths, TABLE_SUFFIXES), fields, answers)
    required = ["question"]
    if not run.options.video_id:
        required.insert(0, "url|video_id")
    if run.options.keys.get("answer") != "" and not answers.files:
        required.append("answer")
    fields = dataclasses.replace(fields, required=tuple(required))

    numbering = Numbering()
    for file, rows in tables.items():
        if answers.files:
            rows = _joined(run, rows, answers)
        if rows:
            fields.require(all_keys(rows), file)
            _put_table(run, file, rows, fields, numbering)
        if not run.options.benchmark:
            # Each file is a benchmark of its own.
            numbering = Numbering()
    answers.check_used()


def _read_tables(run: ImportRun, files: list[File], fields: Fields, answers: AnswerFiles) -> dict[File, list[Row]]:
    """The rows of each file of questions. Files of answers go to ``answers``."""
    any_table = dataclasses.replace(fields, required=("question|answer",), is_one_table=False)
    question_table = dataclasses.replace(fields, required=("question",), is_one_table=False)
    nesting = Nesting(run, question_table, ("question",), key_field="question_id")
    tables = {}
    for file in files:
        entries = load_entries(run, file, any_table)
        if nesting.has_rows(entries) or len(files) == 1 or not answers.add(file, entries):
            tables[file] = nesting.rows(entries, file)
    return tables


def _joined(run: ImportRun, rows: list[Row], answers: AnswerFiles) -> list[Row]:
    joined = []
    for row in rows:
        with run.checking(row.place, row.values):
            joined.append(answers.joined(row))
    return joined


def _put_table(run: ImportRun, file: File, rows: list[Row], fields: Fields, numbering: Numbering) -> None:
    scale = TimeScale(run, file, rows)
    questions = []
    for row in rows:
        with run.checking(row.place, row.values):
            video = _video(run, row, scale)
            fallback_id = numbering.next_id(video.video_id)
            stem, options = _stem_and_options(run, row)
            questions.append(ParsedQuestion(row, video, fallback_id, stem, options))
    if not questions:
        return

    has_options = any(question.options for question in questions)
    may_all_be_open = run.options.answer_format == "text"
    if not has_options and not may_all_be_open:
        checks.check_are_open(questions, file)
    answer_format = run.options.answer_format
    if answer_format is None:
        questions = checks.with_clearest_answers(questions, fields)
        answer_format = checks.answer_format_of(questions, file)
    checks.drop_padding(questions, answer_format)
    disagreements = checks.disagreements(questions, fields, answer_format)
    are_ids_by_video = _are_ids_shared_by_videos(questions)
    for row, video, fallback_id, stem, options in questions:
        with run.checking(row.place, row.values):
            if row.place in disagreements:
                raise InvalidInput(disagreements[row.place])
            if has_options and not options and not may_all_be_open:
                if is_blank(row.raw("answer")) or names_an_option(row.raw("answer")):
                    raise InvalidInput("it has no options")
                run.notes["open questions among multiple-choice ones"] += 1
            given_id = row.get("question_id", to_id)
            if given_id and are_ids_by_video:
                given_id = f"{video.video_id}_{given_id}"
            spans = row.get("evidence", to_spans)
            put_question(
                run,
                row,
                video,
                benchmark=row.get("benchmark", to_text) or file.stem,
                options=options,
                answer_format=answer_format,
                spans=spans and scale.in_seconds(row, "evidence", spans),
                question=stem,
                question_id=given_id or fallback_id,
                is_numbered=not given_id,
                **_details(row, video, stem),
            )


def _video(run: ImportRun, row: Row, scale: TimeScale) -> VideoRecord:
    """The row's video or, if the row has a start and an end, that clip of it."""
    video = video_of_row(run, row, strict_labels=False)
    bounds = (row.raw("start"), row.raw("end"))
    if any(means_unknown(bound) or isinstance(bound, list) for bound in bounds):
        return video
    [span] = scale.spans(row)
    start_s, end_s = fit_span(run, span, None, "clips")
    run.notes["questions on a clip, as their row has a start and an end"] += 1
    return clip_of(video, start_s, end_s)


def _stem_and_options(run: ImportRun, row: Row) -> tuple[str, list[str]]:
    text = row.need("question", to_text)
    options = row.get("options", choices.options_from_list) or choices.options_from_columns(row)
    lettered = choices.repeated_in_question(text, options) if options else choices.options_from_question(text)
    if not lettered:
        return text, options
    # Prompts wrap the question in instructions, which are no part of it.
    *opening, stem = _QUESTION_HEADING.split(lettered.stem, maxsplit=1)
    run.notes["questions freed of a prompt's instructions"] += bool(lettered.closing or any(opening))
    return _OPTIONS_HEADING.sub("", stem).strip(), lettered.options


def _are_ids_shared_by_videos(questions: list[ParsedQuestion]) -> bool:
    videos_of_id = defaultdict(set)
    for question in questions:
        given_id = question.row.raw("question_id")
        if not is_blank(given_id):
            videos_of_id[str(given_id)].add(question.video.video_id)
    return any(len(videos) > 1 for videos in videos_of_id.values())


def _details(row: Row, video: VideoRecord, stem: str) -> dict[str, Any]:
    """The fields of a question beyond its wording. What fits none of them becomes a label."""
    option_keys = choices.option_columns(row)
    labels = row.labels(key for key in row.unread_keys if key not in option_keys)
    labels += row.labels_of("fps", "frame_count")
    labels += row.labels_of("duration") if video.is_clip else row.labels_of("start", "end")
    labels.sort(key=lambda label: label.name)
    text = row.need("question", to_text)
    if text != stem:
        labels.append(Label(name="prompt", value=text))
    sampler = row.get("source_type", to_text)
    if sampler not in get_args(Sampler):
        sampler = None
        labels += row.labels_of("source_type")

    types = row.get("capability", lambda value: make_labels("", value)) or []
    if types and row.keys["capability"] != "capability":
        # Scores are broken down by it under the dataset's own name, and a question may have several.
        labels += row.labels_of("capability")
    return {
        "reasoning": row.get("reasoning", to_text),
        "keyframes": row.get("keyframes", _to_keyframes),
        "tier": row.get("tier", lambda value: to_text(value).upper()),
        "capability": types[0].value if types else None,
        "source_type": sampler,
        "labels": labels,
    }


def _to_keyframes(value: Any) -> list[float]:
    return sorted(to_seconds(time) for time in to_list(value))
