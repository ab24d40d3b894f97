"""The review page, in Chromium."""

import json
import shutil
import urllib.error
import urllib.request

import pytest
from test_pages import HOSTILE, browsing, expect

from helpers import rows, write
from kairos_datasets import import_corpus, open_corpus

PASSES = {"valid": True, "grounded": True, "unique": True, "needs_video": True}


@pytest.fixture
def corpus(sample):
    open_corpus(sample).select(video_ids="synthetic-arts-1").subset("kairos")
    (found := open_corpus()).fetch()
    return found


def judge(page, number, *keys):
    expect(page.locator("h3")).to_contain_text(f"Question {number} ")
    for key in (*keys, "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#saved")).to_have_text(f"Saved question {number}")


def test_two_people_verify_by_keyboard(page, corpus):
    with browsing(command="questions review") as url:
        page.goto(url)
        page.fill("#name", " Ann ")
        page.keyboard.press("Enter")
        expect(page.locator("h2")).to_have_text(corpus.video("synthetic-arts-1").questions[0].question)
        page.keyboard.press("Enter")
        expect(page.locator("#saved")).to_contain_text("Judge all four")
        judge(page, 1, "a")
        assert (rows("qa")[0]["review"], rows("qa")[0]["verified"]) == ([PASSES | {"reviewer": "Ann"}], False)
        judge(page, 2, "1", "2", "3", "4")
        # The third question's evidence is the last shot, and plays by itself.
        start = rows("qa")[2]["evidence"][0]["start"]
        for _ in range(200):
            if start + 0.1 < page.evaluate("document.querySelector('video')?.currentTime ?? 0") < start + 5:
                break
            page.wait_for_timeout(50)
        else:
            pytest.fail("The evidence did not play")
        judge(page, 3, "a")
        page.reload()
        expect(page.locator("#progress")).to_have_text("3 of 4 questions judged")
    with browsing("--reviewer", "ANN", command="questions review") as url:
        page.goto(url)
        judge(page, 4, "a")
        page.keyboard.press("p")
        expect(page.locator(".pass")).to_have_count(4)
        judge(page, 4)
        assert [len(row["review"]) for row in rows("qa")] == [1] * 4
    with browsing("--reviewer", "Bo", command="questions review") as url:
        page.goto(url)
        expect(page.locator(".open")).to_have_count(4)
        judge(page, 1, "a")
        judge(page, 2, "a", "3")
    assert [row["verified"] for row in rows("qa")] == [True, False, False, False]
    assert [corpus.leakage("longest", stage=stage)["questions"] for stage in ("verified", "kept", "all")] == [1, 3, 4]
    corpus.export("kairos", "out")
    import_corpus("kairos", "out", corpus="copy")
    assert rows("qa", "copy") == rows("qa")


def test_hostile_text_stays_text_and_a_failed_save_is_shown(page, corpus):
    question = {"question": HOSTILE, "options": [HOSTILE, "no"], "answer": "no", "question_id": HOSTILE}
    made = [question | {"video_id": "synthetic-arts-1"}, question | {"video_id": "lost", "question_id": "x"}]
    import_corpus("mcq", write("q.jsonl", made), benchmark="b")
    with browsing("--reviewer", HOSTILE, "--benchmark", "b", command="questions review") as url:
        page.goto(url)
        expect(page.locator("h2")).to_have_text(HOSTILE)
        expect(page.locator("#progress")).to_contain_text("1 more need their videos")
        assert page.locator("img").count() == 0
        judge(page, 1, "a")
        page.keyboard.press("p")
        expect(page.locator(".pass")).to_have_count(4)
        corpus.takedown("synthetic-arts-1")
        page.keyboard.press("Enter")
        expect(page.locator("#saved")).to_contain_text("Not saved")


def test_only_a_whole_verdict_on_a_watchable_question_is_taken(corpus):
    import_corpus(
        "mcq", write("q.jsonl", [{"video_id": "lost", "question": "?", "options": ["a", "b"], "answer": "A"}])
    )
    good, lost = (
        next(row for row in rows("qa") if row["video_id"] == name) | PASSES | {"reviewer": "Ann"}
        for name in ("synthetic-arts-1", "lost")
    )
    shutil.copytree("kairos", "before")
    with browsing(command="questions review") as url:

        def post(body, kind="application/json"):
            address = url.replace("review.html", "api/verdict")
            try:
                return urllib.request.urlopen(
                    urllib.request.Request(address, json.dumps(body).encode(), {"Content-Type": kind})
                ).status
            except urllib.error.HTTPError as error:
                return error.code

        changes = [{"valid": "yes"}, {"reviewer": " "}, {"question": "Another"}, {"question_id": "x"}]
        assert [post(good | change) for change in changes] == [400] * 4
        assert (post(good, "text/plain"), post([1]), post(lost)) == (415, 400, 404)
        assert rows("qa") == rows("qa", "before")
        assert post(good) == 200
