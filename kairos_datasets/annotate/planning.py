"""Deciding what to make of each video."""

from collections.abc import Iterable
from typing import Literal

from kairos_datasets.annotate.settings import AnnotationSettings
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


def additions_for(video: VideoRecord, settings: AnnotationSettings) -> set[Addition]:
    """What the video lacks and these settings can make."""
    present = layers_of(video)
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
