"""Scoring chosen frames against keyframes and evidence."""

import json
from pathlib import Path

import numpy as np
import pytest

from helpers import write, write_videos
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.schema import Span
from searchable import ask, described


def test_temporal_scores_by_hand(kairos):
    write_videos("kairos", [described()])
    ask("v", {"keyframes": [10, 50.9]}, {"keyframes": [70], "evidence": [Span(start=60, end=80)]}, {"keyframes": []})
    write("p.csv", 'Question ID,Frames\nv0,"[5, 15, 45.2, 90]"\nv1,1:20\nv2,3 4\n')
    scores = kairos("search", "--predictions", "p.csv", "--output", "out.jsonl", "--json")
    assert scores["temporal"] == {
        "precision": 0.25,
        "recall": 0.25,
        "f1": 0.25,
        "questions": 2,
        "threshold_s": 5,
        "whole_seconds": False,
    }
    assert (scores["evidence_hit_rate"], scores["evidence_questions"], scores["cost"]["flops"]) == (0, 1, None)
    assert kairos("search", "--predictions", "out.jsonl", "--json")["temporal"] == scores["temporal"]
    assert kairos("search", "--predictions", "p.csv", "--whole-seconds", "--json")["temporal"]["recall"] == 0.5
    assert kairos("search", "--predictions", "p.csv", "--tolerance", 10, "--json")["temporal"]["recall"] == 1
    assert "within 5 s" in kairos("search", "--method", "uniform", "-k", 4, "--output", "u.jsonl")
    assert json.loads(Path("u.jsonl").read_text().splitlines()[0])["seconds"] == [12.5, 37.5, 62.5, 87.5]
    write("p.jsonl", [{"question_id": "v0", "seconds": [300]}])
    assert "not frame numbers" in kairos("search", "--predictions", "p.jsonl", code=1)


def plain_temporal_scores(chosen, keyframes):
    precision = np.mean([any(abs(time - keyframe) <= 5 for keyframe in keyframes) for time in chosen])
    recall = np.mean([any(abs(time - keyframe) <= 5 for time in chosen) for keyframe in keyframes])
    f1 = 2 * precision * recall / (precision + recall) if precision else 0
    return precision, recall, f1


@pytest.mark.parametrize("name", ["tiny", "val"])
def test_uniform_on_lv_haystack_equals_a_plain_calculation(real, name):
    path = real / "lv_haystack" / f"LVHaystack_{name}.json"
    import_corpus("lv-haystack", path)
    columns = json.loads(path.read_text())
    for k in (8, 32):
        expected = []
        for frame_numbers, metadata in zip(columns["frame_indexes"], columns["video_metadata"], strict=True):
            start, end = metadata["vclip_interval_in_video"]
            chosen = [(number + 0.5) * (end - max(start, 0)) / k for number in range(k)]
            keyframes = [number / metadata["frame_rate"] for number in frame_numbers or ()]
            if keyframes:
                expected.append(plain_temporal_scores(chosen, keyframes))
        temporal = open_corpus().search_questions("uniform", k=k)["temporal"]
        assert [temporal[key] for key in ("precision", "recall", "f1")] == pytest.approx(np.mean(expected, 0))
        assert temporal["questions"] == len(expected)
