"""Importing tables of questions."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from kairos_datasets.importers.formats.mcq.answer_files import AnswerFiles
from kairos_datasets.importers.formats.mcq.conventions import Conventions
from kairos_datasets.importers.formats.mcq.fields import FIELDS as FIELDS
from kairos_datasets.importers.parsing import choices
from kairos_datasets.importers.parsing.nesting import Nesting, load_entries
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering, put_question
from kairos_datasets.importers.parsing.rows import Fields, Row, make_labels
from kairos_datasets.importers.parsing.spans import TimeScale, fit_span, has_bounds, to_spans
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, Entry, Table
from kairos_datasets.importers.parsing.values import is_blank, means_unknown, to_id, to_list, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import clip_of, video_of_row
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import Label, Sampler, VideoRecord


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
    for file, table in tables.items():
        if answers.files:
            table = Table(run, _joined(run, table, answers), file, fields)
        if table:
            fields.require(table.keys, file)
            _QuestionFile(run, file, table, fields, numbering).put_all()
        if not run.options.benchmark:
            # Each file is a benchmark of its own.
            numbering = Numbering()
    answers.check_used()


def _read_tables(run: ImportRun, files: list[File], fields: Fields, answers: AnswerFiles) -> dict[File, Table]:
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


def _joined(run: ImportRun, table: Table, answers: AnswerFiles) -> Iterator[Entry]:
    for row in table:
        values = None
        with run.checking(row.place, row.values):
            values = answers.joined(row)
        if values:
            yield row.place, values


class _QuestionFile:
    def __init__(self, run: ImportRun, file: File, table: Table, fields: Fields, numbering: Numbering) -> None:
        self._run = run
        self._table = table
        self._numbering = numbering
        self._benchmark = file.stem
        self._scale = TimeScale(run, file, table)
        self._conventions = Conventions(table, file, fields, run.options.answer_format)
        self._are_ids_by_video = _are_ids_shared_by_videos(table)

    def put_all(self) -> None:
        for row in track(self._table, "Reading"):
            with self._run.checking(row.place, row.values):
                self._put_row(row)

    def _put_row(self, given_row: Row) -> None:
        run = self._run
        video = self._video(given_row)
        # A bad row takes its number too, so that the others keep theirs once it is corrected.
        fallback_id = self._numbering.next_id(video.video_id)
        row, stem, options, had_instructions = self._conventions.read(given_row)
        run.notes["questions freed of a prompt's instructions"] += had_instructions
        run.notes["open questions among multiple-choice ones"] += self._conventions.has_options and not options
        given_id = row.get("question_id", to_id)
        if given_id and self._are_ids_by_video:
            given_id = f"{video.video_id}_{given_id}"
        spans = row.get("evidence", to_spans)
        put_question(
            run,
            row,
            video,
            benchmark=row.get("benchmark", to_text) or self._benchmark,
            options=options,
            answer_format=self._conventions.answer_format,
            spans=spans and self._scale.in_seconds(row, "evidence", spans),
            question=stem,
            question_id=given_id or fallback_id,
            is_numbered=not given_id,
            **_details(row, video, stem),
        )

    def _video(self, row: Row) -> VideoRecord:
        """The row's video or, if the row has a start and an end, that clip of it."""
        video = video_of_row(self._run, row, strict_labels=False)
        bounds = (row.raw("start"), row.raw("end"))
        if not has_bounds(row) or all(means_unknown(bound) or isinstance(bound, list) for bound in bounds):
            return video
        [span] = self._scale.spans(row)
        start_s, end_s = fit_span(self._run, span, None, "clips")
        self._run.notes["questions on a clip, as their row has a start and an end"] += 1
        return clip_of(video, start_s, end_s)


def _are_ids_shared_by_videos(table: Table) -> bool:
    """Whether questions are numbered within each video, so that an id alone names none."""
    video_of_id: dict[str, int] = {}
    for row in table:
        given_id = row.raw("question_id")
        if not is_blank(given_id):
            # A hash takes less memory than the names.
            video = hash(str([row.raw(name) for name in ("video_id", "url", "start", "end")]))
            if video_of_id.setdefault(str(given_id), video) != video:
                return True
    return False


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
