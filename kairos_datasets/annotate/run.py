"""Annotating many videos: deciding what each lacks, keeping the model busy, and committing what is finished."""

import functools
import math
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tenacity

from kairos_datasets import cluster, progress
from kairos_datasets.annotate.settings import Settings
from kairos_datasets.annotate.video import AMBIENT_WINDOW_S, Annotator, Outcome, Task
from kairos_datasets.corpus.manifest import MANIFEST_NAME, Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.write.writer import InputRows, writing
from kairos_datasets.errors import CorpusLocked, InvalidInput
from kairos_datasets.media.coverage import USUAL_DURATION_S
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.taxonomy import UNLABELED

# For estimates: the paper's mean shot, and Qwen3-VL's 32 by 32 pixels a token.
_USUAL_SHOT_S, _PIXELS_A_TOKEN = 8.6, 1024
_WHY_NOT = {
    "frames": "no --model was given",
    "entities": "they come with new descriptions, from --model",
    "speech": "no --speech-model or --subtitles was given",
    "ambient": "no --ambient-model was given",
}


@dataclass
class Annotation:
    """What a run did."""

    corpus: str
    annotated: list[str] = field(default_factory=list)
    unchanged: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    layers: Counter[str] = field(default_factory=Counter)
    """How many videos got each layer."""
    left_null: dict[str, str] = field(default_factory=dict)
    """The layers that some videos still lack, and why."""
    notes: Counter[str] = field(default_factory=Counter)
    usage: Counter[str] = field(default_factory=lambda: Counter(calls=0, cached=0, input_tokens=0, output_tokens=0))


def missing(video: VideoRecord, settings: Settings) -> set[str]:
    """What these settings can add to a video."""
    has = {entry.layer for entry in video.layers}
    describes = settings.model and "frames" not in has
    able = {
        "shots": True,
        "frames": describes,
        "entities": describes,
        "speech": settings.speech_model,
        "ambient": settings.ambient_model,
    }
    classifies = settings.classify and video.domain == UNLABELED
    return {layer for layer in able if able[layer] and layer not in has} | ({"domain"} if classifies else set())


def left_null(videos: Iterable[VideoRecord], settings: Settings) -> dict[str, str]:
    lacking = {layer for v in videos for layer in _WHY_NOT.keys() - missing(v, settings) - {e.layer for e in v.layers}}
    return {layer: why for layer, why in _WHY_NOT.items() if layer in lacking}


def estimate(videos: Sequence[VideoRecord], settings: Settings) -> dict[str, Any]:
    """Calls and tokens if every second changes and shots have the paper's mean length."""
    picture = settings.long_side**2 * 9 / 16 / _PIXELS_A_TOKEN
    total: dict[str, float] = dict.fromkeys(("calls", "input_tokens", "output_tokens"), 0)
    todo = [(video, wanted) for video in videos if (wanted := missing(video, settings))]
    for video, wanted in todo:
        seconds = math.ceil(video.duration or USUAL_DURATION_S)
        shots, describes = math.ceil(seconds / _USUAL_SHOT_S), "frames" in wanted
        context = 150 * min(settings.context_shots, shots / 2) + 20 * min(settings.context_entities, shots)
        for calls, tokens_in, tokens_out in (
            (describes * shots, picture + context + 250, 400),
            (describes * (seconds - shots), 2 * picture + 400, 30),
            (describes * (shots - 1), 2 * picture + 400, 70),
            (("ambient" in wanted) * math.ceil(seconds / AMBIENT_WINDOW_S), 800, 40),
            (("domain" in wanted) * 3, 2000, 2),
        ):
            for name, amount in zip(total, (1, tokens_in, tokens_out), strict=True):
                total[name] += calls * amount
    return {
        "videos": len(todo),
        "hours": sum(video.duration or USUAL_DURATION_S for video, _ in todo) / 3600,
        "unknown_duration": sum(video.duration is None for video, _ in todo),
        **{name: round(amount) for name, amount in total.items()},
        "left_null": left_null(videos, settings),
    }


def run(
    videos: Sequence[VideoRecord], resolver: VideoResolver, corpus: Path, settings: Settings, ray: str | None
) -> Annotation:
    """Annotate videos that ``library`` serves into ``corpus``. That need not be the library's own."""
    summary = Annotation(str(corpus), left_null=left_null(videos, settings))
    stored = CorpusReader(corpus).manifest().positions if (corpus / MANIFEST_NAME).exists() else {}
    todo = [video for video in videos if missing(video, settings) or video.video_id not in stored]
    summary.unchanged = len(videos) - len(todo)
    folders = (
        [CorpusReader(corpus), resolver.reader] if stored and resolver.reader.path != corpus else [resolver.reader]
    )
    tasks = _tasks(todo, settings, folders)
    annotator, report = Annotator(resolver, settings), progress.listener.get()
    report("Annotating", 0, len(todo))
    work = (
        cluster.on_ray(ray, functools.partial(_remotely, resolver, settings), tasks, gpus=_gpus(settings))
        if ray
        else cluster.on_threads(annotator, tasks, settings.concurrency)
    )
    try:
        for outcomes in work:
            for outcome in outcomes:
                summary.usage.update(outcome.usage)
            _commit([outcome for outcome in outcomes if not outcome.error], corpus, folders[-1], summary)
            summary.failed |= {outcome.video.video_id: outcome.error for outcome in outcomes if outcome.error}
            report("Annotating", len(summary.annotated) + len(summary.failed), len(todo))
    finally:
        annotator.stop.set()
        work.close()
        annotator.pool.shutdown(wait=False, cancel_futures=True)
    return summary


