"""Putting a multiple-choice question into words, and reading which option a reply chose."""

import re
import string
import unicodedata
from collections.abc import Sequence

LETTERS = string.ascii_uppercase
_LONGEST_REPLY = 20_000
_STATED = re.compile(
    r"(?:\b(?:answer|(?:correct|best|final) (?:option|choice))|答案)(?: ?(?:is|would be|是|为) ?:?| ?[:=])\s*", re.I
)
_LETTER = re.compile(r"(?:(?:option|choice) )?(?:[(\[]([a-z])[)\]]|([a-z])(?![a-z0-9'\u2019-]))", re.I)
_SECOND_LETTER = re.compile(r"\)? ?(?:,|/|&|,? (?i:or|and)) ?\(?[A-Z]\b(?! [a-z])")


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))


def parse_answer(reply: str | None, options: Sequence[str]) -> int | None:
    """The index of the option that a reply chose, or None.

    After any ``<think>`` block, the last ``Answer: X`` counts; else a leading letter; else an option's full text.
    Markdown is ignored. A reply that hedges between letters, or only starts with the word "A", chooses nothing.
    """
    text = (reply or "").rpartition("</think>")[2].partition("<think>")[0]
    text = unicodedata.normalize("NFKC", text if len(text) <= _LONGEST_REPLY else text[:2000] + "\n" + text[-2000:])
    text = re.sub(r"\\boxed\{|<answer>", "Answer: ", text)
    text = re.sub(r"</answer>|\\text\{|[*_`#${}]|^\s*[>-] ", "", text, flags=re.MULTILINE).strip()
    for start in [*reversed([match.end() for match in _STATED.finditer(text)]), 0]:
        if (index := _leading(text[start:].lstrip(" \"'"), options, is_stated=start > 0)) is not None:
            return index
    return None


def _leading(text: str, options: Sequence[str], *, is_stated: bool) -> int | None:
    match = _LETTER.match(text)
    index = (
        LETTERS.index((match[1] or match[2]).upper()) if match and (match[1] or match[2]).isascii() else len(options)
    )
    rest = text[match.end() :] if match else ""
    # An option may itself start like a letter, as "A man" or "B. B. King" do.
    line = plain(text.partition("\n")[0])
    named = [number for number, option in enumerate(options) if line and line == plain(option)]
    if len(named) == 1 and (index >= len(options) or plain(rest)):
        return named[0]
    if not match or index >= len(options) or _SECOND_LETTER.match(rest):
        return None
    if match[1] or not rest or re.match(r"[^\w ](?![a-z]\.)| [-(\u2013\u2014]| *\n", rest):
        return index
    # A bare letter before a word: "B because it rains" is a choice, "A man opens the door" is not.
    is_word = match[2] in "AI" or match[2].islower()
    follows_option = bool(plain(options[index])) and plain(rest).startswith(plain(options[index]))
    is_verdict = match[2].isupper() and re.match(
        r" (?:is|because|since|as)\b" if is_stated else r" (?:is|because)\b", rest
    )
    return index if not is_word or follows_option or is_verdict else None


def plain(text: str) -> str:
    text = re.sub(r"[*_`#${}]", "", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split()).strip(" .!\"'\u3002")
