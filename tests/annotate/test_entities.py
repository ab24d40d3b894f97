"""Who enters the entity bank, and when two mentions are one."""

import json
import re

import numpy as np
import pytest

from describers import film_shots
from footage import film
from helpers import column, rows
from kairos_datasets import annotate_videos, open_corpus
from kairos_datasets.annotate.descriptions.parsing import Delta, parse_deltas

pytest.importorskip("scenedetect")


def entity(number, label, details, type="person"):
    return {"id": number, "label": label, "type": type, "visual_details": details, "phrase": label}


def bank():
    return [(row["label"], [seen["second"] for seen in row["appearances"]]) for row in rows("entities")]


def test_the_model_says_who_is_who_and_labels_decide_the_rest():
    shots = iter(
        [
            [entity(0, "a man", "red coat"), entity(0, "a man", "beard"), entity(0, "table", "round", "object")],
            [entity(2, "the bearded fellow", "smiling"), entity(0, "Table", "white", "object")],
            [entity(0, "man", "bald"), entity(0, "man", "red coat"), entity(3, "cat", "grey", "animal")],
        ]
    )
    asked = []

    def model(prompt):
        if "Describe this frame" not in prompt.text:
            return '{"purpose": "On."}'
        asked.append(prompt.text)
        return json.dumps({"description": "A room.", "entities": next(shots)})

    annotate_videos(film_shots("a.mp4", 1, 1, 1), model=model)
    assert bank() == [("man", [0, 2]), ("man", [0, 1]), ("table", [0, 1]), ("man", [2]), ("cat", [2])]
    assert "2. man (person): beard" in asked[1]


def test_a_model_that_only_counts_its_mentions_does_not_make_all_things_one():
    labels = iter(["door", "car", "red door"])

    def model(prompt):
        if "Describe this frame" not in prompt.text:
            return '{"purpose": "a sentence on what the change does for the viewer", "contrast": "Darker."}'
        return json.dumps({"description": "A thing.", "entities": [entity(1, next(labels), "plain", "object")]})

    annotate_videos(film_shots("a.mp4", 1, 1, 1), model=model)
    assert bank() == [("door", [0, 2]), ("car", [1])]
    assert column("shots", "transition") == [None, "Darker.", "Darker."]


def test_whoever_enters_in_mid_shot_joins_at_that_second_and_is_known_again():
    pictures = np.full((8, 90, 160, 3), 200, np.uint8)
    pictures[[2, 3, 6], 30:60, 20:40] = 0

    def model(prompt):
        text = prompt.text
        if "Identify them" in text:
            is_known = "1. woman (person)" in text
            return json.dumps({"entities": [entity(1, "lady", "black") if is_known else entity(0, "woman", "black")]})
        if "Describe this frame" in text:
            return '{"description": "An empty room.", "entities": []}'
        return "She comes in.\nENTERS: a woman" if re.search(r"to [26] s", text) else "She leaves."

    annotate_videos(film("a.mp4", np.repeat(pictures, 2, axis=0), 2), model=model)
    assert bank() == [("woman", [2, 6])]
    assert column("frames", "description")[1:5] == ["", "She comes in.", "", "She leaves."]
    video = open_corpus().video("a")
    assert (video.at(1)["entities"], video.at(2)["entities"]) == ([], ["woman"])


@pytest.mark.parametrize(
    ("seconds", "reply", "expected"),
    [
        ([3], "He enters the room.", [Delta("He enters the room.")]),
        ([3], "A door opens. **ENTERS:** a cat.", [Delta("A door opens.", "a cat")]),
        ([3], "He sits.\nEnters: none", [Delta("He sits.")]),
        ([3], "ENTERS: a cat", [Delta("Now in view: a cat.", "a cat")]),
        ([3], "3 s: NO CHANGE", [Delta("")]),
        ([3], "NO CHANGE", [Delta("")]),
        ([3], "12:30 shows on the clock.", [Delta("12:30 shows on the clock.")]),
        ([3, 5], "Sure:\n- **3 s:** He sits.\n- **5s**: No change.", [Delta("He sits."), Delta("")]),
        ([3, 5], "3 s: He sits.", None),
    ],
)
def test_deltas_as_models_write_them(seconds, reply, expected):
    assert parse_deltas(seconds, reply) == expected
