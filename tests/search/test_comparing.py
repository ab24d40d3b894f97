"""Comparing search methods."""

import pytest

from helpers import write_videos
from kairos_datasets import InvalidInput, open_corpus
from kairos_datasets.schema import Span
from searchable import ask, colour_encoder, film_colours
from writers import pictures_of, text_of

RED_FROM = {"a": 2, "b": 9, "c": 16, "d": 1}


@pytest.fixture
def corpus(monkeypatch):
    """Four videos of 20 s, each with a question on its 3 red seconds. Only those of ``b`` hold the middle."""
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    colour_encoder(monkeypatch)
    write_videos("kairos", [{"video": {"video_id": name, "duration": 20}, "layers": []} for name in RED_FROM])
    for name, start in RED_FROM.items():
        film_colours(f"mine/{name}.mp4", 20, red=start)
        evidence = [Span(start=start, end=start + 3)]
        ask(
            name,
            {"question": f"What is red in {name}?", "options": ["x", "y"], "answer_index": 0, "evidence": evidence},
        )
    return open_corpus()


def test_methods_are_paired_with_the_first(corpus, kairos):
    comparison = kairos("compare-search", "uniform", "similarity,oracle", "-k", 1, "--step", 2, "--json")
    uniform, similarity, oracle = comparison["evidence_hit_rate"]["methods"].values()
    assert (uniform["value"], similarity["value"], oracle["value"]) == (0.25, 1, 1)
    assert (uniform["difference"], similarity["difference"]) == (None, 0.75)
    low, high = similarity["difference_interval"]
    assert low < 0.75 < high
    assert (comparison["accuracy"], comparison["temporal_f1"]) == (None, None)
    assert comparison["methods"]["similarity"]["search"]["step"] == 2
    assert "-75.00%" in kairos("compare-search", "oracle", "uniform", "-k", 1)


def test_a_model_answers_from_each_methods_frames(corpus, chat):
    def answer(request):
        """Right only if it is shown a red second."""
        (start,) = [start for name, start in RED_FROM.items() if f"red in {name}?" in text_of(request)]
        return "A" if any(f"at {second} s" in text_of(request) for second in range(start, start + 3)) else "B"

    chat.answer = answer
    accuracy = corpus.compare_search(["uniform", "similarity"], k=1, model=chat.spec)["accuracy"]
    assert [score["value"] for score in accuracy["methods"].values()] == [0.25, 1]
    assert accuracy["methods"]["similarity"]["difference"] == 0.75
    assert [len(pictures_of(entry["json"])) for entry in chat.log] == [1] * 8


def test_questions_that_ask_only_for_a_span_have_no_accuracy(corpus, chat):
    chat.answer = lambda request: "From 2 to 5 seconds."
    comparison = corpus.compare_search(["uniform", "oracle"], k=1, model=chat.spec, protocol="charades-sta")
    assert (len(chat.log) > 4, comparison["accuracy"], comparison["evidence_hit_rate"]["questions"]) == (True, None, 4)


def test_a_question_that_one_method_cannot_do_counts_for_none(corpus, tmp_path):
    (tmp_path / "mine" / "b.mp4").unlink()
    comparison = corpus.compare_search(["uniform", "similarity"], k=1)
    hits = comparison["evidence_hit_rate"]
    assert (comparison["total"], hits["questions"], hits["methods"]["uniform"]["value"]) == (4, 3, 0)
    assert [sum(run["reasons"].values()) for run in comparison["methods"].values()] == [0, 1]


@pytest.mark.parametrize(
    ("methods", "search", "words"),
    [
        (["uniform", "UNIFORM"], {}, "two or more"),
        (["uniform", "orcale"], {}, "Did you mean 'oracle'"),
        (["uniform", "oracle"], {"step": 2}, "applies to none"),
        (["uniform", "oracle"], {"stpe": 2}, "Did you mean 'step'"),
        (["uniform", "oracle"], {}, "neither evidence nor keyframes"),
    ],
)
def test_bad_comparisons(methods, search, words):
    write_videos("kairos", [{"video": {"video_id": "v", "duration": 20}, "layers": []}])
    with pytest.raises(InvalidInput, match=words):
        ask("v", {}).compare_search(methods, search=search)
