"""The methods of ``Corpus`` that make questions, measure their leakage and score models on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from kairos_datasets.api.base import Base
from kairos_datasets.bench.generate.results import Generation
from kairos_datasets.bench.leakage.results import Audit, Leakage
from kairos_datasets.bench.options import (
    DEFAULT_GENERATED_BENCHMARK,
    DEFAULT_LEAKAGE_SAMPLE,
    DEFAULT_QUESTIONS_PER_VIDEO,
    Benchmarks,
    SampleSize,
    Stage,
)
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.models import Effort, Model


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
        select: str | None = None,
        search: Mapping[str, Any] | None = None,
        effort: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Any,
    ) -> dict[str, Any]:
        """Score a model, or a file of ``predictions``, as ``kairos eval`` does. ``search`` has ``select``'s options."""
        from kairos_datasets.bench.evaluate.evaluating import evaluate
        from kairos_datasets.search.searcher import Searcher

        tested = Model.of(model, concurrency, effort) if model else None
        given = {key: options[key] for key in ("seed", "fetch") if key in options} | dict(search or {})
        if tested and (select or "").lower() in ("tstar", "guided"):
            grounder = given.get("grounder") or tested
            its_effort = given.get("effort") or (effort if isinstance(grounder, str) else None)
            given["grounder"] = tested.reused_for(grounder, its_effort)
        searcher = Searcher.parse(self._resolver, select or "uniform", **given)
        choose = searcher.select if select else None
        found = evaluate(self._selection, self._resolver, tested, select=choose, concurrency=concurrency, **options)
        if searcher.grounder and searcher.grounder is not tested:
            usage = Counter[str](found["usage"])
            usage.update(searcher.account.usage)
            found["usage"] = dict(usage)
        return found | {"select": select, "search": searcher.record() if select else None}

    def leaderboard(self, runs: Sequence[CorpusName], **options: Any) -> dict[str, Any]:
        """Rank files of predictions on the questions that all of them answer."""
        from kairos_datasets.bench.evaluate.evaluating import leaderboard

        return leaderboard(self._selection, self._resolver, runs, **options)
