"""Reading and writing files of predictions."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from kairos_datasets.atomic import replacing
from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.evaluate.exam import Exam
from kairos_datasets.bench.evaluate.grounding import Interval
from kairos_datasets.bench.evaluate.matching import QuestionMatcher, describe
from kairos_datasets.bench.evaluate.prediction import Prediction, Status
from kairos_datasets.bench.evaluate.prediction_files import ID_FIELDS, check_is_file, read_prediction_rows
from kairos_datasets.bench.evaluate.spans import parse_spans
from kairos_datasets.bench.questions import Key, QuestionRow
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import Strict, read_table
from kairos_datasets.importers.parsing.values import is_blank, to_seconds, to_text

_SHEET_SUFFIXES = (".csv", ".tsv")
_MOST_INDEX_DIGITS = 9
_SHORT_VIDEO_S = 5


class _ReadRow(NamedTuple):
    prediction: Prediction
    is_integer: bool
    """Whether the file gave the prediction as a number, not as text."""
    stated_answer: Any
    """The true answer, if the file has that too."""


def read_predictions(path: Path, exam: Exam, keys: Mapping[str, str]) -> tuple[dict[Key, Prediction], int]:
    """The prediction for each question that the file names, and how many of its rows name none."""
    # A spreadsheet cannot tell an empty reply from none.
    blank_is_null = path.suffix.lower() in _SHEET_SUFFIXES
    rows = read_prediction_rows(path, keys)
    read, unmatched = _match_rows(path, rows, exam.questions, lambda row: _read_row(row, blank_is_null=blank_is_null))
    predictions = {key: row.prediction for key, row in read.items()}
    named = [question for question in exam.questions if question.key in read]
    _check_seconds(path, named, predictions, exam.durations_s)
    with_options = [each for each in named if each.has_choices and not exam.protocols[each.benchmark].is_open]
    for key, letter in _numbers_as_letters(path, with_options, read).items():
        predictions[key] = predictions[key]._replace(text=letter)
    return predictions, unmatched


def rows_by_question[T](
    path: Path, fields: dict[str, str], questions: Sequence[QuestionRow], read: Callable[[Row], T]
) -> tuple[dict[Key, T], int]:
    """What ``read`` makes of each question's row in a plain table, and how many rows name none of the questions.

    ``fields`` has the aliases of the columns that it reads, of which the first is required.
    """
    check_is_file(path)
    required = "question_id", next(iter(fields))
    rows = read_table(Strict(), path, Fields(ID_FIELDS | fields, required=required, can_be_mapped=False))
    return _match_rows(path, rows, questions, read)


def _match_rows[T](
    path: Path, rows: Sequence[Row], questions: Sequence[QuestionRow], read: Callable[[Row], T]
) -> tuple[dict[Key, T], int]:
    if not rows:
        raise InvalidInput(f"{path} has no rows.")
    matcher = QuestionMatcher(questions, rows)
    values: dict[Key, T] = {}
    unmatched = 0
    for row in rows:
        with _naming(row):
            question = matcher.match(row)
            if question is None:
                unmatched += 1
                continue
            value = read(row)
            if values.setdefault(question.key, value) != value:
                raise InvalidInput(f"the question {question.question_id!r} was already given something else")
    if not values:
        raise InvalidInput(
            f"{path} names none of the selected questions. Its first is {describe(rows[0])}, "
            f"and theirs is {questions[0].question_id!r} of {questions[0].benchmark!r}."
        )
    return values, unmatched


@contextlib.contextmanager
def _naming(row: Row) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{row.place}: {error}.") from None


def _read_row(row: Row, *, blank_is_null: bool) -> _ReadRow:
    value = _single(row.raw("prediction"))
    spans = _given_spans(row)
    if isinstance(value, list):
        spans = _to_spans(value)
        value = None
    is_null = is_blank(value) and (blank_is_null or not isinstance(value, str))
    if is_null and spans is None:
        stated: Any = row.raw("status")
        status: Status = stated if stated in ("unavailable", "missing") else "failed"
        reason = row.get("reason", str) or (None if status == "missing" else "The file has no prediction for it")
        return _ReadRow(Prediction(status, reason=reason), is_integer=False, stated_answer=None)
    is_integer = type(value) in (int, float) and value % 1 == 0
    text = None if is_null else _to_reply(int(value) if is_integer else value)
    clue_text = row.raw("clue_prediction")
    prediction = Prediction(text=text, spans=spans, clue_text=None if clue_text is None else _to_reply(clue_text))
    return _ReadRow(prediction, is_integer, row.raw("answer"))


def _single(value: Any) -> Any:
    """Many programs keep a question's one reply in a list, or in a list of lists."""
    while isinstance(value, list) and len(value) == 1 and not _is_span(value[0]):
        value = value[0]
    return None if value == [] else value


