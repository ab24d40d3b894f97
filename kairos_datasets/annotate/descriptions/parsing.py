"""Reading the model's replies. Each function gives None for a reply that is malformed."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from kairos_datasets.annotate.descriptions.bank import Mention
from kairos_datasets.annotate.descriptions.prompts import DELTA_REQUEST, ENTITY_TYPES
from kairos_datasets.models.structured import first_object
from kairos_datasets.schema.records import TECHNIQUES, Technique

_NO_CHANGE = re.compile(
    r"\W*(no (visible |significant |noticeable )?changes?|nothing( has)? changed|unchanged|none|无变化|没有变化)?\W*",
    re.IGNORECASE,
)
_CHARACTERS_THAT_SHOW_AN_ECHO = 40


class Reference(NamedTuple):
    description: str
    mentions: Sequence[Mention] = ()


class Transition(NamedTuple):
    text: str
    technique: Technique | None = None


def parse_reference(reply: str) -> Reference | None:
    fields = first_object(reply)
    description = _text(fields, "description")
    entities = fields.get("entities")
    if not description or not isinstance(entities, list):
        return None
    return Reference(description, [_mention(entity) for entity in entities if isinstance(entity, dict)])


def parse_delta(reply: str) -> str | None:
    """What changed, which is empty if nothing did."""
    if _NO_CHANGE.fullmatch(reply):
        return ""
    # Small models often only repeat the request.
    if reply[:_CHARACTERS_THAT_SHOW_AN_ECHO] in DELTA_REQUEST:
        return None
    return reply


def parse_transition(reply: str) -> Transition | None:
    fields = first_object(reply)
    text = f"{_text(fields, 'purpose')} {_text(fields, 'contrast')}".strip()
    if not text:
        return None
    return Transition(text, _choice(fields, "technique", TECHNIQUES))


def _mention(fields: dict[str, Any]) -> Mention:
    return Mention(
        label=_text(fields, "label"),
        type=_choice(fields, "type", ENTITY_TYPES),
        visual_details=_text(fields, "visual_details") or None,
        phrase=_text(fields, "phrase") or None,
    )


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value.strip() if isinstance(value, str) else ""


def _choice[T](fields: dict[str, Any], name: str, choices: Sequence[T]) -> T | None:
    given = _text(fields, name).lower()
    return next((choice for choice in choices if choice == given), None)
