"""Finding a question's options: in a list, in columns, or lettered inside its text."""

import functools
import itertools
import re
import string
from collections import defaultdict
from typing import Any, NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Row, fold_key
from kairos_datasets.importers.parsing.values import is_blank, parse_literal, to_text

LETTERS = string.ascii_uppercase
_OPTION_COLUMNS = (
    re.compile(r"(?P<family>(?:option|opt|choice|candidate|answer|ans)_?)(?P<mark>[a-z]|\d\d?)"),
    re.compile(r"(?P<family>a)(?P<mark>\d\d?)"),
    re.compile(r"(?P<family>)(?P<mark>[a-z])"),
)
_AFTER_LETTER = r"(?:\)\.?|[.:\N{IDEOGRAPHIC COMMA}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH COLON}])"
_LETTERED_OPTIONS = (
    re.compile(r"[(\[](?P<letter>[A-Za-z])[)\]][.:]?\s*(?P<text>.+)", re.DOTALL),
    re.compile(rf"(?P<letter>[A-Za-z]){_AFTER_LETTER}\s*(?P<text>.+)", re.DOTALL),
)
# @ stands for the letter. At the start of a line, any way of marking it counts, even if it changes from option to
# option. Inside a line, a letter may belong to a sentence, so all must be marked alike.
_MARKERS = (
    rf"\n[ \t]*(?:[(\[]@[)\]][.:]?|@{_AFTER_LETTER})",
    r"\s\(@\)",
    r"\s\[@\]",
    r"\s@\.(?=\s)",
    r"\s@\)",
    r"\s@:(?=\s)",
)
_ONLY_OPTION = re.compile(r"(?P<stem>.+)\n[ \t]*(?:\(A\)|A[.)] )(?P<option>[^\n]+)", re.DOTALL)


class LetteredQuestion(NamedTuple):
    stem: str
    options: list[str]
    closing: str
    """An instruction after the last option."""


def options_from_list(value: Any) -> list[str]:
    """Options from a list, an object keyed by letter, or one cell that separates them by line or bar."""
    options = parse_literal(value)
    if isinstance(options, dict):
        keys = sorted(options, key=lambda key: (len(str(key)), str(key).upper()))
        options = [options[key] for key in keys]
    elif isinstance(options, str):
        options = _split_cell(options)
    if not isinstance(options, list):
        raise InvalidInput(f"{value!r:.80} is not several options; give a JSON list, or separate them with |")
    while options and options[-1] is None:
        options = options[:-1]
    return _without_letters([_option_text(option) for option in options])


def _split_cell(text: str) -> list[str] | None:
    lettered = None if "|" in text else _find_lettered("\n" + text)
    options = lettered.options if lettered else re.split(r"\n|\|", text.strip("|\n "))
    return options if len(options) > 1 else None


def _option_text(value: Any) -> str:
    return "" if is_blank(value) else to_text(value)


def option_columns(row: Row) -> tuple[str, ...]:
    """The keys of a run such as ``a0 a1 a2``, ``A B C`` or ``option_1 option_2``, in order."""
    return _longest_run(tuple(row.unread_keys))


@functools.lru_cache(maxsize=64)
def _longest_run(keys: tuple[str, ...]) -> tuple[str, ...]:
    families: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
    for key in keys:
        match = _first_match(_OPTION_COLUMNS, fold_key(key))
        if match:
            mark = match["mark"]
            rank = int(mark) if mark.isdigit() else LETTERS.index(mark.upper())
            families[match["family"], mark.isdigit()][rank] = key
    for key_of_rank in sorted(families.values(), key=len, reverse=True):
        first = min(key_of_rank)
        ranks = list(itertools.takewhile(key_of_rank.__contains__, itertools.count(first)))
        if first <= 1 and len(ranks) >= 2:
            return tuple(key_of_rank[rank] for rank in ranks)
    return ()


def options_from_columns(row: Row, *, padding: str = "") -> list[str]:
    """The options in a row's columns, without the empty cells or ``padding`` after the last."""
    options = [_option_text(row.values[key]) for key in option_columns(row)]
    while options and options[-1] in ("", padding):
        options.pop()
    if "" in options:
        raise InvalidInput(f"option number {options.index('') + 1} is empty, but a later one is not")
    return _without_letters(options)


def options_from_question(text: str) -> LetteredQuestion | None:
    """The parts of a text that lists lettered options."""
    lettered = _find_lettered(text)
    if lettered:
        return lettered
    match = _ONLY_OPTION.fullmatch(text)
    return LetteredQuestion(match["stem"].strip(), [match["option"].strip()], "") if match else None


def repeated_in_question(text: str, options: list[str]) -> LetteredQuestion | None:
    """The parts of a text that lists these same options again."""
    lettered = _find_lettered(text)
    if lettered and [option.split() for option in lettered.options] == [option.split() for option in options]:
        return lettered
    return None


def _find_lettered(text: str) -> LetteredQuestion | None:
    for patterns in _marker_patterns():
        markers = []
        position = 0
        for pattern in patterns:
            marker = pattern.search(text, position)
            if not marker:
                break
            markers.append(marker)
            position = marker.end()
        if len(markers) >= 2:
            options = [text[one.end() : following.start()].strip() for one, following in itertools.pairwise(markers)]
            last_option, _, closing = text[position:].strip().partition("\n")
            return LetteredQuestion(
                text[: markers[0].start()].strip(), [*options, last_option.strip()], closing.strip()
            )
    return None


@functools.cache
def _marker_patterns() -> list[list[re.Pattern[str]]]:
    """For each way of marking options, the pattern of each letter."""
    styles = itertools.product(_MARKERS, (LETTERS, LETTERS.lower()))
    return [[re.compile(marker.replace("@", letter)) for letter in letters] for marker, letters in styles]


def split_letter(option: str) -> tuple[int, str] | None:
    """The index and the text of an option that is written with its letter, as in "B. a plum"."""
    match = _first_match(_LETTERED_OPTIONS, option)
    return (LETTERS.index(match["letter"].upper()), match["text"]) if match else None


def _first_match(patterns: tuple[re.Pattern[str], ...], text: str) -> re.Match[str] | None:
    for pattern in patterns:
        if match := pattern.fullmatch(text):
            return match
    return None


def _without_letters(options: list[str]) -> list[str]:
    """Drop the options' letters if every one has its own."""
    texts = []
    for position, option in enumerate(options):
        index, text = split_letter(option) or (None, option)
        if index != position:
            return options
        texts.append(text)
    return texts
