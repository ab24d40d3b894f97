"""Estimating calls and tokens, by describing some of the videos with a stand-in for the model."""

import math
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

from kairos_datasets.annotate.audio.ambient import AMBIENT_WINDOW_S
from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.annotate.descriptions.describe import Describer
from kairos_datasets.annotate.descriptions.pictures import Pictures
from kairos_datasets.annotate.planning import additions_for, layers_left_null, layers_to_redo, runs_to_fill
from kairos_datasets.annotate.prepare import prepare
from kairos_datasets.annotate.results import AnnotationEstimate
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.annotate.stand_ins import StandInModel, UsualVideo
from kairos_datasets.annotate.storing import read_stored_rows
from kairos_datasets.errors import MissingExtra, UnreadableVideo, VideoUnavailable
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.coverage import USUAL_DURATION_S
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Model
from kairos_datasets.schema.records import AudioSegment, Shot, VideoRecord

# Reading this much takes about a minute.
_ENOUGH_READ_S = 1800
# Each has the keys of ``Usage``.
_COST_OF_A_SOUND_WINDOW = Counter(calls=1, input_tokens=800, output_tokens=40)
_COST_OF_CLASSIFYING = Counter(calls=3, input_tokens=6000, output_tokens=6)


def estimate(
    videos: Sequence[VideoRecord], resolver: VideoResolver, settings: AnnotationSettings
) -> AnnotationEstimate:
    lacking = [video for video in videos if additions_for(video, settings)]
    to_describe = [video for video in lacking if "frames" in additions_for(video, settings)]
    rehearsal = _Rehearsal(settings, runs_to_fill(settings.concurrency, len(lacking)))
    for video in sorted(to_describe, key=lambda video: text_hash(video.video_id)):
        if rehearsal.second_count < _ENOUGH_READ_S:
            rehearsal.describe_if_here(video, resolver)
    seconds_read = rehearsal.second_count
    if to_describe and not seconds_read:
        usual = UsualVideo(settings.long_side)
        rehearsal.describe(usual, usual.shots, audio=[])
    scale = sum(map(_second_count, to_describe)) / max(1, rehearsal.second_count)
    cost = Counter({name: round(count * scale) for name, count in rehearsal.cost.items()})
    for video in lacking:
        additions = additions_for(video, settings)
        if "ambient" in additions:
            window_count = math.ceil(_second_count(video) / AMBIENT_WINDOW_S)
            cost.update({name: count * window_count for name, count in _COST_OF_A_SOUND_WINDOW.items()})
        if "domain" in additions:
            cost.update(_COST_OF_CLASSIFYING)
    return AnnotationEstimate(
        videos=len(lacking),
        hours=sum(video.duration or USUAL_DURATION_S for video in lacking) / 3600,
        hours_read=seconds_read / 3600,
        unknown_duration=sum(video.duration is None for video in lacking),
        calls=cost["calls"],
        input_tokens=cost["input_tokens"],
        cached_input_tokens=cost["cached_input_tokens"],
        output_tokens=cost["output_tokens"],
        left_null=layers_left_null(videos, settings),
    )


def _second_count(video: VideoRecord) -> int:
    return math.ceil(video.duration or USUAL_DURATION_S)


class _Rehearsal:
    """Makes every request that describing would, and adds up their cost."""

    def __init__(self, settings: AnnotationSettings, parallel_runs: int) -> None:
        self._settings = settings
        self._parallel_runs = parallel_runs
        self.cost: Counter[str] = Counter()
        self.second_count = 0

    def describe_if_here(self, video: VideoRecord, resolver: VideoResolver) -> None:
        if video.duration is None:
            return
        settings = self._settings
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                file = resolver.serve(video, fetch=False)
                prepared = prepare(
                    file.path,
                    file.offset_s,
                    video.duration,
                    Path(folder),
                    detector=settings.detector,
                    long_side=settings.long_side,
                )
            except VideoUnavailable, UnreadableVideo, MissingExtra:
                return
            stored = read_stored_rows(video.video_id, [resolver.reader], needs_frames=False)
            stored = stored.without(layers_to_redo(video, settings))
            shots = stored.shots or [Shot(video_id=video.video_id, **shot) for shot in prepared.shots]
            self.describe(prepared, shots, stored.audio)

    def describe(self, video: Pictures, shots: Sequence[Shot], audio: Sequence[AudioSegment]) -> None:
        calls = VideoCalls(Model(StandInModel()), None, lambda: None)
        with ThreadPoolExecutor(1) as threads:
            Describer("any", video, shots, audio, self._settings, calls, self._parallel_runs).describe(threads)
        self.cost.update(cast(Mapping[str, int], calls.account.usage))
        self.second_count += len(video.changes)
