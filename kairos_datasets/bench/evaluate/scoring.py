"""Summing marks up: the headline, its breakdowns, and what became of the questions."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from kairos_datasets.bench.answers import parse_answer
from kairos_datasets.bench.axes import by_axis
from kairos_datasets.bench.evaluate.grounding import Grounding, SpanRule, score_grounding
from kairos_datasets.bench.evaluate.headlines import group_scores, headline, metric_of
from kairos_datasets.bench.evaluate.labels import QuestionLabels
from kairos_datasets.bench.evaluate.marking import Mark
from kairos_datasets.bench.evaluate.results import AnsweredAccuracy, Breakdown, ClueScores, QuestionCoverage, Scores
from kairos_datasets.bench.intervals import accuracy_interval
from kairos_datasets.bench.questions import commonest


def summarise(marks: Sequence[Mark], labels: QuestionLabels, breakdowns: Sequence[str]) -> Scores:
    """The scores of marks that are in the order of their benchmarks and ids."""
    headlines = {}
    for benchmark, group in itertools.groupby(marks, lambda mark: mark.question.benchmark):
        members = list(group)
        headlines[benchmark] = headline(members, metric_of(members))
    axes = by_axis(((mark.question, mark) for mark in marks), _answered_accuracy)
    scores: Scores = {
        "headline": headline(marks, metric_of(marks)),
        "headlines": headlines,
        "accuracy_with_failed": headline(marks, "accuracy")["value"],
        "by": {name: _breakdowns(marks, labels, name) for name in breakdowns},
        "grounding": _grounding(marks),
        "unscored_spans": sum(bool(mark.prediction.spans) and not mark.question.evidence for mark in marks),
        "coverage": _coverage(marks),
        "reasons": commonest(mark.prediction.reason for mark in marks if mark.prediction.reason),
        **_answered_accuracy(marks),
        **axes,  # type: ignore[typeddict-item]  # mypy wants the optional keys here too.
    }
    answered = [mark for mark in marks if mark.correct is not None]
    if marks[0].protocol.is_open:
        scores["mean_score"] = fmean(mark.score or 0 for mark in answered) if answered else None
    else:
        scores["unparsed"] = sum(mark.choice is None for mark in answered)
    if clue := _clue_scores(marks):
        scores["clue"] = clue
    return scores


def _coverage(marks: Sequence[Mark]) -> QuestionCoverage:
    counts = Counter(mark.prediction.status for mark in marks)
    return QuestionCoverage(
        answered=counts["answered"],
        unavailable=counts["unavailable"],
        failed=counts["failed"],
        missing=counts["missing"],
        withheld=counts["withheld"],
    )


def _answered_accuracy(marks: Sequence[Mark]) -> AnsweredAccuracy:
    answered = sum(mark.prediction.status == "answered" for mark in marks)
    figures = AnsweredAccuracy(total=len(marks), answered=answered, accuracy=None, interval=None, chance=None)
    scored = [mark for mark in marks if mark.correct is not None]
    if not scored:
        return figures
    is_right = np.array([mark.correct for mark in scored], float)
    figures["accuracy"] = float(is_right.mean())
    figures["interval"] = list(accuracy_interval(is_right, [mark.question.source for mark in scored]))
    if not scored[0].protocol.is_open:
        figures["chance"] = fmean(1 / len(mark.question.options) for mark in scored)
    return figures


def _grounding(marks: Sequence[Mark]) -> Grounding | None:
    scored = [mark for mark in marks if mark.counts and mark.scores_span]
    if not scored:
        return None
    rules = {mark.protocol.span_rule for mark in scored}
    rule: SpanRule = rules.pop() if len(rules) == 1 else "first"
    return score_grounding([mark.grounding_case for mark in scored], rule)


def _clue_scores(marks: Sequence[Mark]) -> ClueScores | None:
    benchmarks = {mark.question.benchmark for mark in marks if mark.prediction.clue_text is not None}
    scored = [
        mark for mark in marks if mark.counts and mark.question.benchmark in benchmarks and mark.question.evidence
    ]
    if not scored:
        return None
    long_accuracy = fmean(bool(mark.correct) for mark in scored)
    clue_accuracy = fmean(
        parse_answer(mark.prediction.clue_text, mark.question.options) == mark.question.answer_index for mark in scored
    )
    recovery_rate = min(long_accuracy, clue_accuracy) / clue_accuracy if clue_accuracy else 0.0
    return ClueScores(accuracy=clue_accuracy, crr=recovery_rate)


def _breakdowns(marks: Sequence[Mark], labels: QuestionLabels, name: str) -> dict[str, Breakdown]:
    marks_of = defaultdict(list)
    for mark in marks:
        if mark.counts:
            for value in labels.values(mark.question, name):
                marks_of[value].append(mark)
    breakdowns = {value: _breakdown(marks_of[value]) for value in sorted(marks_of, key=_natural_order)}

    group_scores_of = defaultdict(list)
    for group in group_scores(marks):
        for value in labels.values(group.last.question, name):
            group_scores_of[value].append(group.score)
    for value, scores in group_scores_of.items():
        breakdowns[value]["group_score"] = fmean(scores)
    return breakdowns


def _breakdown(marks: Sequence[Mark]) -> Breakdown:
    accuracy = headline(marks, "accuracy")
    breakdown = Breakdown(questions=len(marks), accuracy=accuracy["value"], interval=accuracy["interval"])
    if grounding := _grounding(marks):
        breakdown["grounding"] = grounding
    return breakdown


def _natural_order(value: str) -> str:
    """Puts 60 before 600 and 3600."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), value)
