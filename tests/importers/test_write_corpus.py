"""Editing a corpus from Python: records, labels, caption tracks and removing."""

import random
import runpy
import shutil
import sys
from pathlib import Path

import datasets
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from helpers import column, content, files, random_videos, rows, write, write_videos
from kairos_datasets import (
    ContentConflict,
    InvalidInput,
    VideoNotFound,
    import_corpus,
    load_dataset,
    open_corpus,
    write_corpus,
)
from kairos_datasets.schema import TABLES, Caption, Question, VideoRecord

EXAMPLE = Path(__file__).parents[2] / "examples" / "score_captions.py"


def caption(text, start=0, video_id="a", **fields):
    return Caption(video_id=video_id, start=start, end=start + 2, text=text, **fields)


def credit(video_id="a"):
    return [(entry.part, entry.made_by) for entry in open_corpus().video(video_id).info.layers]


@pytest.fixture
def corpus():
    question = Question(video_id="a", benchmark="b", question_id="1", question="?", options=["x", "y"], answer="y")
    videos = [VideoRecord(video_id=name, source_id=name, duration=9, split="test") for name in "ab"]
    write_corpus([caption("One."), question, caption("Two.", 2), *videos, caption("Bee.", 0, "b")], made_by="Ann")
    return open_corpus()


@pytest.mark.parametrize("seed", range(3))
def test_any_corpus_comes_back_from_its_records_in_any_order(seed):
    write_videos("original", random_videos(seed, 12))
    expected = content("original")
    by_table = [[TABLES[table](**row) for row in own] for table, own in expected.items()]
    # Rows that start together keep the order in which they come.
    turns = [iter(records) for records in by_table]
    turns = [turn for turn, records in zip(turns, by_table, strict=True) for _ in records]
    random.Random(seed).shuffle(turns)
    write_corpus(next(turn) for turn in turns)
    assert content() == expected


@pytest.mark.parametrize(
    "holder",
    [list, pa.Table.from_pylist, pl.DataFrame, datasets.Dataset.from_list, lambda x: pl.DataFrame(x).to_pandas()[::-1]],
)
def test_tables_and_datasets_are_taken(holder):
    write_corpus(
        holder([{"video_id": "a", "start": n, "end": n + 1, "text": "Hi", "score": n or None} for n in (0, 1)])
    )
    assert [(row["start"], row["score"], row["track"]) for row in rows("captions")] == [
        (0, None, "default"),
        (1, 1, "default"),
    ]
    assert credit() == [("captions", "a Python program")]


def test_an_answer_is_completed_and_the_split_is_kept(corpus):
    assert column("qa", "answer_index") == [1]
    assert column("videos", "split") == ["test", "test"]


def test_an_update_needs_only_the_key_and_what_changes(corpus):
    change = {"video_id": "a", "start": 2, "end": 4, "score": np.float32(0.5)}
    summary = write_corpus([change], update=True, made_by="a scorer")
    assert (summary.videos_updated, summary.notes) == (1, {})
    assert [(row["text"], row["score"]) for row in rows("captions")] == [("One.", None), ("Two.", 0.5), ("Bee.", None)]
    assert credit() == [("captions", "Ann"), ("captions", "a scorer"), ("qa", "Ann")]
    # The captions as they first came say nothing against the score, but other words do.
    assert not write_corpus([caption("One."), caption("Two.", 2)]).changed
    write_corpus([caption("Three.", 2)], update=True)
    assert column("captions", "score") == [None] * 3


def test_captions_at_the_same_times_are_told_apart_by_their_text():
    write_corpus([caption("One."), caption("Two.")])
    write_corpus([caption("Two.", score=2)], update=True)
    assert column("captions", "score") == [None, 2]


def test_labels_are_added_selected_and_credited(corpus):
    labels = [
        {"video_id": "b", "labels": {"light": "dark", "people": [1, 2]}},
        {"video_id": "a", "benchmark": "b", "question_id": "1", "labels": {"hard": True}},
    ]
    write_corpus(labels, update=True, made_by="Bo")
    write_corpus([{"video_id": "b", "labels": {"light": "dim"}}], update=True, made_by="Cy")
    assert corpus.select(labels={"light": "dim", "people": "2"}).video_ids == ["b"]
    assert load_dataset("kairos", "qa", split="test", labels={"hard": "true"})["question"] == ["?"]
    assert credit("b") == [("captions", "Ann"), ("labels", "Bo"), ("labels", "Cy")]
    assert ("qa", "Bo") in credit()
    assert corpus.video("b").duration == 9


