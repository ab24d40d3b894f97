"""Positions that release 0.1 saved in the middle of a table, while `datasets` was cutting it into batches."""

import json
from pathlib import Path

import pytest

from helpers import write
from kairos_datasets import CorpusChanged, import_corpus, load_dataset

POSITIONS = json.loads((Path(__file__).parents[1] / "released/1/positions.json").read_text())
DURATION_S = 1800


@pytest.fixture(autouse=True)
def corpus():
    lines = [f"v{number:04},{DURATION_S}" for number in range(1280)]
    import_corpus("videos", write("videos.csv", "\n".join(["video_id,duration", *lines])))


def stream_at(state, **options):
    stream = load_dataset(split="train", streaming=True, columns=["video_id", "second"], **options)
    stream = stream.with_format("arrow").map(lambda table: table, batched=True, batch_size=70)
    stream.load_state_dict(state)
    return stream


def row_numbers(batch):
    return [int(row["video_id"][1:]) * DURATION_S + row["second"] for row in batch.to_pylist()]


@pytest.mark.parametrize("saved", POSITIONS)
def test_it_resumes_exactly_and_can_be_saved_again(saved):
    state = saved["state"]
    expected = saved["rows_read"]
    for _ in range(2):
        stream = stream_at(state, **saved["options"])
        batches = stream.iter(70)
        for _ in range(100):
            assert row_numbers(next(batches)) == list(range(expected, expected + 70))
            expected += 70
        state = stream.state_dict()


def test_it_is_no_position_in_a_shuffled_stream():
    with pytest.raises(CorpusChanged, match="had no shuffle="):
        next(iter(stream_at(POSITIONS[0]["state"], shuffle=0)))
