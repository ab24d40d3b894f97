"""Auditing questions with a committee of models."""

import re

import pytest

from helpers import rows, write
from kairos_datasets import InvalidInput, import_corpus, open_corpus
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import Question
from kairos_datasets.schema.arrow import to_arrow
from servers import Ended
from writers import options_of, text_of


@pytest.fixture
def committee(chat):
    """Six questions. Model number n knows the questions from number n on."""
    questions = [
        {"video_id": f"v{n}", "question_id": n, "question": f"Q{n}", "options": ["yes", "b", "c", "d"], "answer": "A"}
        for n in range(6)
    ]
    import_corpus("mcq", write("q.jsonl", questions))

    def answer(request):
        knows = int(request["model"]) <= int(re.search(r"Q(\d)", text_of(request))[1])
        return next(letter for letter, text in options_of(request).items() if (text == "yes") == knows)

    chat.answer = answer
    return [part for n in range(1, 6) for part in ("--model", chat.spec.replace("made-up", str(n)))]


def test_the_audit_flags_three_of_five_and_deletes_nothing(committee, chat, kairos):
    found = kairos("questions", "audit", *committee, "--json")
    assert (found["passed"], found["flagged"], found["chance"]) == (3, 3, 106 / 1024)
    assert [sum(verdict["correct"] for verdict in row["audit"]) for row in rows("qa")] == list(range(6))
    assert [row["passed_audit"] for row in rows("qa")] == [True] * 3 + [False] * 3
    assert len({tuple(options_of(entry["json"]).values()) for entry in chat.log if "Q0" in text_of(entry["json"])}) > 1
    assert "10.35%" in kairos("questions", "audit", *committee)
    assert len(chat.log) == 30
    assert [open_corpus().leakage(stage=stage)["questions"] for stage in ("kept", "audited", "all")] == [3, 3, 6]
    import_corpus("mcq", "q.jsonl")
    assert rows("qa")[0]["passed_audit"]
    assert kairos("questions", "audit", *committee, "--threshold", 5, "--json")["flagged"] == 1
    assert "from 1 to" in kairos("questions", "audit", *committee, "--threshold", 6, code=1)


def test_a_failed_call_lets_no_question_pass(committee, chat, kairos):
    answer = chat.answer
    chat.answer = lambda r: (400, {"error": "no"}) if r["model"] == "5" and "Q0" not in text_of(r) else answer(r)
    assert kairos("questions", "audit", *committee, "--json", code=1)["undecided"] == 1
    assert [row["passed_audit"] for row in rows("qa")] == [True, True, None, False, False, False]


@pytest.mark.parametrize("reply", [Ended("Let me think", "cut"), Ended("", "refused"), "", "I can't help with that."])
def test_a_reply_that_is_no_answer_lets_no_question_pass(committee, chat, kairos, reply):
    answer = chat.answer
    chat.answer = lambda request: reply if "Q5" in text_of(request) else answer(request)
    found = kairos("questions", "audit", *committee, "--effort", "low", "--json", code=1)
    assert [row["passed_audit"] for row in rows("qa")] == [True, True, True, False, False, None]
    assert (found["undecided"], found["models"]["openai:1"]["settings"]["effort"]) == (1, "low")


def test_leakage_leaves_out_cut_replies_and_tells_namesakes_apart(committee, chat, kairos):
    answer = chat.answer
    chat.answer = lambda request: Ended("A or maybe", "cut") if "Q0" in text_of(request) else answer(request)
    spec = committee[1]
    found = kairos("leakage", "--solver", spec, "--solver", f"{spec}/", "--effort", "none", "--json", code=1)
    assert (found["accuracy"], found["questions"], found["failed"], found["settings"]["effort"]) == (1, 5, 1, "none")
    assert list(found["solvers"]) == ["openai:1", "openai:1 #2"]


@pytest.mark.parametrize("reviewers", [[], ["Ann"], ["Ann", "ann"]])
def test_nothing_is_verified_without_two_people(committee, reviewers):
    passes = {"valid": True, "grounded": True, "unique": True, "needs_video": True}
    review = [passes | {"reviewer": name} for name in reviewers]
    question = Question(video_id="v0", question_id="x", benchmark="b", question="?", review=review, verified=True)
    with pytest.raises(InvalidInput, match="do not bear out"), writing("kairos") as writer:
        writer.add(writer.stored.get("v0"), {"qa": InputRows(to_arrow("qa", [question]), str)}, place="x")
