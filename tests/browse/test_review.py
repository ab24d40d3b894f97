"""The review page, in Chromium."""

import json
import shutil

import pytest

from clips import write_clip
from helpers import rows, write
from kairos_datasets import import_corpus, open_corpus
from pages import HOSTILE, browsing, expect, status, wait_for_picture

PASSES = {"valid": True, "grounded": True, "unique": True, "needs_video": True}


@pytest.fixture
def corpus(sample):
    open_corpus(sample).select(video_ids="synthetic-arts-1").subset("kairos")
    (found := open_corpus()).fetch()
    return found


def press(page, number, *keys):
    """Once the question with this number plays."""
    expect(page.locator("h3")).to_contain_text(f"Question {number} ")
    wait_for_picture(page)
    for key in keys:
        page.keyboard.press(key)


def judge(page, number, *keys):
    press(page, number, *keys, "Enter")
    expect(page.locator("#saved")).to_have_text(f"Saved question {number}")


def test_two_people_verify_by_keyboard(page, corpus):
    with browsing(command="questions review") as url:
        page.goto(url)
        page.fill("#name", " Ann ")
        page.keyboard.press("Enter")
        expect(page.locator("h2")).to_have_text(corpus.video("synthetic-arts-1").questions[0].question)
        page.keyboard.press("Enter")
        expect(page.locator(".hint")).to_contain_text("Judge all four")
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
        wait_for_picture(page)
        # Or the page would learn of the takedown before the verdict is sent.
        page.route("**/api/playable?*", lambda route: None)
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
            return status(address, json.dumps(body).encode(), **{"Content-Type": kind})

        changes = [{"valid": "yes"}, {"reviewer": " "}, {"question": "Another"}, {"question_id": "x"}]
        assert [post(good | change) for change in changes] == [400] * 4
        assert (post(good, "text/plain"), post([1]), post(lost)) == (415, 400, 404)
        assert rows("qa") == rows("qa", "before")
        assert post(good) == 200
        assert status(url.replace("review.html", "api/video?id=synthetic-arts-1")) == 404


def test_a_failed_question_stays_and_nobody_gets_anothers_verdict(page, corpus):
    with browsing("--reviewer", "Ann", command="questions review") as url:
        page.goto(url)
        judge(page, 1, "a", "1")
    with browsing("--reviewer", "Carl", command="questions review", at=url):
        press(page, 2, "a", "Enter")
        expect(page.locator("#saved")).to_contain_text("Not saved: question 2: This tab is Ann's")
        page.evaluate("window.onbeforeunload = null")
        page.reload()
        expect(page.locator("#reviewer")).to_have_text("Carl")
        expect(page.locator("#progress")).to_have_text("0 of 4 questions judged")
        expect(page.locator(".criterion.open")).to_have_count(4)
        judge(page, 1, "a")
    assert [[verdict["reviewer"] for verdict in row["review"] or ()] for row in rows("qa")] == [
        ["Ann", "Carl"],
        [],
        [],
        [],
    ]


def test_no_change_is_lost_unannounced(page, corpus):
    saved = page.locator("#saved")
    with browsing("--reviewer", "Ann", command="questions review") as url:
        page.goto(url)
        page.route("**/api/verdict?*", lambda route: route.abort())
        press(page, 1, "a", "Enter")
        press(page, 2, "p")
        expect(saved).to_contain_text("Not saved: question 1: The server does not answer")
        press(page, 1, "2", "Enter")
        page.unroute("**/api/verdict?*")
        expect(saved).to_have_text("Saved question 1")
        assert rows("qa")[0]["review"] == [PASSES | {"reviewer": "Ann", "grounded": False}]

        page.select_option("#chooser", index=0)
        expect(page.locator(".criterion.fail")).to_have_count(1)
        press(page, 1, "2", "n")
        expect(saved).to_have_text("Not saved: your marks on question 1")
        press(page, 2, "p")
        press(page, 1, "u")
        expect(saved).to_have_text("Saved question 1")


def test_missing_videos_are_named_and_all_of_the_evidence_plays(page, kairos):
    spans = [{"start": 1, "end": 1.3}, {"start": 4, "end": 4.3}]
    question = {
        "video_id": "a",
        "question": "Two\nlines?",
        "options": ["yes", "no"],
        "answer": "yes",
        "evidence": spans,
    }
    import_corpus("mcq", write("q.jsonl", [question]))
    with browsing("--reviewer", "Ann", command="questions review") as url:
        page.goto(url)
        expect(page.locator(".problem")).to_contain_text("--videos and the folder that holds a.mp4")
    write_clip("mine/a.mp4")
    with browsing("--reviewer", "Ann", "--videos", "mine", command="questions review") as url:
        page.goto(url)
        assert page.locator("h2").inner_text() == "Two\nlines?"
        page.keyboard.press("e")
        page.wait_for_function("() => document.querySelector('video')?.played.length === 2")
        expect(page.locator(".play")).to_have_text("Play")
        page.locator(".jump").first.press("Enter")
        expect(page.locator(".time")).to_have_text("0:01 / 0:06")
        expect(page.locator(".hint")).to_be_empty()

        page.route("**/api/media?*", lambda route: route.fulfill(body="not a video"))
        page.reload()
        expect(page.locator(".screen")).to_contain_text("cannot play")
        page.keyboard.press("a")
        page.keyboard.press("Enter")
        expect(page.locator(".hint")).to_contain_text("needs the video")
    assert not rows("qa")[0]["review"]


def test_blocked_autoplay_leaves_a_play_button(page, corpus):
    # As a browser does that lets nothing play before the first click.
    page.add_init_script("""
        const play = HTMLMediaElement.prototype.play;
        addEventListener("pointerdown", () => (window.wasClicked = true));
        HTMLMediaElement.prototype.play = function () {
            window.wasRefused ||= !window.wasClicked;
            return window.wasClicked ? play.call(this) : Promise.reject(new DOMException("", "NotAllowedError"));
        };
    """)
    with browsing("--reviewer", "Ann", command="questions review") as url:
        page.goto(url)
        wait_for_picture(page)
        page.keyboard.press("n")
        press(page, 2, "n")
        press(page, 3)
        page.wait_for_function("() => window.wasRefused")
        page.get_by_role("button", name="Play", exact=True).click()
        page.wait_for_function("() => document.querySelector('video').played.length")
