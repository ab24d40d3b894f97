import os
import shutil
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest

from helpers import column, files, list_videos, rows, stored_media, write
from kairos_datasets import VideoNotFound, VideoUnavailable, import_corpus, load_dataset, merge_corpora, open_corpus
from platforms import BOT, REMOVED

A, OTHER, B = "-bcdefghijK", "other000000", "BV1ab411c7mD"


@pytest.fixture
def held(world):
    """The file of A, with something derived from it."""
    corpus = list_videos(A, OTHER)
    corpus.fetch()
    path = corpus.video(A).fetch()
    write(path.parent / "derived" / "frames.bin", "pixels")
    return path


def test_gone_is_unserved_at_once_and_deleted_a_day_later(world, later, kairos, held):
    video = open_corpus().video(A)
    world.set(A, **REMOVED)
    for days in (0, 0.9):
        later(days)
        assert kairos("check", "--all", "--json")["videos"] == {A: "gone", OTHER: "available"}
        with pytest.raises(VideoUnavailable, match="removed by the uploader"):
            video.fetch()
        assert held.exists()
    later(days=0.2)
    world.set("youtube", **BOT)
    assert kairos("check", "--json", code=75)["videos"][A] == "gone"
    assert held.exists()
    world.set("youtube")
    kairos("check")
    assert {path.name for path in held.parent.iterdir()} <= {"status.json", "status.lock", "work.lock"}
    assert (len(stored_media()), column("videos", "video_id")) == (1, [A, OTHER])


def test_a_source_that_comes_back_is_served_and_starts_afresh(world, later, held):
    corpus = open_corpus()
    for behaviour, state in ((REMOVED, "gone"), ({}, "available"), (REMOVED, "gone")):
        world.set(A, **behaviour)
        assert corpus.check(all=True).videos[A] == state
        assert held.exists()
        later(days=2)
    world.set(A)
    assert corpus.video(A).fetch() == held
    assert world.names("sent").count(A) == 1


def test_gone_files_are_deleted_on_command(world, kairos, held):
    world.set(A, **REMOVED)
    kairos("check", "--all")
    kairos("clean", "--gone")
    assert (held.exists(), len(stored_media())) == (False, 1)


@pytest.mark.parametrize("behaviour", [REMOVED, {"reason": "Video unavailable", "oembed": 404}])
def test_nothing_is_gone_while_no_video_is_up(world, later, held, behaviour):
    world.set("*", **behaviour)
    for _ in range(2):
        found = open_corpus().check(all=True)
        assert (found.usable, list(found.paused)) == ([A, OTHER], ["youtube"])
        later(days=2)


def test_a_second_signal_that_fails_every_video_is_no_signal(world, held):
    world.set("*", oembed=404)
    world.set(A, reason="Video unavailable")
    assert open_corpus().check(all=True).usable == [A, OTHER]


def test_verdicts_that_bunch_up_stop_the_run(world):
    names = [f"video{n:06}" for n in range(20)]
    for name in names:
        world.set(name, **REMOVED)
    found = list_videos(*names).fetch()
    assert "in a row" in found.paused["youtube"]["reason"]
    assert found.counts["pending"] >= 10


def test_a_held_source_is_checked_again_after_30_days(world, later, kairos, held):
    world.set(A, **REMOVED)
    asked = world.log()
    later(days=29)
    kairos("check")
    assert (open_corpus().video(A).fetch(), world.log()) == (held, asked)
    later(days=2)
    world.set("*", offline="No route to host")
    assert open_corpus().video(A).fetch() == held
    world.set("*")
    with pytest.raises(VideoUnavailable) as raised:
        open_corpus().video(A).fetch()
    assert (raised.value.video_id, raised.value.status) == (A, "gone")


def test_a_reader_does_not_wait_for_its_turn_to_check(world, later, monkeypatch, held):
    monkeypatch.setenv("KAIROS_PACE", "1000")
    later(days=31)
    asked = len(world.log("page"))
    assert [video.fetch().exists() for video in open_corpus()] == [True, True]
    assert len(world.log("page")) == asked + 1


def test_takedown_removes_every_row_of_every_part(sample, kairos, on_disk):
    open_corpus(sample).select(domain=["formal", "arts"]).subset("kairos")
    before = set(open_corpus().video_ids)
    video = open_corpus().video("synthetic-formal-1-part01")
    for load in (load_dataset, datasets.load_dataset):
        assert video.video_id in set(load("kairos", split="train")["video_id"])
    (cached,) = Path(os.environ["KAIROS_HOME"]).glob("views/*/*")
    (entry,) = kairos("takedown", "synthetic-formal-1-part02", "--reason", "Owner's wish", "--json")["takedowns"]
    assert entry["video_ids"] == ["synthetic-formal-1-part01", "synthetic-formal-1-part02"]
    assert not cached.exists()
    left = {name for path in Path("kairos").rglob("*.parquet") for name in pq.read_table(path)["video_id"].to_pylist()}
    assert left == before - set(entry["video_ids"])
    for load in (load_dataset, datasets.load_dataset):
        assert set(load("kairos", split="train")["video_id"]) <= left
    for use in (video.fetch, lambda: video.at(0), lambda: open_corpus().video(video.video_id)):
        with pytest.raises(VideoUnavailable, match=f"{entry['date']}: Owner's wish"):
            use()
    assert len(open_corpus().select(video_ids=[video.video_id, "synthetic-arts-1"])) == 1
    assert open_corpus().validate().ok
    assert kairos("takedown", video.video_id, "--json") == {"takedowns": []}


