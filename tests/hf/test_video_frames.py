"""Frames of a corpus's videos: parts and clips, the cache, and rows with frames."""

import os
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import datasets
import numpy as np
import pytest

from clips import clip, numbers, write_clip
from helpers import list_videos, write
from kairos_datasets import (
    InvalidInput,
    VideoUnavailable,
    import_corpus,
    load_dataset,
    open_corpus,
    read_frames,
    read_sound,
)
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord
from platforms import REMOVED

SIZE = (48, 32)


@pytest.fixture
def corpus(monkeypatch):
    """Three whole videos of 6 s at 25 fps, and a clip of one from 1.5 s to 4.2 s."""
    Path("mine").mkdir()
    for name in "abc":
        shutil.copy(clip("open").path, f"mine/{name}.mp4")
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    with writing("kairos") as writer:
        for name in "abc":
            writer.add(VideoRecord(video_id=name, source_id=name, duration=6), {}, place=name)
        part = VideoRecord(video_id="clip", source_id="a", is_clip=True, source_start=1.5, duration=2.7)
        writer.add(part, {}, place="clip")
    return open_corpus()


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


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("seconds", {"frames": 1}, [[37], [62], [87]]),
        ("seconds", {"fps": 4}, [[37, 43, 50, 56], [62, 68, 75, 81], [87, 93, 100, 104]]),
        ("windows", {"frames": 2, "window": 2}, [[50, 75], [91, 100]]),
        ("windows", {"fps": 1, "window": 2, "stride": 1, "columns": ["text"]}, [[37, 62], [62, 87]]),
        ("videos", {"frames": 2, "cache": True, "size": None}, [[37, 87]]),
    ],
)
def test_rows_get_their_frames(corpus, streaming, name, options, expected):
    options = {"size": SIZE} | options
    rows = list(load_dataset("kairos", name, split="train", streaming=streaming, video_ids="clip", **options))
    assert [numbers(row["frames"]) for row in rows] == expected
    for row, found in zip(rows, expected, strict=True):
        assert (type(row["frames"]), row["frames"].dtype) == (np.ndarray, np.uint8)
        np.testing.assert_allclose(row["frame_seconds"], np.array(found) / 25 - 1.5, atol=1e-6)
        assert "columns" not in options or set(row) == {"text", "frames", "frame_seconds"}


@pytest.mark.parametrize("streaming", [False, True])
def test_questions_see_the_whole_video_even_without_a_duration(streaming):
    write_clip("mine/a.mp4")
    questions = [{"video_id": "a", "question": f"Why {n}?", "options": ["x", "y"], "answer": "y"} for n in range(3)]
    import_corpus("mcq", write("a.jsonl", questions))
    rows = list(load_dataset("kairos", "qa", streaming=streaming, frames=3, videos="mine")["test"])
    assert [numbers(row["frames"]) for row in rows] == [[25, 75, 125]] * 3
    assert not np.shares_memory(rows[0]["frames"], rows[1]["frames"])


def seen(rows):
    return [(row["video_id"], int(row["second"]), numbers(row["frames"])[0]) for row in rows]


EVERY_SECOND = sorted(
    [(name, n, 25 * n) for name in "abc" for n in range(6)] + [("clip", n, 37 + 25 * n) for n in range(3)]
)


def test_shuffling_skipping_and_resuming(corpus):
    stream, indexed = (
        load_dataset(split="train", streaming=streaming, frames=1, size=SIZE) for streaming in (True, False)
    )
    assert isinstance(stream, datasets.IterableDataset)
    assert stream.column_names[-2:] == ["frames", "frame_seconds"]
    plain = seen(stream)
    for shuffled in (
        stream.shuffle(seed=1),
        indexed.shuffle(seed=1),
        pickle.loads(pickle.dumps(stream.shuffle(seed=2))),
    ):
        assert plain != seen(shuffled)
        assert sorted(seen(shuffled)) == EVERY_SECOND
    assert seen(stream.skip(4).take(5).map(lambda row: {"x": 1})) == plain[4:9]
    assert [numbers(frames) for frames in indexed.select_columns("frames")[[5, 0, 2]]["frames"]] == [[125], [0], [50]]
    rows = iter(stream)
    head = seen(next(rows) for _ in range(8))
    (resumed := load_dataset(split="train", streaming=True, frames=1, size=SIZE)).load_state_dict(stream.state_dict())
    assert head + seen(resumed) == plain


def test_map_results_are_not_shared_between_settings(corpus):
    counts = [
        load_dataset(split="train[:2]", frames=count).map(lambda row: {"n": len(row["frames"])}).with_format()["n"][:]
        for count in (1, 2)
    ]
    assert counts == [[1, 1], [2, 2]]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("context", ["fork", "forkserver", "spawn"])
def test_dataloader_workers(corpus, streaming, context):
    torch = pytest.importorskip("torch")
    rows = load_dataset(split="train", streaming=streaming, frames=1, size=SIZE, columns=["video_id", "second"])
    # The parent has decoded, and may still be decoding, when it forks.
    started = iter(rows)
    next(started)
    batches = list(
        torch.utils.data.DataLoader(rows, batch_size=4, num_workers=2, multiprocessing_context=context, timeout=90)
    )
    assert batches[0]["frames"].dtype == torch.uint8
    found = seen({key: batch[key][n] for key in batch} for batch in batches for n in range(len(batch["second"])))
    assert sorted(found) == EVERY_SECOND


@pytest.mark.parametrize("streaming", [False, True])
def test_missing_videos_raise_or_are_counted(world, streaming):
    names = ["aaaaaaaaaaa", "bbbbbbbbbbb", "ccccccccccc"]
    list_videos(*names)
    world.set(names[1], **REMOVED)
    options = {"split": "train", "streaming": streaming, "frames": 1}
    with pytest.raises(VideoUnavailable, match="Not fetched yet"):
        list(load_dataset(**options, fetch=False))
    assert world.log() == []
    for _ in range(2):
        with pytest.warns(UserWarning, match="(?i)left out"):
            rows = load_dataset(**options, on_missing="skip")
            found = Counter(row["video_id"] for row in rows)
        assert (found, rows.skipped) == ({names[0]: 10, names[2]: 10}, {names[1]: 10})
    with pytest.raises(VideoUnavailable, match="removed by the uploader"):
        list(load_dataset(**options))
    assert sorted(world.names("sent")) == [names[0], names[2]]


def test_a_takedown_reaches_rows_that_were_read_ahead(corpus):
    rows = iter(load_dataset(split="train", streaming=True, frames=1))
    corpus.takedown(video_id := next(rows)["video_id"])
    assert next(rows)["video_id"] != video_id


def test_frames_need_no_torch(corpus):
    program = """
import os, sys
os.environ["USE_TORCH"] = "0"
from kairos_datasets import load_dataset
print([next(iter(load_dataset(split="train", streaming=s, frames=2, size=8)))["frames"].shape for s in (0, 1)])
assert "torch" not in sys.modules"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout.strip(), done.returncode) == ("[(2, 5, 8, 3), (2, 5, 8, 3)]", 0), done.stderr


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("shots", {"frames": 1}, "seconds, windows"),
        ("qa", {"size": 9}, "add frames="),
        ("qa", {"frames": 1, "fps": 1}, "not both"),
        ("qa", {"frames": 0}, "number of frames"),
        ("qa", {"frames": 1, "on_missing": "black"}, "raise, skip"),
    ],
)
def test_bad_picture_options(sample, name, options, words):
    with pytest.raises(InvalidInput, match=words):
        load_dataset(sample, name, **options)
