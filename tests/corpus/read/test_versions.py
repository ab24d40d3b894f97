"""A reader sees one version of a corpus, less what has been taken down since."""

import gc
import itertools
import pickle
import shutil
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pytest
from datasets.distributed import split_dataset_by_node

from helpers import content, list_videos, traces, write, write_videos
from kairos_datasets import CorpusChanged, import_corpus, load_dataset, open_corpus
from kairos_datasets.corpus.write import copying

NAMES = [f"video{number:06}" for number in range(64)]


def caption(names, text="old", **options):
    captions = {name: [f"{text} {name}"] * 5 for name in names}
    import_corpus("frame-captions", write("captions.json", captions), **options)


@pytest.fixture
def corpus():
    caption(NAMES)
    return open_corpus()


def stream(path="kairos", **options):
    return load_dataset(path, split="train", streaming=True, **options)


def test_a_stream_keeps_its_version_through_splits_and_corrections(corpus):
    whole = list(stream())
    rows = stream()
    running = iter(rows)
    first = next(running)
    corpus.split({"train": 0.5, "test": 0.5})
    caption(NAMES, "new", replace=True)
    assert [first, *running] == list(rows) == list(pickle.loads(pickle.dumps(rows))) == whole
    assert len(list(stream())) == len(whole) / 2


def test_outdated_files_go_once_their_readers_have(corpus):
    rows = corpus.rows()
    caption(NAMES, "new", replace=True)
    assert traces("old video", "kairos/data") == [] != traces("old video", "kairos")
    assert {row["description"][:3] for row in rows} == {"old"}
    del rows
    gc.collect()
    corpus.clean()
    assert traces("old video", "kairos") == []


def test_a_held_version_keeps_nothing_that_was_taken_down(corpus, wait_2_s):
    list_videos("other000000", domain="sports")
    rows = stream()
    caption(NAMES[1:2], "old", domain="arts")
    corpus.takedown(NAMES[1], NAMES[0])
    wait_2_s()
    assert traces(f"old {NAMES[0]}", "kairos") == traces(f"old {NAMES[1]}", "kairos") == []
    assert {row["video_id"] for row in rows} == {*NAMES[2:], "other000000"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda corpus: corpus.split({"test": 1}), "had the split train, and now has test"),
        (lambda corpus: caption(NAMES, "new", replace=True), "was edited"),
    ],
)
def test_a_published_version_that_is_gone_serves_only_unchanged_videos(corpus, change, named):
    url = f"memory://{Path.cwd().name}"
    corpus.publish(url)
    unaffected, affected = stream(url), stream(url)
    caption(["another"])
    corpus.publish(url)
    assert len(list(unaffected)) == 5 * len(NAMES)
    change(corpus)
    corpus.publish(url)
    open_corpus(url)
    with pytest.raises(CorpusChanged, match=named):
        list(affected)


def test_a_subset_is_one_version_although_another_process_writes(corpus, monkeypatch):
    before, carry = content(), copying._carry_takedowns

    def meanwhile(*arguments):
        caption(NAMES, "new", replace=True)
        carry(*arguments)

    monkeypatch.setattr(copying, "_carry_takedowns", meanwhile)
    corpus.subset("copy")
    assert content("copy") == before != content()


