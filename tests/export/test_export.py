import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import simplejpeg

from helpers import content, files, random_videos, rows, write, write_videos
from kairos_datasets import InvalidInput, import_corpus, open_corpus


@pytest.mark.parametrize("seed", range(3))
def test_the_kairos_layout_gives_back_every_value(seed):
    write_videos("kairos", random_videos(seed, 25))
    open_corpus().export("kairos", "out")
    import_corpus("kairos", "out", corpus="again")
    assert content("again") == content()


@pytest.mark.slow
def test_the_sample_comes_back_whole_and_reads_as_the_authors_layout_too(sample, kairos):
    # These have the sample's odd cases: a shot that holds no second, a long one, and a source in two parts.
    sample = open_corpus(sample).select(domain=["sports", "safety", "formal"]).subset("odd").corpus
    assert kairos("export", "kairos", "out", "--corpus", sample, "--json")["rows"]["videos"] == 7
    import_corpus("kairos", "out", corpus="again")
    assert content("again") == content(sample)
    for file in Path("out").glob("*/video.json"):
        file.unlink()
    import_corpus("kairos", "out", corpus="plain")
    columns = [
        "video_id",
        "second",
        "shot_id",
        "description",
        "reference",
        "entities",
        "speech",
        "ambient",
        "transition",
    ]
    plain, original = (sorted(map(repr, rows("seconds", corpus, columns=columns))) for corpus in ("plain", sample))
    assert plain == original


def test_an_edited_export_is_checked(sample):
    open_corpus(sample).select(domain="arts").export("kairos", "out")
    path = Path("out/synthetic-arts-1/descriptions.jsonl")
    path.write_text(path.read_text().replace('"timestamp":3,', '"timestamp":"soon",'))
    with pytest.raises(InvalidInput, match=r"descriptions\.jsonl, line 4"):
        import_corpus("kairos", "out")


def test_no_id_leads_outside_or_onto_another():
    names = ["../up", "a/b", "a_b", "Case", "case", "CON", ".hidden", "é" * 200]
    import_corpus(
        "frame-captions", write("a.jsonl", [{"video_id": name, "second": 0, "caption": name} for name in names])
    )
    for format in ("kairos", "vtt"):
        open_corpus().export(format, f"deep/{format}")
    assert sorted(path.name for path in Path("deep").iterdir()) == ["kairos", "vtt"]
    assert len({path.name.casefold() for path in Path("deep/vtt/frames").iterdir()}) == len(names)
    import_corpus("kairos", "deep/kairos", corpus="again")
    assert content("again") == content()


def test_flat_files(sample, kairos, monkeypatch):
    sample = open_corpus(sample).select(domain=["sports", "arts"]).subset("small").corpus

    def lines(path):
        return [json.loads(line) for line in Path(path).read_bytes().splitlines()]

    kairos("export", "jsonl", "tables", "--corpus", sample)
    assert {name: lines(f"tables/{name}.jsonl") for name in content(sample)} == {
        name: rows(name, sample) for name in content(sample)
    }
    kairos(
        "export", "jsonl", "a.jsonl", "--corpus", sample, "--view", "windows", "--window", "7", "--columns", "end,text"
    )
    assert lines("a.jsonl") == rows("windows", sample, window=7, columns=["end", "text"])
    monkeypatch.setattr("kairos_datasets.export.flat._PART_ROWS", 100)
    kairos("export", "parquet", "a.parquet", "--corpus", sample)
    assert kairos("export", "parquet", "parts", "--corpus", sample, "--view", "seconds", "--json")["files"] > 2
    assert pq.read_table("a.parquet").to_pylist() == pq.read_table("parts").to_pylist() == rows("seconds", sample)


def test_subtitles_stay_text_and_import_again():
    texts = ["<b>1 < 2</b> & more", "a --> b\n\n00:00:09.000 --> 00:00:10.000\nnot a cue", "你好"]
    audio = [{"kind": "speech", "start": 3599.25 + n, "end": 3600.0 + n, "text": text} for n, text in enumerate(texts)]
    write_videos("kairos", [{"video": {"video_id": "v"}, "layers": ["speech"], "audio": audio}])
    open_corpus().export("vtt", "out")
    import_corpus("subtitles", "out/speech", corpus="again")
    assert rows("audio", "again") == [row | {"text": " ".join(row["text"].split())} for row in rows("audio")]


def test_webdataset_has_pictures_only_on_request(sample, kairos, monkeypatch):
    import datasets

    monkeypatch.setattr("kairos_datasets.export.webdataset._TAR_BYTES", 100_000)
    assert kairos("export", "webdataset", "text", "--corpus", sample, "--json")["files"] > 1
    samples = list(datasets.load_dataset("webdataset", data_files="text/*.tar", split="train", streaming=True))
    assert [(s["json"]["video_id"], s["txt"]) for s in samples] == [
        (r["video_id"], r["text"]) for r in rows("windows", sample)
    ]
    assert not any("jpg" in key for key in samples[0])
    video = open_corpus(sample).video("synthetic-arts-1")
    kairos(
        "export",
        "webdataset",
        "pictures",
        "--corpus",
        sample,
        "--video-id",
        video.video_id,
        "--frames",
        2,
        "--size",
        160,
    )
    with tarfile.open("pictures/windows-00000.tar") as tar:
        picture = simplejpeg.decode_jpeg(tar.extractfile("000000000.0001.jpg").read())
        row = json.load(io.TextIOWrapper(tar.extractfile("000000000.json")))
    assert np.abs(picture.astype(int) - video.frames(times=row["frame_seconds"], size=160).data[1]).mean() < 3


def test_a_failed_export_leaves_nothing_and_overwrites_nothing(kairos):
    import_corpus("frame-captions", write("a.jsonl", [{"video_id": "v", "second": 0, "caption": "c"}]))
    write("taken/a.txt", "mine")
    before = files(".")
    for arguments, words in [
        (["jsonl", "a.jsonl"], "already exists"),
        (["kairos", "taken"], "already exists"),
        (["csv", "out"], "Choose from"),
        (["parquet", "kairos/out"], "inside the corpus"),
        (["parquet", "out", "--frames", "2"], "does not apply"),
        (["parquet", "out", "--view", "qa"], "no rows of qa"),
        (["webdataset", "out", "--frames", "2"], "--videos"),
    ]:
        assert words in kairos("export", *arguments, code=1)
    assert files(".") == before


@pytest.mark.parametrize("format", ["jsonl", "kairos", "webdataset", "sft", "lmms-eval"])
def test_only_the_selected_questions_are_exported(sample, format):
    open_corpus(sample).select(domain="arts", split="train").subset("kairos")
    video_id = open_corpus().video_ids[0]
    for name in ("shared", "private"):
        question = {"video_id": video_id, "question": f"Is it {name}?", "options": ["yes", "no"], "answer": "yes"}
        import_corpus("mcq", write("q.jsonl", [question]), benchmark=name)
    options = {"webdataset": {"name": "qa"}, "sft": {"frames": 1, "size": 16}}.get(format, {})
    open_corpus().select(benchmark="shared").export(format, "out", **options)
    exported = b"".join(files("out").values())
    assert b"Is it shared?" in exported
    assert b"Is it private?" not in exported
