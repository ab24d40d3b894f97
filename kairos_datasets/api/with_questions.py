"""The methods of ``Corpus`` that make questions, measure their leakage and score models on them."""

import os
from collections.abc import Mapping, Sequence

from kairos_datasets.api.base import Base
from kairos_datasets.api.evaluation_result import Evaluation
from kairos_datasets.bench.evaluate.protocols import ProtocolName
from kairos_datasets.bench.evaluate.results import Leaderboard
from kairos_datasets.bench.generate.results import Generation
from kairos_datasets.bench.leakage.results import Audit, Leakage
from kairos_datasets.bench.options import (
    DEFAULT_GENERATED_BENCHMARK,
    DEFAULT_LEAKAGE_SAMPLE,
    DEFAULT_LONG_SIDE,
    DEFAULT_QUESTIONS_PER_VIDEO,
    Benchmarks,
    SampleSize,
    Stage,
)
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.media.frames.sampling import Size
from kairos_datasets.models import Effort, Model
from kairos_datasets.search.options import SearchMethod, SearchOptions


class WithQuestions(Base):
    def leakage(
        self,
        solver: str | Model | Sequence[str | Model] | None = None,
        *,
        sample: SampleSize = DEFAULT_LEAKAGE_SAMPLE,
        seed: int = DEFAULT_SEED,
        benchmark: Benchmarks = None,
        stage: Stage = DEFAULT_STAGE,
        options_only: bool = False,
        rotations: bool = False,
        quoted: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
    ) -> Leakage:
        """Measure how well the questions can be answered without the videos.

        Args:
            solver: A model such as ``openai:MODEL``, a built-in solver, or several of those. The default is all the
                built-in ones: ``classifier``, ``longest``, ``shortest``, ``position``, ``overlap`` and ``central``.
            sample: How many questions to draw from each benchmark, or ``all``.
            seed: Fixes the sample and the order in which models see the options.
            benchmark: Use only the questions of this benchmark, or of these.
            stage: Use only the questions that have reached this stage of audit and review.
            options_only: Withhold the question too.
            rotations: Ask each model with each option in each position.
            quoted: Add the Kairos paper's results, for comparison.
            concurrency: The most calls to a model at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard models think. By default each decides.

        Returns:
            Accuracy, chance and their difference with its interval, for each solver and benchmark.

        Raises:
            InvalidInput: No selected question has options and an answer.
            ModelError: A model cannot be used at all.
        """
        from kairos_datasets.bench.leakage.probing import probe

        return probe(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            solver,
            sample=sample,
            seed=seed,
            stage=stage,
            options_only=options_only,
            rotations=rotations,
            quoted=quoted,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
        )

    def generate_questions(
        self,
        model: str | Model,
        *,
        benchmark: str = DEFAULT_GENERATED_BENCHMARK,
        count: int | None = None,
        per_video: int = DEFAULT_QUESTIONS_PER_VIDEO,
        quotas: Mapping[str, int] | None = None,
        samplers: str | Sequence[str] | None = None,
        seed: int = DEFAULT_SEED,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
        dry_run: bool = False,
    ) -> Generation:
        """Add four-option questions that a model writes from the annotations. A rerun adds only what is lacking.

        Args:
            model: The model that writes them, such as ``openai:MODEL``.
            benchmark: What to call the set.
            count: How many questions the selection should have in this benchmark in all.
            per_video: The most questions for one video.
            quotas: How many are wanted in some tiers or domains, as in ``{"T1": 100, "sports": 60}``. The other tiers
                or domains then get none.
            samplers: Take evidence only with these samplers, such as ``ref_ocr``. The default is all ten.
            seed: Fixes the choice of evidence and the order of the options.
            concurrency: The most calls at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard the model thinks. By default it decides.
            dry_run: Only count the calls that it would make.

        Returns:
            How many questions were added, how many drafts were refused and why, and what the calls cost.

        Raises:
            InvalidInput: The corpus is read-only, or its annotations hold no evidence of the kind wanted.
            ModelError: The model cannot be used at all.
        """
        from kairos_datasets.bench.generate.generating import generate

        return generate(
            self._selection,
            self._resolver,
            self._name_to_write,
            model,
            benchmark=benchmark,
            count=count,
            per_video=per_video,
            quotas=quotas,
            samplers=samplers,
            seed=seed,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
            dry_run=dry_run,
        )

    def audit_questions(
        self,
        models: str | Model | Sequence[str | Model],
        *,
        threshold: int | None = None,
        benchmark: Benchmarks = None,
        seed: int = DEFAULT_SEED,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
    ) -> Audit:
        """Flag the questions that a committee of models answers without the video. None is deleted.

        The verdicts are stored with the questions, in place of an earlier audit's.

        Args:
            models: The members of the committee, such as ``openai:MODEL``.
            threshold: How many right answers flag a question. The default is a majority.
            benchmark: Audit only the questions of this benchmark, or of these.
            seed: Fixes the order in which each model sees the options.
            concurrency: The most calls to a model at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard the models think. By default each decides.

        Returns:
            How many questions passed, were flagged or stay undecided, and how each model did.

        Raises:
            InvalidInput: The corpus is read-only, or no selected question has options and an answer.
            ModelError: A model cannot be used at all.
        """
        from kairos_datasets.bench.leakage.audit import audit

        return audit(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            self._name_to_write,
            models,
            threshold=threshold,
            seed=seed,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
        )

    def evaluate(
        self,
        model: str | Model | None = None,
        *,
        predictions: str | os.PathLike[str] | None = None,
        keys: Mapping[str, str] | None = None,
        protocol: ProtocolName | None = None,
        template: str | None = None,
        span_template: str | None = None,
        by: str | Sequence[str] | None = None,
        judge: str | Model | None = None,
        benchmark: Benchmarks = None,
        stage: Stage = DEFAULT_STAGE,
        sample: SampleSize = "all",
        seed: int = DEFAULT_SEED,
        frames: int | None = None,
        size: Size = DEFAULT_LONG_SIDE,
        select: SearchMethod | None = None,
        search: SearchOptions | None = None,
        subtitles: bool = False,
        fetch: bool = True,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
        judge_effort: Effort | None = None,
        output: str | os.PathLike[str] | None = None,
    ) -> Evaluation:
        """Score a model, or a file of predictions, on the questions. A rerun asks only for what is new.

        Args:
            model: The model to test, such as ``openai:MODEL@URL``.
            predictions: A file to score instead: a table, keyed or nested JSON, or an lmms-eval samples log.
            keys: The file's own names for fields that are not found by themselves, as in ``{"prediction": "text"}``.
            protocol: How to ask and what to report. By default each benchmark has its own.
            template: The exact prompt, with ``{question}``, ``{options}``, ``{frames}``, and ``{subtitles}`` or
                ``{subtitle_text}``.
            span_template: The same for a protocol's second prompt, which asks for the span.
            by: Labels or columns to break the scores down by, besides the protocol's own.
            judge: Ask without the options, and have this model grade each answer from 0 to 3.
            benchmark: Use only the questions of this benchmark, or of these.
            stage: Use only the questions that have reached this stage of audit and review.
            sample: How many questions to draw, or ``all``.
            seed: Fixes the sample, and the draws of a search method.
            frames: The most frames to show; 0 needs no video. The default is 32, or on Gemini the video itself.
            size: The frames' long side, or their width and height.
            select: A search method that chooses each question's frames. By default they are evenly spread.
            search: The options of that method.
            subtitles: Also give the speech as text, in the way that the protocol does.
            fetch: Download videos that are missing.
            concurrency: The most calls to a model at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard the model thinks. By default it decides.
            judge_effort: How hard the judge thinks.
            output: A ``.jsonl`` file to write each question's reply and mark to.

        Returns:
            The ``headline`` with its interval, its breakdowns in ``by``, any ``grounding`` scores, what became of
            the questions, and how the run was made.

        Raises:
            InvalidInput: The options do not fit together, or the file cannot be matched to the questions.
            ModelError: A model cannot be used at all.
        """
        from kairos_datasets.api.evaluation import evaluate

        return evaluate(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            model,
            predictions=predictions,
            keys=keys,
            protocol=protocol,
            template=template,
            span_template=span_template,
            by=by,
            judge=judge,
            stage=stage,
            sample=sample,
            seed=seed,
            frames=frames,
            size=size,
            select=select,
            search=search,
            subtitles=subtitles,
            fetch=fetch,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
            judge_effort=judge_effort,
            output=output,
        )

    def leaderboard(
        self,
        runs: Sequence[str | os.PathLike[str]],
        *,
        keys: Mapping[str, str] | None = None,
        protocol: ProtocolName | None = None,
        by: str | Sequence[str] | None = None,
        judge: str | Model | None = None,
        benchmark: Benchmarks = None,
        stage: Stage = DEFAULT_STAGE,
        concurrency: int = DEFAULT_CONCURRENCY,
        judge_effort: Effort | None = None,
    ) -> Leaderboard:
        """Rank files of predictions by their headline, on the questions that all of them attempted.

        Args:
            runs: Two or more files, in any form that ``evaluate`` reads.
            keys: The files' own names for fields that are not found by themselves.
            protocol: What to rank by. By default it is the benchmark's own.
            by: Labels or columns to break each run's scores down by, besides the protocol's own.
            judge: Take the predictions as open-ended answers, and have this model grade them.
            benchmark: Use only the questions of this benchmark, or of these.
            stage: Use only the questions that have reached this stage of audit and review.
            concurrency: The most calls to the judge at a time.
            judge_effort: How hard the judge thinks.

        Returns:
            The runs, best first, each with its scores and its paired difference from every other.

        Raises:
            InvalidInput: A file cannot be matched to the questions, or the runs have none in common.
        """
        from kairos_datasets.api.evaluation import leaderboard

        return leaderboard(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            runs,
            keys=keys,
            protocol=protocol,
            by=by,
            judge=judge,
            stage=stage,
            concurrency=concurrency,
            judge_effort=judge_effort,
        )
