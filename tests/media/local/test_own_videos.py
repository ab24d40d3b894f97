"""Videos that the user already has."""

from pathlib import Path

import pytest

from helpers import files, list_videos, stored_media, write
from kairos_datasets import VideoUnavailable, import_corpus, open_corpus
from platforms import clip

YOUTUBE = "-bcdefghijK"


@pytest.mark.parametrize("name", [f"{YOUTUBE}.mp4", f"v_{YOUTUBE}.MKV", f"deep/A title [{YOUTUBE}].mp4"])
def test_own_videos_are_used_and_never_touched(world, kairos, monkeypatch, name):
    path = write(f"mine/{name}", "").absolute()
    path.write_bytes(clip(10))
    list_videos(YOUTUBE)
    assert kairos("fetch", "--videos", "mine", "--json")["usable"] == [YOUTUBE]
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    assert open_corpus().video(YOUTUBE).fetch() == path
    assert world.log() == []
    kairos("clean", "--all")
    kairos("takedown", YOUTUBE)
    assert files("mine") == {f"mine/{name}": clip(10)}


def test_an_own_file_of_another_length_is_passed_over(world):
    write(f"mine/{YOUTUBE}.mp4", "").write_bytes(clip(4))
    write("mine/film.mp4", "").write_bytes(clip(4))
    import_corpus("videos", write("a.csv", f"url,video_id,duration\n{YOUTUBE},,10\n,film,10"))
    corpus = open_corpus(videos="mine")
    assert corpus.video(YOUTUBE).fetch() in stored_media()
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


def test_an_id_that_is_a_path_matches_its_folders_too():
    path = write("mine/camA/0001.mp4", "").absolute()
    path.write_bytes(clip(10))
    names = ["./camA/0001", "camB/0001", "mine/camA/0001"]
    import_corpus("videos", write("a.jsonl", [{"video_id": name} for name in names]))
    corpus = open_corpus(videos="mine")
    assert sorted(corpus.status().usable) == ["./camA/0001", "mine/camA/0001"]
    assert corpus.video("./camA/0001").fetch() == path
