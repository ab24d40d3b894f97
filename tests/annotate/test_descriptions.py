"""Descriptions, entities and transitions, and what happens when the model cannot give them."""

from pathlib import Path

import numpy as np
import pytest

from describers import film_shots, perfect_answer, pixels_of, provenance, work_folders
from footage import film, screen_recording
from helpers import rows
from kairos_datasets import annotate_videos, open_corpus
from kairos_datasets.annotate.descriptions.bank import canonical
from kairos_datasets.sample.script import BACKGROUNDS
from servers import Ended
from writers import complaint, text_of, thinking

pytest.importorskip("scenedetect")


def outline(video):
    """All that a perfect model and the sample's script must agree on."""
    return {
        "shots": [(shot.start, shot.end, shot.first_frame, shot.last_frame) for shot in video.shots],
        "seconds": [
            (row["is_reference"], row["shot_id"], bool(row["description"]), bool(row["transition"]))
            for row in video.between()
        ],
        "entities": {
            entity.label: [(seen.second, seen.shot_id) for seen in entity.appearances] for entity in video.entities
        },
    }


def test_the_sample_comes_out_as_its_script_says(sample, chat, describer):
    # One of its shots is too short to hold a second.
    video_id = "synthetic-sports-1"
    truth = open_corpus(sample).video(video_id)
    done = annotate_videos(truth.fetch(), model=describer)
    made = open_corpus().video(video_id)
    assert (done.annotated, done.failed) == ([video_id], {})
    assert outline(made) == outline(truth)
    assert made.at(0)["speech"] is None
    assert set(done.left_null) == {"speech", "ambient"}
    assert done.usage["calls"] == len(chat.log) < truth.duration
    assert open_corpus().validate().ok
    assert work_folders() == []
    assert {entry.layer: entry.made_by for entry in made.info.layers}["frames"] == "openai:made-up"
    assert provenance(video_id, "frames")["prompt_version"] == 2
    assert annotate_videos(truth.fetch(), model=describer).unchanged == 1


def test_a_reference_is_told_of_at_least_the_last_twenty_shots(chat, describer):
    annotate_videos(film_shots("a.mp4", *[1] * 27), model=describer)
    texts = [text_of(entry["json"]) for entry in chat.log]
    assert [text.count("- Mean") for text in texts if '"entities"' in text] == [*range(25), 20, 21]


def test_a_long_shot_is_described_in_full_again(describer):
    annotate_videos(film("a.mp4", [np.full((32, 32, 3), 100, np.uint8)] * 303, 1), model=describer)
    assert [row["second"] for row in rows("frames") if row["is_reference"]] == [0, 301]


def test_a_still_screen_needs_few_calls_and_misses_no_change(chat):
    changes = screen_recording("screen.mp4", 45)
    chat.answer = lambda request: "It changes." if "NO CHANGE" in text_of(request) else "A slide."
    done = annotate_videos("screen.mp4", model=chat.spec)
    assert {row["second"] for row in rows("frames") if row["description"]} == changes
    assert done.notes["unchanged seconds that needed no call"] == 45 - len(changes) > 30


@pytest.mark.parametrize(
    "labels",
    [("The Red  Car.", "a red car", '"RED CAR"'), ("一只黑猫", "黑猫。", "那只 黑猫"), ("an apple", "Apple!")],
)
def test_mentions_that_join(labels):
    assert len(set(map(canonical, labels))) == 1
    assert len(set(map(canonical, ["theatre", "atre", "C++", "C", "A", "red cars", "一", *labels]))) == 8


def test_malformed_replies_are_retried_then_replaced_and_counted(chat):
    chat.answer = lambda request: '{"description": "cut sho' if "JSON" in text_of(request) else "Plain words."
    done = annotate_videos(film_shots("a.mp4", 2, 2), model=chat.spec)
    assert done.notes == {
        "malformed replies that were asked for again": 3,
        "references that fell back to a plain caption": 2,
        "transitions that fell back to plain text": 1,
        "unchanged seconds that needed no call": 2,
    }
    assert [row["description"] for row in rows("frames")] == ["Plain words.", ""] * 2


def test_an_echoed_request_is_not_stored(chat):
    def answer(request):
        text = text_of(request)
        if "NO CHANGE" in text:
            return text[text.index("What has changed") :]
        return "It moves." if "differs" in text else perfect_answer(request)

    chat.answer = answer
    done = annotate_videos(film_shots("a.mp4", 2), model=chat.spec, skip_unchanged=False)
    assert rows("frames")[1]["description"] == "It moves."
    assert done.notes["deltas that fell back to a plain question"] == 1


def test_a_model_that_thinks_describes_as_one_that_does_not(chat, describer, elsewhere):
    options = {"skip_unchanged": False, "classify": True}
    with elsewhere():
        annotate_videos(film_shots("a.mp4", 2, 2), model=describer, corpus="plain", **options)
    chat.log.clear()
    chat.answer = thinking(perfect_answer, 3000, "Based on the frames, the")
    done = annotate_videos("a.mp4", model=describer, **options)
    assert (rows("frames"), rows("shots")) == (rows("frames", "plain"), rows("shots", "plain"))
    assert open_corpus().video("a").info.scenario == open_corpus("plain").video("a").info.scenario
    assert done.usage["calls"] == len(chat.log) == 9
    assert provenance("a", "frames")["largest_max_tokens"] == 5120


