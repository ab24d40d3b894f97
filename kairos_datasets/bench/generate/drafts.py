"""Asking a model for a question, and refusing what is unfit. Change ``PROMPT_VERSION`` with the wording."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import plain
from kairos_datasets.bench.generate.evidence import Evidence
from kairos_datasets.bench.generate.samplers import CAPABILITIES
from kairos_datasets.bench.orders import speaks_of_others
from kairos_datasets.bench.terms import stems
from kairos_datasets.corpus.views.timed_text import Line
from kairos_datasets.models import Prompt
from kairos_datasets.models.messages import Subject
from kairos_datasets.models.structured import TEXT, first_object, object_schema, section

PROMPT_VERSION = 2
DISTRACTORS = 3
_MOST_DISTRACTORS = 8
_SIX_TEXTS = {"type": "array", "items": TEXT, "minItems": 6, "maxItems": 6}
_SCHEMA = object_schema(question=TEXT, answer=TEXT, distractors=_SIX_TEXTS, reasoning=TEXT)
_NUMBER = r"(?:\d+(?:\.\d+)?|(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty)(?:-\w+)?)"
_TIMESTAMP = re.compile(
    r"\d ?(?:秒|分钟)|第[\d一二三四五六七八九十百]+(?:秒|分|帧)"
    r"|\d:\d\d|\btime ?stamp|\bt ?= ?\d|\b\d{1,3}(?:\.\d+)? ?s\b"
    rf"|\b{_NUMBER}(?:st|nd|rd|th)?[ -]?(?:sec(?:ond)?|min(?:ute)?)s?\b|\b(?:second|minute|frame|shot) #?\d",
    re.IGNORECASE,
)
_MENTION_OF_THE_PROMPT = re.compile(
    r"\b(?:the|these|this|given) (?:annotations?|descriptions?|evidence)\b|\bas described\b", re.I
)
_LETTERED = re.compile(r"^\(?[A-Ha-h][.):] +")
_FULL_STOP = re.compile(r"(?<!\.)[.\u3002]$")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n\u3002]")


class UnfitDraft(Exception):
    """Says why a reply makes no question."""


class Draft(NamedTuple):
    question: str
    answer: str
    distractors: list[str]
    """Three or more to choose from."""
    reasoning: str | None


def prompt_for(evidence: Evidence, max_tokens: int, subject: Subject) -> Prompt:
    namely = f', namely "{evidence.subject}"' if evidence.subject else ""
    source = "taken from the other parts of the video" if evidence.material else "made by changing or swapping details"
    return Prompt(
        _listed("Other parts of a video", evidence.material)
        + _listed("Just before or after the part to ask about", evidence.neighbours)
        + _listed("The part to ask about, in order", evidence.lines)
        + (f"That part lies {evidence.position}. " if evidence.position else "")
        + f"Write one question on {CAPABILITIES[evidence.capability]}{namely}. It is for someone who watches the "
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
        subject=subject,
    )


def _listed(title: str, lines: Iterable[Line]) -> str:
    # No times are shown, so none can be copied.
    return section(title, (f"{line.kind.capitalize()}: {line.text}" for line in lines))


def read_draft(reply: str, evidence: Evidence) -> Draft:
    """The draft in a reply, with only its usable distractors. Raises ``UnfitDraft`` if it makes no question."""
    fields = first_object(reply)
    question = _one_line(fields.get("question"))
    answer = _one_line(fields.get("answer"))
    distractors = _texts(fields.get("distractors"))
    if not question or not plain(answer) or len(distractors) < DISTRACTORS:
        raise UnfitDraft("malformed reply")
    if _TIMESTAMP.search(question):
        raise UnfitDraft("timestamp in the stem")
    if _MENTION_OF_THE_PROMPT.search(question):
        raise UnfitDraft("stem speaks of the annotations")

    answer, *distractors = _in_one_form(answer, distractors)
    if speaks_of_others(answer):
        raise UnfitDraft("option speaks of other options")
    distractors = _distinct(distractors, answer)
    if len(distractors) < DISTRACTORS:
        raise UnfitDraft("repeated options")
    true_sentences = [stems(sentence) for text in evidence.true_texts for sentence in _SENTENCE_END.split(text)]
    distractors = [option for option in distractors if not _is_stated(option, true_sentences)]
    if len(distractors) < DISTRACTORS:
        raise UnfitDraft("distractor is true of the evidence")
    asked = [stems(question)]
    if _is_stated(answer, asked) and not any(_is_stated(option, asked) for option in distractors):
        raise UnfitDraft("stem gives the answer away")
    return Draft(question, answer, distractors, _one_line(fields.get("reasoning")) or None)


def _one_line(value: object) -> str:
    return " ".join(str(value).split()) if type(value) in (str, int, float) else ""


def _texts(value: object) -> list[str]:
    if not isinstance(value, list):
        return []
    lines = [_one_line(each) for each in value[:_MOST_DISTRACTORS]]
    return [line for line in lines if line]


def _in_one_form(answer: str, distractors: Sequence[str]) -> list[str]:
    """A letter, a capital or a full stop that only the answer has would give it away."""
    options = [answer, *distractors]
    if all(_LETTERED.match(option) for option in distractors):
        options = [_LETTERED.sub("", option) for option in options]
    return [option[:1].upper() + _FULL_STOP.sub("", option[1:]) for option in options]


def _distinct(distractors: Sequence[str], answer: str) -> list[str]:
    """Those that stand alone and differ from the answer. Of several that say the same, the first is kept."""
    by_gist = {_gist(option): option for option in reversed(distractors) if not speaks_of_others(option)}
    by_gist.pop(_gist(answer), None)
    return list(by_gist.values())


def _gist(option: str) -> str:
    return re.sub(r"^(?:an?|the) ", "", plain(option))


def _is_stated(option: str, sentences: Sequence[list[str]]) -> bool:
    """Whether all its words stand close together in one sentence, in any order and with any endings."""
    wanted = set(stems(option))
    if not wanted:
        return False
    reach = len(wanted) + 2
    for sentence in sentences:
        if wanted <= set(sentence) and any(wanted <= set(sentence[at : at + reach]) for at in range(len(sentence))):
            return True
    return False
