"""Finding a question's options, and which of them its answer names."""

import ast
import contextlib
import itertools
import json
import re
import string
from collections.abc import Callable, Sequence
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Row, fold_key
from kairos_datasets.importers.parsing.values import is_blank, to_int, to_text

LETTERS = string.ascii_uppercase
_OPTION_COLUMN = re.compile(r"(?:(?:option|opt|choice|candidate|answer|ans)_?([a-z]|\d\d?)|a(\d\d?)|([a-z]))")
_LETTER_PREFIX = re.compile(
    r"(?:[(\[]([A-Za-z])[)\]][.:]?\s*|([A-Za-z])(?:[.:]\s+|[)\N{IDEOGRAPHIC COMMA}]\s*))(.+)", re.DOTALL
)
_MARKERS = (r"\({}\)", r"\[{}\]", r"{}\.(?=\s)", r"{}\)", r"{}:(?=\s)")


def literal(value: Any) -> Any:
    """The list or object that a cell spells as JSON or Python, or else the value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(value.strip())
    return value


def options_from_list(value: Any) -> list[str]:
    """Options from a list, an object keyed by letter, or one cell that separates them by line or bar."""
    value = literal(value)
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=lambda key: (len(str(key)), str(key).upper()))]
    elif isinstance(value, str):
        lettered = options_from_question("\n" + value) if "|" not in value else None
        value = lettered[1] if lettered else re.split(r"\n|\|", value.strip("|\n "))
    while isinstance(value, list) and value and value[-1] is None:
        value = value[:-1]
    if not isinstance(value, list) or len(value) == 1:
        raise InvalidInput(f"{value!r:.80} is not several options; give a JSON list, or separate them with |")
    return _without_letters(["" if is_blank(item) else to_text(item) for item in value])


def option_columns(row: Row) -> list[str]:
    """The keys of a run such as ``a0 a1 a2``, ``A B C`` or ``option_1 option_2``, in order."""
    families: dict[str, dict[int, str]] = {}
    for key in row.unread_keys:
        if match := _OPTION_COLUMN.fullmatch(name := fold_key(key)):
            mark = match[match.lastindex or 0]
            rank = int(mark) if mark.isdigit() else LETTERS.index(mark.upper())
            families.setdefault(name.removesuffix(mark) + ("0" if mark.isdigit() else "a"), {})[rank] = key
    for ranked in sorted(families.values(), key=len, reverse=True):
        first = min(ranked)
        run = next(length for length in range(len(ranked) + 1) if first + length not in ranked)
        if first <= 1 and run >= 2:
            return [ranked[first + offset] for offset in range(run)]
    return []


def options_from_columns(row: Row) -> list[str]:
    options = ["" if is_blank(row.values[key]) else to_text(row.values[key]) for key in option_columns(row)]
    while options and not options[-1]:
        options.pop()
    if "" in options:
        raise InvalidInput(f"option number {options.index('') + 1} is empty, but a later one is not")
    return _without_letters(options)


def options_from_question(text: str) -> tuple[str, list[str], str] | None:
    """The stem, the options and any closing instruction of a text that lists lettered options."""
    for before in (r"\n[ \t]*", r"\s"):
        for marker in _MARKERS:
            for letters in (LETTERS, LETTERS.lower()):
                found, position = [], 0
                for letter in letters:
                    if not (match := re.compile(before + marker.format(letter)).search(text, position)):
                        break
                    found.append(match)
                    position = match.end()
                if len(found) >= 2:
                    last, _, rest = text[position:].strip().partition("\n")
                    options = [text[one.end() : two.start()].strip() for one, two in itertools.pairwise(found)]
                    return text[: found[0].start()].strip(), [*options, last.strip()], rest.strip()
    return None


def _without_letters(options: list[str]) -> list[str]:
    """Drop the options' letters if every one has its own."""
    matches = [_LETTER_PREFIX.fullmatch(option) for option in options]
    if "".join((match[1] or match[2]).upper() for match in matches if match) == LETTERS[: len(options)]:
        return [match[3] for match in matches if match]
    return options


def _by_text(answer: Any, options: Sequence[str]) -> int | None:
    for fold in (str, lambda text: " ".join(text.casefold().split()).rstrip(".")):
        if (wanted := fold(to_text(answer))) in (folded := [fold(option) for option in options]):
            return folded.index(wanted)
    return None


def _by_letter(answer: Any, options: Sequence[str]) -> int | None:
    text = to_text(answer)
    if match := re.fullmatch(r"(?i:option[ _]?)?[(\[]?([A-Za-z])[)\]]?\.?", text):
        return index if (index := LETTERS.index(match[1].upper())) < len(options) else None
    if match := _LETTER_PREFIX.fullmatch(text):
        index = LETTERS.index((match[1] or match[2]).upper())
        return index if _by_text(match[3], options[index : index + 1]) == 0 else None
    return None


def _by_index(first: int) -> Callable[[Any, Sequence[str]], int | None]:
    def find(answer: Any, options: Sequence[str]) -> int | None:
        with contextlib.suppress(InvalidInput):
            return index if 0 <= (index := to_int(answer) - first) < len(options) else None
        return None

    return find


ANSWER_FORMATS = {"letter": _by_letter, "text": _by_text, "index0": _by_index(0), "index1": _by_index(1)}


def find_answer(answer: Any, options: Sequence[str], answer_format: str) -> int:
    """The index of the answer. Letters and texts may be mixed in one file wherever only one of them fits."""
    readings = {"letter": ("letter", "text"), "text": ("text", "letter")}.get(answer_format, (answer_format,))
    for reading in readings:
        if (index := ANSWER_FORMATS[reading](answer, options)) is not None:
            return index
    raise InvalidInput(f"its answer {answer!r:.80}, read as {answer_format}, is none of its {len(options)} options")


def infer_answer_format(questions: Sequence[tuple[Any, Sequence[str]]], place: object) -> str:
    """The one reading that fits the most of a file's answers."""
    questions = [(answer, options) for answer, options in questions if not isinstance(answer, list | dict)]
    results = {name: [find(*question) for question in questions] for name, find in ANSWER_FORMATS.items()}
    fits = {name: len(indices) - indices.count(None) for name, indices in results.items()}
    best = [name for name in fits if fits[name] == max(fits.values())]
    if any(results[name] != results[best[0]] for name in best) and not _only_complement(best, results):
        raise InvalidInput(
            f"The answers in {place} are ambiguous: they can be read as {' or '.join(best)}, with different results. "
            f"Choose with --answer-format (index0 counts from 0, index1 from 1)."
        )
    return best[0]


def _only_complement(names: list[str], results: dict[str, list[int | None]]) -> bool:
    pairs = zip(results["letter"], results["text"], strict=True)
    return names == ["letter", "text"] and all(one == other or None in (one, other) for one, other in pairs)
