"""What each released format stored. These folders never change: a new format gets a new one."""

import json
import os
import shutil
from pathlib import Path

import datasets
import pytest

from helpers import list_videos, write_videos
from kairos_datasets import VideoTakenDown, import_corpus, open_corpus, write_corpus
from kairos_datasets.schema import Caption

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def stored(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return json.loads(Path("rows.json").read_text("utf-8"))


def with_fields_of(earlier, later):
    """Later releases may add columns, also within structs."""
    if isinstance(earlier, dict):
        return {name: with_fields_of(value, later[name]) for name, value in earlier.items()}
    if isinstance(earlier, list):
        return [with_fields_of(*pair) for pair in zip(earlier, later, strict=True)]
    return later


def assert_whole(corpus, stored):
    for table, rows in stored.items():
        found = corpus.select(video_ids=[row["video_id"] for row in stored["videos"]]).rows(table)
        assert with_fields_of(rows, list(found)) == rows
    assert corpus.validate().ok


def test_a_corpus_opens_whole_and_takes_more(stored):
    assert_whole(corpus := open_corpus("corpus"), stored)
    assert corpus.video("madeUpVideo").at(3)["entities"] == ["gull"]
    assert corpus.stats()["words"]["speech"] == 3
    assert list(datasets.load_dataset("corpus", "frames", split="train")) == stored["frames"]
    with pytest.raises(VideoTakenDown):
        corpus.video("madeUpGone0")
    assert_whole(list_videos("madeUpAdded", corpus="corpus", domain="sports"), stored)


def test_format_1_takes_tracks_and_stays_readable_by_stock_datasets():
    shutil.copytree(RELEASED / "1" / "corpus", "kairos")
    (earlier,) = open_corpus().select(track="default").scan("captions").collect().to_dicts()
    write_corpus([Caption(video_id="new", start=0, end=1, text="Rain.", track="mine", score=1)])
    found = datasets.load_dataset("kairos", "captions", split="train")
    assert [(row["text"], row["track"]) for row in found] == [(earlier["text"], "default"), ("Rain.", "mine")]


def test_an_export_imports_whole(stored):
    import_corpus("kairos", "export")
    assert_whole(open_corpus(), stored)


def test_a_file_that_was_taken_down_stays_barred():
    shutil.copytree(RELEASED / "2" / "corpus", "kairos")
    renamed = {"video_id": "renamed", "fingerprint": "5678-" + "cd" * 16}
    summary = write_videos("kairos", [{"video": renamed, "layers": []}])
    assert summary.notes["videos left out because they were taken down"] == 1
    assert "renamed" not in open_corpus()


def test_a_store_keeps_its_verdicts(stored):
    shutil.move("store", os.environ["KAIROS_HOME"])
    assert open_corpus("corpus").status().videos["madeUpVideo"] == "gone"
