"""What is downloaded, and how often."""

import itertools
import os
from collections import Counter
from pathlib import Path

import pytest

from helpers import files, list_videos, write
from kairos_datasets import FetchOptions, InvalidInput, StoreError, open_corpus
from platforms import AV1, H264, VP9, clip, made_up_ids

YOUTUBE = "-bcdefghijK"
BILIBILI = "BV1ab411c7mD"


def test_each_source_is_fetched_once_for_all_its_parts(world, kairos):
    world.set(YOUTUBE, seconds=1810)
    list_videos(YOUTUBE, duration=1810)
    corpus = list_videos(BILIBILI, f"{BILIBILI}_p2")
    assert kairos("status", "--json")["counts"]["pending"] == 4
    assert set(kairos("fetch", "--json")["videos"].values()) == {"available"}
    assert sorted(entry["stream"] for entry in world.log("sent")) == ["11-30064.m4s", "12-30064.m4s", "136"]
    before = world.log()
    kairos("fetch")
    assert corpus.video(f"{YOUTUBE}-part01").fetch() == corpus.video(f"{YOUTUBE}-part02").fetch()
    assert corpus.video(BILIBILI).fetch().read_bytes() == clip(10)
    assert world.log() == before


@pytest.mark.parametrize(
    ("formats", "resolution", "chosen"),
    [
        ([(134, H264, 360, 640, 30), (136, H264, 720, 1280, 30), (137, H264, 1080, 1920, 30)], 720, "136"),
        ([(134, H264, 640, 360, 30), (136, H264, 1280, 720, 30)], 480, "134"),
        ([(247, VP9, 1280, 720, 30), (398, AV1, 1280, 720, 30)], 720, "247"),
        ([(398, AV1, 1280, 720, 30)], 720, "398"),
    ],
)
def test_format_choice(world, kairos, formats, resolution, chosen):
    world.set(YOUTUBE, formats=formats)
    list_videos(YOUTUBE)
    kairos("fetch", "--resolution", resolution)
    assert [entry["stream"] for entry in world.log("media")] == [chosen]


def test_sound_comes_on_request_without_ffmpeg_or_a_second_video(world, monkeypatch):
    monkeypatch.setenv("PATH", "")
    world.set("silent00000", silent=True)
    corpus = list_videos(YOUTUBE, "silent00000")
    corpus.select(video_ids=YOUTUBE).fetch()
    for _ in range(2):
        assert len(corpus.fetch(audio=True).usable) == 2
    assert Counter(entry["stream"] for entry in world.log("media")) == {"136": 2, "140": 1}
    assert len(world.log("page")) == 3


def test_a_broken_transfer_resumes(world):
    world.set(YOUTUBE, breaks=13)
    assert list_videos(YOUTUBE).video(YOUTUBE).fetch().read_bytes() == clip(10)
    assert [entry["first"] for entry in world.log("media")] == list(range(14))


@pytest.mark.parametrize("spare", [b"", bytes(500)])
def test_a_kill_after_the_last_byte_does_not_block_a_video(world, spare):
    world.set(YOUTUBE, breaks=40)
    corpus = list_videos(YOUTUBE)
    assert corpus.fetch().videos == {YOUTUBE: "blocked"}
    (partial,) = Path(os.environ["KAIROS_HOME"]).rglob("*.part")
    partial.write_bytes(clip(10) + spare)
    world.set(YOUTUBE)
    assert corpus.fetch().usable == [YOUTUBE]
    assert corpus.video(YOUTUBE).fetch().read_bytes() == clip(10)


def test_a_full_disk_stops_the_run_and_blames_no_video(world, kairos):
    corpus = list_videos(YOUTUBE)
    world.set("*", disk_full=True)
    assert "No space left" in kairos("fetch", code=1)
    with pytest.raises(StoreError):
        corpus.video(YOUTUBE).fetch()
    world.set("*")
    assert corpus.status().videos == {YOUTUBE: "pending"}
    assert corpus.fetch().usable == [YOUTUBE]


def test_secrets_reach_the_platform_and_nothing_else(world, kairos, capfd):
    cookies = write("cookies.txt", ".youtube.com\tTRUE\t/\tTRUE\t4102444800\tSID\tcookie-secret\n")
    proxy = "http://alice:proxy-secret@proxy.example:3128"
    list_videos(YOUTUBE, "video000000")
    world.set(YOUTUBE, offline=f"Cannot tunnel through {proxy} with cookie-secret as X-Key header-secret")
    options = ["--cookies", cookies, "--proxy", proxy, "--yt-dlp-args", "--add-headers X-Key:header-secret --verbose"]
    printed = kairos("fetch", *options, "--video-id", "video000000") + kairos("fetch", *options, code=75)
    assert all("cookie-secret" in entry["cookie"] and entry["proxy"] == proxy for entry in world.log("page"))
    stored = b"".join(files(os.environ["KAIROS_HOME"]).values()).decode(errors="replace")
    assert "Cannot tunnel" in stored
    write("cookies.txt", "SID=cookie-secret")
    printed += kairos("fetch", "--cookies", cookies, code=1)
    printed += kairos("fetch", "--yt-dlp-args", "--pasword x-secret", code=1)
    assert "Line 1 of the cookie file" in printed
    for text in (printed, stored, "".join(capfd.readouterr()), repr(FetchOptions(proxy=proxy))):
        assert [word for word in ("-secret", "alice", "203.0.113.9", os.environ["KAIROS_HOME"]) if word in text] == []


def test_dry_run_asks_nothing(world, kairos):
    list_videos(*made_up_ids(300), duration=1200)
    list_videos(*made_up_ids(30, "bilibili"), duration=None)
    cost = kairos("fetch", "--dry-run", "--pace", "12", "--json")
    assert (cost["sources"], cost["video_hours"], cost["hours"], cost["unknown_duration"]) == (330, 100, 1, 30)
    assert 50e9 < cost["bytes"] < 100e9
    assert "GB" in kairos("fetch", "--dry-run")
    assert world.log() == []


@pytest.mark.parametrize("indices", [(0, 1, 2), (1, 2, 3)])
def test_shards_divide_the_sources(world, indices):
    corpus = list_videos(*made_up_ids(12))
    shares = [corpus.fetch(shard=f"{index}/3").usable for index in indices]
    assert all(shares)
    assert sorted(itertools.chain(*shares)) == sorted(world.names("sent")) == made_up_ids(12)
    with pytest.raises(InvalidInput, match="I/N"):
        corpus.fetch(shard="4/3")


def test_doctor_notices_an_old_yt_dlp(kairos, monkeypatch):
    monkeypatch.setattr("kairos_datasets.media.fetch.doctor.yt_dlp_version", "2024.01.01")
    report = kairos("doctor", "--json")
    assert not report["ok"]
    is_ok = {check["name"]: check["ok"] for check in report["checks"]}
    assert not is_ok["yt-dlp"]
    assert is_ok["challenge solver"]
    assert "pip install --upgrade" in kairos("doctor")


@pytest.mark.parametrize("option", ["--max-filesize 1", "--reject-title t"])
def test_a_video_that_the_users_options_pass_over_is_not_taken_for_a_block(world, kairos, option):
    list_videos(YOUTUBE)
    (reason,) = kairos("fetch", "--yt-dlp-args", option, "--json")["reasons"]
    assert (reason["status"], "options" in reason["reason"]) == ("unknown", True)


def test_yt_dlp_cannot_be_told_to_stop_halfway(world):
    list_videos(YOUTUBE)
    assert open_corpus(fetch_options=FetchOptions(yt_dlp="--max-downloads 1")).video(YOUTUBE).fetch().exists()
