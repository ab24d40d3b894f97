import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import column, content, files, random_videos, rows, write, write_videos
from kairos_datasets import (
    CorpusDamaged,
    CorpusLocked,
    CorpusNotFound,
    FormatTooNew,
    InvalidInput,
    import_corpus,
    open_corpus,
)
from kairos_datasets.corpus.write.writer import writing


def captions(count, text):
    return write(f"{text}.json", {f"v{n}": [f"{text} {n}"] * 30 for n in range(count)})


def seen_by_both(corpus):
    """The descriptions that our reader and stock `datasets` see, which must agree; None if there is no corpus."""
    try:
        ours = column("frames", "description", corpus)
        assert open_corpus(corpus).validate().faults == []
    except CorpusNotFound:
        with pytest.raises(FileNotFoundError):
            datasets.load_dataset(str(Path(corpus).absolute()), streaming=True)
        return None
    stock = datasets.load_dataset(str(corpus), "frames", split="train", streaming=True)
    assert [row["description"] for row in stock] == ours
    return ours


@pytest.mark.parametrize("first_write", [True, False])
def test_a_stop_between_any_two_file_operations_leaves_the_old_or_the_new(monkeypatch, first_write):
    if not first_write:
        import_corpus("frame-captions", captions(2, "old"))
    old = None if first_write else seen_by_both("kairos")
    states = []

    def copy_first(operation):
        def wrapper(*arguments, **options):
            states.append(shutil.copytree("kairos", f"state-{len(states)}"))
            return operation(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "fsync"):
            patch.setattr(os, name, copy_first(getattr(os, name)))
        import_corpus("frame-captions", captions(3, "new"), replace=True)
    new = seen_by_both("kairos")
    seen = [seen_by_both(state) for state in states]
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    assert old in seen
    assert new in seen
    for state in states:
        import_corpus("frame-captions", "new.json", corpus=state, replace=True)
        assert {name.removeprefix(state) for name in files(state)} == {
            name.removeprefix("kairos") for name in files("kairos")
        }