def test_a_file_given_for_a_takedown_is_told_from_an_address(kairos):
    list_videos(A)
    write("mine/dog.mp4", "")
    assert "id, which is usually 'dog'" in kairos("takedown", "mine/dog.mp4", code=1)


def test_nothing_brings_a_source_back(kairos):
    list_videos(A, OTHER, duration=4000)
    shutil.copytree("kairos", "before")
    kairos("takedown", f"https://youtu.be/{A}", "https://youtu.be/not-yet-here"[:-1])
    before = files("kairos")
    steps = [
        lambda: import_corpus("videos", write("a.txt", f"{A}\nnot-yet-her")),
        lambda: import_corpus("subtitles", write(f"{A}.srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n")),
        lambda: import_corpus("frame-captions", write(f"{A}-part02.json", ["x"]), replace=True),
        lambda: import_corpus("activitynet", write("a.json", {f"v_{A}": {"timestamps": [], "sentences": []}})),
        lambda: merge_corpora("before", replace=True),
    ]
    for step in steps:
        assert step().notes["videos left out because they were taken down"]
    assert files("kairos") == before
    merge_corpora("before", "kairos", into="both")
    open_corpus().subset("copy")
    merge_corpora("before", into="copy")
    assert rows("videos", "both") == rows("videos", "copy") == rows("videos")
    with pytest.raises(VideoNotFound):
        open_corpus().takedown("mistyped-id")


def test_a_bilibili_upload_goes_whole_unless_a_page_is_named(kairos):
    list_videos(B, f"{B}_p2", f"{B}_p3")
    kairos("takedown", f"https://www.bilibili.com/video/{B}?p=2")
    assert column("videos", "video_id") == [B, f"{B}_p3"]
    kairos("takedown", B)
    assert len(list_videos(f"{B}_p4")) == 0
    assert open_corpus().validate().ok


def test_opening_the_corpus_purges_the_users_store(world, elsewhere, held):
    other = list_videos(A, corpus="other")
    with elsewhere():
        open_corpus().takedown(A)
    assert held.exists()
    open_corpus()
    assert not held.exists()
    assert not (held.parent / "derived").exists()
    assert other.check(all=True).videos == other.fetch().videos == {A: "gone"}


def test_a_takedown_reaches_what_was_fetched_through_a_subset(world, elsewhere):
    list_videos(A).subset("part")
    path = open_corpus("part").video(A).fetch()
    with elsewhere():
        open_corpus().takedown(A)
    open_corpus()
    assert not path.exists()


@pytest.mark.parametrize("trick", ["own list", "copied manifest", "same place", "merged"])
def test_a_strangers_corpus_cannot_purge(world, elsewhere, held, trick):
    if trick == "copied manifest":
        shutil.copytree("kairos", "theirs")
    else:
        list_videos(A, OTHER, corpus="theirs")
    with elsewhere():
        open_corpus("theirs").takedown(A)
    if trick == "same place":
        shutil.rmtree("kairos")
        shutil.copytree("theirs", "kairos")
    if trick == "merged":
        merge_corpora("theirs")
    for name in ("theirs", "kairos"):
        open_corpus(name).fetch()
    assert held.exists()


def test_a_takedown_reaches_batches_that_were_made_ahead(monkeypatch, wait_2_s):
    monkeypatch.setattr("kairos_datasets.corpus.views.view._BATCH_ROWS", 3600)
    corpus = list_videos(*(f"video{n:06}" for n in range(6)), duration=1800)
    batches = corpus.batches(history=True)
    next(batches)
    corpus.takedown("video000002")
    wait_2_s()
    assert {name for table in batches for name in table["video_id"].to_pylist()} == {
        "video000003",
        "video000004",
        "video000005",
    }


def test_a_page_that_its_upload_no_longer_has_is_gone(world):
    corpus = list_videos(B, f"{B}_p2")
    corpus.fetch()
    world.set(B, no_streams=True)
    assert corpus.check(all=True).usable == [B, f"{B}_p2"]
    world.set(B, pages=1)
    assert corpus.check(all=True).videos == {B: "available", f"{B}_p2": "gone"}
