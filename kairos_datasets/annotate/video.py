"""All the work on one video. It is the same on one machine and on a cluster, and writes nothing to the corpus."""

import functools
import json
import shutil
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import orjson

from kairos_datasets.annotate import prompts
from kairos_datasets.annotate.classify import classify
from kairos_datasets.annotate.describe import Describer, Row
from kairos_datasets.annotate.detectors import detector_weights
from kairos_datasets.annotate.prepare import prepare
from kairos_datasets.annotate.settings import SAMPLE_RATE, Settings
from kairos_datasets.annotate.speech import Samples, Transcript, transcribe
from kairos_datasets.atomic import replacing
from kairos_datasets.errors import KairosError, MissingExtra, ModelError, StoreError, VideoUnavailable
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.local.own_videos import VideoFile
from kairos_datasets.media.packets.probe import has_sound_track
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.sound import sound_of
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Account, Audio, ModelPool, NoAnswer, Prompt
from kairos_datasets.models.weights import public_name, weights_id
from kairos_datasets.schema.records import Label, Provenance, VideoRecord

AMBIENT_WINDOW_S = 30
# Raise this whenever a file's pictures change, so that unfinished work is prepared again.
_PREPARATION_VERSION = 2
_SILENT = 1e-3
# What calls are made for, and whose model answers them.
_PURPOSES = {"frames": "frames", "domain": "frames", "ambient": "ambient"}
_DESCRIBING = (
    "max_tokens",
    "long_side",
    "skip_unchanged",
    "reanchor_after",
    "context_entities",
    "context_shots",
    "context_deltas",
)


@dataclass
class Task:
    video: VideoRecord
    wanted: set[str]
    """The layers to make, and ``domain``."""
    known: dict[str, list[Row]]
    """Its rows of ``shots``, ``audio`` and ``frames``, as far as they exist and are needed."""


@dataclass
class Outcome:
    video: VideoRecord
    tables: dict[str, list[Row]] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)
    usage: Counter[str] = field(default_factory=Counter)
    unanswered: set[str] = field(default_factory=set)
    """The layers that stay null because the model gave no answer at all."""
    error: str | None = None
    work_folder: Path | None = None


class Annotator:
    """What the videos of one process share."""

    def __init__(self, resolver: VideoResolver, settings: Settings) -> None:
        self.resolver, self.settings = resolver, settings
        specs = {"frames": settings.model, "ambient": settings.ambient_model}
        models = ModelPool(settings.concurrency)
        self.models = {layer: models.get(spec, settings.effort) for layer, spec in specs.items() if spec}
        self.speech_weights = weights_id(settings.speech_model) if settings.speech_model else ""
        self.detector_weights = detector_weights(settings.detector)
        self.pool = ThreadPoolExecutor(settings.concurrency)
        self.stop = threading.Event()
        # Decoding uses all cores, so taking turns gets the first video to the model soonest.
        self.decoding = threading.Lock()

    def __call__(self, task: Task) -> Outcome:
        """A failure of this video alone is in the outcome. One that would strike every video is raised."""
        job = _Job(self, task)
        try:
            job.run()
        except Exception as raised:
            # A takedown deletes the work folder, which shows as any error at all.
            error = job.withdrawal() or raised
            if isinstance(error, MissingExtra | StoreError | OSError) or getattr(error, "is_fatal", False):
                raise
            job.outcome.error = str(error) if isinstance(error, KairosError) else f"{type(error).__name__}: {error}"
        for account in job.accounts.values():
            job.outcome.usage.update(**account.usage)
        return job.outcome


