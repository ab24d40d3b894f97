"""Picking frames from the evidence itself."""

import json
from pathlib import Path

import pytest

from helpers import write_videos
from kairos_datasets import InvalidInput
from kairos_datasets.schema import Span
from searchable import ask


def spans(*pairs):
    return [Span(start=start, end=end) for start, end in pairs]


@pytest.fixture
def corpus():
    write_videos("kairos", [{"video": {"video_id": "v", "duration": 100}, "layers": []}])
    return ask(
        "v",
        {"evidence": spans((10, 18))},
        {"evidence": spans((0, 60), (90, 91))},
        {"keyframes": [1, 2, 3, 4, 5, 6, 7, 8]},
        {"keyframes": [50]},
        {"keyframes": [100]},
        {"evidence": spans((10, 16)), "keyframes": [13]},
        {},
    )


def test_oracle_spreads_k_frames_over_the_evidence(corpus):
    scores = corpus.search_questions("oracle", k=4, output="out.jsonl")
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    one_span, two_spans, many_keyframes, one_keyframe, at_the_end, both, neither = (row["seconds"] for row in rows)
    assert (one_span, two_spans, many_keyframes) == ([11, 13, 15, 17], [10, 30, 50, 90.5], [2, 4, 6, 8])
    assert [len(set(seconds)) for seconds in (one_keyframe, at_the_end, both)] == [4, 4, 4]
    assert (50 in one_keyframe, 13 in both, max(at_the_end) < 100, neither) == (True, True, True, None)
    assert (scores["evidence_hit_rate"], scores["temporal"]["f1"]) == (1, 1)
    assert scores["reasons"] == {"It has no evidence or keyframes for oracle": 1}


def test_oracle_needs_a_stored_question(corpus):
    with pytest.raises(InvalidInput, match="evidence"):
        corpus.video("v").search("?", method="oracle")
