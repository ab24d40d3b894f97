"""All the work on one video. It is the same on one machine and on a cluster, and writes nothing to the corpus.

What is needed to resume lies in the store: the pictures and the transcript in a work folder, and the models' replies.
"""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import filelock
import orjson

from kairos_datasets.annotate.audio.ambient import summarise_sound
from kairos_datasets.annotate.audio.speech import Transcript, transcribe
from kairos_datasets.annotate.audio.track import SoundTrack
from kairos_datasets.annotate.calls import VideoCalls, settings_text
from kairos_datasets.annotate.classify import classify
from kairos_datasets.annotate.descriptions.describe import Describer
from kairos_datasets.annotate.planning import Addition
from kairos_datasets.annotate.prepare import PREPARATION_VERSION, PreparedVideo, prepare
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.annotate.shots.detectors import detector_weights
from kairos_datasets.annotate.work_folder import open_work_folder, settled_parallel_runs
from kairos_datasets.atomic import replacing
from kairos_datasets.errors import KairosError, MissingExtra, ModelError, StoreError, VideoUnavailable
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.local.own_videos import VideoFile
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Model, ModelPool, Usage
from kairos_datasets.models.results import total_usage
from kairos_datasets.models.weights import public_name, weights_id
from kairos_datasets.schema.records import AudioSegment, Entity, Frame, Label, Layer, Provenance, Shot, VideoRecord

# The settings that the provenance of descriptions records.
_DESCRIBING_SETTINGS = (
    "max_tokens",
    "long_side",
    "skip_unchanged",
    "seconds_per_call",
    "reanchor_after",
    "context_entities",
    "context_shots",
    "context_deltas",
)


@dataclass
class VideoRows:
    """Some of a video's records, by table."""

    shots: list[Shot] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)
    audio: list[AudioSegment] = field(default_factory=list)

    def without(self, layers: set[Layer]) -> VideoRows:
        """What stays if these layers are made again. Transitions are made with the descriptions."""
        rows = VideoRows(audio=[segment for segment in self.audio if segment.kind not in layers])
        if "shots" not in layers:
            rows.shots = self.shots
        if "frames" in layers:
            rows.shots = [shot.model_copy(update={"transition": None}) for shot in rows.shots]
        else:
            rows.frames = self.frames
        return rows


@dataclass
class VideoPlan:
    """What to make of one video."""

    video: VideoRecord
    additions: set[Addition]
    stored: VideoRows
    """The records that it has already, as far as they are needed."""
    redone: set[Layer]
    """The stored layers that the new ones replace."""
    parallel_runs: int
    """How many calls it must be able to make at once, for the run to keep a server full."""


@dataclass
class AnnotatedVideo:
    """What was made of one video."""

    video: VideoRecord
    """With its duration, and the credit for each new layer."""
    redone: set[Layer]
    rows: VideoRows = field(default_factory=VideoRows)
    notes: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=total_usage)
    error: str | None = None
    """Why it failed. Nothing of it is stored then."""
    work_folder: Path | None = None
    """To be deleted once the video is stored."""


class Annotator:
    """The models and threads that the videos of one process share."""

    def __init__(self, settings: AnnotationSettings) -> None:
        self.settings = settings
        models = ModelPool(settings.concurrency)
        self.vision_model = models.get(settings.model, settings.effort) if settings.model else None
        self.ambient_model = models.get(settings.ambient_model, settings.effort) if settings.ambient_model else None
        self.speech_weights = weights_id(settings.speech_model) if settings.speech_model else ""
        self.detector_weights = detector_weights(settings.detector)
        self.call_threads = ThreadPoolExecutor(settings.concurrency)
        # Decoding uses all cores, so taking turns gets the first video to the model soonest.
        self.decoding_lock = threading.Lock()
        self.is_stopped = False

    def annotate(self, resolver: VideoResolver, plan: VideoPlan) -> AnnotatedVideo:
        """A failure of this video alone is in the result. One that would strike every video is raised."""
        return _VideoAnnotator(self, resolver, plan).annotate()

    def stop(self) -> None:
        """Make every video in progress fail at its next step."""
        self.is_stopped = True
        self.call_threads.shutdown(wait=False, cancel_futures=True)


