import itertools
import os
import pickle
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers import files, list_videos, stored_media, write
from kairos_datasets import FetchOptions, InvalidInput, StoreError, VideoUnavailable, import_corpus, open_corpus
from platforms import AV1, BOT, H264, REMOVED, VP9, clip

A, B = "-bcdefghijK", "BV1ab411c7mD"


def ids(count, platform="youtube"):
    return [f"video{n:06}" if platform == "youtube" else f"BV1a{n:08}" for n in range(count)]


def test_each_source_is_fetched_once_for_all_its_parts(world, kairos):
    world.set(A, seconds=1810)
    list_videos(A, duration=1810)
    corpus = list_videos(B, f"{B}_p2")
    assert kairos("status", "--json")["counts"]["pending"] == 4
    assert set(kairos("fetch", "--json")["videos"].values()) == {"available"}
    assert sorted(entry["stream"] for entry in world.log("sent")) == ["11-30064.m4s", "12-30064.m4s", "136"]
    before = world.log()
    kairos("fetch")
    assert corpus.video(f"{A}-part01").fetch() == corpus.video(f"{A}-part02").fetch()
    assert corpus.video(B).fetch().read_bytes() == clip(10)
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
    world.set(A, formats=formats)
    list_videos(A)
    kairos("fetch", "--resolution", resolution)
    assert [entry["stream"] for entry in world.log("media")] == [chosen]


def test_sound_comes_on_request_without_ffmpeg_or_a_second_video(world, monkeypatch):
    monkeypatch.setenv("PATH", "")
    world.set("silent00000", silent=True)
    corpus = list_videos(A, "silent00000")
    corpus.select(video_ids=A).fetch()
    for _ in range(2):
        assert len(corpus.fetch(audio=True).usable) == 2
    assert Counter(entry["stream"] for entry in world.log("media")) == {"136": 2, "140": 1}
    assert len(world.log("page")) == 3


def test_a_broken_transfer_resumes(world):
    world.set(A, breaks=13)
    assert list_videos(A).video(A).fetch().read_bytes() == clip(10)
    assert [entry["first"] for entry in world.log("media")] == list(range(14))


@pytest.mark.parametrize("spare", [b"", bytes(500)])
def test_a_kill_after_the_last_byte_does_not_block_a_video(world, spare):
    world.set(A, breaks=40)
    corpus = list_videos(A)
    assert corpus.fetch().videos == {A: "blocked"}
    (partial,) = Path(os.environ["KAIROS_HOME"]).rglob("*.part")
    partial.write_bytes(clip(10) + spare)
    world.set(A)
    assert corpus.fetch().usable == [A]
    assert corpus.video(A).fetch().read_bytes() == clip(10)


def test_a_full_disk_stops_the_run_and_blames_no_video(world, kairos):
    corpus = list_videos(A)
    world.set("*", disk_full=True)
    assert "No space left" in kairos("fetch", code=1)
    with pytest.raises(StoreError):
        corpus.video(A).fetch()
    world.set("*")
    assert corpus.status().videos == {A: "pending"}
    assert corpus.fetch().usable == [A]


def test_secrets_reach_the_platform_and_nothing_else(world, kairos, capfd):
    cookies = write("cookies.txt", ".youtube.com\tTRUE\t/\tTRUE\t4102444800\tSID\tcookie-secret\n")
    proxy = "http://alice:proxy-secret@proxy.example:3128"
    list_videos(A, "video000000")
    world.set(A, offline=f"Cannot tunnel through {proxy} with cookie-secret as X-Key header-secret")
    options = ["--cookies", cookies, "--proxy", proxy, "--yt-dlp-args", "--add-headers X-Key:header-secret --verbose"]
    printed = kairos("fetch", *options, "--video-id", "video000000") + kairos("fetch", *options, code=75)
    assert all("cookie-secret" in entry["cookie"] and entry["proxy"] == proxy for entry in world.log("page"))
    stored = b"".join(files(os.environ["KAIROS_HOME"]).values()).decode(errors="replace")
    assert "Cannot tunnel" in stored
    write("cookies.txt", "SID=cookie-secret")
    printed += kairos("fetch", "--cookies", cookies, code=1) + kairos(
        "fetch", "--yt-dlp-args", "--pasword x-secret", code=1
    )
    assert "Line 1 of the cookie file" in printed
    for text in (printed, stored, "".join(capfd.readouterr()), repr(FetchOptions(proxy=proxy))):
        assert [word for word in ("-secret", "alice", "203.0.113.9", os.environ["KAIROS_HOME"]) if word in text] == []


