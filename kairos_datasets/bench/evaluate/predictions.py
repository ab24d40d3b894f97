"""Files of predictions, from any program."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from kairos_datasets.atomic import replacing
from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.evaluate.answering import Prediction
from kairos_datasets.bench.questions import Key, QuestionRow
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import Strict, read_table
from kairos_datasets.importers.parsing.values import is_blank, to_id, to_text

_ID_FIELDS = {"question_id": "qid id q_uid", "benchmark": ""}
_ANSWERS = {"prediction": "pred response reply output model_answer", "status": "", "reason": ""}


def rows_by_question[T](
    path: Path, fields: dict[str, str], questions: Sequence[QuestionRow], read: Callable[[Row], T]
) -> tuple[dict[Key, T], int]:
    """What ``read`` makes of each question's row, and how many rows name none of these questions."""
    if not path.is_file():
        raise InvalidInput(f"{path} is not a file.")
    keys, found, unknown = defaultdict(list), dict[Key, T](), list[str]()
    for question in questions:
        keys[question.question_id].append(question.key)
    wanted = Fields(_ID_FIELDS | fields, required=("question_id", next(iter(fields))), can_be_mapped=False)
    for row in read_table(Strict(), path, wanted):
        try:
            question_id, benchmark = row.need("question_id", to_id), row.get("benchmark", to_text)
            matches = [
                key for key in keys.get(question_id, ()) if (benchmark or key[0]).casefold() == key[0].casefold()
            ]
            if len(matches) > 1:
                raise InvalidInput(f"several benchmarks have a question {question_id!r}; give --benchmark")
            if not matches:
                unknown.append(f"{question_id!r}" + (f" of {benchmark!r}" if benchmark else ""))
            elif found.setdefault(matches[0], value := read(row)) != value:
                raise InvalidInput(f"the question {question_id!r} was already given something else")
        except InvalidInput as error:
            raise InvalidInput(f"{row.place}: {error}.") from None
    if not found and not unknown:
        raise InvalidInput(f"{path} has no rows.")
    if not found:
        raise InvalidInput(
            f"{path} names none of the selected questions. Its first is {unknown[0]}, "
            f"and theirs is {questions[0].question_id!r} of {questions[0].benchmark!r}."
        )
    return found, len(unknown)


def read_predictions(
    path: Path, questions: Sequence[QuestionRow], *, is_open: bool
) -> tuple[dict[Key, Prediction], int]:
    # A spreadsheet cannot tell an empty reply from none.
    is_sheet = path.suffix.lower() in (".csv", ".tsv")

    def read(row: Row) -> Any:
        if (value := row.raw("prediction")) is None or value != value or (is_sheet and is_blank(value)):
            status = "unavailable" if row.raw("status") == "unavailable" else "failed"
            return Prediction(None, status, row.get("reason", str) or "The file has no prediction for it")
        return int(value) if type(value) in (int, float) and value % 1 == 0 else to_text(value)

    values, unknown = rows_by_question(path, _ANSWERS, questions, read)
    given = {key: value for key, value in values.items() if not isinstance(value, Prediction)}
    values |= (
        {} if is_open else dict(_numbers_as_letters(given, {question.key: question for question in questions}, path))
    )
    return {
        key: value if isinstance(value, Prediction) else Prediction(str(value)) for key, value in values.items()
    }, unknown


def _numbers_as_letters(given: dict[Key, Any], items: dict[Key, QuestionRow], path: Path) -> Iterator[tuple[Key, str]]:
    """Numbers may be the options' text, or count from 0 or from 1. They are read only if just one of these fits."""
    numbers = {key: int(value) for key, value in given.items() if str(value).isdecimal() and len(str(value)) < 10}
    is_text = all(str(number) in items[key].options for key, number in numbers.items())
    has_integers = any(isinstance(value, int) for value in given.values())
    if not has_integers and (is_text or len(numbers) < len(given)):
        return
    firsts = [n for n in (0, 1) if all(0 <= number - n < len(items[key].options) for key, number in numbers.items())]
    if len(firsts) + is_text != 1 or (len(numbers) < len(given) and not is_text):
        raise InvalidInput(
            f"{path} gives numbers as predictions, and it is unclear whether they count from 0 or from 1, or are the "
            "options' text. Write the options' letters."
        )
    yield from ((key, LETTERS[number - first]) for first in firsts for key, number in numbers.items())


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))


def check_output(output: Path | None, predictions: Path | None) -> None:
    """Before the work, not after it."""
    if output and (output.suffix.lower() != ".jsonl" or output.is_dir()):
        raise InvalidInput(f"The output {output} must be a file whose name ends in .jsonl.")
    if output and predictions and output.resolve() == predictions.resolve():
        raise InvalidInput(f"The output would overwrite the predictions in {predictions}. Choose another name.")
