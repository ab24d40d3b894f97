"""Finding a question's frames from annotations alone."""

import hashlib
import random

import numpy as np
import pytest

from helpers import random_videos, write, write_videos
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.schema import Span
from searchable import ask, described


@pytest.mark.slow
def test_annotations_beat_uniform_on_held_out_next_gqa(real):
    import_corpus("nextgqa", real / "nextgqa" / "val.csv", real / "nextgqa" / "gsub_val.json")
    import_corpus("frame-captions", *(real / "nextqa_captions_1fps").glob("*.zip"))
    corpus = open_corpus()
    held_out = corpus.select(
        video_ids=[name for name in corpus.video_ids if hashlib.sha256(name.encode()).digest()[0] % 2]
    )
    assert held_out.search_questions("uniform", k=1)["evidence_hit_rate"] == pytest.approx(0.255, abs=0.001)
    scores = held_out.search_questions("annotations", k=1)
    assert scores["evidence_hit_rate"] >= 0.42
    assert scores["grounding"]["miou"] >= 0.30
    assert scores["grounding"]["miop"] >= 0.38


def test_every_layer_is_searched_without_the_video():
    video = described(s10="A woman rides two bicycles.", s90="一只熊猫在吃竹子")
    video["frames"][30] |= {"is_reference": False, "description": "A kite rises."}
    video |= {
        "layers": ["frames", "speech", "captions", "entities"],
        "audio": [{"kind": "speech", "start": 40.2, "end": 41, "text": "Pass the salt."}],
        "captions": [{"start": 55, "end": 56, "text": "Someone juggles."}],
        "entities": [{"entity_id": 0, "label": "Rex", "visual_details": "A poodle.", "appearances": [{"second": 70}]}],
    }
    write_videos("kairos", [video])
    video = open_corpus().video("v")
    questions = [
        "Who is riding a bicycle?",
        "the kite",
        "Who wants salt?",
        "juggling",
        "What does the poodle do?",
        "熊猫吃什么",
    ]
    assert [video.search(question, k=1).seconds for question in questions] == [[10], [30], [40], [55], [70], [90]]
    assert video.search("What is there?", 2, options=["a kite", "salt"]).seconds == [30, 40]
    assert video.search("Nothing matches", 2).seconds == [25, 75]
    assert video.search("What happens at the end of the video?", 1).seconds[0] > 85


def test_a_search_cannot_see_the_answer_or_the_evidence():
    write_videos(
        "kairos",
        [described(s10="A kite.", s80="Some salt."), {"video": {"video_id": "bare", "duration": 5}, "layers": []}],
    )
    ask("bare", {})
    twins = [
        {"options": ["kite", "salt"], "answer_index": n, "reasoning": word, "evidence": [Span(start=at, end=at + 1)]}
        for n, (word, at) in enumerate((("kite", 10), ("salt", 80)))
    ]
    result = ask("v", *twins).search_questions("annotations", k=1, output="out.jsonl")
    assert (result["evidence_hit_rate"], result["reasons"]) == (0.5, {"It has no annotations to search": 1})


@pytest.mark.parametrize("seed", range(3))
def test_any_video_gives_k_distinct_seconds(seed):
    write_videos("kairos", videos := random_videos(seed, 30))
    rng, searched = random.Random(seed), 0
    for video in (video for video in videos if video["frames"] and video["video"]["duration"]):
        k, duration = rng.choice([1, 3, 100]), video["video"]["duration"]
        result = open_corpus().video(video["video"]["video_id"]).search(video["frames"][0]["description"], k)
        if result.scores:
            assert len(set(result.seconds)) == min(k, np.ceil(duration))
            assert np.argmax(result.scores) in result.seconds
            searched += 1
        assert all(0 <= second < duration for second in result.seconds)
    assert searched > 10


def test_an_embedder_matches_meaning(downloaded):
    pytest.importorskip("sentence_transformers")
    write_videos("kairos", [described(s20="A puppy chews a bone.", s70="A chef fries onions.")])
    video, name = open_corpus().video("v"), downloaded("sentence-transformers/all-MiniLM-L6-v2")
    assert [video.search(text, 1, embedder=name).seconds for text in ("the dog", "cooking dinner")] == [[20], [70]]


def test_the_span_follows_the_matching_seconds():
    kite = {f"s{second}": "A kite flies." for second in range(30, 42)}
    write_videos("kairos", [described(**kite, s70="A dog.")])
    video = open_corpus().video("v")
    assert video.search("Why does the kite fly?").span == pytest.approx((30, 42), abs=3)
    start, end = video.search("What happens at the end?").span
    assert 75 < start < end == 100
    assert video.search("Nothing matches").span == (0, 100)
    assert video.search("A field", method="uniform").span is None


def test_spans_are_scored_and_can_be_read_back(kairos):
    write_videos("kairos", [described()])
    ask("v", {"evidence": [Span(start=0, end=25)]}, {"evidence": [Span(start=0, end=5), Span(start=25, end=100)]}, {})
    grounding = kairos("search", "--method", "annotations", "--output", "out.jsonl", "--json")["grounding"]
    assert (grounding["questions"], grounding["miou"], grounding["miop"]) == (2, 0.5, 0.5)
    assert kairos("search", "--predictions", "out.jsonl", "--json")["grounding"] == grounding
    assert kairos("search", "--method", "uniform", "--json")["grounding"] is None

    write("p.csv", "question_id,seconds,start,end\nv0,3,0,10\nv1,4,,\n")
    assert "mIoU 20.00%, mIoP 50.00%" in kairos("search", "--predictions", "p.csv")
    write("p.csv", "question_id,seconds,start,end\nv0,3,10,2\n")
    assert "an end that is not before it" in kairos("search", "--predictions", "p.csv", code=1)


@pytest.mark.parametrize("second", [0, 1, 300, 599])
@pytest.mark.parametrize("question", ["What is it before the kite?", "What is it after the kite?"])
def test_one_matching_second_outweighs_before_and_after(question, second):
    write_videos("kairos", [described(600, **{f"s{second}": "A kite."})])
    assert open_corpus().video("v").search(question, 1).seconds[0] == pytest.approx(second, abs=1)