class _VideoAnnotator:
    def __init__(self, shared: Annotator, resolver: VideoResolver, plan: VideoPlan) -> None:
        self._shared = shared
        self._settings = shared.settings
        self._resolver = resolver
        self._plan = plan
        self._video_id = plan.video.video_id
        self._subject = VideoSubject(resolver, plan.video, shows_pictures=True)
        self._all_calls: list[VideoCalls] = []
        self._result = AnnotatedVideo(plan.video, plan.redone)

    def annotate(self) -> AnnotatedVideo:
        try:
            self._make_layers()
        except Exception as raised:
            # A takedown deletes the work folder, which may show as any error at all.
            error = self._takedown_error() or raised
            if _strikes_every_video(error):
                raise
            self._result.error = str(error) if isinstance(error, KairosError) else f"{type(error).__name__}: {error}"
        for calls in self._all_calls:
            self._result.notes += calls.notes
            self._result.usage = total_usage(self._result.usage, calls.account.usage)
        return self._result

    def _make_layers(self) -> None:
        additions = self._plan.additions
        needs_sound = bool(additions & {"speech", "ambient"})
        file = self._resolver.serve(self._plan.video, audio=needs_sound, retry=True)
        with VideoTrack(file.path) as track:
            duration_s = self._plan.video.duration or round(track.duration - file.offset_s, 6)
        self._update_video(duration=duration_s)
        folder = self._work_folder(file, duration_s)
        self._result.work_folder = folder
        with filelock.FileLock(folder / "lock"):
            # Sound comes first, because the descriptions are told what is heard.
            if needs_sound:
                self._add_audio(SoundTrack(file, duration_s), folder)
            if additions & {"shots", "frames"}:
                prepared = self._prepare(file, duration_s, folder)
                if "shots" in additions:
                    self._add_shots(prepared)
                if "frames" in additions:
                    self._add_descriptions(prepared, folder)
            if "domain" in additions:
                self._add_domain()
        self._check_may_go_on()

    def _work_folder(self, file: VideoFile, duration_s: float) -> Path:
        """Named after all that its pictures depend on, so that only work which still holds is resumed."""
        detector = self._shared.detector_weights or self._settings.detector
        long_side = self._settings.long_side
        key = (PREPARATION_VERSION, fingerprint(file.path), file.offset_s, duration_s, detector, long_side)
        digest = text_hash(repr((self._video_id, key)), 16)
        return open_work_folder(self._resolver.derived(self._plan.video).derived, digest, self._video_id)

    def _add_audio(self, sound: SoundTrack, folder: Path) -> None:
        if "speech" in self._plan.additions:
            self._add_speech(sound, folder)
        if "ambient" in self._plan.additions:
            calls = self._new_calls(self._shared.ambient_model)
            threads = self._shared.call_threads
            self._result.rows.audio += summarise_sound(self._video_id, sound, self._settings, calls, threads)
            self._credit(calls.provenance("ambient", max_tokens=self._settings.max_tokens))
        if not sound.exists:
            self._result.notes["videos without a sound track"] += 1

    def _add_speech(self, sound: SoundTrack, folder: Path) -> None:
        model = self._settings.speech_model
        assert model is not None
        weights = self._shared.speech_weights
        language = self._settings.language
        path = folder / f"speech-{text_hash(repr((weights, language)), 16)}.json"
        transcript = Transcript(rows=[], language=language)
        if path.exists():
            transcript = orjson.loads(path.read_bytes())
        else:
            with self._shared.decoding_lock, replacing(path) as temporary:
                self._check_may_go_on()
                if sound.exists:
                    samples = sound.samples(0, sound.duration_s)
                    transcript = transcribe(samples, model=model, weights=weights, language=language)
                temporary.write_bytes(orjson.dumps(transcript))
        self._result.rows.audio += [AudioSegment(video_id=self._video_id, **row) for row in transcript["rows"]]
        settings = settings_text(language=transcript["language"], weights=weights)
        self._credit(Provenance(layer="speech", made_by=f"transformers:{public_name(model)}", settings=settings))

    def _prepare(self, file: VideoFile, duration_s: float, folder: Path) -> PreparedVideo:
        settings = self._settings
        with self._shared.decoding_lock:
            self._check_may_go_on()
            return prepare(
                file.path, file.offset_s, duration_s, folder, detector=settings.detector, long_side=settings.long_side
            )

    def _add_shots(self, prepared: PreparedVideo) -> None:
        self._result.rows.shots = [Shot(video_id=self._video_id, **shot) for shot in prepared.shots]
        weights = self._shared.detector_weights
        settings = json.dumps({"weights": weights}) if weights else None
        self._credit(Provenance(layer="shots", made_by=prepared.detector_name, settings=settings))

    def _add_descriptions(self, prepared: PreparedVideo, folder: Path) -> None:
        new = self._result.rows
        stored = self._plan.stored
        calls = self._new_calls(self._shared.vision_model)
        shots = new.shots or stored.shots
        parallel_runs = settled_parallel_runs(folder, self._plan.parallel_runs)
        audio = stored.audio + new.audio
        describer = Describer(self._video_id, prepared, shots, audio, self._settings, calls, parallel_runs)
        descriptions = describer.describe(self._shared.call_threads)
        settings = {name: getattr(self._settings, name) for name in _DESCRIBING_SETTINGS}
        new.frames = descriptions.frames
        self._credit(calls.provenance("frames", **settings))
        if "entities" in self._plan.additions:
            new.entities = descriptions.entities
            self._credit(calls.provenance("entities", **settings))
        if descriptions.shots is not None:
            new.shots = descriptions.shots

    def _add_domain(self) -> None:
        frames = self._result.rows.frames or self._plan.stored.frames
        references = [frame.description for frame in frames if frame.is_reference]
        if not references:
            return
        calls = self._new_calls(self._shared.vision_model)
        levels = classify(references, calls)
        if levels:
            maker = Label(name="taxonomy_made_by", value=f"model-labelled by {calls.model.name}")
            self._update_video(**levels, labels=[*self._result.video.labels, maker])
            calls.note("videos classified")
        elif self._result.rows.frames:
            # The model did describe the video, and that is worth keeping.
            calls.note("videos that the model did not classify")
        else:
            raise calls.no_usable_answer("domain")

    def _new_calls(self, model: Model | None) -> VideoCalls:
        assert model is not None, "A plan asks only for what the settings have a model for."
        calls = VideoCalls(model, self._subject, self._check_may_go_on)
        self._all_calls.append(calls)
        return calls

    def _check_may_go_on(self) -> None:
        if self._shared.is_stopped:
            raise ModelError("The run was stopped.")
        # Pictures of a video that is taken down meanwhile go to no model.
        self._subject.check()

    def _takedown_error(self) -> VideoUnavailable | None:
        """The error to report if the video has been taken down or is gone. What was made of it is deleted."""
        try:
            self._subject.check()
        except VideoUnavailable as error:
            if error.status == "gone":
                if self._result.work_folder:
                    shutil.rmtree(self._result.work_folder, ignore_errors=True)
                return error
        return None

    def _credit(self, provenance: Provenance) -> None:
        self._update_video(layers=[*self._result.video.layers, provenance])

    def _update_video(self, **fields: object) -> None:
        self._result.video = self._result.video.model_copy(update=fields)


def _strikes_every_video(error: Exception) -> bool:
    if isinstance(error, ModelError):
        return error.is_fatal
    return isinstance(error, MissingExtra | StoreError | OSError)
