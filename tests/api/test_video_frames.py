"""Frames of a corpus's videos: parts and clips, and the cache."""

import os
from pathlib import Path

import numpy as np
import pytest

from clips import numbers, write_clip
from helpers import list_videos, write
from kairos_datasets import (
    InvalidInput,
    VideoUnavailable,
    import_corpus,
    open_corpus,
    read_frames,
    read_sound,
)
from numbered_corpus import SIZE, write_numbered_corpus
from platforms import REMOVED


@pytest.fixture
def corpus(monkeypatch):
    return write_numbered_corpus(monkeypatch)


def packs():
    return sorted(Path(os.environ["KAIROS_HOME"]).rglob("*.arrow"))


def test_a_clip_counts_from_its_own_start(corpus):
    video = corpus.video("clip")
    found = video.frames(fps=1)
    assert numbers(found) == [37, 62, 87]
    np.testing.assert_allclose(found.seconds, [-0.02, 0.98, 1.98])
    assert numbers([frame.data for frame in video.iter_frames(count=2)]) == [54, 88]
    with pytest.raises(InvalidInput, match=r"outside clip, which lasts 2\.7 s"):
        video.frames(times=[3])


def test_a_file_that_is_a_little_short_holds_its_last_frame(monkeypatch):
    write_clip("mine/a.mp4")
    import_corpus("videos", write("a.jsonl", [{"video_id": "a", "duration": 7.5}]))
    video = open_corpus(videos="mine").video("a")
    assert numbers(video.frames(fps=1))[-3:] == [125, 149, 149]
    assert video.frames(times=[7.2], cache=True).seconds.tolist() == [5]


@pytest.mark.slow
def test_sample_annotations_match_frames_and_sound(sample):
    video = open_corpus(sample).video("synthetic-formal-1-part02")
    whole = video.fetch()
    start = video.info.source_start
    assert np.array_equal(video.frames(times=[3]).data, read_frames(whole, times=[start + 3]).data)
    assert np.array_equal(video.sound(1, 40).data, read_sound(whole, start + 1, start + 40).data)
    assert np.abs(video.sound().data).max() > 0.05


def test_sound_is_fetched_when_it_is_first_asked_for(world):
    video = list_videos("abcdefghijk").video("abcdefghijk")
    assert video.frames(count=2).data.shape == (2, 32, 32, 3)
    with pytest.raises(VideoUnavailable, match="--audio"):
        video.sound(fetch=False)
    assert np.abs(video.sound(2, 4).data).max() == pytest.approx(0.5, abs=0.1)


def test_pixels_never_depend_on_what_is_cached(corpus, monkeypatch):
    def read():
        return [
            corpus.video(name).frames(times=[2.6, 0, 1.3] * 4, size=SIZE, cache=cache)
            for name in ("a", "clip")
            for cache in (False, True)
        ]

    monkeypatch.setenv("KAIROS_FRAME_CACHE_GB", "0")
    with pytest.warns(UserWarning, match="limit of 0 GB"):
        without = read()
    assert packs() == []
    monkeypatch.delenv("KAIROS_FRAME_CACHE_GB")
    building, cached = read(), read()
    assert len(packs()) == 2
    packs()[0].write_bytes(b"damaged")
    for other in (building, cached, read()):
        for a, b in zip(without, other, strict=True):
            assert np.array_equal(a.data, b.data)
            assert np.array_equal(a.seconds, b.seconds)
    assert [numbers(found)[:3] for found in cached] == [[65, 0, 32], [50, 0, 25], [102, 37, 70], [87, 37, 62]]
    write_clip("mine/a.mp4", rate=50, count=300)
    assert numbers(corpus.video("a").frames(times=[2], size=SIZE, cache=True)) == [100]


def test_the_cache_keeps_to_its_limit_and_drops_only_what_is_idle(corpus, kairos, monkeypatch, later):
    one = kairos("frames", "--video-id", "b", "--size", "48x32", "--json")["bytes"]
    monkeypatch.setenv("KAIROS_FRAME_CACHE_GB", str(1.5 * one / 1e9))
    first = packs()
    assert "KAIROS_FRAME_CACHE_GB" in kairos("frames", "--video-id", "c", "--size", "48x32", code=1)
    assert packs() == first
    assert not list(Path(os.environ["KAIROS_HOME"]).rglob("*.tmp"))
    later(days=2)
    assert "1 video are cached" in kairos("frames", "--video-id", "c", "--size", "48x32")
    assert len(packs()) == 1
    assert packs() != first
    kairos("clean", "--caches")
    assert packs() == []


def test_cached_frames_go_with_their_source(world, later):
    names = ["abcdefghijk", "bcdefghijkl"]
    corpus = list_videos(*names)
    assert corpus.cache_frames()["cached"] == names
    corpus.takedown(names[0])
    assert len(packs()) == 1
    world.set(names[1], **REMOVED)
    later(days=31)
    for _ in range(2):
        with pytest.raises(VideoUnavailable, match="removed by the uploader"):
            corpus.video(names[1]).frames(count=1, cache=True)
        later(days=2)
    assert packs() == []
