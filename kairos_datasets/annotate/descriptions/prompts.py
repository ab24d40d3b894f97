"""What the vision-language model is asked. Raise ``calls.PROMPT_VERSION`` with any change of wording.

A server can reuse its work on the beginning that two requests share. So each starts with its fixed instructions, goes
on with lists that only grow at their end, and leaves what is new for last.
"""

from collections.abc import Mapping, Sequence
from typing import get_args

from kairos_datasets.annotate.changes import Region
from kairos_datasets.annotate.descriptions.bank import KnownEntity
from kairos_datasets.models.structured import TEXT, object_schema, section
from kairos_datasets.schema.records import TECHNIQUES, EntityType

ENTITY_TYPES = get_args(EntityType)
_LONGEST_DETAILS = 100

_ENTITY_FIELDS = (
    '"id" (its number if it is a known entity, however you would word it now; 0 if it is another one, even of the same '
    f'kind), "label" (a short noun phrase), "type" (one of {", ".join(ENTITY_TYPES)}), "visual_details" (what tells it '
    'apart) and "phrase" (the words of the description that mention it).\n\n'
)
REFERENCE = (
    "Describe a video frame so that it can be understood without the picture: the layout, each person and thing with "
    "its appearance and position, what they are doing, and any text on screen, word for word. State only what can be "
    'seen or is given here.\nReply with one JSON object. "description" is that text. "entities" is a list with an '
    f"object for each distinct entity in the frame: {_ENTITY_FIELDS}"
)
REFERENCE_REQUEST = "Describe this frame, as that JSON object."
NEWCOMERS = (
    'Identify what has just come into view in a video. Reply with one JSON object. "entities" is a list with an object '
    f"for each newcomer: {_ENTITY_FIELDS}"
)
DELTA = (
    "Say what changes in a video, in a sentence or two, with the names used below. If nothing does, say NO CHANGE. "
    "If a person, animal or thing that matters comes into view, add ENTERS: and a short name for it.\n\n"
)
TRANSITION = (
    f'Reply with one JSON object on a change of shot: "technique" (one of {", ".join(TECHNIQUES)}), "purpose" (a '
    'sentence on what the change does for the viewer) and "contrast" (a sentence on how the shots differ).\n\n'
)
# The next three are for a model that cannot follow the full requests.
CAPTION = "Describe this picture in detail."
# This one also suits a model that rambles, or that refuses to recite what is written on screen.
BRIEF_CAPTION = "Describe this picture in one short sentence, without quoting any text."
DIFFERENCE = "In one sentence, say how the second picture differs from the first."

_ENTITY_SCHEMA = object_schema(
    id={"type": "integer"}, label=TEXT, type=TEXT | {"enum": list(ENTITY_TYPES)}, visual_details=TEXT, phrase=TEXT
)
_ENTITIES_SCHEMA = {"type": "array", "items": _ENTITY_SCHEMA}
REFERENCE_SCHEMA = object_schema(description=TEXT, entities=_ENTITIES_SCHEMA)
NEWCOMERS_SCHEMA = object_schema(entities=_ENTITIES_SCHEMA)
TRANSITION_SCHEMA = object_schema(technique=TEXT | {"enum": list(TECHNIQUES)}, purpose=TEXT, contrast=TEXT)


def first_shown(total: int, wanted: int) -> int:
    """Where the last ``wanted`` or more of ``total`` lines start. It moves in strides, as each move voids the cache."""
    stride = max(1, wanted // 4)
    return max(0, total - wanted) // stride * stride


def video_so_far(openings: Sequence[str], entities: Sequence[KnownEntity], shots_wanted: int) -> list[str]:
    """A text for each recent shot, with the entities that it brought. Older entities come before them all."""
    first = first_shown(len(openings), shots_wanted)
    texts = [known_entities([entity for entity in entities if entity.shot_number < first])]
    for number in range(first, len(openings)):
        own_entities = [entity for entity in entities if entity.shot_number == number]
        texts.append(section("An earlier shot", [openings[number]]) + known_entities(own_entities))
    return [text for text in texts if text]


def known_entities(entities: Sequence[KnownEntity]) -> str:
    return section("Known entities", map(_entity_line, entities))


def entity_lines(entities: Sequence[KnownEntity]) -> list[str]:
    """The same as a text for each line, so that one more entity leaves the earlier texts as they are."""
    return known_entities(entities).splitlines(keepends=True)[:-1]


def _entity_line(entity: KnownEntity) -> str:
    kind = f" ({entity.type})" if entity.type else ""
    details = f": {entity.visual_details[:_LONGEST_DETAILS]}" if entity.visual_details else ""
    return f"{entity.number}. {entity.label}{kind}{details}"


def reference_request(*, speech: Sequence[str], sounds: Sequence[str]) -> str:
    return section("Spoken now", speech) + section("Other sound", sounds) + REFERENCE_REQUEST


def newcomers_request(*, description: str, names: str) -> str:
    return section("Description", [description]) + section("Newcomers", [names]) + "Identify them, as that JSON object."


def shot_opening(reference: str) -> str:
    return DELTA + section("How this shot began", [reference]).rstrip() + "\n"


def earlier_delta(text: str) -> str:
    return f"Then: {' '.join(text.split())}\n"


def frame_title(second: int) -> str:
    return f"Frame at {second} s:"


def close_up_title(region: Region, size: tuple[int, int]) -> str:
    width, height = size
    across = f"{region.left / width:.0%}-{region.right / width:.0%}"
    down = f"{region.top / height:.0%}-{region.bottom / height:.0%}"
    return f"Since that frame, only the part {across} across and {down} down has changed. Here it is, under each time:"


def delta_request(last_described: int, speech_by_second: Mapping[int, Sequence[str]]) -> str:
    if len(speech_by_second) == 1:
        ((second, speech),) = speech_by_second.items()
        return section("Spoken now", speech) + f"What has changed from {last_described} s to {second} s?"
    spoken = "".join(section(f"Spoken at {second} s", speech) for second, speech in speech_by_second.items())
    lines = ", ".join(f'"{second} s:"' for second in speech_by_second)
    return f"{spoken}What has changed at each time since the one before? Write a line for each, starting {lines}."


def transition_request(*, before: str, after: str, technique: str | None) -> str:
    return (
        section("The first frame ends this shot", [before])
        + section("The second frame opens this one", [after])
        + (f"Between them lies a {technique}. " if technique else "")
        + "Describe the change, as that JSON object."
    )
