"""The methods of ``Corpus`` that search."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from kairos_datasets.api.base import Base
from kairos_datasets.bench.options import DEFAULT_LONG_SIDE, Stage
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.search.options import (
    DEFAULT_BUDGET,
    DEFAULT_DETECTOR,
    DEFAULT_ENCODER,
    DEFAULT_GRID,
    DEFAULT_K,
    DEFAULT_MOMENTS,
    DEFAULT_STEP_S,
    DEFAULT_THRESHOLD,
    DEFAULT_TOLERANCE_S,
    SearchMethod,
    SearchOptions,
)
from kairos_datasets.search.results import Moment, SearchComparison, SearchScores

if TYPE_CHECKING:
    from kairos_datasets.bench.evaluate.protocols import ProtocolName
    from kairos_datasets.models import Effort, Model


class WithSearch(Base):
    def search(self, text: str, k: int = DEFAULT_MOMENTS) -> list[Moment]:
        """Find the moments whose annotations best match a text, across all the selected videos.

        Args:
            text: The words to look for. Their English endings do not matter, and only the first 20 count.
            k: The most moments to return.

        Returns:
            The best lines first, at most one from each 30 s of a video.
        """
        from kairos_datasets.search.moments import search_selection

        return search_selection(self._selection, text, k)

    def search_questions(
        self,
        method: SearchMethod | None = None,
        *,
        k: int = DEFAULT_K,
        predictions: str | os.PathLike[str] | None = None,
        benchmark: str | Sequence[str] | None = None,
        stage: Stage = DEFAULT_STAGE,
        sample: int | Literal["all"] = "all",
        seed: int = DEFAULT_SEED,
        tolerance: float = DEFAULT_TOLERANCE_S,
        whole_seconds: bool = False,
        visual: bool = False,
        output: str | os.PathLike[str] | None = None,
        plots: str | os.PathLike[str] | None = None,
        embedder: str | None = None,
        encoder: str = DEFAULT_ENCODER,
        step: int = DEFAULT_STEP_S,
        objects: str | Sequence[str] | None = None,
        cues: str | Sequence[str] | None = None,
        grounder: str | Model | None = None,
        effort: Effort | None = None,
        detector: str = DEFAULT_DETECTOR,
        grid: int = DEFAULT_GRID,
        budget: float = DEFAULT_BUDGET,
        threshold: float = DEFAULT_THRESHOLD,
        cache: bool = False,
        fetch: bool = True,
    ) -> SearchScores:
        """Find the frames that answer each question, and score them against its keyframes and evidence.

        Args:
            method: How to find the frames. Give this or ``predictions``.
            k: How many frames to find for each question.
            predictions: A table of ``question_id`` and ``seconds`` to score instead, such as ``output`` writes.
            benchmark: Only the questions of this benchmark, or of these.
            stage: Only the questions that have come this far in audit and review.
            sample: How many questions to draw.
            seed: Fixes the sample, and the seconds that ``tstar`` and ``guided`` draw.
            tolerance: Within how many seconds a chosen frame matches a keyframe.
            whole_seconds: Truncate times before matching them, as LV-Haystack's authors do.
            visual: Also match the pictures themselves by SSIM, which needs the videos.
            output: A ``.jsonl`` file for each question's frames and scores.
            plots: A folder for a picture of each search, of at most 200 questions.
            embedder: For ``annotations`` and ``guided``, a sentence-embedding model, to match meaning too.
            encoder: For ``similarity``, the name or folder of a SigLIP or CLIP model.
            step: For ``similarity``, the seconds between the frames that are scored.
            objects: For ``tstar`` and ``guided``, what to look for where a question has no label named ``objects``.
            cues: Things that are probably near the objects.
            grounder: A vision-language model that names the objects and cues where none are given.
            effort: How hard the grounder thinks.
            detector: The name or folder of an OWL-ViT or OWLv2 model.
            grid: How many frames lie along each side of the picture that the detector is given.
            budget: The share of a video's seconds that the detector may look at.
            threshold: The detector's confidence at which an object counts as found.
            cache: Read frames through the frame cache.
            fetch: Download videos that are missing.

        Returns:
            The mean scores and costs, and the reasons why some questions got no frames.

        Raises:
            InvalidInput: There are no such questions, or an option does not apply to the method.
            ModelError: A model cannot be loaded or reached.
        """
        from kairos_datasets.search.benchmark import search_questions

        return search_questions(
            self._selection,
            self._resolver,
            method,
            k=k,
            predictions=predictions,
            benchmark=benchmark,
            stage=stage,
            sample=sample,
            seed=seed,
            tolerance_s=tolerance,
            whole_seconds=whole_seconds,
            visual=visual,
            output=output,
            plots=plots,
            fetch=fetch,
            options=SearchOptions(
                embedder=embedder,
                encoder=encoder,
                step=step,
                objects=objects,
                cues=cues,
                grounder=grounder,
                effort=effort,
                detector=detector,
                grid=grid,
                budget=budget,
                threshold=threshold,
                cache=cache,
            ),
        )

    def compare_search(
        self,
        methods: Sequence[SearchMethod],
        *,
        k: int = DEFAULT_K,
        model: str | Model | None = None,
        protocol: ProtocolName | None = None,
        benchmark: str | Sequence[str] | None = None,
        stage: Stage = DEFAULT_STAGE,
        sample: int | Literal["all"] = "all",
        seed: int = DEFAULT_SEED,
        tolerance: float = DEFAULT_TOLERANCE_S,
        size: int | tuple[int, int] | None = DEFAULT_LONG_SIDE,
        effort: Effort | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        search: SearchOptions | None = None,
        fetch: bool = True,
    ) -> SearchComparison:
        """Compare ways of choosing frames, on the same questions and with the same number of frames.

        Args:
            methods: Two or more search methods. The first is the baseline.
            k: How many frames each method may choose for a question.
            model: A model that answers from each method's frames. Without one, only the frames are scored.
            protocol: How the model is asked. By default each benchmark has its own.
            benchmark: Only the questions of this benchmark, or of these.
            stage: Only the questions that have come this far in audit and review.
            sample: How many questions to draw.
            seed: Fixes the sample, and the seconds that ``tstar`` and ``guided`` draw.
            tolerance: Within how many seconds a chosen frame matches a keyframe.
            size: The width and height of the pictures that the model is shown, or their long side.
            effort: How hard the model thinks.
            concurrency: The most calls to the model at a time.
            search: The methods' options. Each method takes those that apply to it.
            fetch: Download videos that are missing.

        Returns:
            Each method's scores, and their differences from the baseline's with paired 95% intervals.

        Raises:
            InvalidInput: There is nothing to score against, or an option applies to none of the methods.
            ModelError: A model cannot be loaded or reached.
        """
        from kairos_datasets.search.comparing import compare_search

        return compare_search(
            self._selection,
            self._resolver,
            methods,
            k=k,
            model=model,
            protocol=protocol,
            evaluate=self.evaluate,  # type: ignore[attr-defined]
            benchmark=benchmark,
            stage=stage,
            sample=sample,
            seed=seed,
            tolerance_s=tolerance,
            size=size,
            effort=effort,
            concurrency=concurrency,
            search=search,
            fetch=fetch,
        )
