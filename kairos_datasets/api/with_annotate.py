"""The method of ``Corpus`` that annotates."""

from collections.abc import Sequence
from typing import Literal, overload

from kairos_datasets.annotate.defaults import (
    DEFAULT_CONTEXT_DELTAS,
    DEFAULT_CONTEXT_ENTITIES,
    DEFAULT_CONTEXT_SHOTS,
    DEFAULT_DETECTOR,
    DEFAULT_LONG_SIDE,
    DEFAULT_REANCHOR_AFTER,
    DEFAULT_REFERENCE_TOKENS,
    DEFAULT_TEMPERATURE,
)
from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.api.base import Base
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.models import Effort


class WithAnnotate(Base):
    @overload
    def annotate(
        self,
        *,
        model: str | None = ...,
        speech_model: str | None = ...,
        ambient_model: str | None = ...,
        subtitles: Sequence[CorpusName] = ...,
        language: str | None = ...,
        detector: str = ...,
        classify: bool = ...,
        skip_unchanged: bool = ...,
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
    def annotate(
        self,
        *,
        model: str | None = ...,
        speech_model: str | None = ...,
        ambient_model: str | None = ...,
        subtitles: Sequence[CorpusName] = ...,
        language: str | None = ...,
        detector: str = ...,
        classify: bool = ...,
        skip_unchanged: bool = ...,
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
    def annotate(
        self,
        *,
        model: str | None = None,
        speech_model: str | None = None,
        ambient_model: str | None = None,
        subtitles: Sequence[CorpusName] = (),
        language: str | None = None,
        detector: str = DEFAULT_DETECTOR,
        classify: bool = False,
        skip_unchanged: bool = True,
        long_side: int = DEFAULT_LONG_SIDE,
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
        """Add the layers that the selected videos lack, as far as their models are given. A rerun repeats no call.

        Args:
            model: A vision-language model for descriptions, entities and transitions, such as ``openai:MODEL@URL``.
            speech_model: A Whisper model for speech: its name on the Hub, or its folder.
            ambient_model: A model that takes sound, named as ``model`` is, for summaries of music and noises.
            subtitles: Subtitle files or folders to take speech from. They are matched to videos by name.
            language: The language of the speech, such as ``en`` or ``zh``. By default Whisper detects it.
            detector: How shots are found: ``adaptive``, or ``transnetv2:FILE.onnx`` for the paper's detector.
            classify: Have ``model`` place the videos that have no domain in the taxonomy.
            skip_unchanged: Make no call for a second in which nothing changes and no sentence starts.
            long_side: The most pixels on the longer side of a picture that the model sees.
            temperature: The sampling temperature of descriptions and summaries of sound.
            max_tokens: The token limit that a full description starts with. Other replies start with a quarter of it.
            effort: How hard the models think. By default they decide.
            reanchor_after: After this many seconds of changes within one shot, the picture is described in full again.
            context_entities: How many of the entities seen last a full description is told of.
            context_shots: How many earlier shots a full description is told of.
            context_deltas: How many earlier changes in its shot the description of a change is told of.
            concurrency: The most calls in flight to each model, and the most videos in progress.
            shard: ``I/N`` annotates only the I-th of N shares of the sources.
            ray: The address of a Ray cluster to run on, such as ``auto``.
            dry_run: Only estimate the calls and tokens. Nothing is downloaded, asked or written.

        Returns:
            What was annotated, what failed and why, and what it cost. A video that fails stops no other. With
            ``dry_run``, the estimate.

        Raises:
            InvalidInput: A setting is wrong, or the corpus cannot be written to.
            ModelError: A model fails in a way that would strike every video, as with a wrong key.
        """
        from kairos_datasets.annotate.selection import annotate_selection, estimate_selection

        settings = AnnotationSettings(
            model=model,
            speech_model=speech_model,
            ambient_model=ambient_model,
            language=language,
            detector=detector,
            classify=classify,
            skip_unchanged=skip_unchanged,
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
        if dry_run:
            return estimate_selection(self._selection, settings, shard=shard)
        return annotate_selection(
            self._selection, self._resolver, self._name_to_write, settings, subtitles=subtitles, shard=shard, ray=ray
        )
