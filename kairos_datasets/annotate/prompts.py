"""What the models are asked, and how their replies are read. Change ``PROMPT_VERSION`` with the wording."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from kairos_datasets.schema.records import EntityType

TECHNIQUES = ("cut", "fade", "dissolve", "wipe")
_TEXT = {"type": "string"}
_NO_CHANGE = re.compile(
    r"\W*(no (visible |significant |noticeable )?changes?|nothing( has)? changed|unchanged|none|无变化|没有变化)?\W*",
    re.I,
)
_DELTA = (
    "The second frame comes one second after the first. In a sentence or two, say only what has changed, "
    "using the same names for things as above. If nothing has, reply: NO CHANGE"
)
CAPTION = "Describe this picture in detail."
AMBIENT = (
    "In one or two sentences, describe the music, noises and setting that can be heard. Do not repeat what is said."
)


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_ENTITY = _object(label=_TEXT, type=_TEXT | {"enum": list(get_args(EntityType))}, visual_details=_TEXT, phrase=_TEXT)
REFERENCE_SCHEMA = _object(description=_TEXT, entities={"type": "array", "items": _ENTITY})
TRANSITION_SCHEMA = _object(technique=_TEXT | {"enum": list(TECHNIQUES)}, purpose=_TEXT, contrast=_TEXT)


def _section(title: str, lines: Iterable[str]) -> str:
    listed = "".join(f"- {' '.join(line.split())}\n" for line in lines)
    return f"{title}:\n{listed}\n" if listed else ""


def reference(
    entities: Sequence[dict[str, Any]], shots: Sequence[str], speech: Sequence[str], sounds: Sequence[str]
) -> str:
    known = (
        entity["label"] + (f": {entity['visual_details'][:100]}" if entity["visual_details"] else "")
        for entity in entities
    )
    return (
        _section("Earlier shots of this video, oldest first", shots)
        + _section("Entities seen so far", known)
        + _section("Speech since the last description", speech)
        + _section("Other sound", sounds)
        + "Describe this video frame so that it can be understood without the picture: the layout, each person and "
        "thing with its appearance and position, what they are doing, and any text on screen, word for word. "
        "State only what can be seen or is given above.\n"
        'Reply with one JSON object. "description" is that text. "entities" is a list with an object for each distinct '
        'entity in the frame: "label" (a short noun phrase; if it was seen before, exactly its earlier label), '
        f'"type" (one of {", ".join(get_args(EntityType))}), "visual_details" (what tells it apart) and '
        '"phrase" (the words of your description that mention it).'
    )


def delta(earlier: Sequence[str], speech: Sequence[str]) -> str:
    return _section("This shot so far", earlier) + _section("Spoken now", speech) + _DELTA


def transition(before: str, after: str) -> str:
    return (
        _section("The first frame ends this shot", [before])
        + _section("The second frame opens this one", [after])
        + f'Reply with one JSON object on the change of shot: "technique" (one of {", ".join(TECHNIQUES)}), '
        '"purpose" (a sentence on what the change does for the viewer) and '
        '"contrast" (a sentence on how the shots differ).'
    )


DIFFERENCE = "In one sentence, say how the second picture differs from the first."


def plain(reply: str) -> str:
    return reply.rpartition("</think>")[2].strip()


def read_delta(reply: str) -> tuple[str] | None:
    """None if the reply only repeats the request, as small models do."""
    if _NO_CHANGE.fullmatch(text := plain(reply)):
        return ("",)
    return None if text[:40] in _DELTA else (text,)


def whole_sentences(cut_short: str) -> str:
    return match[0] if (match := re.match(r"(?s).*(?:[.!?](?=\s|$)|[\u3002\uff01\uff1f])", cut_short)) else cut_short


def _json(reply: str) -> dict[str, Any]:
    """The first object, whatever fence or talk surrounds it."""
    try:
        found: dict[str, Any] = json.JSONDecoder().raw_decode(text := plain(reply), text.index("{"))[0]
        json.dumps(found, ensure_ascii=False).encode()  # Half a surrogate pair could not be stored.
    except (ValueError, RecursionError):
        return {}
    return found


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def read_reference(reply: str) -> tuple[str, list[dict[str, Any]]] | None:
    found = _json(reply)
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
    found = _json(reply)
    text, technique = (
        f"{_text(found.get('purpose'))} {_text(found.get('contrast'))}".strip(),
        _text(found.get("technique")).lower(),
    )
    return (text, technique if technique in TECHNIQUES else None) if text else None
