"""Lettering a question's options, and reading which of them a reply chose.

The exported lmms-eval task runs a copy of this file, so it imports only the standard library and suits Python 3.10.
"""

import re
import string
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

LETTERS = string.ascii_uppercase
_LONGEST_REPLY = 20_000
_KEPT_AT_EACH_END = 2000

# The words that introduce a reply's answer.
_STATEMENT = re.compile(
    r"(?:\b(?:answer|antwort|réponse|respuesta|resposta|risposta|ответ"
    r"|(?:correct|right|best|final|closest|(?:most )?(?:likely|appropriate|accurate|suitable)) (?:option|choice|one)"
    r"|my (?:choice|pick|guess))\b|答案|正确选项|答え|정답)"
    r"[\"']?(?: (?:to|for|here)\b[^.:\n]{0,60}?)?"
    r"(?: ?(?:(?:is|(?:would|should|must) be|ist|est|es)\b(?: (?:most )?(?:likely|probably|clearly|therefore))?"
    r"|是|为|は|은) ?:?| ?[:=]| -| (?=(?-i:[A-Z])\.?$))\s*(?:I think )?"
    r"|\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with) |选择?"
    r"|\"(?:result|choice|option|prediction)\" ?: ?",
    re.IGNORECASE,
)
# Words before a statement which show that it is not the reply's own answer.
_ASIDE = re.compile(
    r"\b(?:(?:another|other|alternative|second|wrong|incorrect) (?:\w+ )?|(?:if(?! I\b)|unless|otherwise)\b[^.\n]*"
    r"|(?:may|might|could) (?:think|say|assume) (?:that )?(?:the )?)$",
    re.IGNORECASE,
)
_OPENING_LETTER = re.compile(
    r"(?:(?:option|choice) )?(?:[(\[](?P<enclosed>[a-z])[)\]]|[(\[]?(?P<bare>[a-z])(?![a-z0-9-]|'[a-z]))",
    re.IGNORECASE | re.ASCII,
)
_SECOND_LETTER = re.compile(
    r"[).]* ?(?:[,/&;:、→]|->|,? (?i:or|and)(?: maybe| possibly)?|(?=\(?[A-Z][.)]))"
    r" ?(?i:option )?\(?(?:[A-Z]\b(?! [a-z])|[B-H] (?=are\b))"
)
_PUNCTUATION = re.compile(r"[^\w ](?![a-z]\.)| [-(\u2013\u2014]| *\n")
_LINE_LETTER = re.compile(r"^[ \t]*(?:(?i:option) )?\(?([A-Z])[.):](?= )", re.MULTILINE)
_CLOSING_LETTER = re.compile(
    r"(?:^|\n|(?:(?:^|[.,!] |\n)(?i:so|therefore|thus|it is|it's|I would say|I think)|^Assistant:),? )"
    r"\(?([A-Z])\)?\.?\Z"
)
_MENTION = re.compile(
    r"\((?P<enclosed>[A-Z])\)|\b(?i:option|choice) (?P<named>[A-Z])\b|(?<![\w.'-])(?P<bare>[A-Z])[.):](?= |$)"
)
_APPROVAL = re.compile(
    r"\)? (?:(?:fits|matches) best|is (?:the )?(?:correct|right|best|answer|most (?:likely|accurate|appropriate)))\b"
    r"(?! (?:hand|arm|side|at|in|after|before|next|known)\b)"
)
_NEGATION = re.compile(r"n't\b|\b(?:not|neither|nor|if|whether|unless|or)\b", re.IGNORECASE)
_REJECTION_AFTER = re.compile(
    r"[).]?(?: (?:is|are|was|seems|can be|would be)(?: also| clearly)?|:| -) "
    r"(?:not|no|never|wrong|incorrect|false|unlikely|absent|ruled out|eliminated)\b"
    r"|[).]? (?:isn't|doesn't|does not|cannot|can't|(?:is|seems) (?:tempting|plausible|possible|close),? but)\b",
    re.IGNORECASE,
)
# Words by which a sentence may mention an option without choosing it.
_DOUBT = re.compile(
    r"n't\b|\b(?:not|no|never|none|neither|nor|cannot|unable|unclear|impossible|without|wrong|incorrect|rule[ds]? out"
    r"|eliminated?|excluded?|than|instead|unlike|if|whether|either|or|but|although|may|might|could)\b|\?",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[^A-Z][.!?])\s+|(?<=[.!?]\")\s+|\n+")
# Stands in a sentence for an option that it quotes.
_QUOTED = "\ufffc"
_PREDICATE = re.compile(rf"{_QUOTED}(?: direction| speed)?$|\b(?:is|are|was|were) {_QUOTED}")


