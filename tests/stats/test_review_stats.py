from pathlib import Path

import pytest

from helpers import write
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.bench.questions import all_items
from kairos_datasets.bench.review import record_verdict


@pytest.mark.slow
def test_reviews_are_counted_with_their_agreement(kairos):
    listed = [{"video_id": "v", "question": f"{number}?", "options": ["a", "b"], "answer": "a"} for number in range(12)]
    import_corpus("mcq", write("q.jsonl", listed))
    questions = all_items(open_corpus()._selection)
    # Two of the ten pairs are both passes, and two differ. Ann alone judges the eleventh.
    for reviewer, marks in {"Ann": "11100000001", "Bo": "1101000000"}.items():
        for question, mark in zip(questions, marks, strict=False):
            verdict = {"valid": mark == "1", "grounded": True, "unique": True, "needs_video": True}
            record_verdict("kairos", question, reviewer, verdict)
    review = open_corpus().stats()["questions"]["review"]
    counts = [review[name] for name in ("audited", "reviewed", "reviewed_by_several", "verified", "reviewers")]
    assert counts == [0, 11, 10, 2, 2]
    assert review["agreement"]["valid"] == {"pairwise": 0.8, "alpha": pytest.approx(1 - 19 * 2 / (6 * 14))}
    assert review["agreement"]["unique"] == {"pairwise": 1, "alpha": None}
    assert "Reviewed: 11 questions, by 2 reviewers" in kairos("stats")

    open_corpus().report("r.html", charts="charts")
    assert "<td>valid<td>80.00%<td>0.55" in Path("r.html").read_text()
    assert "Verified" in Path("charts/question-funnel.svg").read_text()