# The timer's signal has no handler, so it ends the process at once, as SIGKILL would.
IMPORT_UNTIL_KILLED = """
import itertools, signal, sys, kairos_datasets
for turn, name in enumerate(itertools.cycle(["new.json", "old.json"])):
    kairos_datasets.import_corpus("frame-captions", name, replace=True)
    if turn == 0:
        signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="Needs signals")
def test_killing_an_import_at_random_never_damages_the_corpus():
    old = captions(40, "old")
    new = captions(60, "new")
    allowed = []
    for version in (new, old):
        import_corpus("frame-captions", version, replace=True)
        allowed.append(seen_by_both("kairos"))
    rng = random.Random(0)
    for _ in range(4):
        life_s = rng.uniform(0.001, 0.3)
        process = subprocess.run([sys.executable, "-c", IMPORT_UNTIL_KILLED, str(life_s)], timeout=300)
        assert process.returncode == -signal.SIGALRM
        assert seen_by_both("kairos") in allowed


def test_a_second_writer_is_refused_while_readers_go_on(monkeypatch):
    monkeypatch.setattr("kairos_datasets.corpus.write.transaction._LOCK_WAIT_S", 0.1)
    import_corpus("frame-captions", captions(1, "old"))
    with writing("kairos"):
        with pytest.raises(CorpusLocked, match="Another process"):
            import_corpus("frame-captions", captions(2, "new"), replace=True)
        assert len(open_corpus()) == 1


@pytest.mark.slow
def test_competing_imports_lose_nothing():
    command = [sys.executable, "-m", "kairos_datasets", "import", "frame-captions"]
    processes = [subprocess.Popen([*command, write(f"{name}.json", [name])]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert column("frames", "description") == ["a", "b", "c"]


def test_adding_one_video_leaves_full_shards_alone(monkeypatch):
    monkeypatch.setattr("kairos_datasets.corpus.write.planning.SHARD_BYTES", 30_000)
    write_videos("kairos", random_videos(0, 200))
    before = files("kairos/data")
    write_videos("kairos", random_videos(1, 1))
    assert len(before) > 50
    assert len(before.items() - files("kairos/data").items()) <= 7


def test_the_order_of_writes_does_not_matter():
    videos = random_videos(3, 7)
    write_videos("at-once", videos)
    for video in reversed(videos):
        write_videos("one-by-one", [video])
    assert content("one-by-one") == content("at-once")
    assert len(files("one-by-one")) == len(files("at-once"))
    assert not write_videos("one-by-one", videos).changed


def test_a_folder_with_other_files_is_not_taken_over():
    write("project/README.md", "Mine")
    with pytest.raises(InvalidInput, match="not a corpus and is not empty"):
        import_corpus("frame-captions", captions(1, "a"), corpus="project")
    assert list(Path("project").iterdir()) == [Path("project/README.md")]


def test_the_owners_text_and_files_survive_writes():
    import_corpus("frame-captions", captions(1, "a"))
    card = Path("kairos/README.md")
    card.write_text(card.read_text() + "My own notes.\n")
    own = write("kairos/data/frames/unlabeled/mine.parquet", "x")
    import_corpus("frame-captions", captions(2, "a"))
    assert card.read_text().endswith("-->\nMy own notes.\n")
    assert own.exists()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda text: text.replace('"format_version":2', '"format_version":3'), FormatTooNew, "Upgrade"),
        (lambda text: text[:200], CorpusDamaged, "not JSON"),
        (lambda text: '{"format_version": 1}', CorpusDamaged, "lacks corpus_id, shards"),
        (lambda text: text.replace("data/frames", "../frames"), CorpusDamaged, "path"),
        (lambda text: None, CorpusDamaged, "manifest.json is missing"),
    ],
)
def test_a_bad_manifest_stops_readers_and_writers(change, error, message):
    import_corpus("frame-captions", captions(1, "a"))
    manifest = Path("kairos/manifest.json")
    text = change(manifest.read_text())
    if text is None:
        manifest.unlink()
    else:
        manifest.write_text(text)
    before = files("kairos")
    for use in (open_corpus, lambda: import_corpus("frame-captions", captions(2, "a"))):
        with pytest.raises(error, match=message):
            use()
    assert files("kairos") == before


def test_damaged_files_are_errors_for_readers_and_all_listed_by_validate(sample, kairos):
    shutil.copytree(sample, "kairos")
    missing, cut, flipped = (
        next(Path("kairos/data").glob(f"{name}/train*")) for name in ("qa/arts", "shots/media", "frames/formal")
    )
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:-9])
    data = bytearray(flipped.read_bytes())
    data[pq.read_metadata(flipped).row_group(0).column(5).data_page_offset + 900] ^= 1
    flipped.write_bytes(data)
    for table in ("qa", "shots", "frames"):
        with pytest.raises(CorpusDamaged, match="kairos validate"):
            rows(table)
    faults = kairos("validate", "--json", code=1)["faults"]
    assert {Path("kairos", fault["file"]) for fault in faults} == {missing, cut, flipped}


def tamper(table, row, **values):
    """Change a row of the sports training shard, and correct the checksum so that only the rules can tell."""
    manifest = json.loads(Path("kairos/manifest.json").read_text())
    file = next(s for s in manifest["shards"] if (s["domain"], s["split"]) == ("sports", "train"))["files"][table]
    path = Path("kairos", file["path"])
    stored = pq.read_table(path)
    changed = stored.to_pylist()
    changed[row] |= values
    pq.write_table(pa.Table.from_pylist(changed, stored.schema), path)
    file |= {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "size_bytes": path.stat().st_size}
    write("kairos/manifest.json", manifest)


FAULTS = [
    ("shots", 3, {"start": 1.0}, "overlaps the shot before"),
    ("shots", 5, {"shot_id": 1}, "out of order"),
    ("shots", -1, {"end": 9999.0}, "past the video's end"),
    ("shots", 6, {"technique": "morph"}, "must be one of cut, fade"),
    ("frames", 0, {"is_reference": False}, "has no reference"),
    ("frames", 7, {"is_reference": False}, "second 7 has no reference"),
    ("frames", 30, {"shot_id": 77}, "shot 77, which does not exist"),
    ("frames", 2, {"second": 1}, "described twice"),
    ("frames", 50, {"description": None}, "description is None"),
    ("entities", 0, {"appearances": [{"second": 5000}]}, "appears at second 5000"),
    ("entities", 1, {"appearances": [{"second": 0, "shot_id": 4}]}, "outside its shot 4"),
    ("audio", 1, {"end": float("nan")}, "end is nan"),
    ("captions", 0, {"domain": "arts"}, "its video's is 'sports'"),
    ("captions", 2, {"video_id": "ghost"}, "no such video"),
    ("qa", 0, {"tier": "T4"}, "has tier T4, but its evidence span is T1"),
    ("qa", 1, {"evidence": [{"start": 9000.0, "end": 9010.0}]}, "evidence runs from 9000.0 s"),
    ("qa", 2, {"answer_index": 4}, "no option number 4"),
    ("qa", 3, {"keyframes": [-1.0]}, "keyframes is [-1.0]"),
    ("qa", 3, {"question_id": "synthetic-arts-1_1"}, "more than one video"),
    ("videos", 0, {"scenario": "Origami"}, "not a scenario of"),
    ("videos", 0, {"split": "test"}, "the manifest says 'train'"),
]


def test_validate_reports_every_broken_rule_at_once(sample):
    shutil.copytree(sample, "kairos")
    for table, row, values, _ in FAULTS:
        tamper(table, row, **values)
    manifest = Path("kairos/manifest.json")
    manifest.write_text(manifest.read_text().replace("local:synthetic-arts-2", "local:synthetic-arts-1"))
    report = "\n".join(map(str, open_corpus().validate().faults))
    assert [message for *_, message in FAULTS if message not in report] == []
    assert "synthetic-arts-1 is in more than one split: test, train" in report


def test_validate_notices_wrong_totals_and_a_lost_card_that_a_write_restores():
    import_corpus("frame-captions", captions(1, "a"), domain="sports")
    Path("kairos/README.md").unlink()
    assert [fault.file for fault in open_corpus().validate().faults] == ["README.md"]
    import_corpus("frame-captions", "a.json")
    assert open_corpus().validate().ok
    tamper("summary", 0, references=5)
    assert "totals" in str(open_corpus().validate().faults[-1])