class _Opening(NamedTuple):
    """The option that a text starts with."""

    choice: int | None
    is_hedged: bool = False
    """Whether it goes straight on to another option."""


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))


def plain(text: str) -> str:
    """A text without case, Markdown or closing punctuation, for comparing."""
    text = re.sub(r"[*_`#${}]", "", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split()).strip(" .!\"'\u3002")


def without_thoughts(reply: str) -> str:
    """What follows any ``<think>`` block. Of a very long reply, only the two ends are kept."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0]
    if len(text) > _LONGEST_REPLY:
        return f"{text[:_KEPT_AT_EACH_END]}\n{text[-_KEPT_AT_EACH_END:]}"
    return text


def parse_answer(reply: str | None, options: Sequence[str]) -> int | None:
    """Read which option a reply chose. A reply that is unclear chooses nothing; no letter is ever guessed.

    Thoughts in a ``<think>`` block and Markdown are ignored. The last statement such as ``Answer: B`` counts. Without
    one, the choice is an option that the reply calls right, opens or ends with, or is alone in mentioning.

    Args:
        reply: A model's whole reply.
        options: The options in the order that they were shown, without their letters.

    Returns:
        The index of the option, or None.
    """
    text = _cleaned(reply or "")
    for statement in reversed(list(_STATEMENT.finditer(text))):
        if _ASIDE.search(text, max(0, statement.start() - 200), statement.start()):
            continue
        opening = _opening(text[statement.end() :], options, is_stated=True)
        if opening.choice is not None or opening.is_hedged:
            is_contradicted = _concluded(text[statement.end() :], options) - {opening.choice}
            return None if is_contradicted else opening.choice

    opening = _opening(text, options, is_stated=False)
    candidates = {opening.choice, *_concluded(text, options)} - {None}
    if not candidates and not opening.is_hedged:
        candidates = {*_mentioned_by_letter(text, options)} or {*_mentioned_by_text(text, options)}
    return candidates.pop() if len(candidates) == 1 else None


def _cleaned(reply: str) -> str:
    text = unicodedata.normalize("NFKC", without_thoughts(reply)).replace("\u2019", "'")
    text = re.sub(r"\\boxed\{|<answer>|<\|begin_of_box\|>", " Answer: ", text)
    text = re.sub(r"</answer>|</?s>|<\|\w+\|>|<end_of_\w+>|\\text(?:bf)?\{", "", text)
    # A bold letter is marked as surely as one in brackets.
    text = re.sub(r"\*\*([A-Z])\*\*", r"(\1)", text)
    text = re.sub(r"^\[(['\"])(.*)\1\]$", r"\2", text)
    text = re.sub(r"[*_`#${}]|^[ \t]*[>-] ", "", text, flags=re.MULTILINE)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def _index(letter: str, options: Sequence[str]) -> int | None:
    index = LETTERS.index(letter.upper())
    return index if index < len(options) else None


def _opening(text: str, options: Sequence[str], *, is_stated: bool) -> _Opening:
    text = text.lstrip(" \"'")
    first_line, _, later_lines = text.partition("\n")
    match = _OPENING_LETTER.match(text)
    index = _index(match["enclosed"] or match["bare"], options) if match else None
    rest = text[match.end() :] if match else ""

    # An option may itself start like a letter, as "A man" and "B. B. King" do.
    spelled_out = [number for number, option in enumerate(options) if plain(option) == plain(first_line) != ""]
    is_lone_letter = index is not None and not plain(rest.partition("\n")[0]).strip(")")
    if len(spelled_out) == 1 and not is_lone_letter:
        return _Opening(spelled_out[0])
    if match is None or index is None:
        return _Opening(None)
    if _SECOND_LETTER.match(_after_option(rest, options[index])):
        return _Opening(None, is_hedged=True)
    if match["bare"] and _is_word(match["bare"], rest, options, is_stated=is_stated):
        return _Opening(None)
    if _is_rejected(rest, options[index]):
        return _Opening(None)
    if not is_lone_letter and _opens_a_list(index, later_lines, options, is_stated=is_stated):
        return _Opening(None, is_hedged=True)
    return _Opening(index)


def _is_word(letter: str, rest: str, options: Sequence[str], *, is_stated: bool) -> bool:
    """Tells "B because it rains", which is a choice, from "A man opens the door" and "C is washing up"."""
    if not rest or _PUNCTUATION.match(rest):
        return False
    option = plain(options[LETTERS.index(letter.upper())])
    if option and plain(rest).startswith(option):
        return False
    if letter.islower():
        return True
    if _APPROVAL.match(rest) or re.match(r" (?:because|since|as)\b" if is_stated else r" because\b", rest):
        return False
    # EgoSchema calls the person who wears the camera C.
    is_in_options = any(letter.lower() in plain(each).split() for each in options)
    return letter in "AI" or is_in_options


def _after_option(rest: str, option: str) -> str:
    """What follows a letter, without the option's own text if it comes next."""
    own_text = " ".join(option.split()).rstrip(".")
    # Compiling a pattern takes longer than all else, and most replies are too short to need one.
    if not own_text or len(rest) < len(own_text):
        return rest
    match = re.match(rf"[).:]? ?{re.escape(own_text)}(?!\w)", rest, re.IGNORECASE)
    return rest[match.end() :] if match else rest


