"""Estimating calls and tokens from the videos' durations alone."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kairos_datasets.annotate.audio.ambient import AMBIENT_WINDOW_S
from kairos_datasets.annotate.planning import Addition, additions_for, layers_left_null
from kairos_datasets.annotate.results import AnnotationEstimate
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.media.coverage import USUAL_DURATION_S
from kairos_datasets.schema.records import VideoRecord

# The paper's mean.
_USUAL_SHOT_S = 8.6
# Qwen3-VL makes a token of 32 by 32 pixels.
_PIXELS_A_TOKEN = 1024
_USUAL_ASPECT = 9 / 16
_TOKENS_AN_EARLIER_SHOT = 150
_TOKENS_AN_ENTITY = 20
_TAXONOMY_LEVELS = 3


class _Calls(NamedTuple):
    """Calls of one kind, and the tokens of each."""

    number: int
    input_tokens: float
    output_tokens: float


def estimate(videos: Sequence[VideoRecord], settings: AnnotationSettings) -> AnnotationEstimate:
    lacking = [video for video in videos if additions_for(video, settings)]
    total_s = 0.0
    calls: list[_Calls] = []
    for video in lacking:
        duration_s = video.duration or USUAL_DURATION_S
        total_s += duration_s
        calls += _calls_for(math.ceil(duration_s), additions_for(video, settings), settings)
    return AnnotationEstimate(
        videos=len(lacking),
        hours=total_s / 3600,
        unknown_duration=sum(video.duration is None for video in lacking),
        calls=sum(kind.number for kind in calls),
        input_tokens=round(sum(kind.number * kind.input_tokens for kind in calls)),
        output_tokens=round(sum(kind.number * kind.output_tokens for kind in calls)),
        left_null=layers_left_null(videos, settings),
    )


def _calls_for(second_count: int, additions: set[Addition], settings: AnnotationSettings) -> Iterator[_Calls]:
    if "frames" in additions:
        shot_count = math.ceil(second_count / _USUAL_SHOT_S)
        picture_tokens = settings.long_side**2 * _USUAL_ASPECT / _PIXELS_A_TOKEN
        context_tokens = _TOKENS_AN_EARLIER_SHOT * min(settings.context_shots, shot_count / 2)
        context_tokens += _TOKENS_AN_ENTITY * min(settings.context_entities, shot_count)
        references = _Calls(shot_count, input_tokens=picture_tokens + context_tokens + 250, output_tokens=400)
        deltas = _Calls(second_count - shot_count, input_tokens=2 * picture_tokens + 400, output_tokens=30)
        transitions = _Calls(shot_count - 1, input_tokens=2 * picture_tokens + 400, output_tokens=70)
        yield from (references, deltas, transitions)
    if "ambient" in additions:
        yield _Calls(math.ceil(second_count / AMBIENT_WINDOW_S), input_tokens=800, output_tokens=40)
    if "domain" in additions:
        yield _Calls(_TAXONOMY_LEVELS, input_tokens=2000, output_tokens=2)
