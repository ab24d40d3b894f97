"""What annotating asks for, and what it can leave out."""

import re
import threading

import numpy as np
import pytest

from describers import film_shots, perfect_answer, pixels_of, work_folders
from footage import film, screen_recording
from helpers import column, write
from kairos_datasets import annotate_videos, read_frames
from kairos_datasets.annotate.stand_ins import StandInModel
from kairos_datasets.models import Image, Model, Prompt
from writers import complaint, text_of, use_for_every_protocol

pytest.importorskip("scenedetect")


def moving_picture(seconds, name="a.mp4"):
    """One shot, all of which moves every second."""
    scene = np.kron(np.random.default_rng(0).integers(0, 255, (9, 200, 3), np.uint8), np.ones((16, 16, 1), np.uint8))
    return film(name, (scene[:, 4 * step : 4 * step + 256].copy() for step in range(5 * seconds)), 5)


def described_seconds():
    return [second for second, text in enumerate(column("frames", "description")) if text]


@pytest.mark.parametrize("noise", [3, 12])
def test_noise_and_flicker_are_no_change_but_a_small_moving_thing_is(real, noise):
    rng = np.random.default_rng(0)
    (room,) = read_frames(real / "fixed_camera" / "room.mp4", times=[0]).data

    def picture(second):
        scene = room.astype(float)
        left = 100 + 12 * min(max(second - 5, 0), 2)
        scene[300:308, left : left + 8] = 255
        return np.clip(scene + rng.normal(0, noise, scene.shape) + rng.uniform(-5, 5), 0, 255).astype(np.uint8)

    annotate_videos(film("a.mp4", map(picture, range(12)), 1), model=StandInModel())
    assert described_seconds() == [0, 6, 7]


def test_a_small_change_is_shown_in_close_up_after_a_cached_frame():
    screen_recording("a.mp4", 40)
    prompts = []
    model = StandInModel()
    usage = annotate_videos("a.mp4", model=lambda prompt: prompts.append(prompt) or model(prompt), concurrency=1).usage
    deltas = [prompt for prompt in prompts if "only the part" in prompt.text]
    assert len(deltas) == len(described_seconds()) - 1 > 5
    assert len({prompt.media[0] for prompt in deltas}) == 1
    # The first change is a typed word or a pointer, on the right of the first two close-ups.
    sheet = deltas[0].media[1].pixels[22:].astype(int)
    before, after = np.split(sheet, 2, axis=int(sheet.shape[1] > sheet.shape[0]))
    assert np.abs(before - after).max() > 60
    assert usage["cached_input_tokens"] > 0.6 * usage["input_tokens"]


def test_several_seconds_in_a_call_each_get_their_own_delta():
    def model(prompt):
        seconds = re.findall(r'"(\d+) s:"', prompt.text)
        if "9" in seconds:
            return "I saw a lot."
        if single := re.search(r"to (\d+) s\?", prompt.text):
            return f"At {single[1]}."
        assert not seconds or len(prompt.media) == len(seconds) + 1
        return "\n".join(f"{second} s: At {second}." for second in seconds) or '{"description": "A", "entities": []}'

    done = annotate_videos(moving_picture(12), model=model, seconds_per_call=4)
    assert column("frames", "description") == ["A", *(f"At {second}." for second in range(1, 12))]
    assert done.notes["seconds that had to be asked about singly"] == 3
    assert done.usage["calls"] == 1 + 2 + 2 + 3


def test_one_long_shot_fills_the_server_and_resumes_at_another_concurrency(chat):
    all_in_flight = threading.Barrier(4, timeout=20)

    def answer(request):
        text = text_of(request)
        if re.search(r"from (0|16|32|48) s", text):
            all_in_flight.wait()
        return complaint("no") if "to 64 s" in text else perfect_answer(request)

    chat.answer = answer
    assert annotate_videos(moving_picture(65), model=chat.spec, concurrency=8).failed
    chat.answer = perfect_answer
    usage = annotate_videos("a.mp4", model=chat.spec, concurrency=1).usage
    assert (usage["calls"], usage["cached"]) == (1, 64)


