"""Temporal search and its metrics."""

import hashlib
import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from footage import film
from helpers import random_videos, write, write_videos
from kairos_datasets import InvalidInput, import_corpus, open_corpus, read_frames
from kairos_datasets.corpus.write.writer import InputRows, writing
from kairos_datasets.schema import Provenance, Question, Span
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.search import detector
from writers import pictures_of, text_of, thinking


def ask(video_id, *questions):
    made = [
        Question(**{"video_id": video_id, "question_id": f"{video_id}{n}", "benchmark": "b", "question": "?"} | fields)
        for n, fields in enumerate(questions)
    ]
    with writing("kairos", replace=True) as writer:
        video = writer.stored.get(video_id).model_copy(update={"layers": [Provenance(layer="qa", made_by="a test")]})
        writer.add(video, {"qa": InputRows(to_arrow("qa", made), str)}, place="test")
    return open_corpus()


def described(duration=100, video_id="v", **texts):
    """A video in which every second shows a field, but for those named as s12="text"."""
    frames = [
        {"second": n, "is_reference": True, "description": texts.get(f"s{n}", "A field.")} for n in range(duration)
    ]
    return {"video": {"video_id": video_id, "duration": duration}, "layers": ["frames"], "frames": frames}


def test_temporal_scores_by_hand(kairos):
    write_videos("kairos", [described()])
    ask("v", {"keyframes": [10, 50.9]}, {"keyframes": [70], "evidence": [Span(start=60, end=80)]}, {"keyframes": []})
    write("p.csv", 'Question ID,Frames\nv0,"[5, 15, 45.2, 90]"\nv1,1:20\nv2,3 4\n')
    found = kairos("search", "--predictions", "p.csv", "--output", "out.jsonl", "--json")
    assert found["temporal"] == {
        "precision": 0.25,
        "recall": 0.25,
        "f1": 0.25,
        "questions": 2,
        "threshold_s": 5,
        "whole_seconds": False,
    }
    assert (found["evidence_hit_rate"], found["evidence_questions"], found["cost"]["flops"]) == (0, 1, None)
    assert kairos("search", "--predictions", "out.jsonl", "--json")["temporal"] == found["temporal"]
    assert kairos("search", "--predictions", "p.csv", "--whole-seconds", "--json")["temporal"]["recall"] == 0.5
    assert kairos("search", "--predictions", "p.csv", "--tolerance", 10, "--json")["temporal"]["recall"] == 1
    assert "within 5 s" in kairos("search", "--method", "uniform", "-k", 4, "--output", "u.jsonl")
    assert json.loads(Path("u.jsonl").read_text().splitlines()[0])["seconds"] == [12.5, 37.5, 62.5, 87.5]
    write("p.jsonl", [{"question_id": "v0", "seconds": [300]}])
    assert "not frame numbers" in kairos("search", "--predictions", "p.jsonl", code=1)


@pytest.mark.parametrize("name", ["tiny", "val"])
@pytest.mark.parametrize("k", [8, 32])
def test_uniform_on_lv_haystack_equals_a_plain_calculation(real, name, k):
    import_corpus("lv-haystack", path := real / "lv_haystack" / f"LVHaystack_{name}.json")
    data, scores = json.loads(path.read_text()), []
    for indexes, about in zip(data["frame_indexes"], data["video_metadata"], strict=True):
        start, end = about["vclip_interval_in_video"]
        ours = [(n + 0.5) * (end - max(start, 0)) / k for n in range(k)]
        if theirs := [index / about["frame_rate"] for index in indexes or ()]:
            p = sum(any(abs(a - b) <= 5 for b in theirs) for a in ours) / k
            r = sum(any(abs(a - b) <= 5 for a in ours) for b in theirs) / len(theirs)
            scores.append((p, r, 2 * p * r / (p + r) if p else 0))
    found = open_corpus().search_questions("uniform", k=k)["temporal"]
    assert [found[key] for key in ("precision", "recall", "f1")] == pytest.approx(np.mean(scores, 0))
    assert found["questions"] == len(scores)


