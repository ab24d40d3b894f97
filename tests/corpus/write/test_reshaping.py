"""split, subset and merge."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from helpers import column, content, files, random_videos, rows, write, write_videos
from kairos_datasets import (
    ContentConflict,
    CorpusDamaged,
    InvalidInput,
    import_corpus,
    merge_corpora,
    open_corpus,
    write_corpus,
)


def listed(corpus, order=1):
    videos = [
        {"url": f"video{n:06}", "domain": "ABC"[min(n % 10, 2)], "duration": 4000 if n % 7 == 0 else 600}
        for n in range(200)
    ]
    import_corpus("videos", write("list.jsonl", videos[::order]), corpus=corpus)
    return open_corpus(corpus)


def test_split_is_seeded_stratified_and_by_source():
    shares = {"train": 0.8, "validation": 0.1, "test": 0.1}
    for corpus, seed in ((listed("a"), 1), (listed("b", order=-1), 1), (listed("c"), 2)):
        assert corpus.split(shares, seed=seed) == Counter(column("videos", "split", corpus.path))
        assert corpus.validate().ok
    assert content("a") == content("b") != content("c")
    sources = Counter(key[:2] for key in {(v["domain"], v["split"], v["source_id"]) for v in rows("videos", "a")})
    sizes = {"sports": 20, "gaming": 20, "egocentric": 160}
    assert sources == {
        (domain, split): size * share for domain, size in sizes.items() for split, share in shares.items()
    }


@pytest.mark.slow
def test_split_keeps_the_shares_over_many_small_strata_and_keeps_the_rows(sample, kairos):
    shutil.copytree(sample, "kairos")
    kairos("split", "train=75%", "held_out=0.25")
    assert Counter(dict(zip(column("videos", "source_id"), column("videos", "split"), strict=True)).values()) == {
        "train": 18,
        "held_out": 6,
    }
    assert content() | {"videos": None} == content(sample) | {"videos": None}
    assert kairos("split", "extra=1", "--video-id", "synthetic-formal-1-part02", "--json")["splits"] == {"extra": 2}
    assert "add up to 1" in kairos("split", "train=0.5", code=1)
    assert "read-only" in kairos("split", "--corpus", "kairos-sample", code=1)


def test_subsets_merge_back_into_the_whole(sample, kairos):
    domains = ["--domain", "sports,arts,formal"]
    kairos("subset", "short", "--corpus", sample, *domains, "--max-duration", "60")
    kairos("subset", "long", "--corpus", sample, *domains, "--min-duration", "50")
    kairos("merge", "short", "long")
    assert 0 < len(open_corpus("short")) < len(open_corpus())
    wanted = {"sports", "arts", "formal"}
    assert content() == {
        table: [row for row in stored if row["domain"] in wanted] for table, stored in content(sample).items()
    }
    assert open_corpus().validate().ok
    assert not merge_corpora("short").changed


def test_a_subset_never_lands_on_another_corpus(sample):
    listed("kairos")
    before = files("kairos")
    with pytest.raises(InvalidInput, match="already holds other videos"):
        open_corpus(sample).subset("kairos")
    assert files("kairos") == before


def test_merge_joins_layers_and_refuses_different_content():
    import_corpus("frame-captions", write("v.json", ["one"]), corpus="a")
    import_corpus("frame-captions", write("v.json", ["two"]), corpus="b")
    import_corpus("mcq", write("q.csv", "video_id,question,A,B,answer\nv,Q?,x,y,A"), corpus="c", domain="arts")
    merge_corpora("c", "a")
    assert [(row["description"], row["domain"]) for row in rows("frames")] == [("one", "arts")]
    assert column("videos", "split") == ["test"]
    with pytest.raises(ContentConflict, match="--replace"):
        merge_corpora("b")
    merge_corpora("b", replace=True)
    assert (column("frames", "description"), len(rows("qa"))) == (["two"], 1)


@pytest.fixture
def large_shards(monkeypatch):
    """Shards of a few videos count as full, so that copies may take them whole."""
    monkeypatch.setattr("kairos_datasets.corpus.write.planning.SHARD_BYTES", 9_000)


def test_copies_hold_the_same_rows_whether_or_not_shards_travel_whole(large_shards):
    videos = random_videos(0, 60)
    for name, part in {"all": videos, "a": videos[:25], "b": videos[20:40], "c": videos[40:]}.items():
        write_videos(name, part)
    copied = open_corpus("c").subset("kairos")
    assert (copied.videos_added, copied.rows["frames"]) == (20, len(rows("frames", "c")))
    merged = merge_corpora("a", "b", "c")
    assert (merged.videos_added, merged.videos_unchanged) == (40, 20)
    assert content() == content("all")
    assert open_corpus().validate().ok
    assert {path.name for path in Path("c").rglob("*.parquet")} & {path.name for path in Path("kairos").rglob("*")}


def test_a_whole_shard_brings_neither_a_taken_down_video_nor_damage(large_shards):
    write_videos("a", random_videos(0, 30))
    first = open_corpus("a").video_ids[0]
    open_corpus("a").select(video_ids=first).subset("kairos")
    open_corpus().takedown(first)
    merge_corpora("a")
    assert set(open_corpus().video_ids) == set(open_corpus("a").video_ids) - {first}

    manifest = json.loads(Path("a/manifest.json").read_text())
    shard = max(manifest["shards"], key=lambda shard: shard["memory_bytes"])
    shard["durations"][0] = 999
    write("a/manifest.json", manifest)
    with pytest.raises(CorpusDamaged, match="the manifest says 999"):
        open_corpus("a").subset("copy")
    (file := Path("a", shard["files"]["videos"]["path"])).write_bytes(file.read_bytes()[::-1])
    with pytest.raises(CorpusDamaged, match="checksum"):
        open_corpus("a").subset("copy")
    assert not Path("copy").exists()


def test_a_shard_that_passed_before_is_still_refused_once_its_bytes_change(sample):
    open_corpus(sample).subset("mine")
    open_corpus("mine").publish("./first")
    file = next(Path("mine/data/frames").rglob("*.parquet"))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with pytest.raises(CorpusDamaged, match="checksum"):
        open_corpus("mine").publish("./second")


@pytest.mark.parametrize("seed", range(3))
def test_a_write_gives_the_same_corpus_whether_or_not_it_trusts_earlier_checks(seed, elsewhere):
    videos = random_videos(seed, 8)
    write_videos("trusting", videos)
    shutil.copytree("trusting", "checking")
    changes = []
    for video_id in open_corpus("trusting").video_ids:
        changes.append({"video_id": video_id, "labels": {"mood": "calm"}})
        changes.append({"video_id": video_id, "start": 0, "end": 0.1, "text": "Two words", "track": "new"})
    write_corpus(changes, corpus="trusting", update=True)
    with elsewhere():
        write_corpus(changes, corpus="checking", update=True)
    assert list(files("trusting/data").values()) == list(files("checking/data").values())
    assert open_corpus("trusting").validate().ok


def test_labelling_does_not_read_the_descriptions_but_a_new_duration_does(sample):
    open_corpus(sample).select(video_ids="synthetic-arts-1").subset("kairos")
    (descriptions,) = Path("kairos/data/frames").rglob("*.parquet")
    descriptions.write_bytes(b"")
    assert write_corpus([{"video_id": "synthetic-arts-1", "labels": {"mood": "calm"}}], update=True).videos_updated == 1
    with pytest.raises(CorpusDamaged):
        write_corpus([{"video_id": "synthetic-arts-1", "duration": 2}], update=True)
