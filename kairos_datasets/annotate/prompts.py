"""What the models are asked, and how their replies are read. Change ``PROMPT_VERSION`` with the wording."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from kairos_datasets.models.structured import TEXT, first_object, object_schema, section
from kairos_datasets.schema.records import TECHNIQUES, EntityType

_NO_CHANGE = re.compile(
    r"\W*(no (visible |significant |noticeable )?changes?|nothing( has)? changed|unchanged|none|无变化|没有变化)?\W*",
    re.I,
)
_DELTA = (
    "The second frame comes one second after the first. In a sentence or two, say only what has changed, "
    "using the same names for things as above. If nothing has, reply: NO CHANGE"
)
CAPTION = "Describe this picture in detail."
# For a model that rambles, or that refuses to recite what is written on screen.
BRIEF_CAPTION = "Describe this picture in one short sentence, without quoting any text."
AMBIENT = (
    "In one or two sentences, describe the music, noises and setting that can be heard. Do not repeat what is said."
)


_ENTITY = object_schema(label=TEXT, type=TEXT | {"enum": list(get_args(EntityType))}, visual_details=TEXT, phrase=TEXT)
REFERENCE_SCHEMA = object_schema(description=TEXT, entities={"type": "array", "items": _ENTITY})
TRANSITION_SCHEMA = object_schema(technique=TEXT | {"enum": list(TECHNIQUES)}, purpose=TEXT, contrast=TEXT)


def reference(
    entities: Sequence[dict[str, Any]], shots: Sequence[str], speech: Sequence[str], sounds: Sequence[str]
) -> str:
    known = (
        entity["label"] + (f": {entity['visual_details'][:100]}" if entity["visual_details"] else "")
        for entity in entities
    )
    return (
        section("Earlier shots of this video, oldest first", shots)
        + section("Entities seen so far", known)
        + section("Speech since the last description", speech)
        + section("Other sound", sounds)
        + "Describe this video frame so that it can be understood without the picture: the layout, each person and "
        "thing with its appearance and position, what they are doing, and any text on screen, word for word. "
        "State only what can be seen or is given above.\n"
        'Reply with one JSON object. "description" is that text. "entities" is a list with an object for each distinct '
        'entity in the frame: "label" (a short noun phrase; if it was seen before, exactly its earlier label), '
        f'"type" (one of {", ".join(get_args(EntityType))}), "visual_details" (what tells it apart) and '
        '"phrase" (the words of your description that mention it).'
    )


def delta(earlier: Sequence[str], speech: Sequence[str]) -> str:
    return section("This shot so far", earlier) + section("Spoken now", speech) + _DELTA


def transition(before: str, after: str) -> str:
    return (
        section("The first frame ends this shot", [before])
        + section("The second frame opens this one", [after])
        + f'Reply with one JSON object on the change of shot: "technique" (one of {", ".join(TECHNIQUES)}), '
        '"purpose" (a sentence on what the change does for the viewer) and '
        '"contrast" (a sentence on how the shots differ).'
    )


DIFFERENCE = "In one sentence, say how the second picture differs from the first."


def read_delta(reply: str) -> tuple[str] | None:
    """None if the reply only repeats the request, as small models do."""
    if _NO_CHANGE.fullmatch(reply):
        return ("",)
    return None if reply[:40] in _DELTA else (reply,)


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def read_reference(reply: str) -> tuple[str, list[dict[str, Any]]] | None:
    found = first_object(reply)
    if not _text(found.get("description")) or not isinstance(found.get("entities"), list):
        return None
    entities = [
        {name: _text(entity.get(name)) for name in ("label", "visual_details", "phrase")}
        | {"type": kind if (kind := _text(entity.get("type")).lower()) in get_args(EntityType) else None}
        for entity in found["entities"]
        if isinstance(entity, dict)
    ]
    return _text(found["description"]), entities


def read_transition(reply: str) -> tuple[str, str | None] | None:
    found = first_object(reply)
    text, technique = (
        f"{_text(found.get('purpose'))} {_text(found.get('contrast'))}".strip(),
        _text(found.get("technique")).lower(),
    )
    return (text, technique if technique in TECHNIQUES else None) if text else None
