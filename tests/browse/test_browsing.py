"""Everyday tasks in `kairos browse`, in Chromium."""

import math
import re
import shlex

from clips import write_clip
from helpers import list_videos, write
from kairos_datasets import import_corpus, open_corpus
from pages import browsing, expect, wait_for_picture
from platforms import REMOVED

UPLOAD = "abcdefghijk"


def question(name, text, **fields):
    return {"video_id": name, "question_id": name, "question": text, "options": ["yes", "no"], "answer": "yes"} | fields


def test_a_video_of_unknown_duration_has_its_whole_length_and_failures_say_why(page):
    write_clip("mine/a.mp4")
    import_corpus("mcq", write("q.jsonl", [question("a", "Is it?")]))
    with browsing("--videos", "mine") as url:
        page.route("**/api/media?*", lambda route: route.abort(), times=1)
        page.goto(url + "#")
        expect(page.locator(".time")).to_have_text("0:00 / 0:06")
        page.route("**/api/media?*", lambda route: route.abort())
        page.reload()
        expect(page.locator(".screen")).to_contain_text("The file did not arrive")
        page.unroute("**/api/media?*")
        page.click("text=Try again")
        wait_for_picture(page)
    expect(page.locator(".screen")).to_contain_text("The server does not answer")
    with browsing("--videos", "mine", at=url):
        wait_for_picture(page)


def test_the_text_is_of_the_shot_on_screen_and_the_keyboard_is_enough(page, sample):
    video = open_corpus(sample).video("synthetic-sports-1")
    assert any(shot.start % 1 for shot in video.shots[1:4])
    with browsing("--corpus", sample) as url:
        page.goto(url + "#id=synthetic-arts-1")
        expect(page.locator("h2")).to_have_text("synthetic-arts-1")
        page.keyboard.press("/")
        page.keyboard.type("synthetic-sports-1")
        expect(page.locator("#videos li")).to_have_count(1)
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.locator("h2")).to_be_focused()
        for shot in video.shots[1:4]:
            page.keyboard.press("]")
            expect(page.locator(".now h3")).to_contain_text(f"shot {shot.shot_id}")
            second = math.ceil(shot.start)
            text = video.at(second)["reference"] if second < shot.end else "too short to hold a described second"
            expect(page.locator("#now")).to_contain_text(text)
        page.locator(".reference .jump").focus()
        heading = page.locator(".now h3").inner_text()
        page.keyboard.press(" ")
        expect(page.locator(".play")).to_have_text("Pause")
        expect(page.locator(".now h3")).not_to_have_text(heading)
        expect(page.locator("#now button").first).to_be_focused()


def test_the_address_holds_the_moment_and_the_list(page, sample):
    with browsing("--corpus", sample) as url:
        page.goto(url)
        page.select_option("[name=domain]", "arts")
        expect(page.locator("#videos li")).to_have_count(2)
        categories = {video.info.category for video in open_corpus(sample).select(domain="arts")}
        expect(page.locator("[name=category] option")).to_have_count(1 + len(categories))
        page.click("a[data-id=synthetic-arts-2]")
        expect(page).to_have_title(re.compile("synthetic-arts-2"))
        expect(page.locator("h2")).to_have_text("synthetic-arts-2")
        for _ in range(7):
            page.keyboard.press("ArrowRight")
        expect(page).to_have_url(re.compile("t=7"))
        page.fill("#search", "synthetic-arts-1")
        expect(page.locator("#videos li")).to_have_count(1)
        page.click("a[data-id=synthetic-arts-1]")
        expect(page.locator(".time")).to_contain_text("0:00 /")
        page.go_back()
        expect(page.locator(".time")).to_contain_text("0:07 /")
        page.reload()
        expect(page.locator("h2")).to_have_text("synthetic-arts-2")
        expect(page.locator(".time")).to_contain_text("0:07 /")
        expect(page.locator("#search")).to_have_value("synthetic-arts-1")
        expect(page.locator("[name=domain]")).to_have_value("arts")

        for width in (390, 1024):
            page.set_viewport_size({"width": width, "height": 700})
            button = page.locator("#questions .jump").last
            button.click()
            assert button.bounding_box()["height"] >= 24
            expect(page.locator(".screen")).to_be_in_viewport(ratio=0.9)
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.set_viewport_size({"width": 1280, "height": 500})
        assert page.evaluate(
            "document.querySelector('main').scrollBy(0, 300), document.querySelector('main').scrollTop"
        )
        page.go_forward()
        expect(page.locator("h2")).to_have_text("synthetic-arts-1")
        expect(page.locator("main")).to_have_js_property("scrollTop", 0)


def test_search_finds_whole_words_and_a_models_mistakes_can_be_stepped_through(page, kairos):
    questions = [
        question("a", "Which performance is it?", evidence=[{"start": 4000, "end": 4001}]),
        question("b", "Does the man sing?", labels={"level": "hard"}),
        question("c", "What is held?", options=["yes", "an umbrella"]),
    ]
    import_corpus("mcq", write("q.jsonl", questions), benchmark="toy")
    answers = [{"question_id": name, "prediction": letter} for name, letter in zip("abc", "BAB", strict=True)]
    kairos("eval", "--predictions", write("p.jsonl", answers), "--output", "marked.jsonl")
    with browsing("--answers", "marked.jsonl") as url:
        page.goto(url)
        expect(page.locator("#mistakes")).to_contain_text("2 mistakes")
        page.keyboard.press("n")
        expect(page.locator("#asked .reply")).to_contain_text("Wrong")
        expect(page.locator(".time")).to_contain_text("1:06:40 /")
        page.keyboard.press("n")
        expect(page.locator("#asked")).to_contain_text("What is held?")
        page.fill("#search", "umbrella")
        expect(page.locator("#videos mark")).to_have_text(["umbrella"])
        page.fill("#search", "man")
        expect(page.locator("#videos mark")).to_have_text(["man"])
        page.click("#videos a")
        expect(page.locator("#asked")).to_contain_text("level: hard")
        expect(page.locator("#asked")).to_be_in_viewport()


def test_the_command_shown_fetches_a_video_whose_sound_plays_in_step(page, world, kairos):
    list_videos(UPLOAD, "bcdefghijkl", corpus="my corpus")
    with browsing("--corpus", "my corpus") as url:
        page.goto(f"{url}#id={UPLOAD}")
        kairos(*shlex.split(page.locator(".screen code").inner_text())[1:])
        assert set(world.names("sent")) == {UPLOAD}
        wait_for_picture(page)
        for _ in range(4):
            page.keyboard.press("ArrowRight")
        page.keyboard.press(" ")
        page.wait_for_function("""() => {
            const [video, sound] = document.querySelectorAll("video, audio");
            return video.currentTime > 4.5 && !sound.paused && Math.abs(sound.currentTime - video.currentTime) < 0.15;
        }""")
        page.keyboard.press(" ")
        assert page.evaluate("document.querySelector('audio').paused")

        world.set(UPLOAD, **REMOVED)
        kairos("check", "--all", "--corpus", "my corpus")
        expect(page.locator(".screen")).to_contain_text("gone from its platform")
        expect(page.locator("video, audio")).to_have_count(0)
