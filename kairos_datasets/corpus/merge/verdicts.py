"""The review and audit verdicts of a question, as they stand in its row."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from kairos_datasets.schema.records import CRITERIA, FEWEST_REVIEWERS

VERDICT_COLUMNS = ("audit", "passed_audit", "review", "verified")
# What a verdict is a verdict on.
WORDING = ("question", "options", "answer_index", "answer")
Verdict = Mapping[str, Any]


def person(reviewer: str) -> str:
    """Names that differ only in case are one person."""
    return reviewer.casefold()


def review_columns(review: Sequence[Verdict]) -> dict[str, Any]:
    """``review``, and the ``verified`` that follows from it."""
    if not review:
        return {"review": None, "verified": None}
    people = {person(verdict["reviewer"]) for verdict in review}
    is_unanimous = all(verdict[name] for verdict in review for name in CRITERIA)
    return {"review": list(review), "verified": is_unanimous and len(people) >= FEWEST_REVIEWERS}


def count_verdicts(question: Mapping[str, Any]) -> Counter[str]:
    counts = Counter({"review verdict": len(question["review"] or ()), "audit verdict": _audit_size(question)})
    return +counts


def unite_verdicts(
    stored: Mapping[str, Any], incoming: Mapping[str, Any], *, overwrite: bool
) -> tuple[dict[str, Any], Counter[str]]:
    """The verdict columns of two versions of one question, and how many verdicts had to give way.

    A question has one verdict a reviewer and one audit. Where the versions differ on those, the stored one stands
    unless ``overwrite`` is set.
    """
    winner, loser = (incoming, stored) if overwrite else (stored, incoming)
    standing = winner["review"] or []
    people = {person(verdict["reviewer"]) for verdict in standing}
    others = [verdict for verdict in loser["review"] or () if verdict not in standing]
    joining = [verdict for verdict in others if person(verdict["reviewer"]) not in people]
    review = [*joining, *standing] if overwrite else [*standing, *joining]
    displaced = Counter({"review verdict": len(others) - len(joining)})

    audited = winner if _audit_size(winner) else loser
    if _audit_of(loser) != _audit_of(audited):
        displaced["audit verdict"] = _audit_size(loser)
    return _audit_of(audited) | review_columns(review), +displaced


def without_verdicts_of(stored: Mapping[str, Any], incoming: Mapping[str, Any]) -> dict[str, Any]:
    """The incoming verdict columns, less what they merely repeat of the stored ones."""
    review = [verdict for verdict in incoming["review"] or () if verdict not in (stored["review"] or ())]
    audit = _audit_of(incoming)
    if audit == _audit_of(stored):
        audit = dict.fromkeys(audit)
    return audit | review_columns(review)


def _audit_of(question: Mapping[str, Any]) -> dict[str, Any]:
    return {"audit": question["audit"], "passed_audit": question["passed_audit"]}


def _audit_size(question: Mapping[str, Any]) -> int:
    """An outcome that came without the models' verdicts counts as one."""
    if question["audit"]:
        return len(question["audit"])
    return 0 if question["passed_audit"] is None else 1
