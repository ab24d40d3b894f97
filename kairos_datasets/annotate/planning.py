"""Deciding what to make of each video."""

import math
from collections.abc import Iterable
from typing import Literal

from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.records import Layer, VideoRecord
from kairos_datasets.schema.taxonomy import UNLABELED

# What the annotator can add to a video: a layer, or its place in the taxonomy.
Addition = Layer | Literal["domain"]

_WHY_LEFT_NULL: dict[Layer, str] = {
    "frames": "no --model was given",
    "entities": "they come with new descriptions, from --model",
    "speech": "no --speech-model or --subtitles was given",
    "ambient": "no --ambient-model was given",
}


def layers_of(video: VideoRecord) -> set[Layer]:
    return {entry.layer for entry in video.layers}


def layers_to_redo(video: VideoRecord, settings: AnnotationSettings) -> set[Layer]:
    """The layers that the video has and that are to be made again."""
    layers: set[Layer] = set(settings.redo)
    if layers & {"frames", "entities"}:
        layers |= {"frames", "entities"}
    tied_to_shots = (layers_of(video) & {"frames", "entities"}) - layers
    if "shots" in layers & layers_of(video) and tied_to_shots:
        raise InvalidInput(
            f"The {' and '.join(sorted(tied_to_shots))} of {video.video_id} belong to its present shots. "
            "Add --redo frames to make them again too."
        )
    return layers & layers_of(video)


def additions_for(video: VideoRecord, settings: AnnotationSettings) -> set[Addition]:
    """What the video lacks and these settings can make."""
    present = layers_of(video) - layers_to_redo(video, settings)
    possible: set[Addition] = {"shots"}
    if settings.model and "frames" not in present:
        possible |= {"frames", "entities"}
    if settings.speech_model:
        possible.add("speech")
    if settings.ambient_model:
        possible.add("ambient")
    if settings.classify and video.domain == UNLABELED:
        possible.add("domain")
    return possible - present


def layers_left_null(videos: Iterable[VideoRecord], settings: AnnotationSettings) -> dict[str, str]:
    """The layers that some of the videos will still lack afterwards, each with the reason."""
    lacking: set[Layer] = set()
    for video in videos:
        lacking |= set(_WHY_LEFT_NULL) - layers_of(video) - additions_for(video, settings)
    return {layer: reason for layer, reason in _WHY_LEFT_NULL.items() if layer in lacking}


def runs_to_fill(concurrency: int, video_count: int) -> int:
    """How many calls each of so many videos must make at once."""
    return math.ceil(concurrency / max(1, video_count))
