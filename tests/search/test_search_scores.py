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
    found = kairos("search", "--predictions", "p.csv", "--output", "out.jsonl", "--json")
    assert found["temporal"] == {
        "precision": 0.25,
        "recall": 0.25,
        "f1": 0.25,
        "questions": 2,
        "threshold_s": 5,
        "whole_seconds": False,
    }
    assert (found["evidence_hit_rate"], found["evidence_questions"], found["cost"]["flops"]) == (0, 1, None)
    assert kairos("search", "--predictions", "out.jsonl", "--json")["temporal"] == found["temporal"]
    assert kairos("search", "--predictions", "p.csv", "--whole-seconds", "--json")["temporal"]["recall"] == 0.5
    assert kairos("search", "--predictions", "p.csv", "--tolerance", 10, "--json")["temporal"]["recall"] == 1
    assert "within 5 s" in kairos("search", "--method", "uniform", "-k", 4, "--output", "u.jsonl")
    assert json.loads(Path("u.jsonl").read_text().splitlines()[0])["seconds"] == [12.5, 37.5, 62.5, 87.5]
    write("p.jsonl", [{"question_id": "v0", "seconds": [300]}])
    assert "not frame numbers" in kairos("search", "--predictions", "p.jsonl", code=1)


@pytest.mark.parametrize("name", ["tiny", "val"])
@pytest.mark.parametrize("k", [8, 32])
def test_uniform_on_lv_haystack_equals_a_plain_calculation(real, name, k):
    import_corpus("lv-haystack", path := real / "lv_haystack" / f"LVHaystack_{name}.json")
    data, scores = json.loads(path.read_text()), []
    for indexes, about in zip(data["frame_indexes"], data["video_metadata"], strict=True):
        start, end = about["vclip_interval_in_video"]
        ours = [(n + 0.5) * (end - max(start, 0)) / k for n in range(k)]
        if theirs := [index / about["frame_rate"] for index in indexes or ()]:
            p = sum(any(abs(a - b) <= 5 for b in theirs) for a in ours) / k
            r = sum(any(abs(a - b) <= 5 for a in ours) for b in theirs) / len(theirs)
            scores.append((p, r, 2 * p * r / (p + r) if p else 0))
    found = open_corpus().search_questions("uniform", k=k)["temporal"]
    assert [found[key] for key in ("precision", "recall", "f1")] == pytest.approx(np.mean(scores, 0))
    assert found["questions"] == len(scores)