READERS = {
    "rows": lambda: open_corpus().rows(columns="description"),
    "stream": lambda: stream(columns="description"),
    "shuffled": lambda: stream().shuffle(seed=0),
    "mapped": lambda: stream().map(lambda row: {}, remove_columns="video_id"),
    "shuffled, mapped": lambda: stream().shuffle(seed=0).map(lambda row: {}, remove_columns="video_id"),
    "mapped in batches": lambda: stream().map(lambda rows: {}, batched=True),
    "numpy": lambda: stream().with_format("numpy"),
    "node": lambda: split_dataset_by_node(stream(), 0, 1),
    "batches": lambda: stream().shuffle(seed=0).iter(3),
    "numpy batches": lambda: stream().shuffle(seed=0).with_format("numpy").iter(3),
    "arrow batches": lambda: (t.to_pydict() for t in stream().shuffle(seed=0).with_format("arrow").iter(3)),
    "pandas batches": lambda: (t.to_dict("list") for t in stream().shuffle(seed=0).with_format("pandas").iter(3)),
    "polars batches": lambda: (
        t.to_dict(as_series=False) for t in stream().shuffle(seed=0).with_format("polars").iter(3)
    ),
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_takedown_reaches_a_reader_in_the_middle_of_the_video(corpus, wait_2_s, elsewhere, reader):
    def names(item):
        texts = item["description"]
        return [text.split()[1] for text in ([texts] if isinstance(texts, str) else texts)]

    running = iter(reader())
    seen = names(next(running))
    with elsewhere():
        open_corpus().takedown(seen[0])
    wait_2_s()
    rest = [name for item in running for name in names(item)]
    assert seen[0] not in rest
    assert sorted(name for name in seen + rest if name != seen[0]) == sorted(list({*NAMES} - {seen[0]}) * 5)


def test_a_takedown_reaches_a_reader_of_a_published_corpus_in_five_minutes(corpus, later, wait_2_s, elsewhere):
    url = f"memory://{Path.cwd().name}"
    corpus.publish(url)
    running = iter(stream(url))
    name = next(running)["video_id"]
    with elsewhere():
        open_corpus().takedown(name)
        open_corpus().publish(url)
    later(days=301 / 86400)
    wait_2_s()
    assert [row["video_id"] for row in running] == [other for other in NAMES if other != name for _ in range(5)]
    assert traces(f"old {name}") == []


@pytest.mark.parametrize(
    "shaped", [lambda rows: rows, lambda rows: rows.map(lambda batch: {}, batched=True, batch_size=4)]
)
def test_resuming_is_exact_or_names_the_change(corpus, shaped):
    def resumed(**options):
        again = shaped(stream(**options))
        again.load_state_dict(state)
        return list(again)

    whole = list(shaped(stream()))
    rows = shaped(stream())
    running = iter(rows)
    assert len(list(itertools.islice(running, 2))) == 2
    state = rows.state_dict()
    assert resumed() == whole[2:]
    caption(["another"])
    with pytest.raises(CorpusChanged, match=r"had 64 videos with 320 rows .* now it has 65 videos with 325 rows"):
        resumed()
    assert resumed(video_ids=NAMES) == whole[2:]
    corpus.takedown(NAMES[0])
    with pytest.raises(CorpusChanged, match="now it has 63 videos"):
        resumed(video_ids=NAMES)
    rows.load_state_dict(state)
    with pytest.raises(CorpusChanged, match="now it has 63 videos"):
        list(rows)


def test_a_takedown_does_not_stop_a_stream_of_two_splits(corpus, wait_2_s):
    corpus.split({"train": 0.5, "test": 0.5})
    running = iter(load_dataset("kairos", split="train+test", streaming=True))
    next(running)
    corpus.takedown(corpus.select(split="test").video_ids[0])
    wait_2_s()
    assert len(list(running)) == 63 * 5 - 1


def test_a_copy_made_while_a_version_is_held_is_valid(corpus):
    rows = stream()
    caption(NAMES, "new", replace=True)
    shutil.copytree("kairos", "copy")
    caption(["another"], corpus="copy")
    assert open_corpus("copy").validate().ok
    assert traces("old video", "copy") == []
    assert next(iter(rows))["description"].startswith("old")


@pytest.mark.parametrize(
    ("hours", "read", "expected"),
    [
        (2, lambda: len(open_corpus().video("long").at(5, history=True)["history"]), 5),
        (2, lambda: len(next(open_corpus().rows(history=True))["history"]), 0),
        (10, lambda: next(open_corpus().rows("windows"))["text"].count("\n"), 29),
    ],
)
def test_memory_follows_the_result_in_a_shot_of_hours(hours, read, expected):
    seconds = range(hours * 3600)
    frames = [{"second": second, "is_reference": second == 0, "description": "x" * 100} for second in seconds]
    write_videos(
        "kairos", [{"video": {"video_id": "long", "duration": len(frames)}, "layers": ["frames"], "frames": frames}]
    )
    before = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(before))
    POOLS.append(pool)
    tracemalloc.start()
    try:
        assert read() == expected
        peak_bytes = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(before)
    assert peak_bytes < 300 << 20


# A pool must outlive whatever was allocated from it.
POOLS = []
