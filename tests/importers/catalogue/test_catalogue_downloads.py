"""Getting a dataset from its publisher."""

import hashlib
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from dense_sets import action100m_row, finevideo_sample, parquet_bytes
from helpers import column, traces
from kairos_datasets import (
    CorpusDamaged,
    CorpusNotFound,
    CorpusUnreachable,
    InvalidInput,
    get_corpus,
    load_dataset,
    open_corpus,
)
from publishers import part, put_on_hub, questions, write_entry
from remotes import point_hub_client_at

A, B, C = "aaaaaaaaaaa", "bbbbbbbbbbb", "ccccccccccc"
UNVERIFIED = "Nobody has seen it."


def test_a_name_is_downloaded_once_and_then_needs_no_network(publisher, kairos):
    assert [row["video_id"] for row in load_dataset("kairos-toy", "qa", split="val")] == ["a", "b"]
    assert publisher.log == [("val.jsonl", 0), ("test.jsonl", 0)]
    publisher.files.clear()
    assert open_corpus("kairos-toy", offline=True).video_ids == ["c", "a", "b"]
    again = kairos("get", "toy", "--json")
    assert (again["changed"], again["rows"], len(publisher.log)) == (False, {"videos": 3, "qa": 3}, 2)
    assert list(Path().iterdir()) == []
    with pytest.raises(CorpusNotFound):
        open_corpus("kairos")


@pytest.mark.parametrize("sends_ranges", [True, False])
def test_a_broken_download_goes_on_where_it_stopped(publisher, monkeypatch, sends_ranges):
    monkeypatch.setattr("kairos_datasets.importers.catalogue.from_publisher._CHUNK_BYTES", 100)
    publisher.sends_ranges = sends_ranges
    publisher.trouble = lambda start: "drop" if len(publisher.log) > 3 else None
    write_entry(parts=[part("val", publisher.publish("val.jsonl", questions(*"abcdefgh")))])
    with pytest.raises(CorpusUnreachable, match=r"(?s)val\.jsonl.*what has arrived is kept"):
        open_corpus("kairos-toy")
    publisher.log.clear()
    publisher.trouble = lambda start: "drop" if len(publisher.log) == 2 else None
    assert len(open_corpus("kairos-toy")) == 8
    assert publisher.log[0] == ("val.jsonl", 300 if sends_ranges else 0)


@pytest.mark.parametrize("changed", [questions("x"), questions("c")[:-9]], ids=["same size", "shorter"])
def test_a_changed_file_is_refused_and_leaves_no_half_of_a_benchmark(publisher, changed):
    publisher.files["test.jsonl"] = changed
    with pytest.raises(CorpusDamaged, match=r"test\.jsonl does not have the checksum"):
        open_corpus("kairos-toy")
    assert list(Path(os.environ["KAIROS_HOME"]).rglob("manifest.json")) == []
    publisher.files["test.jsonl"] = questions("c")
    assert len(open_corpus("kairos-toy")) == 3


def test_gits_id_of_a_file_serves_as_its_checksum(publisher):
    content = b"url,duration\nhttps://youtu.be/aaaaaaaaaaa,5\n"
    git_id = hashlib.sha1(b"blob 44\0" + content).hexdigest()
    file = {"url": publisher.publish("list.csv", content + b"\n")["url"], "git_blob": git_id}
    write_entry(unverified=UNVERIFIED, parts=[{"name": "all", "format": "videos", "files": [file]}])
    with pytest.raises(CorpusDamaged):
        get_corpus("toy")
    publisher.publish("list.csv", content)
    assert get_corpus("toy").rows == {"videos": 1}


