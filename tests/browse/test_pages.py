"""The report and the browser, in Chromium."""

import contextlib
import json
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from clips import numbers, write_clip
from helpers import list_videos, write, write_videos
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord

expect = pytest.importorskip("playwright.sync_api").expect
HOSTILE = "</script><img src=x onerror=alert(1)>\"'&#$\\frac{$ {{7*7}}"


@contextlib.contextmanager
def browsing(*arguments, command="browse"):
    command = [sys.executable, "-m", "kairos_datasets", *command.split(), "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()


def status(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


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


def test_the_report_stands_alone(page, sample, kairos):
    assert kairos("stats", "--corpus", sample, "--report", "r.html", "--charts", "charts", "--json")["videos"] == 25
    page.goto(Path("r.html").absolute().as_uri())
    expect(page.locator("h2")).to_have_text(["Taxonomy", "Lengths", "Questions", "Leakage"])
    expect(page.locator(".warning")).to_contain_text("Synthetic")
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) == len(list(Path("charts").glob("*.png"))) == len(list(Path("charts").glob("*.svg"))) == 11
    assert all(widths)
    assert str(sample.parent) not in Path("r.html").read_text()
    assert "must end in .html" in kairos("stats", "--corpus", sample, "--report", "r.txt", code=1)


def test_hostile_text_stays_text_in_the_report(page, hostile, kairos):
    kairos("leakage", "--quoted", "--report", "r.html", "--charts", "charts")
    page.goto(Path("r.html").absolute().as_uri())
    expect(page.locator("td", has_text=HOSTILE)).to_have_count(1)
    assert page.locator("script, img:not([src^='data:'])").count() == 0
    tags = {
        node.tag.rpartition("}")[2] for file in Path("charts").glob("*.svg") for node in ElementTree.parse(file).iter()
    }
    assert "path" in tags
    assert not tags & {"script", "img"}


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
        expect(page.locator(".screen")).to_contain_text("Taken down")
        expect(page.locator("video")).to_have_count(0)
        page.reload()
        expect(page.locator("#count")).to_have_text("1 video")
