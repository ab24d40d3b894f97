"""The browser, in Chromium."""

import numpy as np
import pytest

from clips import numbers, write_clip
from helpers import list_videos, write, write_videos
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord
from pages import HOSTILE, browsing, expect, status


@pytest.fixture
def hostile():
    video = {
        "video": {"video_id": HOSTILE, "duration": 3},
        "layers": ["shots", "frames", "entities", "speech", "ambient", "captions"],
        "shots": [{"shot_id": 0, "start": 0, "end": 3, "transition": HOSTILE}],
        "frames": [{"second": 0, "shot_id": 0, "is_reference": True, "description": HOSTILE + " needle"}],
        "entities": [{"entity_id": 0, "label": HOSTILE, "visual_details": HOSTILE, "appearances": [{"second": 0}]}],
        "audio": [{"kind": kind, "start": 0, "end": 2, "text": HOSTILE} for kind in ("speech", "ambient")],
        "captions": [{"start": 0, "end": 2, "text": HOSTILE}],
    }
    write_videos("kairos", [video])
    question = {
        "video_id": HOSTILE,
        "question": HOSTILE,
        "options": [HOSTILE, "b"],
        "answer": "b",
        "capability": HOSTILE,
    }
    import_corpus("mcq", write("q.jsonl", [question]), benchmark=HOSTILE, made_by=HOSTILE)


def test_hostile_text_stays_text_in_the_browser(page, hostile):
    with browsing() as url:
        page.goto(url)
        expect(page.locator("h2")).to_have_text(HOSTILE)
        expect(page.locator("#now dd", has_text=HOSTILE)).to_have_count(6)
        expect(page.locator(".screen")).to_contain_text("--videos")
        page.fill("#search", "NEEDLE \\frac{$")
        expect(page.locator(".match")).to_have_count(1)
        assert page.locator("img").count() == 0
        assert [status(url + "api/corpus", Host=host) for host in ("localhost", "elsewhere.example")] == [200, 400]
        assert status(url + "api/media?id=../../etc/passwd") == status(url + "%2e%2e/server.py") == 404


def test_filtering_searching_and_jumping(page, sample):
    video = open_corpus(sample).video("synthetic-arts-1")
    with browsing("--corpus", sample) as url:
        page.goto(url)
        expect(page.locator("#count")).to_have_text("25 videos")
        page.select_option("[name=domain]", "arts")
        expect(page.locator("#videos li")).to_have_count(2)
        page.fill("#search", video.at(0)["reference"])
        page.click("a[data-id=synthetic-arts-1]:has(.match)")
        expect(page.locator("video")).to_have_count(1)
        expect(page.locator(".lane.shots i")).to_have_count(len(video.shots))
        page.locator("#entities li").last.locator(".jump").first.click()
        row = video.at(min(seen.second for seen in video.entities[-1].appearances))
        expect(page.locator(".reference")).to_contain_text(row["reference"])
        expect(page.locator("#now .tag")).to_have_text(row["entities"])
        spans = [span for question in video.questions for span in question.evidence]
        shortest = min(spans, key=lambda span: span.end - span.start or 99)
        page.locator("#questions .jump", has_text="\u2013").nth(spans.index(shortest)).click()
        page.wait_for_function("() => document.querySelector('video')?.played.length")
        expect(page.locator(".play")).to_have_text("Play")
        assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(shortest.end, abs=0.1)
        page.fill("#search", "no such words")
        expect(page.locator("#count")).to_have_text("0 videos")


def test_a_clip_shows_the_frame_of_its_own_second(page):
    write_clip("mine/a.mp4")
    with writing("kairos") as writer:
        writer.add(VideoRecord(video_id="c", source_id="a", is_clip=True, source_start=1.5, duration=3), {}, place="")
    with browsing("--videos", "mine") as url:
        page.goto(url + "#id=c&t=1")
        page.wait_for_function("() => document.querySelector('video')?.readyState >= 2")
        page.keyboard.press("ArrowRight")
        page.wait_for_function("() => !document.querySelector('video').seeking")
        pixels = page.evaluate("""() => {
            const context = new OffscreenCanvas(96, 64).getContext("2d");
            context.drawImage(document.querySelector("video"), 0, 0);
            return [...context.getImageData(0, 0, 96, 64).data];
        }""")
        assert numbers(np.reshape(pixels, (1, 64, 96, 4))) == [87]
        expect(page.locator(".now h3")).to_have_text("Second 2")


def test_what_is_taken_down_stops_playing(page, world):
    name = "abcdefghijk"
    (corpus := list_videos(name, "bcdefghijkl")).select(video_ids=name).fetch()
    with browsing() as url:
        page.goto(f"{url}#id={name}")
        expect(page.locator("video")).to_have_count(1)
        assert status(f"{url}api/media?id={name}", Range="bytes=0-9") == 206
        assert status(f"{url}api/media?id=bcdefghijkl") == 404
        corpus.takedown(name)
        assert status(f"{url}api/media?id={name}") == 404
        expect(page.locator("main .problem")).to_contain_text("taken down", ignore_case=True)
        expect(page.locator("video, #now")).to_have_count(0)
        expect(page.locator("#count")).to_have_text("1 video")
