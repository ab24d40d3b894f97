"""What the store serves, reports and frees."""

import os
import pickle
import shutil
from pathlib import Path

import pytest

from helpers import files, list_videos, stored_media
from kairos_datasets import VideoUnavailable, open_corpus
from platforms import REMOVED, clip, made_up_ids

YOUTUBE = "-bcdefghijK"


def test_the_store_can_be_moved_and_read_without_writing(world, monkeypatch, later):
    twins = ["abcdefghijk", "ABCDEFGHIJK"]
    list_videos(*twins).fetch()
    assert len({str(path).lower() for path in stored_media()}) == 2
    monkeypatch.setenv("KAIROS_HOME", shutil.move(os.environ["KAIROS_HOME"], "moved"))
    before = files("moved")
    asked = world.log()
    real_open = os.open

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
    path = list_videos(YOUTUBE).video(YOUTUBE).fetch()
    with pytest.raises(VideoUnavailable, match="annotations need 60 s"):
        list_videos(YOUTUBE, duration=60, corpus="other").video(YOUTUBE).fetch()
    path.write_bytes(b"damaged")
    assert open_corpus().status().usable == []
    assert open_corpus().video(YOUTUBE).fetch().read_bytes() == clip(10)


def test_status_exports_ids_and_clean_frees_space(world, kairos):
    world.set("video000000", **REMOVED)
    list_videos(*made_up_ids(3), domain="arts")
    kairos("fetch")
    report = kairos("status", "--export", "ids.txt", "--json")
    assert Path("ids.txt").read_text().split() == made_up_ids(3)[1:]
    assert (report["domains"]["arts"]["gone"], report["splits"]["train"]["usable"]) == (1, 2)
    assert [reason["video_ids"] for reason in report["reasons"]] == [["video000000"]]
    assert kairos("clean", "--json")["bytes"] == 0
    assert kairos("clean", "--all", "--video-id", "video000001", "--json")["bytes"] == len(clip(10))
    assert list(kairos("status", "--json")["videos"].values()) == ["gone", "pending", "available"]