def test_a_missing_file_no_network_and_offline_mode_each_say_what_to_do(publisher, kairos, dead_address, monkeypatch):
    del publisher.files["val.jsonl"]
    assert "not there" in kairos("get", "toy", code=1)
    file = publisher.publish("val.jsonl", questions("a"))
    write_entry(parts=[part("val", file | {"url": f"http://alice:secret@{dead_address}/val.jsonl"})])
    printed = kairos("get", "toy", code=1)
    assert "cannot be reached" in printed
    assert "kairos get toy --from DIR" in printed
    assert "secret" not in printed
    write_entry(parts=[part("val", file)])
    with pytest.raises(CorpusUnreachable, match="offline mode"):
        open_corpus("kairos-toy", offline=True)
    monkeypatch.setenv("KAIROS_OFFLINE", "1")
    assert "offline mode" in kairos("get", "toy", code=1)
    assert publisher.log == []


@pytest.mark.slow
def test_processes_that_start_together_download_once(publisher):
    program = "import kairos_datasets; print(len(kairos_datasets.open_corpus('kairos-toy')))"
    workers = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [worker.communicate(timeout=200)[0] for worker in workers] == ["3\n"] * 3
    assert len(publisher.log) == 2


def entry_on_hub(url, **file):
    write_entry(unverified=UNVERIFIED, parts=[part("val", {"url": f"hf://datasets/{url}", **file})])


def test_the_hub_is_read_at_the_pinned_revision_through_broken_connections(hub):
    pinned = put_on_hub(hub, "org/toy", {"sets/val.jsonl": questions("a", "b")})
    hub.log.append("another commit")
    put_on_hub(hub, "org/toy", {"sets/val.jsonl": questions("x")})
    entry_on_hub(f"org/toy@{pinned}/sets/val.jsonl")
    failures = iter([503, None, "drop"])
    hub.trouble = lambda *_: next(failures, None)
    with pytest.warns(UserWarning, match=f"kairos-toy is unverified. {UNVERIFIED}"):
        assert open_corpus("kairos-toy").video_ids == ["a", "b"]
    assert next(failures, "all were met") == "all were met"


def test_the_revision_that_was_read_is_recorded_and_a_checksum_holds_on_the_hub_too(hub):
    commit = put_on_hub(hub, "org/toy", {"val.jsonl": questions("a")})
    entry_on_hub("org/toy/val.jsonl", sha256="0" * 64)
    with pytest.raises(CorpusDamaged, match="checksum"):
        get_corpus("toy")
    entry_on_hub("org/toy/val.jsonl")
    assert get_corpus("toy").parts_held == {"val": [f"hf://datasets/org/toy@{commit}/val.jsonl"]}


@pytest.mark.parametrize("revision", ["", "@" + "1" * 40])
def test_a_hub_that_lacks_the_dataset_or_cannot_be_reached(hub, dead_address, monkeypatch, revision):
    entry_on_hub(f"org/gone{revision}/val.jsonl")
    with pytest.raises(CorpusNotFound, match="not there"):
        get_corpus("toy")
    point_hub_client_at(f"http://{dead_address}", monkeypatch)
    with pytest.raises(CorpusUnreachable, match="The Hub cannot be reached"):
        get_corpus("toy")


def test_a_gated_set_says_how_to_get_in(hub):
    put_on_hub(hub, "org/toy", {"val.jsonl": questions("a")})
    hub.is_gated = True
    entry_on_hub("org/toy/val.jsonl")
    with pytest.raises(InvalidInput, match=r"Toy is gated.*datasets/org/toy.*hf auth login"):
        open_corpus("kairos-toy", token=False)
    assert get_corpus("toy").rows["qa"] == 1


def put_action100m(hub):
    files = {f"data/{name[0]}.parquet": parquet_bytes([action100m_row(name)]) for name in (A, B, C)}
    put_on_hub(hub, "facebook/action100m-preview", files | {"README.md": b""})


def downloaded_files(hub):
    return [Path(path).name for method, path, _ in hub.log if method == "GET" and "/resolve/" in path]


