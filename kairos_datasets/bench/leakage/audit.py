"""The audit: a committee of models tries each question without its video."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from kairos_datasets.bench.leakage.blind import ask_blind, distinct_name
from kairos_datasets.bench.leakage.results import Audit, AuditMember
from kairos_datasets.bench.questions import Key, chosen_items, commonest, scorable
from kairos_datasets.bench.storing import store
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Effort, Model, ModelLike, ModelPool
from kairos_datasets.schema.records import AuditVerdict, Question


def audit(
    selection: Selection,
    resolver: VideoResolver,
    corpus: CorpusName,
    models: ModelLike | Sequence[ModelLike],
    *,
    threshold: int | None,
    seed: int,
    concurrency: int,
    max_tokens: int,
    effort: Effort | None,
) -> Audit:
    committee = [models] if isinstance(models, str | Model) or callable(models) else list(models)
    if threshold is None:
        threshold = len(committee) // 2 + 1
    if not 1 <= threshold <= len(committee):
        raise InvalidInput(f"The threshold must be from 1 to the number of models, {len(committee)}, not {threshold}.")
    check_writable(corpus)
    # Each member has its own pool and is let go after its turn, so that local models need not fit in memory together.
    waiting = [ModelPool(concurrency).get(member, effort) for member in committee]
    selected, _ = chosen_items(selection, None, "all")
    questions = scorable(selected)

    verdicts: dict[Key, list[AuditVerdict]] = defaultdict(list)
    members: dict[str, AuditMember] = {}
    all_errors = []
    while waiting:
        model = waiting.pop(0)
        name = distinct_name(model, members)
        outcomes, errors = ask_blind(
            resolver,
            model,
            questions,
            seed=f"{seed} {name}",
            max_tokens=max_tokens,
            options_only=False,
            rotations=False,
        )
        all_errors += errors
        for outcome in outcomes:
            verdicts[outcome.question.key].append(AuditVerdict(model=name, correct=outcome.credit == 1))
        members[name] = AuditMember(
            accuracy=fmean(outcome.credit for outcome in outcomes),
            unparsed=fmean(None in outcome.positions for outcome in outcomes),
            failed=len(errors),
            usage=model.usage,
            settings=model.settings(),
        )

    passes = {question.key: _passes(verdicts[question.key], len(committee), threshold) for question in questions}

    def put_verdicts(stored: Question) -> dict[str, Any]:
        key = stored.benchmark, stored.question_id
        return {"audit": verdicts[key], "passed_audit": passes[key]}

    store(corpus, edits=[(question, put_verdicts) for question in questions if passes[question.key] is not None])
    decisions = list(passes.values())
    return Audit(
        questions=len(questions),
        passed=decisions.count(True),
        flagged=decisions.count(False),
        undecided=decisions.count(None),
        threshold=threshold,
        chance=fmean(_chance_of_flag(len(question.options), len(committee), threshold) for question in questions),
        not_multiple_choice=len(selected) - len(questions),
        models=members,
        errors=commonest(all_errors),
    )


def _passes(verdicts: Sequence[AuditVerdict], member_count: int, threshold: int) -> bool | None:
    """None if it is undecided. A call that failed might have been right, so it never lets a question pass."""
    right = sum(verdict.correct for verdict in verdicts)
    failed = member_count - len(verdicts)
    if right >= threshold:
        return False
    if right + failed < threshold:
        return True
    return None


def _chance_of_flag(option_count: int, member_count: int, threshold: int) -> float:
    """How often a committee that guesses would flag a question."""
    ways = 0
    for right in range(threshold, member_count + 1):
        ways += math.comb(member_count, right) * (option_count - 1) ** (member_count - right)
    return float(ways / option_count**member_count)
