"""What a table of questions means as a whole, and the signs that it would be misread."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.answers import (
    GivenAnswer,
    best_answer_formats,
    find_answer,
    infer_answer_format,
    loose_text,
    names_an_option,
)
from kairos_datasets.importers.parsing.choices import option_columns
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.values import is_blank, parse_literal
from kairos_datasets.importers.registry import AnswerFormat
from kairos_datasets.schema.records import VideoRecord

_PADDING = "N/A"
# A column is taken for a second statement of the answers if this share of its values name an option.
_SHARE_NAMING_OPTIONS = 0.9


class ParsedQuestion(NamedTuple):
    row: Row
    video: VideoRecord
    fallback_id: str
    stem: str
    options: list[str]

    @property
    def has_answer(self) -> bool:
        return not is_blank(self.row.raw("answer"))


def with_clearest_answers(questions: list[ParsedQuestion], fields: Fields) -> list[ParsedQuestion]:
    """Of several columns of answers, read the one that names exactly one option most often.

    Beside an index, an answer in words may be a paraphrase, or the text of two options.
    """
    with_options = [question for question in questions if question.options]
    other_keys = _other_answer_keys(with_options, fields)
    if not other_keys:
        return questions
    usual_keys = {question.row.keys["answer"]: None for question in with_options if "answer" in question.row.keys}
    clearest = max([*usual_keys, *other_keys], key=lambda key: _count_clear_answers(with_options, key))
    if clearest in usual_keys:
        return questions
    remapped = dataclasses.replace(fields, mapped={**fields.mapped, "answer": clearest})
    reread = []
    for question in questions:
        if question.options and not is_blank(question.row.values.get(clearest)):
            question = question._replace(row=Row(question.row.place, question.row.values, remapped))
        reread.append(question)
    return reread


def _other_answer_keys(questions: Sequence[ParsedQuestion], fields: Fields) -> list[str]:
    if "answer" in fields.mapped:
        return []
    spellings = fields.spellings("answer")
    unread_keys = {key for question in questions for key in question.row.unread_keys}
    return sorted(key for key in unread_keys if fold_key(key) in spellings)


def _stating(questions: Sequence[ParsedQuestion], key: str) -> list[ParsedQuestion]:
    return [question for question in questions if not is_blank(question.row.values.get(key))]


def _readings(questions: Sequence[ParsedQuestion], key: str) -> list[AnswerFormat]:
    return best_answer_formats([GivenAnswer(question.row.values[key], question.options) for question in questions])


def _count_clear_answers(questions: Sequence[ParsedQuestion], key: str) -> int:
    stating = _stating(questions, key)
    reading, *other_readings = _readings(stating, key)
    if other_readings:
        return 0
    count = 0
    for question in stating:
        option = _chosen(question, question.row.values[key], reading)
        count += option is not None and (reading != "text" or question.options.count(option) == 1)
    return count


def answer_format_of(questions: Sequence[ParsedQuestion], file: File) -> AnswerFormat:
    answered = [question for question in questions if question.options and question.has_answer]
    if answered and fold_key(answered[0].row.keys["answer"]) == "answer_index":
        return "index0"
    return infer_answer_format([GivenAnswer(q.row.raw("answer"), q.options) for q in answered], file)


def drop_padding(questions: Sequence[ParsedQuestion], answer_format: AnswerFormat) -> None:
    """Tables with a column for each option fill the unused ones with "N/A". Then it is never the answer."""
    in_columns = [question for question in questions if question.options and option_columns(question.row)]
    if all(question.options[-1] == _PADDING for question in in_columns):
        return
    if any(_chosen(question, question.row.raw("answer"), answer_format) == _PADDING for question in in_columns):
        return
    for question in in_columns:
        while len(question.options) > 2 and question.options[-1] == _PADDING:
            question.options.pop()


def _chosen(question: ParsedQuestion, answer: object, answer_format: AnswerFormat) -> str | None:
    index = None if is_blank(answer) else find_answer(answer, question.options, answer_format)
    return None if index is None else question.options[index]


def check_are_open(questions: Sequence[ParsedQuestion], file: File) -> None:
    """For a file in which no options were found: raise if there are signs that it has some."""
    answered = [question for question in questions if question.has_answer]
    are_letters = bool(answered) and all(names_an_option(question.row.raw("answer")) for question in answered)
    is_among_columns = 2 * sum(map(_is_answer_in_another_column, answered)) > len(answered)
    if are_letters or is_among_columns or not answered:
        raise InvalidInput(
            f"{file} has no options in a list, in columns such as A, B, C or inside its questions. Found: "
            f"{', '.join(questions[0].row.values)}. Map a list with --key options=NAME, or pass --answer-format text "
            "if the questions are open."
        )


def _is_answer_in_another_column(question: ParsedQuestion) -> bool:
    answer = loose_text(str(question.row.raw("answer")))
    for key in question.row.unread_keys:
        value = parse_literal(question.row.values[key])
        cells = value if isinstance(value, list) else [value]
        if "answer" not in fold_key(key) and answer in (loose_text(str(cell)) for cell in cells):
            return True
    return False


def disagreements(questions: Sequence[ParsedQuestion], fields: Fields, answer_format: AnswerFormat) -> dict[str, str]:
    """The rows, by place, in which a second column of answers names another option, each with the reason."""
    answered = [question for question in questions if question.options and question.has_answer]
    reasons: dict[str, str] = {}
    for key in _other_answer_keys(answered, fields):
        stating = _stating(answered, key)
        # Where the column can be read in several ways, the one that agrees best is meant.
        outcomes = [_compare(stating, key, reading, answer_format) for reading in _readings(stating, key)]
        fewest = min(outcomes, key=len)
        reasons |= fewest
    return reasons


def _compare(
    questions: Sequence[ParsedQuestion], key: str, key_format: AnswerFormat, answer_format: AnswerFormat
) -> dict[str, str]:
    reasons = {}
    naming_count = 0
    for question in questions:
        row = question.row
        first = _chosen(question, row.raw("answer"), answer_format)
        second = _chosen(question, row.values[key], key_format)
        naming_count += second is not None
        if first is not None and second is not None and first != second:
            reasons[row.place] = (
                f"its column {row.keys['answer']!r} names the option {first!r:.80}, but {key!r} names {second!r:.80}; "
                f"choose one with --key answer={row.keys['answer']} or --key answer={key}"
            )
    return reasons if naming_count >= _SHARE_NAMING_OPTIONS * len(questions) else {}
