"""BM25, the usual score of how well a text matches some words."""

import math
from typing import Any

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def rarity(texts_with_word: int, text_count: int) -> float:
    return math.log(1 + (text_count - texts_with_word + 0.5) / (texts_with_word + 0.5))


def word_score(*, occurrences: Any, relative_length: Any, texts_with_word: int, text_count: int) -> Any:
    """What one word adds to a text's score.

    ``occurrences`` of the word in the text, and the text's length divided by the mean length, may each be a number or
    a NumPy array.
    """
    length_factor = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length
    saturated = occurrences * (_SATURATION + 1) / (occurrences + _SATURATION * length_factor)
    return rarity(texts_with_word, text_count) * saturated
