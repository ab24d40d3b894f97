"""Cell values as people and spreadsheets write them. Each ``to_*`` raises ``InvalidInput`` for what it cannot read."""

import ast
import contextlib
import json
import math
import re
import unicodedata
from typing import Any

from kairos_datasets.errors import InvalidInput

UNKNOWN_WORDS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "unknown", "-", "?", "\\n"}
LARGEST_PLAIN_NUMBER = 1e12
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# JSON can spell a lone surrogate, and UTF-8 cannot.
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_MANGLED_ID = re.compile(r"\d[.,]\d+[eE]\+\d+|\dE\+\d+|#(NAME\?|VALUE!|REF!|ERROR!)")
# Spreadsheets keep an id as text with ="007" or '007, and pandas turns whole numbers into floats.
_WRAPPED_ID = re.compile(r"=\"(.*)\"|'([-+=@\d].*)|(\d{1,15})\.0")

_DECIMAL = r"\d+(?:[.,]\d+)?"
_NUMBER = re.compile(rf"[-+]?({_DECIMAL}|\.\d+)(e[-+]?\d{{1,2}})?")
_AMBIGUOUS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED_BY_DOTS = re.compile(r"\d{1,3}(\.\d{3})+,\d+")
_GROUPED_BY_COMMAS_OR_SPACES = re.compile(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\s\d{3})+([.,]\d+)?")
# Both have three groups: hours, minutes and seconds.
_CLOCK_TIME = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
_TIME_WITH_UNITS = re.compile(
    rf"(?:pt)?(?:({_DECIMAL}) ?h(?:ours?|rs?)? ?)?(?:({_DECIMAL}) ?m(?:in(?:ute)?s?)? ?)?"
    rf"(?:({_DECIMAL}) ?s(?:ec(?:ond)?s?)?)?"
)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def means_unknown(value: Any) -> bool:
    """For cells that hold a label or a number. In an option or a caption, "None" is text."""
    if isinstance(value, str):
        return value.strip().lower() in UNKNOWN_WORDS
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_whole_float(value: Any) -> bool:
    """Whether it is a float that stands for an integer exactly."""
    return isinstance(value, float) and value.is_integer() and abs(value) < 2**53


def parse_literal(value: Any) -> Any:
    """The list or object that a cell spells as JSON or Python, or else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(value.strip())
    return value


def to_text(value: Any) -> str:
    if type(value) is str and value.isascii():
        return value.strip()
    if isinstance(value, list | dict) or value is None:
        raise InvalidInput(f"{value!r:.80} is not text")
    text = str(value).strip()
    if _HALF_A_CHARACTER.search(text):
        raise InvalidInput(f"{text!r:.80} has half a character, as when a text is cut inside an emoji")
    return text


def to_id(value: Any) -> str:
    if is_whole_float(value):
        return str(int(value))
    text = to_text(value)
    if isinstance(value, float) or _MANGLED_ID.fullmatch(text):
        raise InvalidInput(
            f"a spreadsheet has mangled the id into {text!r}; format the column as text and enter it again"
        )
    wrapped = _WRAPPED_ID.fullmatch(text)
    return wrapped[wrapped.lastindex or 0] if wrapped else text


def to_seconds(value: Any) -> float:
    """Seconds from ``65``, ``65,5``, ``1:05``, ``0:01:05.5``, ``1m5s`` or ``PT1M5S``."""
    if type(value) in (int, float) and abs(value) < LARGEST_PLAIN_NUMBER:
        return float(value)
    text = unicodedata.normalize("NFKC", to_text(value)).lower().replace("\N{MINUS SIGN}", "-")
    text = _without_thousands_marks(text)
    if _NUMBER.fullmatch(text):
        return _to_float(text)
    match = _CLOCK_TIME.fullmatch(text) or _TIME_WITH_UNITS.fullmatch(text)
    if not match or not any(match.groups()):
        raise InvalidInput(f"{value!r:.80} is not a time; write seconds, as in 65.5, or 1:05")
    hours, minutes, seconds = map(_to_float, match.groups("0"))
    return sum((hours * 3600, minutes * 60, seconds))


def _without_thousands_marks(text: str) -> str:
    if _AMBIGUOUS_COMMA.fullmatch(text):
        raise InvalidInput(
            f"{text!r} could be {text.replace(',', '')} or {text.replace(',', '.')} seconds; write one of these"
        )
    if _GROUPED_BY_DOTS.fullmatch(text):
        return text.replace(".", "")
    if _GROUPED_BY_COMMAS_OR_SPACES.fullmatch(text):
        return re.sub(r"\s|,(?=.*\.)", "", text)
    return text


def _to_float(text: str) -> float:
    return float(text.replace(",", "."))


def to_int(value: Any) -> int:
    if type(value) is int and abs(value) < 10**15:
        return value
    match = re.fullmatch(r"(-?\d{1,15})([.,]0+)?", to_text(value))
    if not match:
        raise InvalidInput(f"{value!r:.80} is not a whole number")
    return int(match[1])


def to_bool(value: Any) -> bool:
    text = to_text(value).lower()
    if text not in _BOOLEANS:
        raise InvalidInput(f"{value!r:.80} is neither true nor false")
    return _BOOLEANS[text]


def to_list(value: Any) -> list[Any]:
    parsed = parse_literal(value)
    if not isinstance(parsed, list):
        raise InvalidInput(f"{value!r:.80} is not a list")
    return parsed


def to_object(value: Any) -> dict[str, Any]:
    parsed = parse_literal(value)
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{value!r:.80} is not an object")
    return parsed
