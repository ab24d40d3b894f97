"""A model and a video of usual kinds, for estimates."""

import json
import math
import re
from collections.abc import Sequence

import numpy as np

from kairos_datasets.annotate.changes import Region
from kairos_datasets.annotate.descriptions import prompts
from kairos_datasets.annotate.descriptions.pictures import scaled, size_of
from kairos_datasets.media.frames.cache import to_jpeg
from kairos_datasets.models import Image, Prompt, Reply
from kairos_datasets.models.messages import Part
from kairos_datasets.schema.records import Shot

# As Qwen3-VL counts.
_PATCH_PIXELS = 32
_FEWEST_PICTURE_TOKENS = 64
_CHARACTERS_A_TOKEN = 4
_REFERENCE_TOKENS = 150
_DELTA_TOKENS = 20
_DETAILS_TOKENS = 10
_ENTITIES_A_REFERENCE = 6
_NEW_ENTITIES_A_REFERENCE = 3
_DELTAS_A_NEWCOMER = 20
# The paper's mean.
_USUAL_SHOT_S = 8.6
_USUAL_SHOT_COUNT = 60
_USUAL_ASPECT = 9 / 16


class StandInModel:
    """Gives replies of a usual length, and counts tokens as a server with a perfect prefix cache would."""

    def __init__(self) -> None:
        self._cached_prefixes: set[int] = set()
        self._entity_count = 0
        self._delta_count = 0

    def __call__(self, prompt: Prompt) -> Reply:
        input_tokens = 0
        cached_tokens = 0
        prefix = 0
        for part in prompt.parts:
            input_tokens += _tokens_of(part)
            prefix = hash((prefix, part))
            if prefix in self._cached_prefixes:
                cached_tokens = input_tokens
            self._cached_prefixes.add(prefix)
        text = self._answer(prompt)
        return Reply(
            text, input_tokens, min(_tokens_of(text), prompt.max_tokens - 1), cached_input_tokens=cached_tokens
        )

    def _answer(self, prompt: Prompt) -> str:
        match prompt.schema:
            case prompts.REFERENCE_SCHEMA:
                known = [
                    self._entity(number + 1) for number in range(_ENTITIES_A_REFERENCE - _NEW_ENTITIES_A_REFERENCE)
                ]
                new = [self._entity(0) for _ in range(_NEW_ENTITIES_A_REFERENCE)]
                return json.dumps(
                    {"description": _text(_REFERENCE_TOKENS, self._entity_count), "entities": known + new}
                )
            case prompts.NEWCOMERS_SCHEMA:
                return json.dumps({"entities": [self._entity(0)]})
            case prompts.TRANSITION_SCHEMA:
                return json.dumps(
                    {"technique": "cut", "purpose": _text(_DELTA_TOKENS), "contrast": _text(_DELTA_TOKENS)}
                )
        starts = re.findall(r'"(\d+ s:)"', str(prompt.parts[-1])) or [""]
        return "\n".join(f"{start} {self._delta()}" for start in starts)

    def _delta(self) -> str:
        self._delta_count += 1
        newcomer = "" if self._delta_count % _DELTAS_A_NEWCOMER else " ENTERS: someone"
        return _text(_DELTA_TOKENS, self._delta_count) + newcomer

    def _entity(self, number: int) -> dict[str, object]:
        self._entity_count += 1
        label = f"thing {self._entity_count}"
        return {
            "id": number,
            "label": label,
            "type": "object",
            "visual_details": _text(_DETAILS_TOKENS),
            "phrase": label,
        }


def _text(token_count: int, mark: int = 0) -> str:
    """The mark keeps different replies from passing for one in the cache."""
    return str(mark).ljust(token_count * _CHARACTERS_A_TOKEN, "x")


def _tokens_of(part: Part) -> int:
    if not isinstance(part, Image):
        return math.ceil(len(str(part)) / _CHARACTERS_A_TOKEN)
    width, height = size_of(part)
    return max(_FEWEST_PICTURE_TOKENS, round(width / _PATCH_PIXELS) * round(height / _PATCH_PIXELS))


class UsualVideo:
    """Every second of it changes wholly."""

    def __init__(self, long_side: int) -> None:
        self._long_side = long_side
        height = max(1, round(long_side * _USUAL_ASPECT))
        self._jpeg = to_jpeg(np.zeros((height, long_side, 3), np.uint8))
        self.changes: list[Region | None] = [Region(0, 0, long_side, height)] * int(_USUAL_SHOT_COUNT * _USUAL_SHOT_S)
        self.shots = [
            Shot(video_id="any", shot_id=number, start=number * _USUAL_SHOT_S, end=(number + 1) * _USUAL_SHOT_S)
            for number in range(_USUAL_SHOT_COUNT)
        ]

    def picture(self, second: int) -> Image:
        # A decoder ignores what follows the picture's end, and the cache does not.
        return Image(self._jpeg + str(second).encode())

    def pictures_at(self, times_s: Sequence[float], long_side: int) -> list[Image]:
        small = scaled(Image(self._jpeg), long_side / self._long_side)
        return [Image(small.content + str(time_s).encode()) for time_s in times_s]