def test_annotations_beat_uniform_on_held_out_next_gqa(real):
    import_corpus("nextgqa", real / "nextgqa" / "val.csv", real / "nextgqa" / "gsub_val.json")
    import_corpus("frame-captions", *(real / "nextqa_captions_1fps").glob("*.zip"))
    corpus = open_corpus()
    assert corpus.search_questions("uniform", k=1)["evidence_hit_rate"] == pytest.approx(0.263, abs=0.002)
    corpus = corpus.select(
        video_ids=[name for name in corpus.video_ids if hashlib.sha256(name.encode()).digest()[0] % 2]
    )
    rates = {
        (m, k): corpus.search_questions(m, k=k)["evidence_hit_rate"] for m in ("uniform", "annotations") for k in (1, 4)
    }
    assert rates["annotations", 1] >= 0.38
    assert rates["annotations", 4] > rates["uniform", 4]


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
    found = ask("v", *twins).search_questions("annotations", k=1, output="out.jsonl")
    assert (found["evidence_hit_rate"], found["reasons"]) == (0.5, {"It has no annotations to search": 1})


@pytest.mark.parametrize("seed", range(3))
def test_any_video_gives_k_distinct_seconds(seed):
    write_videos("kairos", videos := random_videos(seed, 30))
    rng, searched = random.Random(seed), 0
    for video in (video for video in videos if video["frames"] and video["video"]["duration"]):
        k, duration = rng.choice([1, 3, 100]), video["video"]["duration"]
        found = open_corpus().video(video["video"]["video_id"]).search(video["frames"][0]["description"], k)
        if found.scores:
            assert len(set(found.seconds)) == min(k, np.ceil(duration))
            assert np.argmax(found.scores) in found.seconds
            searched += 1
        assert all(0 <= second < duration for second in found.seconds)
    assert searched > 10


def test_an_embedder_matches_meaning(downloaded):
    pytest.importorskip("sentence_transformers")
    write_videos("kairos", [described(s20="A puppy chews a bone.", s70="A chef fries onions.")])
    video, name = open_corpus().video("v"), downloaded("sentence-transformers/all-MiniLM-L6-v2")
    assert [video.search(text, 1, embedder=name).seconds for text in ("the dog", "cooking dinner")] == [[20], [70]]


def test_moments_across_a_corpus(kairos):
    first = described(
        s5="A cat is riding a bicycle.", s6="A cat rides a bicycle slowly.", s50="A category of concatenation."
    )
    second = described(video_id="w", s70="Bicycles.", s3="一只熊猫", s40="Cats sleep.") | {
        "layers": ["frames", "speech"]
    }
    write_videos(
        "kairos", [first, second | {"audio": [{"kind": "speech", "start": 9.5, "end": 10, "text": "(Ride!)"}]}]
    )
    corpus = open_corpus()
    places = [(moment["video_id"], moment["time"]) for moment in corpus.search("CATS ride bicycles")]
    assert (places[0], sorted(places[1:])) == (("v", 5), [("w", 9.5), ("w", 40), ("w", 70)])
    assert corpus.search("CATS ride bicycles", 2) == corpus.search("CATS ride bicycles")[:2]
    assert [moment["time"] for moment in corpus.select(video_ids="w").search("熊猫")] == [3]
    assert [corpus.search(text) for text in ("", "the", ".*", "zebra(")] == [[]] * 4
    assert kairos("search", "sleeping", "--json")["moments"][0]["text"] == "Cats sleep."


