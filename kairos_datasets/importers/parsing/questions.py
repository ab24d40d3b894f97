"""What all importers of questions share."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.answers import find_answer
from kairos_datasets.importers.parsing.rows import Row, make_labels
from kairos_datasets.importers.parsing.spans import TimeSpan, fit_span, why_impossible
from kairos_datasets.importers.parsing.values import is_blank, to_text
from kairos_datasets.importers.registry import AnswerFormat
from kairos_datasets.importers.run import ImportRun, OddRow
from kairos_datasets.schema.records import Question, Span, VideoRecord

_UNMATCHED = "questions whose answer is none of their options, kept without one"


class Numbering:
    """Ids for questions that come without one: a prefix and their position among the questions that share it."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def next_id(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}_{self._counts[prefix]}"


def put_question(
    run: ImportRun,
    row: Row,
    video: VideoRecord,
    *,
    benchmark: str,
    options: list[str],
    answer_format: AnswerFormat,
    answer_field: str | None = "answer",
    spans: Sequence[TimeSpan] | None = None,
    is_numbered: bool = False,
    expects_unmatched: bool = False,
    **fields: Any,
) -> None:
    """Collect the question in a row that has the fields ``question`` and, unless it is withheld, an answer.

    Args:
        answer_field: The field that holds the answer, or None if it is withheld.
        spans: Its evidence, as the file states it.
        is_numbered: Its id comes from ``Numbering``.
        expects_unmatched: The dataset is known to have answers that are none of the options.
        fields: The other fields of the ``Question``.
    """
    given = row.raw(answer_field) if answer_field else None
    answer = None
    index = None
    if not is_blank(given) and options:
        index = find_answer(given, options, answer_format)
        answer = None if index is None else options[index]
    elif not is_blank(given):
        answer = to_text(given)
    is_unmatched = answer is None and not is_blank(given)
    if is_unmatched:
        fields["labels"] = [*fields.get("labels", []), *make_labels("stated_answer", given)]
    if len(options) == 1:
        run.notes["questions with one option, kept as open questions"] += 1
        expects_unmatched = True
        options = []
        index = None

    evidence_fault = None
    if spans is not None:
        fields["evidence"], evidence_fault = _evidence(run, spans, video.duration)
    fields.setdefault("question", row.need("question", to_text))
    question = Question(
        video_id=video.video_id,
        benchmark=run.options.benchmark or benchmark,
        options=options,
        answer_index=index,
        answer=answer,
        **fields,
    )
    if is_numbered:
        question = with_stored_id(run, video, question)

    if is_unmatched and not expects_unmatched:
        reason = f"its answer {given!r:.80}, read as {answer_format}, is none of its {len(options)} options"
        run.put_odd(OddRow(video, row.place, row.values, reason, _UNMATCHED, repaired=question))
    elif evidence_fault:
        note = "questions kept without an evidence span whose times are impossible"
        run.put_odd(OddRow(video, row.place, row.values, f"evidence {evidence_fault}", note, repaired=question))
    else:
        run.put(video, row.place, question)
        run.notes[_UNMATCHED] += is_unmatched
    run.notes["questions that repeat an option"] += len(set(options)) < len(options)
    run.notes["questions with an empty option"] += "" in options
    run.notes["questions without an answer"] += is_blank(given)
    if answer_format == "text" and answer and options.count(answer) > 1:
        run.notes["answers that match two options, given the first"] += 1


def _evidence(
    run: ImportRun, spans: Sequence[TimeSpan], duration_s: float | None
) -> tuple[list[Span] | None, str | None]:
    """The spans that are possible, and what is wrong with one that is not."""
    evidence = []
    fault = None
    for stated in spans:
        span = fit_span(run, stated, duration_s, "evidence spans")
        if reason := why_impossible(span, duration_s):
            fault = reason
        else:
            evidence.append(Span(start=span.start, end=span.end))
    if fault and not evidence:
        return None, fault
    return evidence, fault


def with_stored_id(run: ImportRun, video: VideoRecord, question: Question) -> Question:
    """In an update, a numbered question is found by its wording: its position among a few corrections says nothing."""
    stored = run.writer.stored.match(video) if run.is_update else None
    if stored is None:
        return question
    rows = [row for row in run.writer.stored_rows(stored.video_id, "qa") if row["benchmark"] == question.benchmark]
    same_wording = [row["question_id"] for row in rows if row["question"] == question.question]
    if len(same_wording) == 1:
        return question.model_copy(update={"question_id": same_wording[0]})
    is_id_taken = any(row["question_id"] == question.question_id for row in rows)
    if is_id_taken and question.question_id not in same_wording:
        raise InvalidInput(
            f"it has no id, and by its place it would overwrite another question, {question.question_id!r}; "
            "give it a question_id, or import the whole file with --replace"
        )
    return question
