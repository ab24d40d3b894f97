"""Summaries of the music and noises in a video, by a model that takes sound."""

from concurrent.futures import Executor

import numpy as np

from kairos_datasets.annotate.audio.track import SAMPLE_RATE_HZ, SoundTrack
from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.models import Audio, Prompt
from kairos_datasets.schema.records import AudioSegment

AMBIENT_WINDOW_S = 30
# Out of 1.
_LOUDEST_SILENCE = 1e-3
_REQUEST = (
    "In one or two sentences, describe the music, noises and setting that can be heard. Do not repeat what is said."
)


def summarise_sound(
    video_id: str, sound: SoundTrack, settings: AnnotationSettings, calls: VideoCalls, threads: Executor
) -> list[AudioSegment]:
    """A summary of each window on which the model has an answer. A silent window needs no call."""

    def summarise(start_s: float) -> AudioSegment | None:
        end_s = min(start_s + AMBIENT_WINDOW_S, sound.duration_s)
        samples = sound.samples(start_s, end_s)
        text: str | None = "Silence."
        if np.abs(samples).max(initial=0) > _LOUDEST_SILENCE:
            audio = Audio.from_samples(samples, SAMPLE_RATE_HZ)
            text = calls.ask(Prompt([audio, _REQUEST], settings.short_max_tokens, settings.temperature))
        if text is None:
            return None
        return AudioSegment(video_id=video_id, kind="ambient", start=start_s, end=end_s, text=text)

    starts_s = np.arange(0.0, sound.duration_s, AMBIENT_WINDOW_S).tolist()
    segments = [segment for segment in threads.map(summarise, starts_s) if segment]
    unanswered = len(starts_s) - len(segments)
    if unanswered and not calls.has_answer:
        raise calls.no_usable_answer("summary of its sound")
    calls.note("stretches of sound left null", unanswered)
    return segments
