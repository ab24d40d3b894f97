"""Deciding which objects the detector looks for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kairos_datasets.bench.answers import lettered
from kairos_datasets.bench.evaluate.prompts import uniform_times
from kairos_datasets.errors import ModelError
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Account, Image, Model, Prompt
from kairos_datasets.models.structured import TEXT, first_object, object_schema
from kairos_datasets.search.query import Query

_GROUNDING_FRAMES = 8
_MAX_TOKENS = 1024
_MOST_NAMES = 4
_NAMES_SCHEMA = {"type": "array", "items": TEXT, "maxItems": _MOST_NAMES}
_REPLY_SCHEMA = object_schema(targets=_NAMES_SCHEMA | {"minItems": 1}, cues=_NAMES_SCHEMA)
_INSTRUCTION = (
    'An object detector will search for the moment that answers it. Reply with one JSON object: "targets" '
    'lists one to four things that must be visible then, and "cues" up to four that are probably nearby. '
    "Use plain nouns of one to three words."
)


class SoughtObjects(NamedTuple):
    targets: list[str]
    """What must be visible."""
    cues: list[str]
    """What is probably nearby."""
    frames_decoded: int = 0
    """The frames that a model was shown in order to name them."""


def ask_for_objects(
    grounder: Model, account: Account, subject: VideoSubject, reader: FrameReader, query: Query
) -> SoughtObjects:
    """Have a vision-language model name the objects, from the question and a few uniform frames."""
    times = np.array(uniform_times(reader.duration, _GROUNDING_FRAMES))
    pictures = [Image(jpeg) for _, jpeg in compressed(reader, times)]
    question = f"These frames are from a long video.\nQuestion: {query.question}\n{lettered(query.options)}"
    prompt = Prompt([*pictures, f"{question}\n\n{_INSTRUCTION}"], _MAX_TOKENS, schema=_REPLY_SCHEMA, subject=subject)
    reply = first_object(grounder.ask(prompt, account=account).text)
    targets = object_names(reply.get("targets"))[:_MOST_NAMES]
    cues = object_names(reply.get("cues"))[:_MOST_NAMES]
    if not targets:
        raise ModelError(f"{grounder.name} named no object to look for")
    return SoughtObjects(targets, cues, frames_decoded=len(pictures))


def object_names(given: object) -> list[str]:
    """The distinct names in a list, or in a text with commas or semicolons between them."""
    if isinstance(given, str):
        given = given.replace(";", ",").split(",")
    if not isinstance(given, Sequence):
        return []
    # A list that was imported as a label keeps its brackets and quotes.
    names = [name.strip(" []'\"") for name in given if isinstance(name, str)]
    return list(dict.fromkeys(name for name in names if name))
