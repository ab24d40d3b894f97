"""What a question's own words say about where its evidence lies, as with "at the end"."""

import re
from typing import NamedTuple

import numpy as np

from kairos_datasets.corpus.arrays import Floats

_START = re.compile(r"\b(the (very )?(beginning|start)|at first|initially|(video|clip) (opens|starts|begins))\b|开头")
_MIDDLE = re.compile(r"\b(middle of the (video|clip)|halfway|midway|in the middle\W*$)")
_END = re.compile(
    r"\b((the|near|towards?) (very )?end(ing)?(?! of (?!the (video|clip)))|finally|(video|clip) ends)\b|结尾"
)
_NEAR_THE_END = re.compile(r"\b(near|nearing|towards?) the end\b")
_AFTER = re.compile(r"\bafter\b")
_EARLIER = re.compile(r"\b(before|first)\b")


class _Part(NamedTuple):
    """A part of the video. Its position and width are shares of the duration."""

    position: float
    width: float
    log_odds: float
    """What is added at its centre."""


# These numbers were fitted on half of NExT-GQA's videos; see docs/search.md.
_AT_THE_START = _Part(position=0.05, width=0.2, log_odds=3.6)
_AFTER_THE_START = _Part(position=0.15, width=0.2, log_odds=2.5)
_IN_THE_MIDDLE = _Part(position=0.48, width=0.17, log_odds=2.4)
_TOWARDS_THE_END = _Part(position=0.85, width=0.17, log_odds=3.0)
_AT_THE_END = _Part(position=0.97, width=0.2, log_odds=4.0)
_AFTER_LOG_ODDS = -1.0
_AFTER_FADES_S = 4
_EARLIER_LOG_ODDS = 1.4
_SHORT_VIDEO_S = 60


def names_a_part(question: str) -> bool:
    return bool(_named_parts(question.casefold()))


def time_word_log_odds(question: str, second_count: int) -> Floats:
    """For each second, how much likelier the question's words make it."""
    question = question.casefold()
    seconds = np.arange(second_count)
    positions = (seconds + 0.5) / second_count
    log_odds = np.zeros(second_count)
    for part in _named_parts(question):
        distances = (positions - part.position) / part.width
        log_odds += part.log_odds * np.exp(-(distances**2) / 2)
    if _AFTER.search(question):
        # What happens after something else cannot fill the first seconds.
        log_odds += _AFTER_LOG_ODDS * np.exp(-seconds / _AFTER_FADES_S)
    if _EARLIER.search(question):
        # The longer the video, the less this tells.
        log_odds += _EARLIER_LOG_ODDS * min(1, _SHORT_VIDEO_S / second_count) * (0.5 - positions)
    return log_odds


def _named_parts(question: str) -> list[_Part]:
    parts = []
    if _START.search(question):
        parts.append(_AFTER_THE_START if _AFTER.search(question) else _AT_THE_START)
    if _MIDDLE.search(question):
        parts.append(_IN_THE_MIDDLE)
    if _END.search(question):
        parts.append(_TOWARDS_THE_END if _NEAR_THE_END.search(question) else _AT_THE_END)
    return parts
