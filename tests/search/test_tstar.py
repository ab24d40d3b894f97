"""Searching with an object detector."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from footage import film
from helpers import write, write_videos
from kairos_datasets import InvalidInput, import_corpus, open_corpus, read_frames
from kairos_datasets.schema import Span
from kairos_datasets.search import detector
from searchable import ask, described
from writers import pictures_of, text_of, thinking


@pytest.fixture
def needle(monkeypatch):
    """Ten grey minutes, red for six seconds from 400, and a detector that sees only red.

    Gives the list of the names that each call of the detector looked for.
    """

    def detect(self, picture, names):
        self.flops_per_call = 10
        looks.append(names)
        coarse = picture[4::8, 4::8].astype(int)
        rows, columns = np.nonzero(coarse[..., 0] > coarse[..., 1] + 100)
        if not len(rows):
            return detector.Detections(np.array([[0, 0, 0.1, 0.1]]), np.zeros((1, len(names))))
        # A box just inside the first red pixel.
        box = [(columns[0] + 2) / coarse.shape[1], (rows[0] + 2) / coarse.shape[0], 0.1, 0.1]
        return detector.Detections(np.array([box]), np.array([[0.9 * (name == "red") for name in names]]))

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
    for result in runs:
        assert 400 <= result.objects["red"] < 406
        assert result.objects["red"] in result.seconds
        assert min(np.diff(result.seconds)) >= 10
        looked_at = [second for each in result.rounds for second in each.seconds]
        assert len(set(looked_at)) == len(looked_at) == result.cost["frames_decoded"]
    assert sum(result.cost["detector_calls"] for result in runs) == len(needle)
    assert runs[0].rounds != runs[1].rounds
    saved = video.search("What is red?", 4, method="tstar", objects="red", seed=0)
    assert (saved, len(needle)) == (runs[0], sum(result.cost["detector_calls"] for result in runs))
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
    result = ask("v", question, question | {"question": "Is it red?"}).search_questions("guided", k=1)
    assert (result["temporal"]["recall"], needle) == (1, [["red"]] * 2)


def test_tstar_keeps_to_its_budget_and_takes_tiny_videos(needle):
    result = open_corpus().video("v").search("?", method="tstar", objects="blue", budget=0.1)
    assert (result.cost["frames_decoded"], result.objects, len(result.seconds)) == (60, {"blue": None}, 8)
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
    result = kairos("eval", "--model", chat.spec + "/", "--select", "tstar", "--json", code=1)
    assert (result["coverage"]["failed"], result["answered"]) == (1, 0)


@pytest.mark.parametrize("grounder", [None, "made-up", "other"])
def test_grounding_calls_count_in_the_usage_of_an_evaluation(needle, chat, grounder):
    chat.answer = lambda r: '{"targets": ["red"], "cues": []}' if "object detector" in text_of(r) else "A"
    search = {"grounder": grounder and chat.spec.replace("made-up", grounder)}
    result = open_corpus().evaluate(chat.spec, select="guided", frames=1, effort="low", search=search)
    assert result["usage"] == {
        "calls": 2,
        "cached": 0,
        "input_tokens": 14,
        "cached_input_tokens": 0,
        "output_tokens": 6,
    }
    assert [entry["json"]["reasoning_effort"] for entry in chat.log] == ["low", "low"]
    assert result["search"]["grounder"] == f"openai:{grounder or 'made-up'}"
    assert result["search"]["grounder_usage"]["calls"] == 1


def test_a_grounder_that_thinks_gets_room(needle, chat, kairos):
    chat.answer = thinking(lambda request: '{"targets": ["red"]}', 2000, 'Perhaps {"targets": ["blue"]}')
    result = kairos("search", "--method", "guided", "--grounder", chat.spec, "--effort", "none", "--json")
    assert (needle, result["search"]["grounder_settings"]["largest_max_tokens"]) == ([["red"]], 5120)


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
    result = kairos("search", "--method", "annotations", "-k", 2, "--visual", "--plots", "plots", "--json")["visual"]
    assert result["recall"] == pytest.approx(1)
    assert 0.5 < result["precision"] < 0.8
    assert [path.name for path in Path("plots").iterdir()] == ["b-v0.png"]
    shutil.rmtree("mine")
    Path("mine").mkdir()
    result = kairos("search", "--method", "annotations", "--visual", "--json")
    assert (result["visual"]["f1"], result["temporal"]["recall"], sum(result["reasons"].values())) == (None, 1, 1)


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
    result = (
        open_corpus()
        .video("v")
        .search("?", 1, method="tstar", objects="bicycle", detector=downloaded("google/owlvit-base-patch32"))
    )
    assert (result.seconds, result.cost["detector_calls"]) == ([11], 2)
    assert 50e9 < result.cost["flops"] / 2 < 200e9