def _is_rejected(rest: str, option: str) -> bool:
    """Whether what follows a letter says that it is wrong."""
    return bool(_REJECTION_AFTER.match(_after_option(rest, option)))


def _opens_a_list(index: int, later_lines: str, options: Sequence[str], *, is_stated: bool) -> bool:
    """Whether an opening option is only the first of several that the reply copies or goes through."""
    later_lines = later_lines.lstrip()
    listed = []
    rivals = []
    for match in _LINE_LETTER.finditer(later_lines):
        other = _index(match[1], options)
        if other is None:
            continue
        listed.append(other)
        line = later_lines[match.end(1) :].partition("\n")[0]
        if other != index and not _DOUBT.search(_after_option(line, options[other])):
            rivals.append(match)
    is_listed_again = index in listed and listed[0] == 0
    if not rivals or is_listed_again:
        return False
    return rivals[0].start() == 0 or (index == 0 and not is_stated)


def _concluded(text: str, options: Sequence[str]) -> set[int | None]:
    """The options that it calls right, and a letter that it ends on, as in "So B." or on a line of its own."""
    closing = _CLOSING_LETTER.search(text)
    closing_index = _index(closing[1], options) if closing else None
    return {closing_index, *_approved(text, options)} - {None}


def _approved(text: str, options: Sequence[str]) -> list[int]:
    """The options of which it says "B is correct" or "B fits best"."""
    approved = []
    for match in re.finditer(r"(?<![\w'-])[A-Z]\b", text):
        index = _index(match[0], options)
        if index is None or not _APPROVAL.match(_after_option(text[match.end() :], options[index])):
            continue
        clause = re.split(r"[.,;:\n]", text[max(0, match.start() - 200) : match.start()])[-1]
        if not _NEGATION.search(clause):
            approved.append(index)
    return approved


def _mentioned_by_letter(text: str, options: Sequence[str]) -> list[int]:
    """The options that it names by letter in a sentence that casts no doubt on them."""
    mentioned = []
    for sentence in _SENTENCE_END.split(text):
        for match in _MENTION.finditer(sentence):
            group = str(match.lastgroup)
            index = _index(match[group], options)
            if index is None:
                continue
            before = sentence[: match.start()]
            rest = sentence[match.end(group) :]
            after = _after_option(rest, options[index])
            # In "It is rich in vitamin C." the letter is no option.
            is_marked = group != "bare" or after != rest or before.endswith((" is ", " be ", "'s ", ": "))
            if is_marked and not _DOUBT.search(f"{before} {after}"):
                mentioned.append(index)
    return mentioned


def _mentioned_by_text(text: str, options: Sequence[str]) -> list[int]:
    """The options whose whole text it asserts. Empty unless its first sentence asserts one."""
    sentences = [_gist(sentence) for sentence in _SENTENCE_END.split(text)]
    gists = [_gist(option) for option in options]
    mentioned: list[int] = []
    for sentence in sentences:
        quoted = []
        # The longest go first, since one option may be part of another.
        for gist in sorted(set(gists) - {""}, key=len, reverse=True):
            pattern = rf"(?<![\w.-])(?<!counter )(?<!anti ){re.escape(gist)}(?![\w-]|\.\d)"
            sentence, count = re.subn(pattern, _QUOTED, sentence)
            if count:
                quoted.append(gist)
        if _DOUBT.search(sentence):
            quoted = []
        # A single word turns up by chance, so it must be what the first sentence comes down to.
        if len(quoted) == 1 and " " not in quoted[0] and (mentioned or not _PREDICATE.search(sentence)):
            quoted = []
        mentioned += [index for index, gist in enumerate(gists) if gist in quoted]
        if not mentioned:
            return []
    return mentioned


def _gist(text: str) -> str:
    """Without the small words in which a quotation often differs."""
    return re.sub(r"\b(?:an?|the|his|her|its|their) ", "", plain(text).replace('"', ""))