def test_provenance_has_the_settings_really_used_also_after_resuming(chat, describer, kairos):
    def answer(request):
        if "What kind" in text_of(request):
            return complaint("no")
        return complaint("No temperature") if "temperature" in request else perfect_answer(request)

    chat.answer = answer
    command = ["annotate", film_shots("a.mp4", 2), "--model", describer, "--effort", "low", "--json"]
    kairos(*command, "--classify", code=1)
    assert kairos(*command)["usage"]["calls"] == 0
    used = provenance("a", "frames")
    assert (used["temperature"], used["effort"], used["max_tokens"]) == (None, "low", 1024)


def brightening(seconds):
    """One shot, whose second n has the grey level 40 + 25 n."""
    levels = [40 + 5 * step for step in range(5 * seconds)]
    return film("a.mp4", (np.full((36, 64, 3), level, np.uint8) for level in levels), 5)


def second_shown(picture):
    return round((picture.mean() - 40) / 25)


NO_ANSWERS = {
    "cut short": Ended("It moves. Based on the frames, the", "cut"),
    "refused": complaint("The response was filtered", code="content_filter"),
    "empty": "",
}


@pytest.mark.parametrize("kind", NO_ANSWERS)
def test_a_second_without_an_answer_stays_null_and_is_counted(chat, kind):
    def answer(request):
        shown = [second_shown(picture) for picture in pixels_of(request)]
        if shown[-1] in (0, 3):
            return NO_ANSWERS[kind]
        return f"From {shown[-2]} to {shown[-1]}." if shown[1:] else '{"description": "Grey.", "entities": []}'

    chat.answer = answer
    done = annotate_videos(brightening(5), model=chat.spec)
    seconds = open_corpus().video("a").between()
    assert [row["description"] for row in seconds] == [None, "Grey.", "From 1 to 2.", None, "From 2 to 4."]
    assert [row["is_reference"] for row in seconds] == [None, True, False, None, False]
    assert done.notes == provenance("a", "frames")["notes"] == {f"replies that were {kind}": 4, "seconds left null": 2}
    assert open_corpus().validate().ok


def test_a_refusal_to_recite_falls_back_to_a_caption_without_quotes(chat):
    chat.answer = lambda request: "A page." if "without quoting" in text_of(request) else Ended("It was", "refused")
    done = annotate_videos(film_shots("a.mp4", 1, 1), model=chat.spec)
    assert [row["description"] for row in rows("frames")] == ["A page."] * 2
    assert [shot["transition"] for shot in rows("shots")] == [None] * 2
    assert done.notes == {
        "replies that were refused": 4,
        "references that fell back to one sentence": 2,
        "transitions left null": 1,
    }


def test_a_shot_without_a_reference_lends_the_next_transition_no_other_shots_text(chat):
    lost = np.array(list(BACKGROUNDS.values())[2])

    def answer(request):
        pictures = pixels_of(request)
        is_lost = len(pictures) == 1 and np.abs(pictures[0][0, 0] - lost).max() < 8
        return Ended("", "refused") if is_lost else perfect_answer(request)

    chat.answer = answer
    annotate_videos(film_shots("a.mp4", 1, 2, 1), model=chat.spec)
    assert [row["second"] for row in rows("frames")] == [0, 3]
    assert not any("ends this shot" in text_of(entry["json"]) for entry in chat.log)
    assert open_corpus().validate().ok


def film_with_a_hum(name, silence_s=0):
    hum = 0.1 * np.sin(np.arange(5 * 16_000, dtype=np.float32) / 9)
    sound = np.concatenate([np.zeros((silence_s + 1) * 16_000, np.float32), hum])
    return film(name, [np.zeros((32, 32, 3), np.uint8)] * (silence_s + 6), 1, sound)


@pytest.mark.parametrize(
    ("kind", "cause"), [("cut short", "did not end within"), ("refused", "refused to answer"), ("empty", "was empty")]
)
def test_a_model_that_gives_no_usable_answer_fails_the_video_and_says_why(chat, kairos, kind, cause):
    chat.answer = lambda request: NO_ANSWERS[kind]
    done = kairos("annotate", film_shots("a.mp4", 2, 1), "--model", chat.spec, "--json", code=1)
    assert "no description, as the model gave no usable answer" in done["failed"]["a"]
    assert cause in done["failed"]["a"]
    assert (done["annotated"], done["usage"]["calls"]) == ([], len(chat.log))
    assert not Path("kairos").exists()
    chat.answer = perfect_answer
    assert annotate_videos("a.mp4", model=chat.spec).layers == {"shots": 1, "frames": 1, "entities": 1}


def test_silence_does_not_hide_that_a_model_said_nothing_of_the_sound(chat):
    chat.answer = lambda request: ""
    done = annotate_videos(film_with_a_hum("a.mp4", silence_s=30), ambient_model=chat.spec)
    assert "no summary of its sound" in done.failed["a"]
    chat.answer = perfect_answer
    annotate_videos("a.mp4", ambient_model=chat.spec)
    assert [row["text"] for row in rows("audio")] == ["Silence.", "A hum."]


def test_a_failure_to_classify_keeps_new_descriptions_and_otherwise_fails(chat):
    chat.answer = lambda request: "Hard to say." if "What kind" in text_of(request) else perfect_answer(request)
    done = annotate_videos(film_shots("a.mp4", 1), model=chat.spec, classify=True)
    assert (done.annotated, done.notes["videos that the model did not classify"]) == (["a"], 1)
    assert "could not be read" in open_corpus().annotate(model=chat.spec, classify=True).failed["a"]