@pytest.fixture
def needle(monkeypatch):
    """Ten grey minutes, red for six seconds from 400, and a detector that sees only red."""

    def detect(self, picture, names):
        self.flops_per_call, looks[:] = 10, [*looks, names]
        ys, xs = np.nonzero(picture[4::8, 4::8, 0] > picture[4::8, 4::8, 1].astype(int) + 100)
        # A box just inside the first red pixel.
        x, y = (
            (found[0] + 2) * 8 / side if len(found) else 0
            for found, side in ((xs, picture.shape[1]), (ys, picture.shape[0]))
        )
        places = np.array([[x, y, 0.1, 0.1]])
        return detector.Detections(places, np.array([[0.9 * (len(xs) > 0 and name == "red") for name in names]]))

    looks = []
    monkeypatch.setattr(detector.Detector, "detect", detect)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    colours = ((255, 0, 0) if 400 <= n < 406 else (90, 90, 90) for n in range(600))
    film("mine/v.mp4", (np.full((16, 32, 3), colour, np.uint8) for colour in colours), 1)
    write_videos("kairos", [described(600, s402="Something red.")])
    ask(
        "v",
        {
            "question": "What is red?",
            "options": ["a", "b"],
            "answer_index": 0,
            "keyframes": [403],
            "evidence": [Span(start=400, end=406)],
        },
    )
    return looks


def test_tstar_finds_a_needle_and_annotations_shorten_the_search(needle):
    video = open_corpus().video("v")
    runs = [video.search("What is red?", 4, method="tstar", objects="red", seed=seed) for seed in (0, 1)]
    for found in runs:
        assert 400 <= found.objects["red"] < 406
        assert found.objects["red"] in found.seconds
        assert min(np.diff(found.seconds)) >= 10
        looked_at = [second for each in found.rounds for second in each.seconds]
        assert len(set(looked_at)) == len(looked_at) == found.cost["frames_decoded"]
    assert sum(found.cost["detector_calls"] for found in runs) == len(needle)
    assert runs[0].rounds != runs[1].rounds
    saved = video.search("What is red?", 4, method="tstar", objects="red", seed=0)
    assert (saved, len(needle)) == (runs[0], sum(found.cost["detector_calls"] for found in runs))
    open_corpus().clean(caches=True)
    assert video.search("What is red?", 4, method="tstar", objects="red", seed=0).rounds == runs[0].rounds
    guided = video.search("What is red?", 4, method="guided", objects="red", cache=True)
    assert (guided.cost["detector_calls"], guided.cost["flops"]) == (1, 10)
    misled = video.search("What is at the end of the video?", 4, method="guided", objects="red")
    looked_at = [second for each in misled.rounds for second in each.seconds]
    assert (400 <= misled.objects["red"] < 406, len(set(looked_at))) == (True, len(looked_at))
    runs[0].plot("a.svg", "$x_{")
    assert "<svg" in Path("a.svg").read_text()
    open_corpus().takedown("v")
    assert not list(Path(os.environ["KAIROS_HOME"]).rglob("search-*"))


def test_questions_share_a_reader_and_may_name_their_objects(needle):
    question = {"question": "What is red?", "labels": [{"name": "objects", "value": "['red']"}], "keyframes": [403]}
    found = ask("v", question, question | {"question": "Is it red?"}).search_questions("guided", k=1)
    assert (found["temporal"]["recall"], needle) == (1, [["red"]] * 2)


def test_tstar_keeps_to_its_budget_and_takes_tiny_videos(needle):
    found = open_corpus().video("v").search("?", method="tstar", objects="blue", budget=0.1)
    assert (found.cost["frames_decoded"], found.objects, len(found.seconds)) == (60, {"blue": None}, 8)
    film("mine/tiny.mp4", np.zeros((3, 16, 16, 3), np.uint8), 1)
    write_videos("kairos", [{"video": {"video_id": "tiny"}, "layers": []}])
    assert open_corpus().video("tiny").search("?", method="tstar", objects="blue").seconds == [0, 1, 2]