def test_a_large_set_grows_file_by_file_and_says_when_it_is_incomplete(hub, kairos, recwarn):
    put_action100m(hub)
    for _ in range(2):
        with pytest.warns(UserWarning) as warned:
            assert open_corpus("kairos-action100m").video_ids == [A]
        assert "only 1 of 3 files" in str(warned[-1].message)
    assert "It has 2 of 3 files" in kairos("get", "action100m", "--max-files", 2)
    requests = len(hub.log)
    assert not get_corpus("action100m", max_files=1).changed
    assert open_corpus("kairos-action100m").video_ids == [A, B]
    assert [warning for warning in recwarn if "files" in str(warning.message)] == []
    assert len(hub.log) == requests
    assert get_corpus("action100m").parts_added == ["c.parquet"]
    assert downloaded_files(hub) == ["a.parquet", "b.parquet", "c.parquet"]
    hub.trouble = lambda *_: 503
    assert not get_corpus("action100m").changed
    assert open_corpus("kairos-action100m").validate().ok


def test_an_interrupted_large_set_keeps_its_files_and_a_takedown_holds_for_later_ones(hub, kairos):
    put_action100m(hub)
    hub.trouble = lambda method, path: 503 if path.endswith("b.parquet") else None
    with pytest.raises(CorpusUnreachable):
        get_corpus("action100m")
    with pytest.warns(UserWarning, match="only 1 of 3"):
        open_corpus("kairos-action100m").takedown(f"https://youtu.be/{C}")
    hub.trouble = lambda *_: None
    assert get_corpus("action100m").parts_added == ["b.parquet", "c.parquet"]
    assert open_corpus("kairos-action100m").video_ids == [A, B]
    assert traces(f"A frame of {C}") == [] != traces(f"A frame of {B}")


def test_a_repeated_video_or_a_bad_row_does_not_stop_a_large_set(hub):
    first = parquet_bytes([action100m_row(A), action100m_row("not an id")])
    second = parquet_bytes([action100m_row(A, duration=30), action100m_row(B)])
    put_on_hub(hub, "facebook/action100m-preview", {"data/1.parquet": first, "data/2.parquet": second})
    with pytest.warns(UserWarning, match="Leaving out"):
        summary = get_corpus("action100m")
    assert column("videos", "duration", "kairos-action100m") == [10, 10]
    assert summary.skipped == 1
    assert "not an id" in Path(summary.invalid_file).read_text()


def test_finevideo_is_gated_and_its_videos_are_not_downloaded(hub):
    video = random.Random(0).randbytes(1_000_000)
    rows = [{"mp4": video + name.encode(), "json": finevideo_sample(name)} for name in (A, B, C)]
    content = parquet_bytes(rows, row_group_size=2, compression="none")
    put_on_hub(hub, "HuggingFaceFV/finevideo", {"data/train-00000-of-00001.parquet": content})
    hub.is_gated = True
    with pytest.raises(InvalidInput, match="FineVideo is gated"):
        get_corpus("finevideo", token=False)
    assert get_corpus("finevideo").rows["qa"] == 3
    assert sum(size for *_, size in hub.log) < len(content) / 20
    assert len(downloaded_files(hub)) <= 5


def test_the_possible_benchmark_maps_what_it_recognises_and_lists_other_keys(hub, kairos):
    strange = {"sets/open.json": b'[{"zork": "a", "frob": "b"}]'}
    put_on_hub(hub, "nips26anonymous159/Kairos", strange)
    printed = kairos("get", "bench", code=1)
    assert all(words in printed for words in ("'zork', 'frob'", "hf://datasets/nips26", "kairos import mcq"))
    put_on_hub(hub, "nips26anonymous159/Kairos", strange | {"mcq.jsonl": questions("a")})
    printed = kairos("get", "bench")
    assert all(words in printed for words in ("(unverified)", "1 qa", "Not imported: open.json", "'zork'"))
    with pytest.warns(UserWarning, match="only 1 of 2"):
        corpus = open_corpus("kairos-bench")
    assert "unverified" in corpus.video("a").info.layers[0].made_by
