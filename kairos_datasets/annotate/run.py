"""Annotating many videos: handing them to threads or to a Ray cluster, and storing each as it is finished."""

import functools
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

from kairos_datasets import cluster, progress
from kairos_datasets.annotate.planning import additions_for, layers_left_null, layers_to_redo, runs_to_fill
from kairos_datasets.annotate.results import AnnotationSummary
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.annotate.storing import read_stored_rows, store
from kairos_datasets.annotate.video import AnnotatedVideo, Annotator, VideoPlan
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.write.waiting import manifest_or_empty
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models.results import total_usage
from kairos_datasets.schema.records import VideoRecord

_GPU_SHARE_OF_WHISPER = 0.25


def annotate_all(
    videos: Sequence[VideoRecord], resolver: VideoResolver, corpus: Path, settings: AnnotationSettings, ray: str | None
) -> AnnotationSummary:
    """Annotate videos that ``resolver`` serves, and add them to ``corpus``. That need not be the resolver's own."""
    destination = CorpusReader(corpus)
    stored_ids = manifest_or_empty(destination).positions
    pending = [video for video in videos if additions_for(video, settings) or video.video_id not in stored_ids]
    readers = [resolver.reader]
    if stored_ids and resolver.reader.path != corpus:
        readers.insert(0, destination)
    # A video's stored rows are read only when its turn comes.
    parallel_runs = runs_to_fill(settings.concurrency, 1 if ray else len(pending))
    plans = (_plan(video, settings, readers, parallel_runs) for video in pending)

    summary = AnnotationSummary(
        str(corpus), unchanged=len(videos) - len(pending), left_null=layers_left_null(videos, settings)
    )
    annotator = Annotator(settings)
    report_progress = progress.listener.get()
    report_progress("Annotating", 0, len(pending))
    batches = _as_finished(annotator, resolver, plans, ray)
    try:
        for batch in batches:
            for annotated in batch:
                summary.usage = total_usage(summary.usage, annotated.usage)
                if annotated.error:
                    summary.failed[annotated.video.video_id] = annotated.error
            store([annotated for annotated in batch if not annotated.error], corpus, resolver.reader, summary)
            report_progress("Annotating", len(summary.annotated) + len(summary.failed), len(pending))
    finally:
        annotator.stop()
        batches.close()
    return summary


def _plan(
    video: VideoRecord, settings: AnnotationSettings, readers: Sequence[CorpusReader], parallel_runs: int
) -> VideoPlan:
    additions = additions_for(video, settings)
    redone = layers_to_redo(video, settings)
    stored = read_stored_rows(video.video_id, readers, needs_frames="domain" in additions).without(redone)
    video = video.model_copy(update={"layers": [entry for entry in video.layers if entry.layer not in redone]})
    return VideoPlan(video, additions, stored, redone, parallel_runs)


def _as_finished(
    annotator: Annotator, resolver: VideoResolver, plans: Iterable[VideoPlan], ray: str | None
) -> Generator[list[AnnotatedVideo]]:
    settings = annotator.settings
    if not ray:
        return cluster.on_threads(functools.partial(annotator.annotate, resolver), plans, settings.concurrency)
    annotate = functools.partial(_annotate_on_worker, resolver, settings)
    return cluster.on_ray(ray, annotate, plans, gpus=_gpu_share(annotator))


def _gpu_share(annotator: Annotator) -> float:
    """The share of a GPU that one video's own models need."""
    for model in (annotator.vision_model, annotator.ambient_model):
        if model and model.name.startswith("transformers:"):
            return 1
    return _GPU_SHARE_OF_WHISPER if annotator.settings.speech_model else 0


def _annotate_on_worker(resolver: VideoResolver, settings: AnnotationSettings, plan: VideoPlan) -> AnnotatedVideo:
    return _annotator_of_worker(settings).annotate(resolver, plan)


@functools.cache
def _annotator_of_worker(settings: AnnotationSettings) -> Annotator:
    """A worker keeps its models from one video to the next."""
    return Annotator(settings)
