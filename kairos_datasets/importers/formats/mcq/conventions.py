"""How a table of questions writes its options and answers, and the signs that it would be misread."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing import choices
from kairos_datasets.importers.parsing.answers import (
    GivenAnswer,
    best_answer_formats,
    find_answer,
    infer_answer_format,
    loose_text,
    names_an_option,
)
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.tables import Table
from kairos_datasets.importers.parsing.values import is_blank, parse_literal, to_text
from kairos_datasets.importers.registry import AnswerFormat

_QUESTION_HEADING = re.compile(r"(?im)^question:\s*")
_OPTIONS_HEADING = re.compile(r"(?i)(^|\s)(options|choices):$")
_PADDING = "N/A"
# Of a table with at least twice as many rows, an even sample of about so many decides.
_SAMPLE_ROWS = 10_000
# A column is taken for a second statement of the answers if this share of its values name an option.
_SHARE_NAMING_OPTIONS = 0.9


class ParsedQuestion(NamedTuple):
    row: Row
    stem: str
    options: list[str]
    had_instructions: bool = False

    def option_named(self, key: str | None, answer_format: AnswerFormat) -> str | None:
        """The option that the value under a key names, if any."""
        answer = self.row.values.get(key) if key else None
        index = None if is_blank(answer) else find_answer(answer, self.options, answer_format)
        return None if index is None else self.options[index]

    def answer(self, answer_format: AnswerFormat) -> str | None:
        return self.option_named(self.row.keys.get("answer"), answer_format)

    @property
    def has_answer(self) -> bool:
        return not is_blank(self.row.raw("answer"))


def _parse_question(row: Row) -> ParsedQuestion:
    text = row.need("question", to_text)
    options = row.get("options", choices.options_from_list) or choices.options_from_columns(row)
    lettered = choices.repeated_in_question(text, options) if options else choices.options_from_question(text)
    if not lettered:
        return ParsedQuestion(row, text, options)
    # Prompts wrap the question in instructions, which are no part of it.
    *opening, stem = _QUESTION_HEADING.split(lettered.stem, maxsplit=1)
    stem = _OPTIONS_HEADING.sub("", stem).strip()
    return ParsedQuestion(row, stem, lettered.options, had_instructions=bool(lettered.closing or any(opening)))


class Conventions:
    """What holds for one table as a whole. Making it raises if the table cannot be read in just one way."""

    def __init__(self, table: Table, file: File, fields: Fields, given_format: AnswerFormat | None) -> None:
        sample = _sample(table)
        with_options = [question for question in sample if question.options]
        self.has_options = bool(with_options)
        self._may_be_open = given_format == "text"
        if sample and not with_options and not self._may_be_open:
            _check_are_open(sample, file)

        self._answer_key = None if given_format else _clearer_answer_key(with_options, fields)
        self._remapped = dataclasses.replace(fields, mapped={**fields.mapped, "answer": self._answer_key or ""})
        with_options = [self._with_answer_key(question) for question in with_options]
        answered = [question for question in with_options if question.has_answer]
        self.answer_format = given_format or _answer_format(answered, file)
        self._has_padding = _has_padding(with_options, self.answer_format)
        self._second_answers = _second_answers(answered, fields, self.answer_format)

    def read(self, row: Row) -> ParsedQuestion:
        question = self._with_answer_key(_parse_question(row))
        options = question.options
        if not options:
            lacks_options = not question.has_answer or names_an_option(row.raw("answer"))
            if self.has_options and lacks_options and not self._may_be_open:
                raise InvalidInput("it has no options")
            return question
        if self._has_padding and question.answer(self.answer_format) != _PADDING:
            while len(options) > 2 and options[-1] == _PADDING:
                options.pop()
        for key, key_format in self._second_answers.items():
            if reason := _disagreement(question, self.answer_format, key, key_format):
                raise InvalidInput(reason)
        return question

    def _with_answer_key(self, question: ParsedQuestion) -> ParsedQuestion:
        row = question.row
        if self._answer_key and question.options and not is_blank(row.values.get(self._answer_key)):
            return question._replace(row=Row(row.place, row.values, self._remapped))
        return question


def _sample(table: Table) -> list[ParsedQuestion]:
    step = max(1, len(table) // _SAMPLE_ROWS)
    sample = []
    for row in itertools.islice(table, 0, None, step):
        # A bad row is reported when its turn comes.
        with contextlib.suppress(InvalidInput):
            sample.append(_parse_question(row))
    return sample


def _answer_format(answered: Sequence[ParsedQuestion], file: File) -> AnswerFormat:
    if answered and fold_key(answered[0].row.keys["answer"]) == "answer_index":
        return "index0"
    return infer_answer_format(
        [GivenAnswer(question.row.raw("answer"), question.options) for question in answered], file
    )


def _has_padding(questions: Sequence[ParsedQuestion], answer_format: AnswerFormat) -> bool:
    """Tables with a column for each option fill the unused ones with "N/A". Then it is never the answer."""
    in_columns = [question for question in questions if choices.option_columns(question.row)]
    is_always_offered = all(question.options[-1] == _PADDING for question in in_columns)
    return not is_always_offered and all(question.answer(answer_format) != _PADDING for question in in_columns)


def _check_are_open(questions: Sequence[ParsedQuestion], file: File) -> None:
    """For a file in which no options were found: raise if there are signs that it has some."""
    answered = [question for question in questions if question.has_answer]
    are_letters_or_missing = all(names_an_option(question.row.raw("answer")) for question in answered)
    are_in_other_columns = 2 * sum(_is_answer_in_another_column(question.row) for question in answered) > len(answered)
    if are_letters_or_missing or are_in_other_columns:
        raise InvalidInput(
            f"{file} has no options in a list, in columns such as A, B, C or inside its questions. Found: "
            f"{', '.join(questions[0].row.values)}. Map a list with --key options=NAME, or pass --answer-format text "
            "if the questions are open."
        )


def _is_answer_in_another_column(row: Row) -> bool:
    answer = loose_text(str(row.raw("answer")))
    for key in row.unread_keys:
        value = parse_literal(row.values[key])
        cells = value if isinstance(value, list) else [value]
        if "answer" not in fold_key(key) and answer in (loose_text(str(cell)) for cell in cells):
            return True
    return False


def _other_answer_keys(questions: Sequence[ParsedQuestion], fields: Fields) -> list[str]:
    """The unread keys that have a name for answers, unless the user chose one."""
    if "answer" in fields.mapped:
        return []
    spellings = fields.spellings("answer")
    unread_keys = {key for question in questions for key in question.row.unread_keys}
    return sorted(key for key in unread_keys if fold_key(key) in spellings)


def _stating(questions: Sequence[ParsedQuestion], key: str) -> list[ParsedQuestion]:
    return [question for question in questions if not is_blank(question.row.values.get(key))]


def _readings(questions: Sequence[ParsedQuestion], key: str) -> list[AnswerFormat]:
    return best_answer_formats([GivenAnswer(question.row.values[key], question.options) for question in questions])


def _clearer_answer_key(questions: Sequence[ParsedQuestion], fields: Fields) -> str | None:
    """A column that names exactly one option more often than the usual one does.

    Beside an index, an answer in words may be a paraphrase, or the text of two options.
    """
    other_keys = _other_answer_keys(questions, fields)
    if not other_keys:
        return None
    usual_keys = sorted({question.row.keys["answer"] for question in questions if "answer" in question.row.keys})
    clearest = max([*usual_keys, *other_keys], key=lambda key: _count_clear_answers(questions, key))
    return None if clearest in usual_keys else clearest


def _count_clear_answers(questions: Sequence[ParsedQuestion], key: str) -> int:
    stating = _stating(questions, key)
    reading, *other_readings = _readings(stating, key)
    if other_readings:
        return 0
    count = 0
    for question in stating:
        option = question.option_named(key, reading)
        count += option is not None and (reading != "text" or question.options.count(option) == 1)
    return count


def _second_answers(
    answered: Sequence[ParsedQuestion], fields: Fields, answer_format: AnswerFormat
) -> dict[str, AnswerFormat]:
    """The other columns that state the answers too, each with its format."""
    formats = {}
    for key in _other_answer_keys(answered, fields):
        stating = _stating(answered, key)
        # Where the column can be read in several ways, the one that agrees best is meant.
        disagreements = {
            reading: sum(bool(_disagreement(question, answer_format, key, reading)) for question in stating)
            for reading in _readings(stating, key)
        }
        key_format = min(disagreements, key=disagreements.__getitem__)
        naming_count = sum(question.option_named(key, key_format) is not None for question in stating)
        if naming_count >= _SHARE_NAMING_OPTIONS * len(stating):
            formats[key] = key_format
    return formats


def _disagreement(
    question: ParsedQuestion, answer_format: AnswerFormat, key: str, key_format: AnswerFormat
) -> str | None:
    first = question.answer(answer_format)
    second = question.option_named(key, key_format)
    if first is None or second is None or first == second:
        return None
    answer_key = question.row.keys["answer"]
    return (
        f"its column {answer_key!r} names the option {first!r:.80}, but {key!r} names {second!r:.80}; "
        f"choose one with --key answer={answer_key} or --key answer={key}"
    )
