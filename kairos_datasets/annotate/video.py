"""All the work on one video. It is the same on one machine and on a cluster, and writes nothing to the corpus."""

import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import orjson

from kairos_datasets.annotate import prompts
from kairos_datasets.annotate.classify import classify
from kairos_datasets.annotate.describe import Describer, Row
from kairos_datasets.annotate.prepare import prepare
from kairos_datasets.annotate.settings import SAMPLE_RATE, Settings
from kairos_datasets.annotate.speech import transcribe
from kairos_datasets.atomic import replacing
from kairos_datasets.errors import KairosError, MissingExtra, ModelError, StoreError, VideoUnavailable
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.frames.cache import fingerprint
from kairos_datasets.media.frames.track import Track
from kairos_datasets.media.library import Library
from kairos_datasets.media.own_videos import Served
from kairos_datasets.media.probe import has_sound_track
from kairos_datasets.media.sound import sound_of
from kairos_datasets.models import Audio, Model, Prompt
from kairos_datasets.models.structured import without_thinking
from kairos_datasets.schema.records import Label, Provenance, VideoRecord

AMBIENT_WINDOW_S = 30
_SILENT = 1e-3
_DESCRIBING = (
    "temperature",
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
    error: str | None = None
    work_folder: Path | None = None


class Annotator:
    """What the videos of one process share."""

    def __init__(self, library: Library, settings: Settings) -> None:
        self.library, self.settings = library, settings
        specs = {"frames": settings.model, "ambient": settings.ambient_model}
        models = {spec: Model(spec, concurrency=settings.concurrency) for spec in specs.values() if spec}
        self.models = {layer: models[spec] for layer, spec in specs.items() if spec}
        self.pool = ThreadPoolExecutor(settings.concurrency)
        self.stop = threading.Event()
        # Decoding uses all cores, so taking turns gets the first video to the model soonest.
        self.decoding = threading.Lock()

    def __call__(self, task: Task) -> Outcome:
        """A failure of this video alone is in the outcome. One that would strike every video is raised."""
        job = _Job(self, task)
        try:
            job.run()
        except Exception as error:
            if isinstance(error, MissingExtra | StoreError | OSError) or getattr(error, "is_fatal", False):
                raise
            if isinstance(error, VideoUnavailable) and job.outcome.work_folder and error.status == "gone":
                shutil.rmtree(job.outcome.work_folder, ignore_errors=True)
            job.outcome.error = str(error) if isinstance(error, KairosError) else f"{type(error).__name__}: {error}"
        return job.outcome


class _Job:
    def __init__(self, shared: Annotator, task: Task) -> None:
        self._shared, self._settings, self._task = shared, shared.settings, task
        self.outcome, self._lock = Outcome(task.video), threading.Lock()

    def run(self) -> None:
        library, video, wanted = self._shared.library, self._task.video, self._task.wanted
        served = library.serve(video, audio=bool(wanted & {"speech", "ambient"}), retry=True)
        with Track(served.path) as track:
            duration = video.duration or round(track.duration - served.offset_s, 6)
        self._update(duration=duration)
        key = (fingerprint(served.path), served.offset_s, duration, self._settings.detector, self._settings.long_side)
        folder = library.slot(video.source).derived / f"annotating-{text_hash(repr((video.video_id, key)), 16)}"
        self.outcome.work_folder = self._folder = folder
        self._caches = {layer: model.cache_in(folder) for layer, model in self._shared.models.items()}
        with filelock.FileLock(folder / "lock"):
            audio = self._task.known.get("audio", []) + self._listen(served, duration)
            if wanted & {"shots", "frames"}:
                self._look(served, duration, audio)
            frames = self.outcome.tables.get("frames") or self._task.known.get("frames", [])
            if "domain" in wanted and (texts := [row["description"] for row in frames if row["is_reference"]]):
                labels = classify(texts, lambda prompt: self._ask("frames", prompt))
                maker = Label(name="taxonomy_made_by", value=f"model-labelled by {self._shared.models['frames'].name}")
                self._update(**labels, labels=[*video.labels, *[maker] * bool(labels)])
                self.outcome.notes["videos classified" if labels else "videos that the model did not classify"] += 1

    def _listen(self, served: Served, duration: float) -> list[Row]:
        settings, rows = self._settings, list[Row]()
        has_sound = has_sound_track(served.audio_path)

        def samples(start: float, end: float) -> Any:
            return sound_of(served.audio_path, start, end, SAMPLE_RATE, 1, served.offset_s, duration).data

        def ambient(start: float) -> Row:
            sound = samples(start, end := min(start + AMBIENT_WINDOW_S, duration))
            text = "Silence."
            if np.abs(sound).max(initial=0) > _SILENT:
                prompt = Prompt(
                    [Audio.from_samples(sound, SAMPLE_RATE), prompts.AMBIENT],
                    max(1, settings.max_tokens // 4),
                    settings.temperature,
                )
                text = without_thinking(self._ask("ambient", prompt))
            return {"kind": "ambient", "start": start, "end": end, "text": text}

        if "speech" in self._task.wanted and (whisper := settings.speech_model):
            kept = self._folder / f"speech-{text_hash(repr((whisper, settings.language)), 16)}.json"
            if not kept.exists():
                with self._shared.decoding, replacing(kept) as temporary:
                    self._check()
                    heard = transcribe(samples(0, duration), whisper, settings.language) if has_sound else []
                    temporary.write_bytes(orjson.dumps(heard))
            rows += orjson.loads(kept.read_bytes())
            self._credit("speech", Model(f"transformers:{whisper}").name, settings.record("language"))
        if "ambient" in self._task.wanted:
            starts = np.arange(0.0, duration if has_sound else 0, AMBIENT_WINDOW_S).tolist()
            rows += (row for row in self._shared.pool.map(ambient, starts) if row["text"])
            self._credit("ambient", self._shared.models["ambient"].name, settings.record("temperature"))
        self.outcome.notes["videos without a sound track"] += not has_sound and bool(
            self._task.wanted & {"speech", "ambient"}
        )
        self.outcome.tables["audio"] = rows
        return rows

    def _look(self, served: Served, duration: float, audio: list[Row]) -> None:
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
            self._credit("shots", prepared.detector, None)
        if "frames" not in wanted:
            return
        describer = Describer(prepared, shots, audio, settings, lambda prompt: self._ask("frames", prompt))
        adds_transitions = not any(shot.get("transition") for shot in shots)
        self.outcome.notes += describer.run(self._shared.pool, transitions=adds_transitions)
        made = {"frames": describer.frames} | ({"entities": describer.bank.rows()} if "entities" in wanted else {})
        tables |= made | ({"shots": shots} if adds_transitions else {})
        for layer in made:
            self._credit(layer, self._shared.models["frames"].name, settings.record(*_DESCRIBING))

    def _ask(self, layer: str, prompt: Prompt) -> str:
        self._check()
        is_cached = self._caches[layer].get(prompt.digest)
        reply = self._shared.models[layer].ask(prompt, self._caches[layer])
        with self._lock:
            self.outcome.usage.update(
                {"cached": 1}
                if is_cached
                else {"calls": 1, "input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
            )
        return prompts.whole_sentences(reply.text) if reply.is_cut_short and not prompt.schema else reply.text

    def _check(self) -> None:
        if self._shared.stop.is_set():
            raise ModelError("The run was stopped.")
        # Pictures of a video that is taken down meanwhile go to no model.
        self._shared.library.serve(self._task.video, fetch=False)

    def _credit(self, layer: Any, made_by: str, settings: str | None) -> None:
        self._update(layers=[*self.outcome.video.layers, Provenance(layer=layer, made_by=made_by, settings=settings)])

    def _update(self, **fields: Any) -> None:
        self.outcome.video = self.outcome.video.model_copy(update=fields)
