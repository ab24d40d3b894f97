"""Finding which of a question's options its answer names."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.choices import LETTERS, split_letter
from kairos_datasets.importers.parsing.values import to_int, to_text
from kairos_datasets.importers.registry import AnswerFormat

_BARE_LETTER = re.compile(r"(?i:option[ _]?)?[(\[]?([A-Za-z])[)\]]?\.?")


class GivenAnswer(NamedTuple):
    answer: Any
    options: Sequence[str]


def find_answer(answer: Any, options: Sequence[str], answer_format: AnswerFormat) -> int | None:
    """The index of the option that an answer names. Letters and texts may be mixed where only one of them fits."""
    index = _read_as(answer_format, answer, options)
    if index is None and answer_format == "letter":
        return _read_as("text", answer, options)
    if index is None and answer_format == "text":
        return _read_as("letter", answer, options)
    return index


def _read_as(answer_format: AnswerFormat, answer: Any, options: Sequence[str]) -> int | None:
    if isinstance(answer, list | dict):
        return None
    if answer_format == "text":
        return _by_text(to_text(answer), options)
    if answer_format == "letter":
        return _by_letter(to_text(answer), options)
    try:
        index = to_int(answer) - (1 if answer_format == "index1" else 0)
    except InvalidInput:
        return None
    return index if 0 <= index < len(options) else None


def _by_text(answer: str, options: Sequence[str]) -> int | None:
    if answer in options:
        return options.index(answer)
    wanted = loose_text(answer)
    for index, option in enumerate(options):
        if loose_text(option) == wanted:
            return index
    return None


def loose_text(text: str) -> str:
    """The same whatever the case, the spacing and a closing full stop."""
    return " ".join(text.casefold().split()).rstrip(".")


def _by_letter(answer: str, options: Sequence[str]) -> int | None:
    if match := _BARE_LETTER.fullmatch(answer):
        index = LETTERS.index(match[1].upper())
        return index if index < len(options) else None
    if lettered := split_letter(answer):
        index, text = lettered
        if index < len(options) and loose_text(text) == loose_text(options[index]):
            return index
    return None


def names_an_option(answer: Any) -> bool:
    """Whether it looks like a letter or an index, which means nothing without options."""
    text = str(answer).strip()
    return bool(_BARE_LETTER.fullmatch(text) or re.fullmatch(r"\d(\.0)?", text))


def best_answer_formats(answers: Sequence[GivenAnswer]) -> list[AnswerFormat]:
    """The readings that fit the most answers. There are several only if they lead to different options."""
    indices = {name: [_read_as(name, *given) for given in answers] for name in get_args(AnswerFormat)}
    fewest_misses = min(found.count(None) for found in indices.values())
    best = [name for name in indices if indices[name].count(None) == fewest_misses]
    if all(indices[name] == indices[best[0]] for name in best):
        return best[:1]
    if best == ["letter", "text"]:
        pairs = zip(indices["letter"], indices["text"], strict=True)
        if all(by_letter == by_text or None in (by_letter, by_text) for by_letter, by_text in pairs):
            return best[:1]
    return best


def infer_answer_format(answers: Sequence[GivenAnswer], file: object) -> AnswerFormat:
    best = best_answer_formats(answers)
    if len(best) > 1:
        raise InvalidInput(
            f"The answers in {file} are ambiguous: they can be read as {' or '.join(best)}, with different results. "
            "Choose with --answer-format (index0 counts from 0, index1 from 1)."
        )
    return best[0]
