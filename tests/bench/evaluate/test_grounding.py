"""Scoring spans."""

import json
import random

import pytest

from helpers import write
from kairos_datasets import InvalidInput, import_corpus, open_corpus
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


@pytest.fixture
def corpus():
    """Three questions on a video of 100 s, each with the answer A and evidence from 10 s to 20 s."""
    shared = {"video_id": "v", "duration": 100, "question": "Why?", "options": ["yes", "no"], "answer": "A"}
    made = [shared | {"question_id": name, "evidence": [[10, 20]]} for name in "xyz"]
    import_corpus("mcq", write("q.jsonl", made), benchmark="nextgqa")
    return open_corpus()


def test_the_headline_follows_what_a_file_predicts(corpus, kairos):
    def headline(content):
        result = corpus.evaluate(predictions=write("p.csv", content))
        return result["headline"]["name"], result["headline"]["value"]

    assert headline("id,prediction\nx,A\ny,A\nz,B") == ("accuracy", pytest.approx(2 / 3))
    assert headline("id,start,end\nx,0:10,0:20\ny,15,20") == ("miou", 0.5)
    assert headline("id,prediction,start,end\nx,A,10,20\ny,A,,\nz,,10,20") == ("acc_gqa", pytest.approx(1 / 3))
    grounding = kairos("eval", "--predictions", "p.csv", "--json")["grounding"]
    assert (grounding["miou"], grounding["miop"], grounding["without_span"]) == pytest.approx((2 / 3, 2 / 3, 1))
    assert "Accuracy over questions 66.67%" in kairos("eval", "--predictions", "p.csv")


@pytest.mark.parametrize(
    "given",
    [
        [10, 15],
        [[10, 15]],
        {"span": "10 - 15 s"},
        {"spans": [{"start": 10, "end": 15}]},
        {"pred_relevant_windows": [[50, 60, -0.5], [10, 15, 0.9]]},
    ],
)
def test_spans_as_programs_save_them(corpus, given):
    assert corpus.evaluate(predictions=write("p.json", dict.fromkeys("xyz", given)))["grounding"]["miou"] == 0.5


def test_one_reply_can_give_both_answer_and_span(corpus):
    write("p.json", [{"id": name, "text": "Answer: A. It is shown from 12 to 18 s."} for name in "xyz"])
    assert corpus.evaluate(predictions="p.json", keys={"prediction": "text", "spans": "text"})["headline"]["value"] == 1


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"x": [300, 600], "y": [310, 500], "z": [0, 90]}, "do not look like seconds"),
        ({"x": [0.1, 0.2], "y": [0.1, 0.3], "z": [0, 1]}, "do not look like seconds"),
        ({"x": {"start": 3}}, "only one of start and end"),
        ({"x": [1, 2, 3, 4]}, "neither one reply nor spans"),
    ],
)
def test_bad_spans_are_explained(corpus, given, words):
    with pytest.raises(InvalidInput, match=words):
        corpus.evaluate(predictions=write("p.json", given))


def test_spans_without_labelled_ones_are_counted(kairos):
    import_corpus("mcq", write("q.jsonl", [{"video_id": "v", "id": 1, "question": "?", "A": "a", "B": "b", "gt": "A"}]))
    write("p.jsonl", [{"id": 1, "prediction": "A", "start": 1, "end": 2}])
    assert "no labelled span: 1" in kairos("eval", "--predictions", "p.jsonl")


@pytest.mark.slow
def test_the_whole_video_on_nextgqas_test_split(real):
    files = real / "nextgqa" / "test.csv", real / "nextgqa" / "gsub_test.json"
    import_corpus("nextgqa", *files)
    videos = json.loads(files[1].read_text())
    spans = {f"{name}_{qid}": [0, video["duration"]] for name, video in videos.items() for qid in video["location"]}
    grounding = open_corpus().evaluate(predictions=write("p.json", spans))["grounding"]
    figures = grounding["miou"], grounding["miop"], grounding["iop_at"]["0.3"], grounding["iop_at"]["0.5"]
    assert (grounding["questions"], *(round(100 * figure, 1) for figure in figures)) == (5553, 21.1, 21.1, 20.6, 8.7)


@pytest.mark.slow
def test_moment_detrs_sample_scores_as_its_authors_published(real):
    predictions = real / "qvhighlights" / "sample_val_preds.jsonl"
    if not predictions.exists():
        pytest.skip(f"No {predictions}; it is in jayleicn/moment_detr on GitHub")
    import_corpus("qvhighlights", real / "qvhighlights" / "highlight_val_release.jsonl")
    result = open_corpus().evaluate(predictions=predictions)
    recalls = result["grounding"]["iou_at"]
    precisions = result["grounding"]["map_at"]
    figures = result["headline"]["value"], recalls["0.5"], recalls["0.7"], precisions["0.5"], precisions["0.75"]
    assert [round(100 * figure, 2) for figure in figures] == [32.2, 53.94, 34.84, 54.96, 31.01]
