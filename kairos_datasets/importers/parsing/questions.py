"""What all importers of questions share."""

from collections import Counter
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.choices import find_answer
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import is_blank, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Question, VideoRecord


class Numbering:
    """Ids for questions that come without one: a prefix and their place among the questions that share it."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next_id(self, prefix: str) -> str:
        self._seen[prefix] += 1
        return f"{prefix}_{self._seen[prefix]}"


def put_question(
    run: ImportRun,
    row: Row,
    video: VideoRecord,
    *,
    benchmark: str,
    options: list[str],
    answer_format: str,
    is_numbered: bool = False,
    **fields: Any,
) -> None:
    """Collect the question in a row that has the fields ``question`` and, unless it is withheld, ``answer``.

    ``is_numbered`` says that its id comes from ``Numbering``.
    """
    index = (
        None if is_blank(row.raw("answer")) or not options else find_answer(row.raw("answer"), options, answer_format)
    )
    answer = (
        options[index] if index is not None else None if is_blank(row.raw("answer")) else row.need("answer", to_text)
    )
    question = Question(
        video_id=video.video_id,
        benchmark=run.options.benchmark or benchmark,
        options=options,
        answer_index=index,
        answer=answer,
        **{"question": row.need("question", to_text)} | fields,
    )
    if is_numbered and run.writer.policy.on_difference == "update":
        question = question.model_copy(update={"question_id": _id_by_wording(run, video, question)})
    run.put(video, row.place, question)
    run.notes["questions that repeat an option"] += len(set(options)) < len(options)
    run.notes["answers that match two options, given the first"] += (
        answer_format == "text" and options.count(answer or "") > 1
    )
    run.notes["questions with an empty option"] += "" in options
    run.notes["questions without an answer"] += answer is None


def _id_by_wording(run: ImportRun, video: VideoRecord, question: Question) -> str:
    """A question's place among a few corrections does not say which of the stored ones it is."""
    stored = run.writer.stored.match(video)
    rows = run.writer.stored_rows(stored.video_id, "qa") if stored else []
    wordings = {row["question_id"]: row["question"] for row in rows if row["benchmark"] == question.benchmark}
    matching = [question_id for question_id, wording in wordings.items() if wording == question.question]
    if len(matching) == 1:
        return str(matching[0])
    if question.question_id in matching or question.question_id not in wordings:
        return question.question_id
    raise InvalidInput(
        f"it has no id, and by its place it would overwrite another question, {question.question_id!r}; "
        "give it a question_id, or import the whole file with --replace"
    )
