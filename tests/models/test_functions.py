"""A Python function as a model."""

import functools

import pytest

from describers import film_shots
from helpers import column, in_home
from kairos_datasets import ModelError, annotate_videos, open_corpus
from kairos_datasets.models import Model


def answer_with(letter, prompt):
    return letter


def test_functions_are_evaluated_and_probed_and_never_share_replies(sample):
    corpus = open_corpus(sample).select(domain="sports")
    answers = [row["answer_index"] for row in corpus.rows("qa")]
    for index, letter in enumerate("AB"):
        result = corpus.evaluate(functools.partial(answer_with, letter), frames=0)
        assert result["model"] == "python:answer_with"
        assert result["accuracy"] == pytest.approx(answers.count(index) / len(answers))
    assert answers.count(0) != answers.count(1)
    assert in_home("replies-*") == []
    found = corpus.leakage([lambda prompt: "A", lambda prompt: "I cannot tell."])
    first, second = found["solvers"].values()
    assert (first["unparsed"], second["unparsed"]) == (0, 1)


def test_a_named_function_is_asked_once_unless_its_name_or_code_changes():
    asked = []

    def first(prompt):
        asked.append(prompt.text)
        return "one"

    def second(prompt):
        return "two"

    assert [Model(first, name=name).ask("?").text for name in ("v1", "v1", "v2")] == ["one"] * 3
    assert asked == ["?", "?"]
    assert Model(second, name="v1").ask("?").text == "two"


def test_a_functions_own_errors_come_through():
    with pytest.raises(ZeroDivisionError):
        Model(lambda prompt: 1 / 0).ask("?")
    with pytest.raises(ModelError, match="must return a text"):
        Model(lambda prompt: 1).ask("?")


def test_a_function_annotates_and_another_makes_the_layer_again(kairos):
    pytest.importorskip("scenedetect")

    def measure(prompt):
        return f"{prompt.media[-1].pixels.shape}"

    def other(prompt):
        return "Something else."

    annotate_videos(film_shots("a.mp4", 1, 1), model=measure)
    assert column("frames", "description") == ["(36, 64, 3)"] * 2
    corpus = open_corpus()
    assert corpus.annotate(model=other).unchanged == 1
    assert "Add --redo frames" in kairos("annotate", "--redo", "shots", code=1)
    assert "needs a --model" in kairos("annotate", "--redo", "frames", code=1)
    with pytest.warns(UserWarning, match="2 rows of frames"):
        done = corpus.annotate(model=other, redo="frames")
    assert done.layers == {"frames": 1, "entities": 1}
    assert column("frames", "description") == ["Something else."] * 2
    assert column("shots", "transition") == [None, "Something else."]
    assert [entry.made_by for entry in corpus.video("a").info.layers][1:] == ["python:other"] * 2
    # A model that fails costs nothing that is stored.
    assert corpus.annotate(model=lambda prompt: "", redo=["shots", "frames"]).failed
    assert column("frames", "description") == ["Something else."] * 2
