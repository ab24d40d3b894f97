"""What the vision-language model is asked. Raise ``calls.PROMPT_VERSION`` with any change of wording."""

from collections.abc import Sequence
from typing import get_args

from kairos_datasets.annotate.descriptions.bank import KnownEntity
from kairos_datasets.models.structured import TEXT, object_schema, section
from kairos_datasets.schema.records import TECHNIQUES, EntityType

ENTITY_TYPES = get_args(EntityType)
_LONGEST_DETAILS = 100

DELTA_REQUEST = (
    "The second frame comes one second after the first. In a sentence or two, say only what has changed, "
    "using the same names for things as above. If nothing has, reply: NO CHANGE"
)
# The next three are for a model that cannot follow the full requests.
CAPTION = "Describe this picture in detail."
# This one also suits a model that rambles, or that refuses to recite what is written on screen.
BRIEF_CAPTION = "Describe this picture in one short sentence, without quoting any text."
DIFFERENCE = "In one sentence, say how the second picture differs from the first."

_ENTITY_SCHEMA = object_schema(label=TEXT, type=TEXT | {"enum": list(ENTITY_TYPES)}, visual_details=TEXT, phrase=TEXT)
REFERENCE_SCHEMA = object_schema(description=TEXT, entities={"type": "array", "items": _ENTITY_SCHEMA})
TRANSITION_SCHEMA = object_schema(technique=TEXT | {"enum": list(TECHNIQUES)}, purpose=TEXT, contrast=TEXT)


def reference(
    *, entities: Sequence[KnownEntity], earlier_shots: Sequence[str], speech: Sequence[str], sounds: Sequence[str]
) -> str:
    return (
        section("Earlier shots of this video, oldest first", earlier_shots)
        + section("Entities seen so far", [_entity_line(entity) for entity in entities])
        + section("Speech since the last description", speech)
        + section("Other sound", sounds)
        + "Describe this video frame so that it can be understood without the picture: the layout, each person and "
        "thing with its appearance and position, what they are doing, and any text on screen, word for word. "
        "State only what can be seen or is given above.\n"
        'Reply with one JSON object. "description" is that text. "entities" is a list with an object for each distinct '
        'entity in the frame: "label" (a short noun phrase; if it was seen before, exactly its earlier label), '
        f'"type" (one of {", ".join(ENTITY_TYPES)}), "visual_details" (what tells it apart) and '
        '"phrase" (the words of your description that mention it).'
    )


def delta(*, shot_so_far: Sequence[str], speech: Sequence[str]) -> str:
    return section("This shot so far", shot_so_far) + section("Spoken now", speech) + DELTA_REQUEST


def transition(*, before: str, after: str) -> str:
    return (
        section("The first frame ends this shot", [before])
        + section("The second frame opens this one", [after])
        + f'Reply with one JSON object on the change of shot: "technique" (one of {", ".join(TECHNIQUES)}), '
        '"purpose" (a sentence on what the change does for the viewer) and '
        '"contrast" (a sentence on how the shots differ).'
    )


def _entity_line(entity: KnownEntity) -> str:
    if not entity.visual_details:
        return entity.label
    return f"{entity.label}: {entity.visual_details[:_LONGEST_DETAILS]}"