def test_a_dry_run_makes_the_same_requests():
    options = {"model": StandInModel(), "long_side": 128}
    estimate = annotate_videos(moving_picture(12), film_shots("b.mp4", 2, 3), dry_run=True, **options)
    usage = annotate_videos("a.mp4", "b.mp4", **options).usage
    assert estimate["calls"] == usage["calls"]
    assert estimate["input_tokens"] == pytest.approx(usage["input_tokens"], rel=0.02)


def test_a_dry_run_downloads_nothing(world):
    estimate = annotate_videos("https://youtu.be/abcdefghijk", model="openai:any", long_side=64, dry_run=True)
    assert (estimate["hours_read"], estimate["unknown_duration"]) == (0, 1)
    assert estimate["calls"] > 17 * 60


def test_each_sentence_is_given_once_and_a_transition_sees_its_two_frames(chat, describer):
    levels = [20 + 3 * step for step in range(13)] + [220 - 3 * step for step in range(12)]
    film("a.mp4", [np.full((36, 64, 3), level, np.uint8) for level in levels], 5)
    write("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello there\n")
    annotate_videos("a.mp4", subtitles=["a.srt"], model=describer)
    requests = [entry["json"] for entry in chat.log]
    assert sum("Hello there" in text_of(request) for request in requests) == 1
    (transition,) = [request for request in requests if "change of shot" in text_of(request)]
    assert [picture.mean() for picture in pixels_of(transition)] == pytest.approx([56, 220], abs=2)


def test_work_of_an_earlier_release_is_begun_again_with_a_message(chat, describer):
    chat.answer = lambda request: complaint("no")
    annotate_videos(film_shots("a.mp4", 1), model=describer)
    (folder,) = work_folders()
    folder.rename(folder.with_name("annotating-0123456789abcdef"))
    chat.answer = perfect_answer
    with pytest.warns(UserWarning, match="earlier release left a half annotated"):
        assert annotate_videos("a.mp4", model=describer).annotated == ["a"]
    assert work_folders() == []


@pytest.mark.parametrize(
    ("backend", "reply", "input_tokens"),
    [
        (
            "anthropic",
            {"usage": {"input_tokens": 2, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 1}},
            8,
        ),
        ("openai", {"usage": {"prompt_tokens": 7, "prompt_tokens_details": {"cached_tokens": 5}}}, 7),
        ("gemini", {"usageMetadata": {"promptTokenCount": 7, "cachedContentTokenCount": 5}}, 7),
    ],
)
def test_each_providers_cache_is_used_and_counted(chat, monkeypatch, backend, reply, input_tokens):
    use_for_every_protocol(chat, monkeypatch)
    answers = {
        "content": [{"type": "text", "text": "A"}],
        "stop_reason": "end_turn",
        "choices": [{"message": {"content": "A"}, "finish_reason": "stop"}],
        "candidates": [{"content": {"parts": [{"text": "A"}]}, "finishReason": "STOP"}],
    }
    reply.get("usage", {})["output_tokens"] = 1
    chat.answer = lambda request: (200, answers | reply)
    model = Model(f"{backend}:any")
    model.ask(Prompt(["Fixed.", Image(b"jpeg"), "New."], shared_prefixes=[2]))
    assert (model.usage["input_tokens"], model.usage["cached_input_tokens"]) == (input_tokens, 5)
    if backend == "anthropic":
        content = chat.log[0]["json"]["messages"][0]["content"]
        assert ["cache_control" in block for block in content] == [False, True, False]


def test_openai_is_told_what_to_cache_unless_the_model_refuses(chat, monkeypatch):
    use_for_every_protocol(chat, monkeypatch)
    monkeypatch.setattr("kairos_datasets.models.backends.openai._OWN_HOST", ".127.0.0.1")
    chat.answer = lambda request: complaint("prompt_cache_options") if "prompt_cache_options" in request else "A"
    Model("openai:any").ask(Prompt(["Fixed.", "New."], shared_prefixes=[1]))
    marked, plain = (entry["json"]["messages"][0]["content"] for entry in chat.log)
    assert ["prompt_cache_breakpoint" in part for part in marked] == [True, False]
    assert plain == "Fixed.\nNew."
