"""Reading the model's replies. Each function gives None for a reply that is malformed."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from kairos_datasets.annotate.descriptions.bank import Mention
from kairos_datasets.annotate.descriptions.prompts import DELTA, ENTITY_TYPES, TRANSITION
from kairos_datasets.models.structured import first_object
from kairos_datasets.schema.records import TECHNIQUES, Technique

_NO_CHANGE = re.compile(
    r"\W*(no (visible |significant |noticeable )?changes?|nothing( has)? changed|unchanged|none|nothing|nobody|n/a|"
    r"无变化|没有变化)?\W*",
    re.IGNORECASE,
)
_CHARACTERS_THAT_SHOW_AN_ECHO = 40
_ENTERS = re.compile(r"[*(\[]*\bENTERS\b\**:?|(?:^|(?<=[.\n]))\s*(?i:enters):")
_TIME = re.compile(r"^[^\w\n]*(?:(?i:at|second) )?(\d+) ?(?:s|sec|seconds?)?\**:(?!\d\d)[*\"]*", re.MULTILINE)


class Reference(NamedTuple):
    description: str
    mentions: Sequence[Mention] = ()


class Delta(NamedTuple):
    text: str
    """Empty if nothing changed."""
    newcomers: str = ""
    """The names of whatever has come into view."""


class Transition(NamedTuple):
    text: str
    technique: Technique | None = None


def parse_reference(reply: str) -> Reference | None:
    fields = first_object(reply)
    description = _text(fields, "description")
    mentions = parse_mentions(reply)
    if not description or mentions is None:
        return None
    return Reference(description, mentions)


def parse_mentions(reply: str) -> list[Mention] | None:
    entities = first_object(reply).get("entities")
    if not isinstance(entities, list):
        return None
    return [_mention(entity) for entity in entities if isinstance(entity, dict)]


def parse_deltas(seconds: Sequence[int], reply: str) -> list[Delta] | None:
    """One for each second. Several must each be on a line that starts with its second."""
    # Small models often only repeat the request.
    if len(reply) > len("NO CHANGE.") and reply[:_CHARACTERS_THAT_SHOW_AN_ECHO] in DELTA:
        return None
    if reply.startswith("What has changed"):
        return None
    _, *pieces = _TIME.split(reply)
    text_by_second = {int(second): text for second, text in itertools.batched(pieces, 2, strict=True)}
    if len(seconds) == 1:
        return [_delta(text_by_second.get(seconds[0], reply))]
    if not text_by_second.keys() >= set(seconds):
        return None
    return [_delta(text_by_second[second]) for second in seconds]


def _delta(reply: str) -> Delta:
    text, *names = (piece.strip() for piece in _ENTERS.split(reply))
    newcomers = "; ".join(name.strip("*.)] ") for name in names if not _NO_CHANGE.fullmatch(name))
    if _NO_CHANGE.fullmatch(text):
        text = f"Now in view: {newcomers}." if newcomers else ""
    return Delta(text, newcomers)


def parse_transition(reply: str) -> Transition | None:
    fields = first_object(reply)
    sentences = [_text(fields, name) for name in ("purpose", "contrast")]
    # Small models may fill a field with what they were told of it.
    text = " ".join(sentence for sentence in sentences if sentence not in TRANSITION)
    if not text:
        return None
    return Transition(text, _choice(fields, "technique", TECHNIQUES))


def _mention(fields: dict[str, Any]) -> Mention:
    return Mention(
        label=_text(fields, "label"),
        type=_choice(fields, "type", ENTITY_TYPES),
        visual_details=_text(fields, "visual_details") or None,
        phrase=_text(fields, "phrase") or None,
        number=_number(fields),
    )


def _number(fields: dict[str, Any]) -> int | None:
    given = str(fields.get("id"))
    return int(given) if re.fullmatch(r"[0-9]{1,6}", given) else None


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value.strip() if isinstance(value, str) else ""


def _choice[T](fields: dict[str, Any], name: str, choices: Sequence[T]) -> T | None:
    given = _text(fields, name).lower()
    return next((choice for choice in choices if choice == given), None)
