"""Taking turns, pausing and stopping."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import list_videos, stored_media
from kairos_datasets import VideoUnavailable
from platforms import BOT, DEADLINE_S, clip, made_up_ids, wait_until

YOUTUBE = "-bcdefghijK"
BILIBILI = "BV1ab411c7mD"
HOUR_S = 3600


@pytest.fixture
def long_waits_move_the_clock(monkeypatch):
    """A wait of over half an hour ends at once, with the clock moved on by that much."""
    real_time = time.time
    real_wait = threading.Event.wait
    skipped_s = []

    def wait(event, timeout=None):
        if timeout is None or timeout < HOUR_S / 2:
            return real_wait(event, timeout)
        skipped_s.append(timeout)
        return event.is_set()

    monkeypatch.setattr(threading.Event, "wait", wait)
    monkeypatch.setattr(time, "time", lambda: real_time() + sum(skipped_s))


@pytest.mark.parametrize("platform", ["youtube", "bilibili"])
def test_videos_are_a_pace_apart(world, kairos, long_waits_move_the_clock, platform):
    list_videos(*made_up_ids(3, platform))
    started_at = time.time()
    kairos("fetch", "--pace", HOUR_S, "--yt-dlp-args", "--sleep-requests 0")
    assert len(stored_media()) == 3
    _, second, third = sorted(entry["time"] - started_at for entry in world.log("page"))
    assert second >= HOUR_S
    assert third >= 2 * HOUR_S


@pytest.mark.slow
def test_processes_share_each_platforms_pace(world, kairos, long_waits_move_the_clock):
    first, second = made_up_ids(2)
    list_videos(first, second, BILIBILI)
    fetch = ["fetch", "--pace", str(HOUR_S), "--yt-dlp-args", "--sleep-requests 0"]
    started_at = time.time()
    # One pace for both platforms would hold this process for an hour.
    other_process = world.command(*fetch, "--video-id", f"{first},{BILIBILI}")
    subprocess.run(other_process, check=True, capture_output=True, timeout=DEADLINE_S)
    kairos(*fetch)
    assert len(stored_media()) == 3
    asked_at = {entry["name"]: entry["time"] for entry in world.log("page")}
    assert asked_at[second] >= started_at + HOUR_S


def test_both_platforms_are_worked_at_once(world):
    world.set(YOUTUBE, waits_for=BILIBILI)
    world.set(BILIBILI, waits_for=YOUTUBE)
    assert len(list_videos(YOUTUBE, BILIBILI).fetch().usable) == 2
    assert len(world.log("media")) == 2


def test_a_block_pauses_one_platform_and_keeps_its_queue(world, kairos, later, monkeypatch):
    monkeypatch.delenv("KAIROS_PACE")
    corpus = list_videos(*made_up_ids(6), BILIBILI)
    world.set("youtube", **BOT)
    assert "youtube is paused until" in kairos("fetch", "--pace", "0", code=75)
    counts = corpus.status().counts
    assert (counts["available"], counts["blocked"] + counts["pending"]) == (1, 6)
    assert counts["blocked"] <= 2
    world.set("youtube")
    asked = world.log()
    assert "not a bot" in kairos("fetch", "--json", code=75)["paused"]["youtube"]["reason"]
    with pytest.raises(VideoUnavailable, match="paused"):
        corpus.video("video000005").fetch()
    assert world.log() == asked
    later(days=0.05)
    corpus.video("video000005").fetch()
    assert kairos("fetch", "--pace", "0", "--json")["counts"]["available"] == 7


def test_now_ends_a_pause(world, kairos, monkeypatch):
    monkeypatch.delenv("KAIROS_PACE")
    list_videos(YOUTUBE)
    world.set("youtube", **BOT)
    kairos("fetch", "--pace", "0", code=75)
    world.set("youtube")
    assert "is paused" in kairos("fetch", code=75)
    assert kairos("fetch", "--now", "--pace", "0.01", "--json")["usable"] == [YOUTUBE]
    assert kairos("status", "--json")["paused"] == {}


def test_wait_sits_out_a_block(world, kairos):
    def lift_the_block():
        try:
            # Without --wait, the two threads would each ask once at most.
            wait_until(lambda: len(world.log("page")) >= 4)
        finally:
            world.set("youtube")

    list_videos(*made_up_ids(3))
    world.set("youtube", **BOT)
    with ThreadPoolExecutor() as pool:
        lifted = pool.submit(lift_the_block)
        kairos("fetch", "--wait")
        lifted.result()
    assert len(stored_media()) == 3


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="Sends SIGINT")
def test_ctrl_c_keeps_the_partial_transfer(world, kairos):
    world.set(YOUTUBE, seconds=400, stalls=True)
    corpus = list_videos(YOUTUBE, duration=400)
    with subprocess.Popen(world.command("fetch"), stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: world.log("stalled"))
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=DEADLINE_S)
        finally:
            process.kill()
    assert errors.startswith(b"Stopped.")
    assert process.returncode == 130
    assert stored_media() == []
    assert kairos("clean", "--dry-run", "--json")["bytes"] > 0

    world.set(YOUTUBE, seconds=400)
    assert corpus.video(YOUTUBE).fetch().read_bytes() == clip(400)
    assert world.log("media")[-1]["first"] > 0
