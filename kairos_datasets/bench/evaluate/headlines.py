"""The headline metrics. Each is a weighted mean of scores, so one formula gives every interval."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kairos_datasets.bench.evaluate.grounding import case_overlap, is_grounded_answer, mean_average_precision
from kairos_datasets.bench.evaluate.marking import Mark
from kairos_datasets.bench.evaluate.protocols import Metric
from kairos_datasets.bench.evaluate.results import Difference, Headline
from kairos_datasets.bench.intervals import accuracy_interval, difference_interval
from kairos_datasets.bench.questions import QuestionRow, by_video
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import InvalidInput

_GROUP_SIZE = 4
_SQUARES = (0, 1 / 16, 4 / 16, 9 / 16, 1)


class _Chain(NamedTuple):
    """How Video-MME-v2 scores a group of questions that build on each other."""

    scores: tuple[float, ...]
    """For each length of the run of right answers from the first."""
    parallel_step: int | None = None
    """The index of a question for which the next one may stand in."""


_CHAINS = {
    "[1,2,3,4]": _Chain(_SQUARES),
    "[1,[2,3],4]": _Chain((0, 1 / 12, 4 / 12, 7 / 12, 1), parallel_step=1),
    "[[1,2],3,4]": _Chain((0, 0.1, 0.2, 0.5, 1), parallel_step=0),
}


class GroupScore(NamedTuple):
    last: Mark
    """The group has the labels of its last question."""
    score: float


class _Terms(NamedTuple):
    """What a metric is the weighted mean of."""

    scores: Floats
    weights: Floats
    sources: list[str]
    question_count: int


def metric_of(marks: Sequence[Mark]) -> Metric:
    """The protocol's metric if the run has what it needs, and otherwise the nearest one that it has."""
    if not any(mark.scores_answer for mark in marks):
        is_ranked = all(mark.protocol.headline == "map" for mark in marks)
        return "map" if is_ranked else "miou"
    if len({mark.question.benchmark for mark in marks}) > 1:
        return "accuracy"
    wanted = marks[0].protocol.headline
    if wanted == "acc_gqa" and not any(mark.scores_span for mark in marks):
        return "accuracy"
    if wanted == "group_score" and not group_scores(marks):
        return "accuracy"
    return wanted


def headline(marks: Sequence[Mark], metric: Metric) -> Headline:
    scores, weights, sources, question_count = _terms(marks, metric)
    if not question_count:
        return Headline(name=metric, value=None, interval=None, questions=0)
    value = float(np.average(scores, weights=weights))
    interval = accuracy_interval(scores, sources, weights=weights)
    return Headline(name=metric, value=value, interval=list(interval), questions=question_count)


def paired_difference(marks: Sequence[Mark], other_marks: Sequence[Mark], metric: Metric) -> Difference:
    """For two runs in which the same questions count."""
    scores, weights, sources, _ = _terms(marks, metric)
    differences = scores - _terms(other_marks, metric).scores
    interval = difference_interval(differences, sources, weights=weights)
    return Difference(difference=float(np.average(differences, weights=weights)), interval=list(interval))


def _terms(marks: Sequence[Mark], metric: Metric) -> _Terms:
    if metric == "group_score":
        groups = group_scores(marks)
        sources = [group.last.question.source for group in groups]
        scores = np.array([group.score for group in groups], float)
        return _Terms(scores, np.ones(len(groups)), sources, _GROUP_SIZE * len(groups))
    is_of_answers = metric in ("accuracy", "m_avg")
    counted = [mark for mark in marks if mark.counts and (mark.scores_answer if is_of_answers else mark.scores_span)]
    scores = np.array([_question_score(mark, metric) for mark in counted], float)
    weights = _equal_task_weights(counted) if metric == "m_avg" else np.ones(len(counted))
    return _Terms(scores, weights, [mark.question.source for mark in counted], len(counted))


def _question_score(mark: Mark, metric: Metric) -> float:
    match metric:
        case "miou":
            return case_overlap(mark.grounding_case, mark.protocol.span_rule).iou
        case "map":
            return mean_average_precision(mark.grounding_case)
        case "acc_gqa":
            return is_grounded_answer(mark.grounding_case, mark.protocol.span_rule)
        case _:
            return bool(mark.correct)


def _equal_task_weights(marks: Sequence[Mark]) -> Floats:
    """Weights under which each of MLVU's tasks counts the same, however many questions it has."""
    task_sizes = Counter(mark.question.capability for mark in marks)
    return np.array([len(marks) / len(task_sizes) / task_sizes[mark.question.capability] for mark in marks])


def group_scores(marks: Sequence[Mark]) -> list[GroupScore]:
    """Video-MME-v2's score for each video's four questions. Empty if a sample or a label has broken up a group."""
    groups = defaultdict(list)
    for mark in marks:
        if mark.counts and mark.protocol.headline == "group_score":
            groups[mark.question.benchmark, mark.question.video_id].append(mark)
    if any(len(group) != _GROUP_SIZE for group in groups.values()):
        return []
    # The marks are in the order of their ids, which end in -1 to -4.
    return [GroupScore(group[-1], _group_score(group)) for group in groups.values()]


def _chain_of(question: QuestionRow) -> _Chain | None:
    """How the questions of its group build on each other. None if they are only related."""
    labels = {label["name"]: label["value"] for label in question.labels}
    if labels.get("group_type") == "relevance":
        return None
    chain = _CHAINS.get(re.sub(r"\s", "", labels.get("group_structure", "")))
    if labels.get("group_type") != "logic" or chain is None:
        raise InvalidInput(
            f"The question {question.question_id!r} lacks a group_type and group_structure of Video-MME-v2. Import it "
            "with `kairos import videomme-v2`, or choose another --protocol."
        )
    return chain


def check_groups(questions: Sequence[QuestionRow]) -> None:
    """Refuse groups that cannot be scored, before a model is paid to answer them."""
    for first, *others in by_video(questions).values():
        if len(others) == _GROUP_SIZE - 1:
            _chain_of(first)


def _group_score(group: Sequence[Mark]) -> float:
    is_right = [bool(mark.correct) for mark in group]
    chain = _chain_of(group[0].question)
    if chain is None:
        return _SQUARES[sum(is_right)]
    run_length = [*is_right, False].index(False)
    if run_length == chain.parallel_step and is_right[run_length + 1]:
        run_length += 1
    return chain.scores[run_length]
