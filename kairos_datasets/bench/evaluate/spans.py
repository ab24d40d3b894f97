"""Reading spans of time from a model's reply."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import without_thoughts
from kairos_datasets.bench.evaluate.grounding import Interval

_NUMBER = r"\d{1,9}(?:\.\d+)?"
_SECONDS = r"(?:seconds?|secs?|s|秒)(?![a-z])"
_MINUTES = r"(?:minutes?|mins?|分钟?)(?![a-z])"
_TIME = re.compile(
    rf"(?<![a-z\d.])(?:(?P<clock>(?:\d{{1,3}}:){{1,2}}[0-5]\d(?:\.\d+)?)(?: ?{_SECONDS})?"
    rf"|(?P<minutes>{_NUMBER})(?: ?{_MINUTES}|m(?![a-z]))(?: ?(?P<rest>{_NUMBER}) ?{_SECONDS})?"
    rf"|(?P<number>{_NUMBER})(?P<unit> ?{_SECONDS})?)"
)
_BRACKETED_PAIR = re.compile(rf"[\[(]\s*({_NUMBER}) ?s?\s*,\s*({_NUMBER}) ?s?\s*(?:,\s*{_NUMBER}\s*)?[\])]")
# What may stand between the two times of a span.
_RANGE_WORD = re.compile(
    r"\s*(?:mark )?(?:[-~\u2013\u2014到至]+>?|(?:up )?(?:to|until|till|through))\s*(?:the |about |around |second )*"
)
_ENDING = re.compile(r"\D{0,60}\b(?:end|finish|stop|until)\D{0,30}")
_BETWEEN = re.compile(r"\bbetween (?:the |about |seconds? )*$")
_FINAL = re.compile(r"<answer>|\banswer(?: is|:)")


class _Time(NamedTuple):
    seconds: float
    match: re.Match[str]

    @property
    def has_unit(self) -> bool:
        return self.match["number"] is None or self.match["unit"] is not None


def parse_spans(reply: str) -> list[Interval]:
    """The spans that a reply states, in seconds and in its order. Empty if it states none clearly.

    After any thoughts, those that follow its last "answer:" count, and otherwise all of them.
    """
    text = unicodedata.normalize("NFKC", without_thoughts(reply)).lower()
    text = re.sub(r"[*`\"']", "", text)
    conclusion = _FINAL.split(text)[-1]
    spans = _spans_in(conclusion) or _spans_in(text)
    return [(min(span), max(span)) for span in spans]


def _spans_in(text: str) -> list[Interval]:
    pairs = _BRACKETED_PAIR.findall(text)
    if pairs:
        return [(float(start), float(end)) for start, end in pairs]
    times = [_Time(_seconds(match), match) for match in _TIME.finditer(text)]
    ranges = _ranges(text, times)
    # Beside spans with a unit, "2 to 3" is more likely a count of something.
    ranges = [(start, end) for start, end in ranges if start.has_unit or end.has_unit] or ranges
    if ranges:
        return [_interval(start, end) for start, end in ranges]
    has_only_times = not re.search(r"[^\W_]", _TIME.sub("", text))
    if len(times) == 2 and has_only_times:
        return [_interval(*times)]
    if len(times) == 1 and re.search(r"(?:^|\bat (?:about |around |the )?)$", text[: times[0].match.start()]):
        (moment,) = times
        return [(moment.seconds, moment.seconds)] if moment.has_unit else []
    return []


def _ranges(text: str, times: Sequence[_Time]) -> list[tuple[_Time, _Time]]:
    """Neighbouring times that the words between them join into a span."""
    ranges = []
    last_end = None
    for start, end in itertools.pairwise(times):
        if start is last_end:
            continue
        gap = text[start.match.end() : end.match.start()]
        is_between = gap.strip() == "and" and _BETWEEN.search(text[: start.match.start()])
        if _RANGE_WORD.fullmatch(gap) or _ENDING.fullmatch(gap) or is_between:
            ranges.append((start, end))
            last_end = end
    return ranges


def _interval(start: _Time, end: _Time) -> Interval:
    # In "2 to 3 minutes", the unit is that of both.
    is_in_minutes = end.match["minutes"] and not end.match["rest"] and not start.has_unit
    return start.seconds * (60 if is_in_minutes else 1), end.seconds


def _seconds(match: re.Match[str]) -> float:
    if match["clock"]:
        total = 0.0
        for part in match["clock"].split(":"):
            total = total * 60 + float(part)
        return total
    if match["minutes"]:
        return 60 * float(match["minutes"]) + float(match["rest"] or 0)
    return float(match["number"])
