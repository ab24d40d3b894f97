"""Cell values as people and spreadsheets write them."""

import math
import re
import unicodedata
from typing import Any

from kairos_datasets.errors import InvalidInput

_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "unknown", "-", "?", "\\n"}
_NUMBER = r"\d+(?:[.,]\d+)?"


def is_blank(value: Any) -> bool:
    return (
        value is None
        or (isinstance(value, str) and not value.strip())
        or (isinstance(value, float) and math.isnan(value))
    )


def means_unknown(value: Any) -> bool:
    """For cells that hold a label or a number. In an option or a caption, "None" is text."""
    return value.strip().lower() in _UNKNOWN if isinstance(value, str) else value is None or value != value


def to_text(value: Any) -> str:
    if isinstance(value, (list, dict)) or value is None:
        raise InvalidInput(f"{value!r:.80} is not text")
    return str(value).strip()


def to_id(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    text = to_text(value)
    if isinstance(value, float) or re.fullmatch(r"\d[.,]\d+[eE]\+\d+|\dE\+\d+|#(NAME\?|VALUE!|REF!|ERROR!)", text):
        raise InvalidInput(
            f"a spreadsheet has mangled the id into {text!r}; format the column as text and enter it again"
        )
    # Spreadsheets keep an id as text in these ways, and pandas turns whole numbers into floats.
    kept = re.fullmatch(r"=\"(.*)\"|'([-+=@\d].*)|(\d{1,15})\.0", text)
    return kept[kept.lastindex or 0] if kept else text


def to_seconds(value: Any) -> float:
    """Seconds from ``65``, ``65,5``, ``1:05``, ``0:01:05.5``, ``1m5s`` or ``PT1M5S``."""
    if type(value) in (int, float) and abs(value) < 1e12:
        return float(value)
    text = unicodedata.normalize("NFKC", to_text(value)).lower().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InvalidInput(
            f"{text!r} could be {text.replace(',', '')} or {text.replace(',', '.')} seconds; write one of these"
        )
    if re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", text):
        text = text.replace(".", "")
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\s\d{3})+([.,]\d+)?", text):
        text = re.sub(r"\s|,(?=.*\.)", "", text)
    if re.fullmatch(rf"[-+]?({_NUMBER}|\.\d+)(e[-+]?\d{{1,2}})?", text):
        return float(text.replace(",", "."))
    match = re.fullmatch(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)", text) or re.fullmatch(
        rf"(?:pt)?(?:({_NUMBER}) ?h(?:ours?|rs?)? ?)?(?:({_NUMBER}) ?m(?:in(?:ute)?s?)? ?)?"
        rf"(?:({_NUMBER}) ?s(?:ec(?:ond)?s?)?)?",
        text,
    )
    if not match or not match.lastindex:
        raise InvalidInput(f"{value!r:.80} is not a time; write seconds, as in 65.5, or 1:05")
    return sum(
        float(part.replace(",", ".")) * unit for part, unit in zip(match.groups("0"), (3600, 60, 1), strict=True)
    )


def to_int(value: Any) -> int:
    if type(value) is int and abs(value) < 10**15:
        return value
    if isinstance(value, bool) or not (match := re.fullmatch(r"(-?\d{1,15})([.,]0+)?", to_text(value))):
        raise InvalidInput(f"{value!r:.80} is not a whole number")
    return int(match[1])


def to_bool(value: Any) -> bool:
    spellings = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    if (text := to_text(value).lower()) not in spellings:
        raise InvalidInput(f"{value!r:.80} is neither true nor false")
    return spellings[text]


def to_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise InvalidInput(f"{value!r:.80} is not a list")
    return value


def to_span(value: Any) -> dict[str, float]:
    if not isinstance(value, list) or len(value) != 2:
        raise InvalidInput(f"{value!r:.80} is not a pair of a start and an end")
    return {"start": to_seconds(value[0]), "end": to_seconds(value[1])}