def test_tracks_are_written_replaced_selected_and_exported_apart(corpus, kairos):
    write_corpus([caption("Mine.", track="mine", score=0.9), caption("Poor.", 4, track="mine", score=0.1)], made_by="M")
    table = write("more.csv", "video_id,start,end,text\nb,1,2,Theirs.")
    kairos("import", "captions", table, "--track", "Theirs", "--made-by", "T")
    assert credit("b") == [("captions", "Ann"), ("captions:theirs", "T")]
    mine = corpus.select(track="mine")
    assert mine.video_ids == ["a"]
    assert mine.video("a").at(0)["captions"] == ["Mine."]
    assert corpus.video("a").at(0)["captions"] == ["One.", "Mine."]
    assert mine.select(min_score=0.5).scan("captions").collect()["text"].to_list() == ["Mine."]
    assert mine.select(track="theirs").video_ids == []
    (window,) = load_dataset("kairos", "windows", split="test", streaming=True, track="theirs")
    assert "Theirs." in window["text"]
    assert "Bee." not in window["text"]
    stats = kairos("stats", "--track", "mine", "--min-score", 0.5, "--json")
    assert (stats["captions"]["count"], stats["words"]["captions"]) == (1, 1)

    corpus.export("kairos", "folders")
    import_corpus("kairos", "folders", corpus="again")
    assert content("again") == content()
    corpus.export("vtt", "subtitles")
    assert sorted(path.name for path in Path("subtitles").iterdir()) == ["captions", "captions-mine", "captions-theirs"]
    mine.subset("only-mine")
    assert column("captions", "text", "only-mine") == ["Mine.", "Poor."]
    assert open_corpus("only-mine").validate().ok
    with pytest.raises(InvalidInput, match="whole"):
        corpus.select(min_score=0).publish("out")

    with pytest.warns(UserWarning, match="1 row of captions, 2 scores"):
        write_corpus([caption("New.", track="mine")], replace=True, made_by="N")
    assert column("captions", "text") == ["One.", "New.", "Two.", "Bee.", "Theirs."]
    assert credit() == [("captions", "Ann"), ("qa", "Ann"), ("captions:mine", "N")]


@pytest.mark.parametrize(
    ("options", "message"), [({"track": "min"}, "caption track 'min'.*default"), ({"min_score": 0}, "No caption")]
)
def test_an_unknown_track_or_no_score_is_no_empty_selection(corpus, options, message):
    with pytest.raises(InvalidInput, match=message):
        corpus.select(**options)


@pytest.mark.parametrize(
    ("records", "options", "error", "message"),
    [
        ([caption("Other.")], {}, ContentConflict, "row 0.*update=True"),
        ([caption("Ok.", 5), caption("Late.", 50)], {"update": True}, InvalidInput, "row 1.*past"),
        ([{"video_id": "a", "start": 7, "end": 8, "score": 1}], {"update": True}, InvalidInput, "row 0.*text"),
        ([{"video_id": "a", "start": 0, "end": 2, "quality": 1}], {}, InvalidInput, "captions, which has no quality"),
        ([{"video_id": "a", "start": 0, "end": 2, "score": np.nan}], {"update": True}, InvalidInput, "score is nan"),
        ([{"video_id": "a", "start": 0, "end": 2, "text": "x", "track": "../x"}], {}, InvalidInput, "track is"),
        ([{"video_id": "c", "labels": {"x": "y"}}], {"update": True}, VideoNotFound, "no video 'c'"),
        ([{"text": "x"}], {}, InvalidInput, "no `video_id`"),
        (["x"], {}, InvalidInput, "neither a record nor a dict"),
        ("captions.csv", {}, InvalidInput, "import_corpus"),
        ([], {}, InvalidInput, "no records"),
    ],
)
def test_a_bad_write_changes_nothing(corpus, records, options, error, message):
    before = files("kairos")
    with pytest.raises(error, match=f"(?s){message}"):
        write_corpus(records, **options)
    assert files("kairos") == before


def test_a_removed_video_can_be_added_again(corpus, kairos):
    with pytest.raises(VideoNotFound, match="not in this selection"):
        corpus.select(video_ids="b").remove("b", "a")
    with pytest.warns(UserWarning, match="1 row of videos, 2 rows of captions, 1 row of qa"):
        corpus.remove("a")
    assert "Removed 1 row of videos, 1 row of captions" in kairos("remove", "b")
    assert (corpus.video_ids, corpus.validate().ok) == ([], True)
    write_corpus([caption("Back.")])
    assert corpus.video_ids == ["a"]


def test_the_example_keeps_the_captions_that_fit(real, downloaded, monkeypatch, capsys):
    import_corpus("videos", shutil.copy(real / "video" / "bikes.mp4", "a.mp4"))
    write_corpus([caption("a bicycle parked against a wall", 7.6), caption("a bowl of soup on a table", 7.6)])
    monkeypatch.setattr(sys, "argv", ["", "kairos", downloaded("google/siglip2-base-patch16-224")])
    runpy.run_path(EXAMPLE)
    assert capsys.readouterr().out == "a bicycle parked against a wall (8, 272, 640, 3)\n"
    assert None not in column("captions", "score")
