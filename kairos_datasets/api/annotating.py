"""``annotate_videos``: from files, folders and addresses to a corpus with their annotations."""

from collections.abc import Sequence
from typing import Literal, overload

from kairos_datasets.annotate.defaults import (
    DEFAULT_CONTEXT_DELTAS,
    DEFAULT_CONTEXT_ENTITIES,
    DEFAULT_CONTEXT_SHOTS,
    DEFAULT_DESCRIBED_LONG_SIDE,
    DEFAULT_REANCHOR_AFTER,
    DEFAULT_REFERENCE_TOKENS,
    DEFAULT_SHOT_DETECTOR,
    DEFAULT_TEMPERATURE,
    RedoLayer,
)
from kairos_datasets.annotate.inputs import waiting_inputs
from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.models import Effort, ModelLike


@overload
def annotate_videos(
    *inputs: CorpusName,
    corpus: CorpusName = ...,
    domain: str | None = ...,
    split: str | None = ...,
    videos: VideoFolders = ...,
    fetch_options: FetchOptions | None = ...,
    model: ModelLike | None = ...,
    speech_model: str | None = ...,
    ambient_model: ModelLike | None = ...,
    subtitles: Sequence[CorpusName] = ...,
    language: str | None = ...,
    detector: str = ...,
    classify: bool = ...,
    redo: RedoLayer | Sequence[RedoLayer] = ...,
    skip_unchanged: bool = ...,
    seconds_per_call: int = ...,
    long_side: int = ...,
    temperature: float = ...,
    max_tokens: int = ...,
    effort: Effort | None = ...,
    reanchor_after: int = ...,
    context_entities: int = ...,
    context_shots: int = ...,
    context_deltas: int = ...,
    concurrency: int = ...,
    shard: str | None = ...,
    ray: str | None = ...,
    dry_run: Literal[False] = ...,
) -> AnnotationSummary: ...
@overload
def annotate_videos(
    *inputs: CorpusName,
    corpus: CorpusName = ...,
    domain: str | None = ...,
    split: str | None = ...,
    videos: VideoFolders = ...,
    fetch_options: FetchOptions | None = ...,
    model: ModelLike | None = ...,
    speech_model: str | None = ...,
    ambient_model: ModelLike | None = ...,
    subtitles: Sequence[CorpusName] = ...,
    language: str | None = ...,
    detector: str = ...,
    classify: bool = ...,
    redo: RedoLayer | Sequence[RedoLayer] = ...,
    skip_unchanged: bool = ...,
    seconds_per_call: int = ...,
    long_side: int = ...,
    temperature: float = ...,
    max_tokens: int = ...,
    effort: Effort | None = ...,
    reanchor_after: int = ...,
    context_entities: int = ...,
    context_shots: int = ...,
    context_deltas: int = ...,
    concurrency: int = ...,
    shard: str | None = ...,
    ray: str | None = ...,
    dry_run: Literal[True],
) -> AnnotationEstimate: ...
def annotate_videos(
    *inputs: CorpusName,
    corpus: CorpusName = DEFAULT_NAME,
    domain: str | None = None,
    split: str | None = None,
    videos: VideoFolders = None,
    fetch_options: FetchOptions | None = None,
    model: ModelLike | None = None,
    speech_model: str | None = None,
    ambient_model: ModelLike | None = None,
    subtitles: Sequence[CorpusName] = (),
    language: str | None = None,
    detector: str = DEFAULT_SHOT_DETECTOR,
    classify: bool = False,
    redo: RedoLayer | Sequence[RedoLayer] = (),
    skip_unchanged: bool = True,
    seconds_per_call: int = 1,
    long_side: int = DEFAULT_DESCRIBED_LONG_SIDE,
    temperature: float = DEFAULT_TEMPERATURE,
    max_tokens: int = DEFAULT_REFERENCE_TOKENS,
    effort: Effort | None = None,
    reanchor_after: int = DEFAULT_REANCHOR_AFTER,
    context_entities: int = DEFAULT_CONTEXT_ENTITIES,
    context_shots: int = DEFAULT_CONTEXT_SHOTS,
    context_deltas: int = DEFAULT_CONTEXT_DELTAS,
    concurrency: int = DEFAULT_CONCURRENCY,
    shard: str | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> AnnotationSummary | AnnotationEstimate:
    """Annotate videos and add them to a corpus, each whole or not at all. A rerun repeats no finished call.

    Shots are always found. Every other layer is made only if its model is given and the video lacks it.

    Args:
        inputs: Video files, folders of them, YouTube or Bilibili URLs, or files that list URLs.
        corpus: The folder of the corpus, which is created if need be. ``kairos`` is ``$KAIROS_CORPUS`` or ``./kairos``.
        domain: The domain of the new videos, as a letter, slug or name.
        split: The split of the new videos. The default is ``train``.
        videos: Folders that may hold the files of URLs already, so that those are not downloaded.
        fetch_options: How to download the others.
        model: A vision-language model for descriptions, entities and transitions, such as ``openai:MODEL@URL``.
        speech_model: A Whisper model for speech: its name on the Hub, or its folder.
        ambient_model: A model that takes sound, named as ``model`` is, for summaries of music and noises.
        subtitles: Subtitle files or folders to take speech from. They are matched to videos by name.
        language: The language of the speech, such as ``en`` or ``zh``. By default Whisper detects it.
        detector: How shots are found: ``adaptive``, or ``transnetv2:FILE.onnx`` for the paper's detector.
        classify: Have ``model`` place the videos that have no domain in the taxonomy.
        redo: Make these layers again, in place of the stored ones. ``frames`` and ``entities`` go together.
        skip_unchanged: Make no call for a second in which nothing changes and no sentence starts.
        seconds_per_call: Describe up to this many seconds in one call, from smaller pictures. It costs far less.
        long_side: The most pixels on the longer side of a picture that the model sees.
        temperature: The sampling temperature of descriptions and summaries of sound.
        max_tokens: The token limit that a full description starts with. Other replies start with a quarter of it.
        effort: How hard the models think. By default they decide.
        reanchor_after: After this many seconds of changes within one shot, the picture is described in full again.
        context_entities: How many of the entities seen last a full description is told of, at least.
        context_shots: How many earlier shots a full description is told of, at least.
        context_deltas: How many earlier changes in its shot the description of a change is told of, at least.
        concurrency: The most calls in flight to each model, and the most videos in progress.
        shard: ``I/N`` annotates only the I-th of N shares of the sources.
        ray: The address of a Ray cluster to run on, such as ``auto``.
        dry_run: Only estimate the calls and tokens, from some of the videos. Nothing is downloaded or asked.

    Returns:
        What was annotated, what failed and why, and what it cost. A video that fails stops no other. With
        ``dry_run``, the estimate.

    Raises:
        InvalidInput: A setting is wrong, or none of the inputs is a video.
        ModelError: A model fails in a way that would strike every video, as with a wrong key.
    """
    settings = AnnotationSettings(
        model=model,
        speech_model=speech_model,
        ambient_model=ambient_model,
        language=language,
        detector=detector,
        classify=classify,
        redo=(redo,) if isinstance(redo, str) else tuple(redo),
        skip_unchanged=skip_unchanged,
        seconds_per_call=seconds_per_call,
        long_side=long_side,
        temperature=temperature,
        max_tokens=max_tokens,
        effort=effort,
        reanchor_after=reanchor_after,
        context_entities=context_entities,
        context_shots=context_shots,
        context_deltas=context_deltas,
        concurrency=concurrency,
    )
    with waiting_inputs(
        inputs, corpus=corpus, domain=domain, split=split, videos=videos, fetch_options=fetch_options, dry_run=dry_run
    ) as waiting:
        if dry_run:
            return waiting.estimate(settings, subtitles=subtitles, shard=shard)
        return waiting.annotate(settings, subtitles=subtitles, shard=shard, ray=ray)
