"""Scoring predicted spans of time against the spans that a benchmark's authors labelled."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple, NotRequired, TypedDict

type Interval = tuple[float, float]
"""A start and an end, in seconds."""
type SpanRule = Literal["first", "ranked", "union"]
"""What several predicted spans mean: only the first counts, they are guesses from best to worst, or they are parts."""

_RECALL_THRESHOLDS = (0.3, 0.5, 0.7)
_GQA_THRESHOLD = 0.5
_CGBENCH_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5)
_MAP_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
_MOST_RANKED_SPANS = 10


class Grounding(TypedDict):
    """How well predicted spans match the labelled ones. Every score is a fraction."""

    questions: int
    """How many questions have labelled spans. Every score is over all of them."""
    without_span: int
    """How many of those have no predicted span, and so score 0."""
    miou: float
    """The mean intersection over union."""
    miop: float
    """The mean intersection over the prediction: how much of a predicted span is evidence."""
    iou_at: dict[str, float]
    """The share of questions whose IoU is at least "0.3", "0.5" and "0.7". Papers call it R@1."""
    iop_at: dict[str, float]
    """The same for IoP."""
    acc_gqa: float | None
    """The share that are answered rightly with an IoP of at least 0.5. None if no answers were scored."""
    rec_at_iou: NotRequired[float]
    """CG-Bench: the share with an IoU above a threshold, averaged over the thresholds 0.1 to 0.5."""
    acc_at_iou: NotRequired[float | None]
    """CG-Bench: the same, counting only right answers. None if no answers were scored."""
    map: NotRequired[float]
    """QVHighlights: mean average precision of the ten best spans, averaged over the IoU thresholds 0.5 to 0.95."""
    map_at: NotRequired[dict[str, float]]
    """QVHighlights: mean average precision at each of those thresholds."""


class GroundingCase(NamedTuple):
    """One question's predicted and labelled spans."""

    predicted: Sequence[Interval]
    """Best first. Empty if there is no prediction."""
    labelled: Sequence[Interval]
    is_right: bool | None = None
    """Whether the question was also answered rightly. None if no answer was asked for."""


class Overlap(NamedTuple):
    iou: float
    iop: float


def overlap(predicted: Interval, labelled: Interval) -> Overlap:
    """As in NExT-GQA, a predicted point that lies inside the labelled span has an IoU of 0 and an IoP of 1."""
    start, end = predicted
    true_start, true_end = labelled
    if start == end:
        return Overlap(iou=0.0, iop=float(true_start <= start <= true_end))
    shared_s = _shared_s(predicted, labelled)
    if not shared_s:
        return Overlap(iou=0.0, iop=0.0)
    union_s = max(end, true_end) - min(start, true_start)
    return Overlap(iou=shared_s / union_s, iop=shared_s / (end - start))


def best_overlap(predicted: Interval, labelled: Sequence[Interval]) -> Overlap:
    """IoU and IoP, each with the labelled span that suits it best."""
    overlaps = [overlap(predicted, span) for span in labelled]
    return Overlap(iou=max(each.iou for each in overlaps), iop=max(each.iop for each in overlaps))


def union_overlap(predicted: Sequence[Interval], labelled: Sequence[Interval]) -> Overlap:
    """IoU and IoP of all the predicted time against all the labelled time, as in CG-Bench."""
    predicted = merged(predicted)
    labelled = merged(labelled)
    shared_s = sum(_shared_s(one, other) for one in predicted for other in labelled)
    if not shared_s:
        return Overlap(iou=0.0, iop=0.0)
    predicted_s = sum(end - start for start, end in predicted)
    labelled_s = sum(end - start for start, end in labelled)
    return Overlap(iou=shared_s / (predicted_s + labelled_s - shared_s), iop=shared_s / predicted_s)


def merged(spans: Sequence[Interval]) -> list[Interval]:
    """The same time, as ascending spans that do not touch."""
    joined: list[Interval] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            earlier_start, earlier_end = joined.pop()
            joined.append((earlier_start, max(earlier_end, end)))
        else:
            joined.append((start, end))
    return joined


def _shared_s(one: Interval, other: Interval) -> float:
    return max(0.0, min(one[1], other[1]) - max(one[0], other[0]))


def case_overlap(case: GroundingCase, rule: SpanRule = "first") -> Overlap:
    if not case.predicted:
        return Overlap(iou=0.0, iop=0.0)
    if rule == "union":
        return union_overlap(case.predicted, case.labelled)
    return best_overlap(case.predicted[0], case.labelled)


def average_precision(case: GroundingCase, threshold: float) -> float:
    """The area under the interpolated precision-recall curve. Each labelled span can be found once."""
    unfound = list(case.labelled)
    precisions: list[float] = []
    for rank, span in enumerate(case.predicted[:_MOST_RANKED_SPANS], start=1):
        ious = [overlap(span, labelled).iou for labelled in unfound]
        if ious and max(ious) >= threshold:
            del unfound[ious.index(max(ious))]
            precisions.append((len(precisions) + 1) / rank)
    return sum(max(precisions[hit:]) for hit in range(len(precisions))) / len(case.labelled)


def mean_average_precision(case: GroundingCase) -> float:
    return fmean(average_precision(case, threshold) for threshold in _MAP_THRESHOLDS)


def is_grounded_answer(case: GroundingCase, rule: SpanRule = "first") -> bool:
    """Whether a question counts towards Acc@GQA."""
    return bool(case.is_right) and case_overlap(case, rule).iop >= _GQA_THRESHOLD


def score_grounding(cases: Sequence[GroundingCase], rule: SpanRule = "first") -> Grounding:
    """The scores of one or more questions, each of which has a labelled span."""
    overlaps = [case_overlap(case, rule) for case in cases]
    ious = [each.iou for each in overlaps]
    iops = [each.iop for each in overlaps]
    has_answers = any(case.is_right is not None for case in cases)
    scores = Grounding(
        questions=len(cases),
        without_span=sum(not case.predicted for case in cases),
        miou=fmean(ious),
        miop=fmean(iops),
        iou_at=_recalls(ious),
        iop_at=_recalls(iops),
        acc_gqa=fmean(is_grounded_answer(case, rule) for case in cases) if has_answers else None,
    )
    if rule == "union":
        scores["rec_at_iou"] = _mean_share_above(ious)
        # A wrong answer earns nothing for its span.
        earned = [iou if case.is_right else 0.0 for case, iou in zip(cases, ious, strict=True)]
        scores["acc_at_iou"] = _mean_share_above(earned) if has_answers else None
    if rule == "ranked":
        scores["map_at"] = {
            str(threshold): fmean(average_precision(case, threshold) for case in cases) for threshold in _MAP_THRESHOLDS
        }
        scores["map"] = fmean(scores["map_at"].values())
    return scores


def _recalls(values: Sequence[float]) -> dict[str, float]:
    return {str(threshold): fmean(value >= threshold for value in values) for threshold in _RECALL_THRESHOLDS}


def _mean_share_above(ious: Sequence[float]) -> float:
    return fmean(iou > threshold for threshold in _CGBENCH_THRESHOLDS for iou in ious)
