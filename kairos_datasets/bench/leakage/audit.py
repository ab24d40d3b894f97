"""The audit: a committee of models tries each question without its video."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from kairos_datasets.bench.leakage.blind import ask_blind, distinct_name
from kairos_datasets.bench.questions import Benchmarks, QuestionRow, chosen_items, scorable, store
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Model
from kairos_datasets.schema.records import AuditVerdict


def audit(
    selection: Selection,
    resolver: VideoResolver,
    corpus: CorpusName,
    models: str | Model | Sequence[str | Model],
    *,
    threshold: int | None = None,
    benchmark: Benchmarks = None,
    seed: int = DEFAULT_SEED,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    effort: str | None = None,
) -> dict[str, Any]:
    committee = [models] if isinstance(models, str | Model) else list(models)
    if not 1 <= (threshold := len(committee) // 2 + 1 if threshold is None else threshold) <= len(committee):
        raise InvalidInput(f"The threshold must be from 1 to the number of models, {len(committee)}, not {threshold}.")
    check_writable(corpus)
    waiting = [Model.of(member, concurrency, effort) for member in committee]
    questions = scorable(everything := chosen_items(selection, benchmark, "all")[0])
    verdicts = defaultdict(list)
    members: dict[str, dict[str, Any]] = {}
    errors = Counter[str]()
    while waiting:
        # One at a time, so that local models need not fit in memory together.
        model = waiting.pop(0)
        name = distinct_name(model, members)
        outcomes, failures = ask_blind(resolver, model, questions, f"{seed} {name}", max_tokens)
        errors.update(failures)
        for outcome in outcomes:
            verdicts[outcome.question.key].append(AuditVerdict(model=name, correct=outcome.credit == 1))
        members[name] = {
            "accuracy": sum(outcome.credit for outcome in outcomes) / len(outcomes),
            "unparsed": sum(outcome.letters[0] is None for outcome in outcomes) / len(outcomes),
            "failed": len(failures),
            "usage": dict(model.usage),
            "settings": model.settings(),
        }

    def result(item: QuestionRow) -> bool | None:
        """A call that failed might have been right, so it never lets a question pass."""
        right = sum(verdict.correct for verdict in verdicts[item.key])
        return False if right >= threshold else (right + len(committee) - len(verdicts[item.key]) < threshold) or None

    decided = {item.key: found for item in questions if (found := result(item)) is not None}

    def edit(question: Any) -> dict[str, Any]:
        key = question.benchmark, question.question_id
        return {"audit": verdicts[key], "passed_audit": decided[key]}

    store(corpus, edits=[(item, edit) for item in questions if item.key in decided])
    passed = sum(decided.values())
    return {
        "questions": len(questions),
        "passed": passed,
        "flagged": len(decided) - passed,
        "undecided": len(questions) - len(decided),
        "threshold": threshold,
        "chance": sum(_chance(len(item.options), len(committee), threshold) for item in questions) / len(questions),
        "not_multiple_choice": len(everything) - len(questions),
        "models": members,
        "errors": dict(errors.most_common(5)),
    }


def _chance(options: int, members: int, threshold: int) -> float:
    """How often a committee that guesses would flag a question."""
    ways = sum(
        math.comb(members, right) * (options - 1) ** (members - right) for right in range(threshold, members + 1)
    )
    return float(ways / options**members)
