import itertools
import os
import pickle
import random
import shutil
import subprocess
import sys
from collections import Counter

import datasets
import polars as pl
import pytest
from datasets.distributed import split_dataset_by_node

from helpers import rows, write
from kairos_datasets import CorpusNotFound, InvalidInput, import_corpus, load_dataset, open_corpus
from kairos_datasets.schema import TABLES


def keys(found):
    return Counter((row["video_id"], int(row["second"])) for row in found)


@pytest.fixture
def stream(sample):
    return load_dataset(sample, split="train", streaming=True, max_duration=1000)


@pytest.fixture
def expected(sample):
    return list(open_corpus(sample).select(split="train", max_duration=1000).rows())


@pytest.fixture(params=["memory", "disk", "stream"])
def streaming(request, monkeypatch):
    if request.param == "disk":
        monkeypatch.setattr("kairos_datasets.hf.loading._IN_MEMORY_ROWS", 0)
    return request.param == "stream"


@pytest.mark.parametrize("name", [*TABLES, "seconds", "windows"])
def test_every_table_and_view_loads(sample, name, streaming):
    loaded = load_dataset(sample, name, streaming=streaming, domain=["sports", "arts"])
    assert type(loaded) is (datasets.IterableDatasetDict if streaming else datasets.DatasetDict)
    assert list(loaded) == ["train", "test"]
    for split, dataset in loaded.items():
        wanted = list(open_corpus(sample).select(domain=["A", "E"], split=split).rows(name))
        assert isinstance(dataset, datasets.IterableDataset if streaming else datasets.Dataset)
        assert list(dataset) == wanted
        assert list(dataset.features) == list(wanted[0])


def test_split_expressions(sample, streaming):
    def count(split):
        return len(list(load_dataset(sample, "videos", split=split, streaming=streaming)))

    assert (count("train"), count(datasets.Split.TEST), count("train+test"), count("all")) == (13, 12, 25, 25)
    assert [len(list(one)) for one in load_dataset(sample, "videos", split=["test", "train"], streaming=streaming)] == [
        12,
        13,
    ]
    if not streaming:
        assert count("train[:3]+test[-2:]") == 5
    with pytest.raises(InvalidInput, match="Choose from: test, train"):
        count("validation")


def test_selections(sample):
    videos = rows("videos", sample)
    first = videos[0]
    cases = [
        ({"category": first["category"].upper()}, lambda v: v["category"] == first["category"]),
        ({"scenario": [first["scenario"]]}, lambda v: v["scenario"] == first["scenario"]),
        ({"platform": "Local", "min_duration": 60, "max_duration": 1800}, lambda v: 60 <= v["duration"] <= 1800),
        ({"video_ids": [first["video_id"]], "domain": "a"}, lambda v: v is first),
    ]
    for options, wanted in cases:
        loaded = load_dataset(sample, "videos", split="all", columns=["duration", "video_id"], **options)
        assert list(loaded) == [{"duration": v["duration"], "video_id": v["video_id"]} for v in videos if wanted(v)]
    assert set(load_dataset(sample, "qa.gaming", split="test")["domain"]) == {"gaming"}


def test_an_empty_result_is_typed_and_says_why(sample, streaming):
    with pytest.warns(UserWarning, match="No video matches"):
        loaded = load_dataset(sample, "qa", split="test", platform="youtube", streaming=streaming)
    assert list(loaded) == []
    assert "question" in loaded.features


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "second"}, "Did you mean 'seconds'"),
        ({"columns": ["descripton"]}, "Did you mean 'description'"),
        ({"name": "qa", "history": True}, "applies to the 'seconds' view"),
        ({"name": "windows", "window": 2.5}, "whole seconds"),
        ({"min_duration": 9, "max_duration": 3}, "above the greatest"),
    ],
)
def test_wrong_arguments_are_named(sample, options, message):
    with pytest.raises(InvalidInput, match=message):
        load_dataset(sample, **options)