def test_eval_shows_the_model_what_was_found(needle, chat, kairos):
    chat.answer = lambda r: '{"targets": ["red"], "cues": ["grass"]}' if "object detector" in text_of(r) else "A"
    assert kairos("eval", "--model", chat.spec, "--select", "guided", "--frames", 1, "--json")["accuracy"] == 1
    grounding, answering = (entry["json"] for entry in chat.log)
    assert (len(pictures_of(grounding)), needle[0], len(pictures_of(answering))) == (8, ["red"], 1)
    assert "at 402 s" in text_of(answering)
    chat.answer = lambda request: "No idea."
    found = kairos("eval", "--model", chat.spec + "/", "--select", "tstar", "--json", code=1)
    assert (found["coverage"]["failed"], found["answered"]) == (1, 0)


@pytest.mark.parametrize("grounder", [None, "made-up", "other"])
def test_grounding_calls_count_in_the_usage_of_an_evaluation(needle, chat, grounder):
    chat.answer = lambda r: '{"targets": ["red"], "cues": []}' if "object detector" in text_of(r) else "A"
    search = {"grounder": grounder and chat.spec.replace("made-up", grounder)}
    found = open_corpus().evaluate(chat.spec, select="guided", frames=1, effort="low", search=search)
    assert found["usage"] == {"calls": 2, "cached": 0, "input_tokens": 14, "output_tokens": 6}
    assert [entry["json"]["reasoning_effort"] for entry in chat.log] == ["low", "low"]
    assert found["search"]["grounder"] == f"openai:{grounder or 'made-up'}"
    assert found["search"]["grounder_usage"]["calls"] == 1


def test_a_grounder_that_thinks_gets_room(needle, chat, kairos):
    chat.answer = thinking(lambda request: '{"targets": ["red"]}', 2000, 'Perhaps {"targets": ["blue"]}')
    found = kairos("search", "--method", "guided", "--grounder", chat.spec, "--effort", "none", "--json")
    assert (needle, found["search"]["grounder_settings"]["largest_max_tokens"]) == ([["red"]], 5120)


def test_a_saved_search_belongs_to_the_detectors_weights(needle):
    def looks_with(folder):
        needle.clear()
        open_corpus().video("v").search("What is red?", 1, method="guided", objects="red", detector=folder)
        return len(needle)

    write("owl/model.safetensors", "first")
    assert [looks_with("owl"), looks_with(str(Path("owl").rename("moved")))] == [1, 0]
    write("moved/model.safetensors", "other")
    assert looks_with("moved") == 1


def test_visual_scores_and_plots(needle, kairos):
    pytest.importorskip("skimage")
    found = kairos("search", "--method", "annotations", "-k", 2, "--visual", "--plots", "plots", "--json")["visual"]
    assert found["recall"] == pytest.approx(1)
    assert 0.5 < found["precision"] < 0.8
    assert [path.name for path in Path("plots").iterdir()] == ["b-v0.png"]
    shutil.rmtree("mine")
    Path("mine").mkdir()
    found = kairos("search", "--method", "annotations", "--visual", "--json")
    assert (found["visual"]["f1"], found["temporal"]["recall"], sum(found["reasons"].values())) == (None, 1, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "tsar"}, "Did you mean 'tstar'"),
        ({"method": "tstar"}, "--grounder"),
        ({"objects": "red"}, "does not apply"),
        ({"method": "tstar", "budget": 300}, "at most 1"),
        ({"k": 0}, "whole number"),
    ],
)
def test_bad_settings(needle, options, words):
    with pytest.raises(InvalidInput, match=words):
        open_corpus().video("v").search("?", **options)


def test_the_real_detector_finds_the_bicycle(real, downloaded):
    pictures = read_frames(real / "video" / "bikes.mp4", times=[0.5, 1.5, 8.6], size=(640, 360)).data
    film("mine/v.mp4", (pictures[2 if second == 11 else second % 2] for second in range(16)), 1)
    import_corpus("videos", "mine")
    found = (
        open_corpus()
        .video("v")
        .search("?", 1, method="tstar", objects="bicycle", detector=downloaded("google/owlvit-base-patch32"))
    )
    assert (found.seconds, found.cost["detector_calls"]) == ([11], 2)
    assert 50e9 < found.cost["flops"] / 2 < 200e9
