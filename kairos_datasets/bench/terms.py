"""The words of a text that carry its meaning."""

import functools
import re

import Stemmer

WORD = r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+"
_ASCII_WORD = re.compile(r"[a-z0-9_]+")
SMALL_WORDS = frozenset(
    re.split(" ", "a an and are as at be by did do does for from in is it of on or that the this to was were with")
)


def words(text: str) -> list[str]:
    """The words in lower case, without small ones such as "the". Each Chinese character is a word."""
    # Most text is ASCII, for which a plainer pattern is quicker.
    all_words = _ASCII_WORD.findall(text.lower()) if text.isascii() else re.findall(WORD, text.casefold())
    return [word for word in all_words if word not in SMALL_WORDS]


def stems(text: str) -> list[str]:
    """The words without their English endings, so that "rides" meets "riding"."""
    return [_stem(word) for word in words(text)]


@functools.lru_cache(maxsize=1 << 17)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(Stemmer.Stemmer("english").stemWord(word))