class _Job:
    def __init__(self, shared: Annotator, task: Task) -> None:
        self._shared, self._settings, self._task = shared, shared.settings, task
        self.outcome, self._lock = Outcome(task.video), threading.Lock()
        self._subject = VideoSubject(shared.resolver, task.video, shows_pictures=True)
        self.accounts = {purpose: Account() for purpose in _PURPOSES}
        self._notes = {purpose: Counter[str]() for purpose in _PURPOSES}

    def run(self) -> None:
        resolver, video, wanted = self._shared.resolver, self._task.video, self._task.wanted
        served = resolver.serve(video, audio=bool(wanted & {"speech", "ambient"}), retry=True)
        with VideoTrack(served.path) as track:
            duration = video.duration or round(track.duration - served.offset_s, 6)
        self._update(duration=duration)
        detector = self._shared.detector_weights or self._settings.detector
        key = (
            _PREPARATION_VERSION,
            fingerprint(served.path),
            served.offset_s,
            duration,
            detector,
            self._settings.long_side,
        )
        folder = resolver.derived(video).derived / f"annotating-{text_hash(repr((video.video_id, key)), 16)}"
        self.outcome.work_folder = self._folder = folder
        with filelock.FileLock(folder / "lock"):
            audio = self._task.known.get("audio", []) + self._listen(served, duration)
            if wanted & {"shots", "frames"}:
                self._look(served, duration, audio)
            frames = self.outcome.tables.get("frames") or self._task.known.get("frames", [])
            if "domain" in wanted and (texts := [row["description"] for row in frames if row["is_reference"]]):
                labels = classify(texts, functools.partial(self._ask, "domain"))
                maker = Label(name="taxonomy_made_by", value=f"model-labelled by {self._shared.models['frames'].name}")
                self._update(**labels, labels=[*video.labels, *[maker] * bool(labels)])
                self.outcome.notes["videos classified" if labels else "videos that the model did not classify"] += 1
        for notes in self._notes.values():
            self.outcome.notes += notes
        self._check()

    def withdrawal(self) -> VideoUnavailable | None:
        """The error to report if the video has been taken down or is gone. What was made of it is deleted."""
        try:
            self._subject.check()
        except VideoUnavailable as error:
            if error.status == "gone":
                if self.outcome.work_folder:
                    shutil.rmtree(self.outcome.work_folder, ignore_errors=True)
                return error
        return None

    def _listen(self, served: VideoFile, duration: float) -> list[Row]:
        wanted = self._task.wanted
        has_sound = has_sound_track(served.audio_path)

        def samples(start: float, end: float) -> Any:
            return sound_of(served.audio_path, start, end, SAMPLE_RATE, 1, served.offset_s, duration).data

        heard_s = duration if has_sound else 0
        rows = self._speech(samples, heard_s) if "speech" in wanted else []
        if "ambient" in wanted:
            rows += self._ambient(samples, heard_s)
        if not has_sound and wanted & {"speech", "ambient"}:
            self.outcome.notes["videos without a sound track"] += 1
        self.outcome.tables["audio"] = rows
        return rows

    def _speech(self, samples: Callable[[float, float], Samples], heard_s: float) -> list[Row]:
        whisper = self._settings.speech_model or ""
        weights = self._shared.speech_weights
        language = self._settings.language
        kept = self._folder / f"speech-{text_hash(repr((weights, language)), 16)}.json"
        if not kept.exists():
            with self._shared.decoding, replacing(kept) as temporary:
                self._check()
                heard = Transcript(rows=[], language=language)
                if heard_s:
                    heard = transcribe(samples(0, heard_s), whisper, weights, language)
                temporary.write_bytes(orjson.dumps(heard))
        transcript: Transcript = orjson.loads(kept.read_bytes())
        record = self._settings.record(language=transcript["language"], weights=weights)
        self._credit("speech", f"transformers:{public_name(whisper)}", record)
        return transcript["rows"]

    def _ambient(self, samples: Callable[[float, float], Samples], heard_s: float) -> list[Row]:
        settings = self._settings

        def summary(start: float) -> Row:
            end = min(start + AMBIENT_WINDOW_S, heard_s)
            sound = samples(start, end)
            text: str | None = "Silence."
            if np.abs(sound).max(initial=0) > _SILENT:
                parts: list[Audio | str] = [Audio.from_samples(sound, SAMPLE_RATE), prompts.AMBIENT]
                text = self._ask("ambient", Prompt(parts, settings.short_max_tokens, settings.temperature))
            return {"kind": "ambient", "start": start, "end": end, "text": text}

        starts = np.arange(0.0, heard_s, AMBIENT_WINDOW_S).tolist()
        rows = [row for row in self._shared.pool.map(summary, starts) if row["text"]]
        self._notes["ambient"] += Counter({"stretches of sound left null": len(starts) - len(rows)})
        if starts and not rows:
            self.outcome.unanswered.add("ambient")
        else:
            self._credit_model("ambient", "ambient", "max_tokens")
        return rows

    def _look(self, served: VideoFile, duration: float, audio: list[Row]) -> None:
        settings, wanted, tables = self._settings, self._task.wanted, self.outcome.tables
        with self._shared.decoding:
            self._check()
            prepared = prepare(
                served.path,
                served.offset_s,
                duration,
                self._folder,
                detector=settings.detector,
                long_side=settings.long_side,
            )
        shots = prepared.shots if "shots" in wanted else self._task.known.get("shots", [])
        if "shots" in wanted:
            tables["shots"] = shots
            weights = self._shared.detector_weights
            self._credit("shots", prepared.detector, json.dumps({"weights": weights}) if weights else None)
        if "frames" not in wanted:
            return
        describer = Describer(prepared, shots, audio, settings, functools.partial(self._ask, "frames"))
        adds_transitions = not any(shot.get("transition") for shot in shots)
        events = describer.run(self._shared.pool, transitions=adds_transitions)
        self._notes["frames"] += events
        if not describer.frames:
            # Without the layer, a later run with another model or more room can still make it.
            self.outcome.unanswered |= wanted & {"frames", "entities"}
            return
        made = {"frames": describer.frames} | ({"entities": describer.bank.rows()} if "entities" in wanted else {})
        tables |= made | ({"shots": shots} if adds_transitions else {})
        for layer in made:
            self._credit_model(layer, "frames", *_DESCRIBING)

    def _ask(self, purpose: str, prompt: Prompt) -> str | None:
        """None, which is counted, if the model has no answer. Any other failure is the whole video's."""
        self._check()
        layer = _PURPOSES[purpose]
        try:
            return (
                self._shared.models[layer]
                .ask(replace(prompt, subject=self._subject), account=self.accounts[purpose])
                .text
            )
        except NoAnswer as error:
            with self._lock:
                self._notes[purpose][f"replies that were {error.kind}"] += 1
            return None

    def _check(self) -> None:
        if self._shared.stop.is_set():
            raise ModelError("The run was stopped.")
        # Pictures of a video that is taken down meanwhile go to no model.
        self._subject.check()

    def _credit_model(self, layer: str, purpose: str, *settings: str) -> None:
        model = self._shared.models[_PURPOSES[purpose]]
        used = model.settings(self.accounts[purpose])
        notes = dict(sorted(self._notes[purpose].items()))
        self._credit(layer, model.name, self._settings.record(*settings, **used, notes=notes))

    def _credit(self, layer: Any, made_by: str, settings: str | None) -> None:
        self._update(layers=[*self.outcome.video.layers, Provenance(layer=layer, made_by=made_by, settings=settings)])

    def _update(self, **fields: Any) -> None:
        self.outcome.video = self.outcome.video.model_copy(update=fields)
