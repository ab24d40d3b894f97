"""Rows with frames."""

import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import datasets
import numpy as np
import pytest

from clips import numbers, write_clip
from helpers import list_videos, write
from kairos_datasets import (
    InvalidInput,
    VideoUnavailable,
    import_corpus,
    load_dataset,
    open_corpus,
)
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.rows import video_rows
from numbered_corpus import EVERY_SECOND, SIZE, seen, write_numbered_corpus
from platforms import REMOVED


@pytest.fixture
def corpus(monkeypatch):
    return write_numbered_corpus(monkeypatch)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("seconds", {"frames": 1}, [[37], [62], [87]]),
        ("seconds", {"fps": 4}, [[37, 43, 50, 56], [62, 68, 75, 81], [87, 93, 100, 104]]),
        ("windows", {"frames": 2, "window": 2}, [[50, 75], [91, 100]]),
        ("windows", {"fps": 1, "window": 2, "stride": 1, "columns": ["text"]}, [[37, 62], [62, 87]]),
        ("videos", {"fps": 1, "max_frames": 3}, [[37, 62, 87]]),
        ("videos", {"fps": 10, "max_frames": 2}, [[54, 88]]),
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
@pytest.mark.parametrize(
    "context", ["fork", *(pytest.param(way, marks=pytest.mark.slow) for way in ("forkserver", "spawn"))]
)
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


@pytest.mark.slow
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
        ("entities", {"frames": 1}, "seconds, windows"),
        ("qa", {"frames": 1, "max_frames": 2}, "add fps="),
        ("qa", {"shuffle": False}, "takes a seed"),
        ("qa", {"size": 9}, "add frames="),
        ("qa", {"frames": 1, "fps": 1}, "not both"),
        ("qa", {"frames": 0}, "number of frames"),
        ("qa", {"frames": 1, "on_missing": "black"}, "raise, skip"),
    ],
)
def test_bad_picture_options(sample, name, options, words):
    with pytest.raises(InvalidInput, match=words):
        load_dataset(sample, name, **options)


@pytest.mark.parametrize("streaming", [False, True])
def test_captions_and_shots_get_the_frames_and_sound_of_their_span(sample, streaming):
    video = open_corpus(sample).video("synthetic-arts-1")
    options = {"split": "all", "streaming": streaming, "video_ids": video.video_id}
    rows = list(load_dataset(sample, "shots", frames=2, size=SIZE, sound=True, sample_rate=8000, **options))
    assert len(rows) == len(video.shots) > 1
    for row in rows:
        expected = video.frames(count=2, start=row["start"], end=row["end"], size=SIZE)
        assert np.array_equal(row["frames"], expected.data)
        assert np.array_equal(row["frame_seconds"], expected.seconds)
        assert np.array_equal(row["sound"], video.sound(row["start"], row["end"], sample_rate=8000).data)


def test_captions_may_overlap_or_be_instants():
    write_clip("mine/a.mp4")
    spans = [[0, 6], [1, 2], [2, 2], [4, 6]]
    import_corpus(
        "activitynet", write("a.json", {"a": {"duration": 6, "timestamps": spans, "sentences": list("wxyz")}})
    )
    rows = load_dataset("kairos", "captions", split="all", frames=2, videos="mine")
    assert [numbers(row["frames"]) for row in rows] == [[37, 112], [31, 43], [50, 50], [112, 137]]


def test_a_damaged_file_is_skipped_in_a_stream(corpus):
    Path("mine/b.mp4").write_bytes(Path("mine/b.mp4").read_bytes()[:2000])
    rows = load_dataset(split="train", streaming=True, frames=1, on_missing="skip")
    with pytest.warns(UserWarning, match="left out"):
        assert sorted(seen(rows)) == [row for row in EVERY_SECOND if row[0] != "b"]
    assert rows.skipped == {"b": 6}


@pytest.mark.parametrize("streaming", [False, True])
def test_a_videos_rows_are_decoded_in_one_pass(corpus, streaming, monkeypatch):
    opened = []
    monkeypatch.setattr(
        video_rows,
        "open_video",
        lambda *given, **options: opened.append(given[1].video_id) or open_video(*given, **options),
    )
    parts = [load_dataset(split="train", streaming=streaming, frames=1, video_ids=name) for name in "ab"]
    assert len(list(datasets.interleave_datasets(parts))) >= 11
    assert opened == ["a", "b"]


def test_a_position_that_the_first_release_saved_resumes(corpus):
    last_step = {
        "examples_iterable": {"type": "_Tables"},
        "previous_state_example_idx": 7,
        "num_examples_since_previous_state": 1,
    }
    stream = load_dataset(split="train", streaming=True, frames=1, size=SIZE)
    whole = seen(stream)
    stream.load_state_dict({"examples_iterable": last_step, "epoch": 0})
    assert seen(stream) == whole[8:]