def test_a_domain_opens_only_its_own_files(sample, streaming):
    shutil.copytree(sample, "kairos")
    for folder in list(open_corpus().path.glob("data/*/*")):
        if folder.name != "sports":
            shutil.rmtree(folder)
    category = open_corpus().video("synthetic-sports-1").info.category
    for options in ({"domain": "sports"}, {"category": category}):
        assert {row["domain"] for row in load_dataset(split="train", streaming=streaming, **options)} == {"sports"}


def test_streams_shuffle_take_map_and_pickle(stream, expected):
    assert stream.num_shards == 8
    shuffled = list(stream.shuffle(seed=1, buffer_size=50))
    assert shuffled != expected
    assert keys(shuffled) == keys(expected)
    assert list(stream.skip(3).take(5)) == expected[3:8]
    assert [row["next"] for row in stream.map(lambda row: {"next": row["second"] + 1})] == [
        r["second"] + 1 for r in expected
    ]
    assert list(pickle.loads(pickle.dumps(stream))) == expected
    assert [row for table in stream.with_format("arrow").iter(100) for row in table.to_pylist()] == expected


@pytest.mark.parametrize("nodes", [2, 3, 4])
def test_nodes_share_the_rows(stream, expected, nodes):
    shares = [list(split_dataset_by_node(stream, rank, nodes)) for rank in range(nodes)]
    assert all(shares)
    assert keys(row for share in shares for row in share) == keys(expected)


@pytest.mark.parametrize("stop", [1, 57, 400])
def test_a_stream_resumes_exactly(sample, stream, expected, stop):
    iterator = iter(stream)
    head = [next(iterator) for _ in range(stop)]
    resumed = load_dataset(sample, split="train", streaming=True, max_duration=1000)
    resumed.load_state_dict(stream.state_dict())
    assert head + list(resumed) == expected


@pytest.mark.parametrize("method", ["fork", pytest.param("forkserver", marks=pytest.mark.slow)])
def test_dataloader_workers_share_the_rows(sample, stream, expected, method):
    torch = pytest.importorskip("torch")
    if method not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"No {method} here")
    open_corpus(sample).scan("shots").collect()  # After this, Polars would hang in a forked worker.
    found = []
    for rank in range(2):
        node = split_dataset_by_node(stream, rank, 2)
        found += torch.utils.data.DataLoader(
            node, batch_size=None, num_workers=2, multiprocessing_context=method, timeout=120
        )
    assert keys(found) == keys(expected)


@pytest.mark.slow
def test_stock_datasets_reads_the_folder_without_this_package(sample):
    shutil.copytree(sample, "kairos")
    script = """
import datasets, sys
assert datasets.load_dataset("kairos")["train"].column_names[-1] == "description"
print(*(row["question_id"] for row in datasets.load_dataset("kairos", "qa.sports", split="test")))
assert "kairos_datasets" not in sys.modules
"""
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert printed.split() == [
        row["question_id"] for row in load_dataset("kairos", "qa", split="test", domain="sports")
    ]
    for table in TABLES:
        assert (
            datasets.load_dataset("kairos", table, split="test").to_list()
            == load_dataset("kairos", table, split="test").to_list()
        )


def test_no_loader_serves_stale_rows(streaming):
    def texts(load):
        return [row["description"] for row in load("kairos", "frames", split="train", streaming=streaming)]

    for text in ("first", "other"):
        import_corpus("frame-captions", write("a.json", {"0": text}), replace=True)
        assert texts(load_dataset) == texts(datasets.load_dataset) == [text]


def test_a_running_stream_keeps_its_version():
    import_corpus("frame-captions", write("all.json", {"a": ["one"], "b": ["two"]}))
    iterator = iter(load_dataset(split="train", streaming=True))
    assert next(iterator)["description"] == "one"
    import_corpus("frame-captions", write("b.json", ["new"]), replace=True)
    assert [row["description"] for row in iterator] == ["two"]


