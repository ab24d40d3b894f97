"""``shuffle=SEED``."""

import itertools
import shutil
from collections import Counter

import datasets
import pytest
from datasets.distributed import split_dataset_by_node
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import write
from kairos_datasets import CorpusChanged, import_corpus, load_dataset, open_corpus
from numbered_corpus import EVERY_SECOND, SIZE, seen, write_numbered_corpus

COLUMNS = ["video_id", "second"]


def keys(rows):
    return [(row["video_id"], int(row["second"])) for row in rows]


def stream(corpus, seed=0, **options):
    return load_dataset(corpus, streaming=True, shuffle=seed, columns=COLUMNS, **{"split": "test"} | options)


@pytest.fixture(autouse=True)
def _several_pools(monkeypatch):
    monkeypatch.setattr("kairos_datasets.hf.mixing._POOL_WEIGHT", 200)


def test_rows_are_mixed_across_and_within_videos(sample):
    plain, mixed = keys(stream(sample, None)), keys(stream(sample))
    assert sorted(mixed) == sorted(plain)
    neighbours = list(itertools.pairwise(mixed))
    assert sum(first[0] == second[0] for first, second in neighbours) < 0.3 * len(mixed)
    assert sum(second == (first[0], first[1] + 1) for first, second in neighbours) < 0.02 * len(mixed)


def test_the_order_follows_from_the_seed_and_the_epoch(sample):
    def order(seed, epoch):
        rows = stream(sample, seed)
        rows.set_epoch(epoch)
        return tuple(keys(rows))

    orders = [order(seed, epoch) for seed in (0, 1) for epoch in (0, 1, 2)]
    assert len(set(orders)) == 6
    assert len({frozenset(each) for each in orders}) == 1
    assert order(1, 2) == orders[-1]


def test_splits_that_are_joined_are_mixed_too(sample):
    test_videos = set(open_corpus(sample).select(split="test").video_ids)
    first_rows = keys(stream(sample, split="train+test", max_duration=100).take(100))
    assert {video_id in test_videos for video_id, _ in first_rows} == {True, False}


def test_a_dataset_that_is_not_streamed_is_shuffled_too(sample):
    plain, mixed = (keys(load_dataset(sample, split="test", shuffle=seed)) for seed in (None, 3))
    assert plain != mixed
    assert sorted(plain) == sorted(mixed)


@pytest.mark.parametrize("name", ["seconds", "windows", "qa"])
def test_one_video_keeps_every_node_busy(sample, name):
    options = {"split": "all", "streaming": True, "video_ids": "synthetic-safety-1"}
    rows = load_dataset(sample, name, shuffle=0, **options)
    shares = [list(map(repr, split_dataset_by_node(rows, rank, 2, strategy="shards"))) for rank in range(2)]
    assert all(shares)
    assert Counter(shares[0] + shares[1]) == Counter(map(repr, load_dataset(sample, name, **options)))


@settings(max_examples=15)
@given(
    stop=st.integers(1, 150),
    epoch=st.integers(0, 2),
    rank=st.integers(0, 1),
    format=st.sampled_from([None, "numpy"]),
    mixes_domains=st.booleans(),
)
def test_a_shuffled_stream_resumes_exactly(sample, stop, epoch, rank, format, mixes_domains):
    def load():
        rows = stream(sample)
        if mixes_domains:
            parts = [stream(sample, split="all", domain=domain) for domain in ("sports", "safety")]
            rows = datasets.interleave_datasets(parts, [0.3, 0.7], seed=0)
        rows = split_dataset_by_node(rows.with_format(format), rank, 2)
        rows.set_epoch(epoch)
        return rows

    stopped, resumed = load(), load()
    head = keys(itertools.islice(stopped, stop))
    resumed.load_state_dict(stopped.state_dict())
    assert head + keys(resumed) == keys(load())


def test_a_position_is_refused_under_another_seed_and_holds_after_an_import_elsewhere(sample):
    shutil.copytree(sample, "kairos")
    stopped = stream("kairos")
    rows = iter(stopped)
    next(rows)
    state = stopped.state_dict()
    import_corpus("frame-captions", write("new.json", ["one"]), split="train")

    resumed, other = stream("kairos"), stream("kairos", seed=1)
    for each in (resumed, other):
        each.load_state_dict(state)
    assert keys(resumed) == keys(rows)
    with pytest.raises(CorpusChanged, match="same seed"):
        next(iter(other))


@pytest.mark.parametrize("stop", [1, 3])
def test_workers_with_frames_resume_exactly(monkeypatch, stop):
    loaders = pytest.importorskip("torchdata.stateful_dataloader")
    write_numbered_corpus(monkeypatch)

    def loader():
        rows = stream("kairos", split="train", frames=1, size=SIZE)
        return loaders.StatefulDataLoader(rows, 2, num_workers=2, collate_fn=seen, multiprocessing_context="fork")

    stopped, resumed = loader(), loader()
    head = list(itertools.islice(stopped, stop))
    resumed.load_state_dict(stopped.state_dict())
    batches = head + list(resumed)
    assert batches == list(loader())
    assert sorted(itertools.chain(*batches)) == EVERY_SECOND


def test_a_position_is_refused_on_another_number_of_nodes(sample):
    stopped, resumed = (split_dataset_by_node(stream(sample), 0, nodes) for nodes in (2, 4))
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    with pytest.raises(CorpusChanged, match="as many nodes"):
        next(iter(resumed))