def _gpus(settings: Settings) -> float:
    """The share of a GPU that one video's own models need."""
    if any((spec or "").startswith("transformers:") for spec in (settings.model, settings.ambient_model)):
        return 1
    return 0.25 if settings.speech_model else 0


_ANNOTATORS: dict[Settings, Annotator] = {}


def _remotely(resolver: VideoResolver, settings: Settings, task: Task) -> Outcome:
    """A worker keeps its models from one video to the next."""
    if settings not in _ANNOTATORS:
        _ANNOTATORS[settings] = Annotator(resolver, settings)
    _ANNOTATORS[settings].resolver = resolver
    return _ANNOTATORS[settings](task)


def _tasks(videos: Sequence[VideoRecord], settings: Settings, folders: Sequence[CorpusReader]) -> Iterator[Task]:
    for video in videos:
        wanted = missing(video, settings)
        tables = ["shots", "audio", *["frames"] * ("domain" in wanted)]
        yield Task(video, wanted, {name: _rows(video.video_id, name, folders) for name in tables})


def _stored_rows(reader: CorpusReader, video_id: str, table: str, manifest: Manifest) -> list[dict[str, Any]]:
    return [row for found in locate(reader, manifest, [video_id]) for row in found.read(table).to_pylist()]


def _rows(video_id: str, table: str, folders: Sequence[CorpusReader]) -> list[dict[str, Any]]:
    """A video's rows; for each kind, from the first corpus that has any."""
    found: list[dict[str, Any]] = []
    for reader in folders:
        rows = reader.consistently(functools.partial(_stored_rows, reader, video_id, table))
        kinds = {row.get("kind") for row in found}
        found += (row for row in rows if row.get("kind") not in kinds)
    return found


def _commit(outcomes: list[Outcome], corpus: Path, origin: CorpusReader, summary: Annotation) -> None:
    if not outcomes:
        return
    try:
        layers = _write(outcomes, corpus, origin)
    except InvalidInput as error:
        # One video that breaks a rule must not keep the others out.
        if len(outcomes) == 1:
            summary.failed[outcomes[0].video.video_id] = str(error)
        else:
            for outcome in outcomes:
                _commit([outcome], corpus, origin, summary)
        return
    summary.layers.update(layers)
    manifest = CorpusReader(corpus).manifest()
    for outcome in outcomes:
        if entry := manifest.takedown_of(outcome.video.source.key, outcome.video.fingerprint):
            summary.failed[outcome.video.video_id] = str(entry.error(outcome.video.video_id))
            continue
        summary.annotated.append(outcome.video.video_id)
        summary.notes += outcome.notes
        summary.left_null |= dict.fromkeys(sorted(outcome.unanswered), "the model gave no answer on some videos")
        if outcome.work_folder:
            shutil.rmtree(outcome.work_folder, ignore_errors=True)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(CorpusLocked), stop=tenacity.stop_after_delay(3600), reraise=True
)
def _write(outcomes: list[Outcome], corpus: Path, origin: CorpusReader) -> list[str]:
    """Returns the layers added. Replacing lets shots that were there get their transitions."""
    added: list[str] = []
    with writing(corpus, replace=True) as writer:
        for outcome in outcomes:
            video, tables = outcome.video, dict(outcome.tables)
            had = {entry.layer for entry in stored.layers} if (stored := writer.stored.match(video)) else set()
            if "frames" in had and "frames" in tables:
                raise InvalidInput("The corpus already has descriptions of it, which were kept.")
            new = [entry for entry in video.layers if entry.layer not in had]
            # Subtitles that came with the input enter together with the rest.
            given = [] if origin.path == corpus else _rows(video.video_id, "audio", [origin])
            tables["audio"] = [row for row in tables.get("audio", []) + given if row["kind"] not in had]
            if "shots" in had and "frames" not in tables:
                tables.pop("shots", None)
            rows = {
                name: InputRows.of(name, [(row, f"{name}, row {number}") for number, row in enumerate(rows)])
                for name, rows in tables.items()
            }
            writer.add(video.model_copy(update={"layers": new}), rows, place=video.video_id)
            added += (entry.layer for entry in new)
    return added