def test_dry_run_asks_nothing(world, kairos):
    list_videos(*ids(300), duration=1200)
    list_videos(*ids(30, "bilibili"), duration=None)
    cost = kairos("fetch", "--dry-run", "--pace", "12", "--json")
    assert (cost["sources"], cost["video_hours"], cost["hours"], cost["unknown_duration"]) == (330, 100, 1, 30)
    assert 50e9 < cost["bytes"] < 100e9
    assert "GB" in kairos("fetch", "--dry-run")
    assert world.log() == []


@pytest.mark.parametrize("indices", [(0, 1, 2), (1, 2, 3)])
def test_shards_divide_the_sources(world, indices):
    corpus = list_videos(*ids(12))
    shares = [corpus.fetch(shard=f"{index}/3").usable for index in indices]
    assert all(shares)
    assert sorted(itertools.chain(*shares)) == sorted(world.names("sent")) == ids(12)
    with pytest.raises(InvalidInput, match="I/N"):
        corpus.fetch(shard="4/3")


def test_processes_share_each_platforms_pace(world):
    list_videos(*ids(4), *ids(4, "bilibili"))
    processes = [subprocess.Popen(world.command("fetch", "--pace", "1"), stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    youtube, bilibili = (
        [e["time"] for e in world.log("page") if e["name"].startswith(prefix)] for prefix in ("video", "BV")
    )
    assert len(youtube) == len(bilibili) == 4
    # A request follows its turn by a varying delay, so only the whole stretch has a firm lower bound.
    assert min(youtube[-1] - youtube[0], bilibili[-1] - bilibili[0]) > 2
    assert youtube[0] < bilibili[-1]
    assert bilibili[0] < youtube[-1]


def test_a_block_pauses_one_platform_and_keeps_its_queue(world, kairos, later, monkeypatch):
    monkeypatch.delenv("KAIROS_PACE")
    corpus = list_videos(*ids(6), B)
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


def test_wait_sits_out_a_block(world):
    list_videos(*ids(3))
    world.set("youtube", **BOT)
    with subprocess.Popen(world.command("fetch", "--wait"), stdout=subprocess.DEVNULL) as process:
        while len(world.log("page")) < 4:
            time.sleep(0.05)
        world.set("youtube")
    assert (process.returncode, len(stored_media())) == (0, 3)


@pytest.mark.skipif(os.name != "posix", reason="Sends SIGINT")
def test_ctrl_c_keeps_the_partial_transfer(world, kairos):
    world.set(A, seconds=400, delay=0.05)
    list_videos(A, duration=400)
    with subprocess.Popen(world.command("fetch"), stderr=subprocess.PIPE) as process:
        while not world.log("media"):
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].startswith(b"Stopped.")
    assert (process.returncode, stored_media()) == (130, [])
    assert kairos("clean", "--dry-run", "--json")["bytes"] > 0
    world.set(A, seconds=400)
    assert open_corpus().video(A).fetch().read_bytes() == clip(400)
    assert world.log("media")[-1]["first"] > 0


def test_the_store_can_be_moved_and_read_without_writing(world, monkeypatch, later):
    twins = ["abcdefghijk", "ABCDEFGHIJK"]
    list_videos(*twins).fetch()
    assert len({str(path).lower() for path in stored_media()}) == 2
    monkeypatch.setenv("KAIROS_HOME", shutil.move(os.environ["KAIROS_HOME"], "moved"))
    before, asked, real_open = files("moved"), world.log(), os.open

    def read_only(path, flags, *more, **options):
        if flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(30, "Read-only file system")
        return real_open(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", read_only)
    later(days=40)
    video = pickle.loads(pickle.dumps(open_corpus().video(twins[0])))
    assert video.fetch().is_relative_to(Path("moved").absolute())
    assert (files("moved"), world.log()) == (before, asked)


def test_a_held_file_is_not_served_for_other_annotations_and_a_lost_one_is_fetched_again(world):
    path = list_videos(A).video(A).fetch()
    with pytest.raises(VideoUnavailable, match="annotations need 60 s"):
        list_videos(A, duration=60, corpus="other").video(A).fetch()
    path.write_bytes(b"damaged")
    assert open_corpus().status().usable == []
    assert open_corpus().video(A).fetch().read_bytes() == clip(10)


def test_status_exports_ids_and_clean_frees_space(world, kairos):
    world.set("video000000", **REMOVED)
    list_videos(*ids(3), domain="arts")
    kairos("fetch")
    found = kairos("status", "--export", "ids.txt", "--json")
    assert Path("ids.txt").read_text().split() == ids(3)[1:]
    assert (found["domains"]["arts"]["gone"], found["splits"]["train"]["usable"]) == (1, 2)
    assert [reason["video_ids"] for reason in found["reasons"]] == [["video000000"]]
    assert kairos("clean", "--json")["bytes"] == 0
    assert kairos("clean", "--all", "--video-id", "video000001", "--json")["bytes"] == len(clip(10))
    assert list(kairos("status", "--json")["videos"].values()) == ["gone", "pending", "available"]


def test_doctor_notices_an_old_yt_dlp(kairos, monkeypatch):
    monkeypatch.setattr("kairos_datasets.media.fetch.doctor.yt_dlp_version", "2024.01.01")
    found = kairos("doctor", "--json")
    assert not found["ok"]
    assert [check["ok"] for check in found["checks"] if check["name"] in ("yt-dlp", "challenge solver")] == [
        False,
        True,
    ]
    assert "pip install --upgrade" in kairos("doctor")


@pytest.mark.parametrize("name", [f"{A}.mp4", f"v_{A}.MKV", f"deep/A title [{A}].mp4"])
def test_own_videos_are_used_and_never_touched(world, kairos, monkeypatch, name):
    (path := write(f"mine/{name}", "").absolute()).write_bytes(clip(10))
    list_videos(A)
    assert kairos("fetch", "--videos", "mine", "--json")["usable"] == [A]
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    assert open_corpus().video(A).fetch() == path
    assert world.log() == []
    kairos("clean", "--all")
    kairos("takedown", A)
    assert files("mine") == {f"mine/{name}": clip(10)}


def test_an_own_file_of_another_length_is_passed_over(world):
    write(f"mine/{A}.mp4", "").write_bytes(clip(4))
    write("mine/film.mp4", "").write_bytes(clip(4))
    import_corpus("videos", write("a.csv", f"url,video_id,duration\n{A},,10\n,film,10"))
    corpus = open_corpus(videos="mine")
    assert corpus.video(A).fetch() in stored_media()
    with pytest.raises(VideoUnavailable, match="lasts 4 s"):
        corpus.video("film").fetch()


def test_imported_files_are_found_again_but_no_id_leads_outside_the_folders():
    secret = write("secret.mp4", "").absolute()
    secret.write_bytes(clip(10))
    write("mine/film.mp4", "").write_bytes(clip(10))
    import_corpus("videos", "mine")
    names = ["../secret", str(secret.with_suffix("")), "*"]
    import_corpus("videos", write("a.jsonl", [{"video_id": name} for name in names]))
    assert open_corpus().status().usable == ["film"]
    assert str(Path.cwd() / "mine").encode() not in b"".join(files("kairos").values())
    for name in names:
        with pytest.raises(VideoUnavailable, match="--videos"):
            open_corpus(videos="mine").video(name).fetch()


def test_sample_videos_are_drawn_on_demand(sample):
    assert open_corpus(sample).video("synthetic-arts-1").fetch().stat().st_size > 10_000


@pytest.mark.parametrize("option", ["--max-filesize 1", "--reject-title t"])
def test_a_video_that_the_users_options_pass_over_is_not_taken_for_a_block(world, kairos, option):
    list_videos(A)
    (reason,) = kairos("fetch", "--yt-dlp-args", option, "--json")["reasons"]
    assert (reason["status"], "options" in reason["reason"]) == ("unknown", True)


def test_yt_dlp_cannot_be_told_to_stop_halfway(world):
    list_videos(A)
    assert open_corpus(fetch_options=FetchOptions(yt_dlp="--max-downloads 1")).video(A).fetch().exists()
