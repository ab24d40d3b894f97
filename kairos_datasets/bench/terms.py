"""The words of a text that carry its meaning."""

import functools
import re

import Stemmer

WORD = r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+"
SMALL_WORDS = frozenset(
    re.split(" ", "a an and are as at be by did do does for from in is it of on or that the this to was were with")
)


def words(text: str) -> list[str]:
    return [word for word in re.findall(WORD, text.casefold()) if word not in SMALL_WORDS]


def stems(text: str) -> list[str]:
    """The words without their English endings, so that "rides" meets "riding"."""
    return list(map(_stem, words(text)))


@functools.lru_cache(maxsize=1 << 17)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(Stemmer.Stemmer("english").stemWord(word))
