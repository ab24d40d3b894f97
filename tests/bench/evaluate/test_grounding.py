import random

import pytest

from kairos_datasets.bench.evaluate.grounding import (
    GroundingCase,
    average_precision,
    best_overlap,
    overlap,
    score_grounding,
    union_overlap,
)


@pytest.mark.parametrize(
    ("predicted", "iou", "iop"),
    [((10, 20), 1, 1), ((15, 25), 1 / 3, 0.5), ((12, 14), 0.2, 1), ((20, 30), 0, 0), ((12, 12), 0, 1), ((5, 5), 0, 0)],
)
def test_overlap(predicted, iou, iop):
    assert overlap(predicted, (10, 20)) == pytest.approx((iou, iop))


def test_iou_and_iop_each_take_their_best_span():
    assert best_overlap((0, 10), [(0, 5), (2, 100)]) == pytest.approx((0.5, 0.8))


def test_the_union_agrees_with_counting_seconds():
    rng = random.Random(0)
    for _ in range(200):
        sides = [[(start, start + rng.randint(1, 9)) for start in rng.sample(range(30), 3)] for _ in range(2)]
        predicted, labelled = ({second for span in side for second in range(*span)} for side in sides)
        shared = len(predicted & labelled)
        assert union_overlap(*sides) == pytest.approx((shared / len(predicted | labelled), shared / len(predicted)))


def test_a_labelled_span_is_found_only_once():
    case = GroundingCase([(0, 10), (0, 10), (50, 60), (20, 30)], [(0, 10), (20, 30)])
    assert average_precision(case, 0.5) == pytest.approx((1 + 2 / 4) / 2)


def test_scores_count_a_missing_span_as_zero_and_need_a_right_answer_for_accuracy():
    labelled = [(0, 10)]
    cases = [
        GroundingCase([(0, 5)], labelled, True),
        GroundingCase([(0, 10)], labelled, False),
        GroundingCase([(8, 18)], labelled, True),
        GroundingCase([], labelled, True),
    ]
    scores = score_grounding(cases, "union")
    assert (scores["questions"], scores["without_span"], scores["acc_gqa"]) == (4, 1, 0.25)
    assert scores["miou"] == pytest.approx((0.5 + 1 + 2 / 18) / 4)
    assert scores["iou_at"] == {"0.3": 0.5, "0.5": 0.5, "0.7": 0.25}
    # CG-Bench's thresholds must be exceeded, so an IoU of 0.5 passes four of the five.
    assert scores["rec_at_iou"] == pytest.approx((4 + 5 + 1) / 20)
    assert scores["acc_at_iou"] == pytest.approx((4 + 1) / 20)
    assert score_grounding([GroundingCase([(0, 5)], labelled)])["acc_gqa"] is None