def test_the_name_kairos_never_means_the_sample(sample, monkeypatch):
    with pytest.raises(CorpusNotFound, match="kairos import"):
        load_dataset("kairos")
    assert len(load_dataset("kairos-sample", "videos", split="all")) == 25
    assert not os.listdir()  # noqa: PTH208
    import_corpus("frame-captions", write("a.json", ["one"]))
    monkeypatch.setenv("KAIROS_CORPUS", str(sample))
    assert (len(open_corpus("kairos")), len(open_corpus("./kairos"))) == (25, 1)
    monkeypatch.setenv("KAIROS_CORPUS", "nowhere")
    with pytest.raises(CorpusNotFound, match="nowhere"):
        open_corpus("kairos")


def test_reading_imports_no_heavy_library(sample):
    script = f"""
import sys, kairos_datasets
next(kairos_datasets.open_corpus({str(sample)!r}).rows())
print(*{{"datasets", "polars", "torch", "av", "yt_dlp"}} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.split() == []


def test_a_stream_takes_the_other_operations_of_datasets(sample):
    def stream():
        return load_dataset(sample, split="test", streaming=True, columns=["video_id", "second", "speech"])

    plain = list(load_dataset(sample, split="test", columns=["video_id", "second", "speech"]))
    assert list(stream().select_columns("second").filter(lambda row: row["second"] < 2)) == [
        {"second": row["second"]} for row in plain if row["second"] < 2
    ]
    assert [row["s"] for row in stream().rename_column("second", "s").skip(7).take(3)] == [7, 8, 9]
    assert next(iter(stream().cast_column("second", datasets.Value("string"))))["second"] == "0"
    assert list(datasets.concatenate_datasets([stream(), stream()])) == plain * 2
    assert list(datasets.interleave_datasets([stream(), stream()]))[::2] == plain
    assert [n for batch in stream().batch(50) for n in batch["second"]] == [row["second"] for row in plain]


def test_resharding_gives_each_video_a_shard(stream, expected):
    resharded = stream.reshard()
    assert resharded.num_shards == len({row["video_id"] for row in expected}) > stream.num_shards
    assert list(resharded) == expected


def test_a_query_on_a_view_takes_its_first_rows_before_it_filters(sample):
    query, seconds = open_corpus(sample).scan("seconds"), rows("seconds", sample)
    assert query.head(30).collect().to_dicts() == seconds[:30]
    assert query.head(30).filter("is_reference").collect().to_dicts() == [r for r in seconds[:30] if r["is_reference"]]
    assert (
        query.filter(second=3).head(5).select("video_id").collect()["video_id"].to_list()
        == [row["video_id"] for row in seconds if row["second"] == 3][:5]
    )


@pytest.mark.parametrize("name", ["seconds", pytest.param("windows", marks=pytest.mark.slow)])
def test_queries_on_a_view_give_what_they_give_on_its_rows(sample, name):
    query = open_corpus(sample).scan(name)
    whole, time = query.collect().lazy(), pl.col("second" if name == "seconds" else "start")
    text = pl.col("reference" if name == "seconds" else "text")
    steps = [
        lambda q: q.filter(video_id="synthetic-arts-2"),
        lambda q: q.filter(video_id="no such video"),
        lambda q: q.filter(time > 60, domain="safety"),
        lambda q: q.filter(time > time.mean()),
        lambda q: q.filter(text.str.contains("red") | (time == 0)),
        lambda q: q.head(400),
        lambda q: q.slice(50, 200),
        lambda q: q.tail(90),
    ]
    for first, second in random.Random(name).sample(list(itertools.permutations(steps, 2)), 30):
        for last in (lambda q: q.select(text), lambda q: q.select(pl.len())):
            assert last(second(first(query))).collect().equals(last(second(first(whole))).collect())
