"""Asking a model for a question, and refusing what is unfit. Change ``PROMPT_VERSION`` with the wording."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import plain
from kairos_datasets.bench.generate.samplers import CAPABILITIES, Evidence
from kairos_datasets.bench.orders import speaks_of_others
from kairos_datasets.bench.terms import stems
from kairos_datasets.corpus.views.timed_text import Line
from kairos_datasets.models import Prompt
from kairos_datasets.models.structured import TEXT, first_object, object_schema, section

PROMPT_VERSION = 1
DISTRACTORS = 3
_MOST_DISTRACTORS = 8
_SIX = {"type": "array", "items": TEXT, "minItems": 6, "maxItems": 6}
_SCHEMA = object_schema(question=TEXT, answer=TEXT, distractors=_SIX, reasoning=TEXT)
_NUMBER = r"(?:\d+(?:\.\d+)?|(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty)(?:-\w+)?)"
_TIMESTAMP = re.compile(
    r"\d ?(?:秒|分钟)|第[\d一二三四五六七八九十百]+(?:秒|分|帧)"
    r"|\d:\d\d|\btime ?stamp|\bt ?= ?\d|\b\d{1,3}(?:\.\d+)? ?s\b"
    rf"|\b{_NUMBER}(?:st|nd|rd|th)?[ -]?(?:sec(?:ond)?|min(?:ute)?)s?\b|\b(?:second|minute|frame|shot) #?\d",
    re.IGNORECASE,
)
_OF_THE_PROMPT = re.compile(
    r"\b(?:the|these|this|given) (?:annotations?|descriptions?|evidence)\b|\bas described\b", re.I
)
_LETTERED = re.compile(r"^\(?[A-Ha-h][.):] +")


class Unfit(Exception):
    """Says why a reply makes no question."""


class Draft(NamedTuple):
    question: str
    answer: str
    distractors: list[str]
    """Three or more to choose from."""
    reasoning: str | None


def prompt_for(evidence: Evidence, max_tokens: int) -> Prompt:
    # No times are shown, so none can be copied.
    def listed(title: str, lines: Iterable[Line]) -> str:
        return section(title, (f"{line.kind.capitalize()}: {line.text}" for line in lines))

    subject = f', namely "{evidence.subject}"' if evidence.subject else ""
    source = "taken from the other parts of the video" if evidence.material else "made by changing or swapping details"
    return Prompt(
        listed("Other parts of a video", evidence.material)
        + listed("Just before or after the part to ask about", evidence.neighbours)
        + listed("The part to ask about, in order", evidence.lines)
        + f"Write one question on {CAPABILITIES[evidence.capability]}{subject}. It is for someone who watches the "
        "whole video and has not read this text, and it must be impossible to answer without watching. Say which "
        "moment you mean by what is seen or heard then, never by a time or a number, and do not give the answer away. "
        "The question must also make sense without options.\n"
        'Reply with one JSON object. "question" is the question. "answer" is its answer in a short phrase, which the '
        f'part to ask about must prove. "distractors" is a list of six different wrong answers, {source}: each as '
        "specific and plausible as the answer, in the same form, three a little longer than it and three a little "
        'shorter, and none true of any moment in the part to ask about. "reasoning" says in one or two sentences what '
        "in the video shows the answer.",
        max_tokens,
        schema=_SCHEMA,
    )


def read_draft(reply: str, evidence: Evidence) -> Draft:
    found = first_object(reply)
    question, answer, offered = _text(found.get("question")), _text(found.get("answer")), found.get("distractors")
    offered = list(filter(None, map(_text, offered[:_MOST_DISTRACTORS]))) if isinstance(offered, list) else []
    if not question or not plain(answer) or len(offered) < DISTRACTORS:
        raise Unfit("malformed reply")
    if _TIMESTAMP.search(question):
        raise Unfit("timestamp in the stem")
    if _OF_THE_PROMPT.search(question):
        raise Unfit("stem speaks of the annotations")
    if all(map(_LETTERED.match, offered)):
        answer, *offered = (_LETTERED.sub("", option) for option in (answer, *offered))
    # A full stop or a capital that only the answer has would give it away.
    answer, *offered = (
        option[:1].upper() + re.sub(r"(?<!\.)[.\u3002]$", "", option[1:]) for option in (answer, *offered)
    )
    if speaks_of_others(answer):
        raise Unfit("option speaks of other options")
    distinct = {_gist(option): option for option in reversed(offered) if not speaks_of_others(option)}
    distinct.pop(_gist(answer), None)
    if len(distinct) < DISTRACTORS:
        raise Unfit("repeated options")
    sentences = [stems(part) for text in evidence.window for part in re.split(r"[.!?]\s|[\n\u3002]", text)]
    false = [option for option in distinct.values() if not _is_stated(option, sentences)]
    if len(false) < DISTRACTORS:
        raise Unfit("distractor is true of the evidence")
    if _is_stated(answer, [stems(question)]) and not any(_is_stated(option, [stems(question)]) for option in false):
        raise Unfit("stem gives the answer away")
    return Draft(question, answer, false, _text(found.get("reasoning")) or None)


def _text(value: object) -> str:
    return " ".join(str(value).split()) if type(value) in (str, int, float) else ""


def _gist(option: str) -> str:
    return re.sub(r"^(?:an?|the) ", "", plain(option))


def _is_stated(option: str, sentences: Sequence[list[str]]) -> bool:
    """Whether all its words stand close together in one sentence, in any order and with any endings."""
    wanted = set(stems(option))
    reach = len(wanted) + 2
    return bool(wanted) and any(
        wanted <= set(sentence[first : first + reach])
        for sentence in sentences
        if wanted <= set(sentence)
        for first in range(len(sentence))
    )
