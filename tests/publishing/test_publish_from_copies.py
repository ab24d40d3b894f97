"""Which versions may be published over which."""

import json
import shutil
from pathlib import Path

import pytest

from helpers import column, content, list_videos
from kairos_datasets import (
    ContentConflict,
    VideoTakenDown,
    merge_corpora,
    open_corpus,
)
from published import A, B, describe


def test_an_old_copy_is_refused_until_it_has_merged_the_destination(destination, kairos):
    describe("mine", "a", "one")
    shutil.copytree("mine", "old")
    describe("mine", "b", "one", "two").publish(destination)
    for _ in range(2):
        printed = kairos("publish", destination, "--corpus", "old", code=1)
        assert "remove 1 video and 2 rows of annotations (b)" in printed
        assert "kairos merge" in printed
        describe("old", "c", "three")
    assert content(destination) == content("mine")
    kairos("merge", destination, "--corpus", "old")
    assert open_corpus("old").publish(destination).rows_removed == {}
    assert open_corpus(destination).video_ids == ["a", "b", "c"]
    assert "removes 1 video and 1 row" in kairos("publish", destination, "--corpus", "mine", "--replace")
    assert content(destination) == content("mine")


def test_a_copy_of_a_published_corpus_publishes_under_its_id_and_a_part_does_not():
    describe("mine", "a", "one")
    describe("mine", "b", "two").publish("out")
    open_corpus("out").select(video_ids="a").subset("part")
    with pytest.raises(ContentConflict, match=r"1 video and 1 row of annotations \(b\)"):
        open_corpus("part").publish("out")
    open_corpus("out").subset("copy")
    for name in "cd":
        describe("copy", name, "more").publish("out")
    ids = [json.loads(Path(name, "manifest.json").read_text())["corpus_id"] for name in ("out", "mine", "copy")]
    assert ids[0] == ids[1] != ids[2]
    assert open_corpus("out").video_ids == ["a", "b", "c", "d"]
    assert not open_corpus("copy").publish("out").changed


def test_takedowns_that_publishing_added_do_not_block_the_next_version():
    list_videos(A, B, corpus="theirs").takedown(B)
    open_corpus("theirs").publish("out")
    with pytest.warns(UserWarning, match="removes 1 video"):
        describe("mine", "a", "one").publish("out", replace=True)
    assert not open_corpus("mine").publish("out").changed
    describe("mine", "b", "two").publish("out")
    assert open_corpus("out").video_ids == ["a", "b"]
    with pytest.raises(VideoTakenDown):
        open_corpus("out").video(B)


def test_a_destination_of_format_1_is_followed_or_merged():
    for name in ("out", "other-out", "mine"):
        shutil.copytree(Path(__file__).parents[1] / "released/1/corpus", name)
    describe("mine", "new", "one").publish("out")
    describe("stranger", "new", "one")
    with pytest.raises(ContentConflict, match="kairos merge"):
        open_corpus("stranger").publish("other-out")
    merge_corpora("other-out", into="stranger")
    open_corpus("stranger").publish("other-out")
    assert content("out") == content("other-out") == content("mine")
    assert open_corpus("out").validate().ok


def test_a_merge_that_overrode_the_destination_needs_a_choice(kairos):
    describe("mine", "a", "one", "two").publish("out")
    shutil.copytree("mine", "theirs")
    open_corpus("theirs").split({"test": 1})
    open_corpus("theirs").publish("out")
    describe("mine", "b", "three")
    assert "1 differing split" in kairos("merge", "out", "--corpus", "mine")
    assert "--keep" in kairos("publish", "out", "--corpus", "mine", code=1)
    describe("mine", "a", "corrected", update=True)
    assert "--keep" in kairos("merge", "out", "--corpus", "mine", code=1)
    assert "Leaving out 1 differing split, 1 differing layer" in kairos("merge", "out", "--corpus", "mine", "--keep")
    open_corpus("mine").publish("out")
    assert column("frames", "description", "out") == ["corrected", "two", "three"]