def _is_span(value: Any) -> bool:
    return isinstance(value, list) and len(value) in (2, 3) and not any(isinstance(each, list | dict) for each in value)


def _given_spans(row: Row) -> list[Interval] | None:
    start = row.get("start", to_seconds)
    end = row.get("end", to_seconds)
    if start is not None and end is not None:
        return [(min(start, end), max(start, end))]
    if start is not None or end is not None:
        raise InvalidInput("it has only one of start and end")
    return row.get("spans", _to_spans)


def _to_spans(value: Any) -> list[Interval]:
    """From a reply, a pair or a list of pairs. A third number is a confidence, by which they are ranked."""
    if isinstance(value, str):
        return parse_spans(value)
    listed = [value] if _is_span(value) or not isinstance(value, list) else value
    windows = [[each.get("start"), each.get("end")] if isinstance(each, dict) else each for each in listed]
    if not all(_is_span(window) for window in windows):
        raise InvalidInput(f"{value!r:.80} is neither one reply nor spans such as [[12.5, 20]]")
    try:
        numbers = [[to_seconds(number) for number in window] for window in windows]
    except InvalidInput:
        raise InvalidInput(f"{value!r:.80} is neither one reply nor spans such as [[12.5, 20]]") from None
    numbers.sort(key=lambda window: window[2:], reverse=True)
    return [(min(start, end), max(start, end)) for start, end, *_ in numbers]


def _check_seconds(
    path: Path,
    questions: Sequence[QuestionRow],
    predictions: Mapping[Key, Prediction],
    durations_s: Mapping[str, float | None],
) -> None:
    """Spans in frames, milliseconds or fractions would score about 0 for no fault of the model's."""
    ends = []
    for question in questions:
        spans = predictions[question.key].spans
        duration_s = durations_s.get(question.video_id)
        if spans and duration_s and duration_s > _SHORT_VIDEO_S:
            ends.append((max(end for _, end in spans), duration_s))
    are_far_too_late = 2 * sum(end > 2 * duration_s for end, duration_s in ends) > len(ends)
    are_fractions = all(end <= 1 for end, _ in ends) and len({end for end, _ in ends}) > 2
    if are_far_too_late or are_fractions:
        end, duration_s = max(ends)
        raise InvalidInput(
            f"The spans in {path} do not look like seconds: the latest ends at {end:g} in a video of {duration_s:g} s. "
            "Write seconds from the start of the video, not frames, milliseconds or fractions."
        )


def _numbers_as_letters(path: Path, questions: Sequence[QuestionRow], read: Mapping[Key, _ReadRow]) -> dict[Key, str]:
    """Numbers may be the options' text, or count from 0 or from 1. They are read only if just one of these fits."""
    texts = {question.key: read[question.key].prediction.text for question in questions}
    # Scripts write -1 for a reply that they could not read.
    replied = [question for question in questions if texts[question.key] not in (None, "-1")]
    numbered = []
    for question in replied:
        text = texts[question.key] or ""
        if text.isdecimal() and len(text) <= _MOST_INDEX_DIGITS:
            numbered.append((question, int(text)))
    are_option_texts = all(str(number) in question.options for question, number in numbered)
    has_words = len(numbered) < len(replied)
    has_integers = any(read[question.key].is_integer for question, _ in numbered)
    if not has_integers and (are_option_texts or has_words):
        return {}

    bases = [
        base for base in (0, 1) if all(0 <= number - base < len(question.options) for question, number in numbered)
    ]
    # A file that also has the true answers as numbers shows how it counts.
    stated_bases = [
        base
        for base in bases
        if all(str(read[each.key].stated_answer) == str((each.answer_index or 0) + base) for each, _ in numbered)
    ]
    if stated_bases and not are_option_texts:
        bases = stated_bases
    if len(bases) + are_option_texts != 1 or (has_words and not are_option_texts):
        raise InvalidInput(
            f"{path} gives numbers as predictions, and it is unclear whether they count from 0 or from 1, or are the "
            "options' text. Write the options' letters."
        )
    if are_option_texts:
        return {}
    return {question.key: LETTERS[number - bases[0]] for question, number in numbered}


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write JSON Lines, whole or not at all."""
    with replacing(path) as temporary:
        temporary.write_bytes(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))


def check_output(output: Path | None, predictions: Path | None) -> None:
    """Refuse a bad name for the output before the work is done."""
    if output is None:
        return
    if output.suffix.lower() != ".jsonl" or output.is_dir():
        raise InvalidInput(f"The output {output} must be a file whose name ends in .jsonl.")
    if predictions and output.resolve() == predictions.resolve():
        raise InvalidInput(f"The output would overwrite the predictions in {predictions}. Choose another name.")


def _to_reply(value: object) -> str:
    """A reply that was cut inside an emoji is still scored, as one from our own models is."""
    return to_text(value.encode(errors="replace").decode() if isinstance(value, str) else value)
