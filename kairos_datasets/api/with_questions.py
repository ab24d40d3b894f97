"""The methods of ``Corpus`` that make, ask and search for questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kairos_datasets.api.base import Base
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.defaults import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from kairos_datasets.models import Model


class WithQuestions(Base):
    def leakage(self, solver: Any = None, **options: Any) -> dict[str, Any]:
        """How well the questions can be answered without the videos, as ``kairos leakage --json`` gives it.

        ``solver`` is one or several names or models. The options are ``sample``, ``seed``, ``benchmark``, ``stage``,
        ``options_only``, ``rotations``, ``quoted``, ``concurrency``, ``max_tokens`` and ``effort``.
        """
        from kairos_datasets.bench.leakage.probing import probe

        return probe(self._selection, self._resolver, solver, **options)

    def generate_questions(self, model: str | Model, **options: Any) -> dict[str, Any]:
        """Add questions that ``model`` writes from the annotations. The options are those of the command."""
        from kairos_datasets.bench.generate.generating import generate

        return generate(self._selection, self._resolver, self._name_to_write, model, **options)

    def audit_questions(self, models: str | Model | Sequence[str | Model], **options: Any) -> dict[str, Any]:
        """Flag the questions that a ``threshold`` of ``models`` answer without the video."""
        from kairos_datasets.bench.leakage.audit import audit

        return audit(self._selection, self._resolver, self._name_to_write, models, **options)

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
        from kairos_datasets.models import Model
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
