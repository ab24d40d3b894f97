import base64
import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from helpers import files
from kairos_datasets import InvalidInput, ModelError
from kairos_datasets.models import Audio, Image, Model, Prompt
from writers import use_for_every_protocol

KINDS = ["openai", "anthropic", "gemini"]
KEY = "made-up-key-123"
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def model(chat, monkeypatch):
    use_for_every_protocol(chat, monkeypatch, KEY)
    return lambda kind, **options: Model(f"{kind}:m", **options)


def test_each_protocol_gets_pictures_sound_and_a_schema(chat, model):
    image, sound = Image(b"\xff\xd8jpeg"), Audio.from_samples(np.zeros(16, np.float32), 16_000)
    for kind in KINDS:
        parts = ["Look", image] if kind == "anthropic" else ["Look", image, sound]
        assert model(kind).ask(Prompt(parts, 50, schema=SCHEMA))[:4] == ("A", 7, 3, False)
    openai, anthropic, gemini = (entry["json"] for entry in chat.log)
    assert openai["messages"][0]["content"][1:] == [
        {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{image.base64}"}},
        {"type": "input_audio", "input_audio": {"data": sound.base64, "format": "wav"}},
    ]
    assert (openai["max_tokens"], openai["temperature"], openai["response_format"]["json_schema"]["schema"]) == (
        50,
        0,
        SCHEMA,
    )
    assert anthropic["messages"][0]["content"][1]["source"] == {
        "type": "base64",
        "media_type": "image/jpeg",
        "data": image.base64,
    }
    assert (anthropic["max_tokens"], anthropic["output_config"]["format"]["schema"]) == (50, SCHEMA)
    assert base64.urlsafe_b64decode(gemini["contents"][0]["parts"][2]["inlineData"]["data"]) == sound.content
    assert (gemini["generationConfig"]["maxOutputTokens"], gemini["generationConfig"]["responseJsonSchema"]) == (
        50,
        SCHEMA,
    )
    assert all(KEY in str(entry["headers"]) for entry in chat.log)
    with pytest.raises(ModelError, match="no sound"):
        model("anthropic").ask(Prompt([sound]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_rate_limit_is_waited_out(chat, model, kind):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1.2s"}
    replies, times = (
        iter([(429, {"error": {"code": 429, "details": [delay]}}, {"Retry-After": "1.2"}), (503, {}), "B"]),
        [],
    )
    chat.answer = lambda _: times.append(time.monotonic()) or next(replies)
    assert model(kind).ask("Which?").text == "B"
    assert times[1] - times[0] >= 1.2


@pytest.mark.parametrize("kind", KINDS)
def test_a_rerun_pays_only_for_what_failed(chat, model, kind):
    chat.answer = lambda request: (
        (400, {"error": {"code": 400, "message": "too long"}}) if "two" in str(request) else "A"
    )
    prompts = [Prompt(text) for text in ("one", "two", "one")]
    assert [isinstance(reply, ModelError) for reply in model(kind).ask_all(prompts)] == [False, True, False]
    with next(Path(os.environ["KAIROS_HOME"]).rglob("replies-*")).open("ab") as file:
        file.write(b'\n["half a li')
    chat.answer = lambda _: "B"
    for calls in (1, 0):
        again = model(kind)
        assert [reply.text for reply in again.ask_all(prompts)] == ["A", "B", "A"]
        assert again.usage == {
            "calls": calls,
            "cached": 2 - calls,
            "input_tokens": 7 * calls,
            "output_tokens": 3 * calls,
        }
    assert model(kind).ask(Prompt("one", temperature=1)).text == "B"


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_key_stops_the_run_and_is_never_shown(chat, model, kind):
    model(kind).ask("Fine")
    chat.answer = lambda _: (401, {"error": {"code": 401, "message": f"{KEY} is wrong"}})
    with pytest.raises(ModelError, match="<hidden> is wrong"):
        list(model(kind, concurrency=2).ask_all([Prompt(str(n)) for n in range(500)]))
    assert len(chat.log) < 100
    assert KEY.encode() not in b"".join(files(os.environ["KAIROS_HOME"]).values())


def test_openais_key_goes_to_no_server_that_a_name_mentions(chat, model):
    Model(chat.spec).ask("Hello")
    assert KEY not in str(chat.log[0]["headers"])
    assert Model(chat.spec).name == "openai:made-up"


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("openai", {"error": {"message": "upstream"}}),
        ("openai", {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}),
        ("openai", {"choices": [{"message": {"content": "<think>A or"}, "finish_reason": "length"}]}),
        ("openai", {"choices": [{"message": {"content": "A"}, "finish_reason": "content_filter"}]}),
        ("anthropic", {"content": [], "stop_reason": "refusal"}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("gemini", {"candidates": [{"finishReason": "MAX_TOKENS"}]}),
    ],
)
def test_no_answer_is_an_error(chat, model, kind, body):
    chat.answer = lambda _: (200, body)
    with pytest.raises(ModelError):
        model(kind).ask("Which?")


def test_settings_that_a_server_refuses_are_dropped(chat):
    def answer(request):
        refused = [key for key in ("temperature", "response_format") if key in request]
        return (400, {"error": {"message": f"Unsupported parameter: {refused[0]}"}}) if refused else "A"

    chat.answer, model = answer, Model(chat.spec)
    assert [model.ask(Prompt(text, schema=SCHEMA)).text for text in "ab"] == ["A", "A"]
    assert len(chat.log) == 4


def test_concurrency_is_reached_and_not_exceeded(chat):
    active, seen = [], []

    def answer(request):
        active.append(1)
        time.sleep(0.15)
        seen.append(len(active))
        active.pop()
        return request["messages"][0]["content"]

    chat.answer = answer
    assert [r.text for r in Model(chat.spec, concurrency=3).ask_all([Prompt(c) for c in "abcdefghijkl"])] == [
        *"abcdefghijkl"
    ]
    assert max(seen) == 3


@pytest.mark.parametrize("spec", ["gpt-5", "ollama:x", "openai:", "gemini:x@http://127.0.0.1"])
def test_bad_names(spec):
    with pytest.raises(InvalidInput, match=":MODEL"):
        Model(spec)


def test_a_real_model_is_held_to_a_schema(downloaded):
    colours = {"type": "array", "items": {"enum": ["red", "grün"]}, "minItems": 3, "maxItems": 3}
    schema = {"type": "object", "properties": {"c": colours}, "required": ["c"], "additionalProperties": False}
    model = Model(f"transformers:{downloaded(SMOL)}")
    held, free = model.ask_all([Prompt("Hi", 30, schema=schema), Prompt("What is the capital of France?", 30)])
    assert (len(json.loads(held.text)["c"]), held.is_cut_short) == (3, False)
    assert "Paris" in free.text


def test_a_real_model_that_rambles_gets_four_times_the_room_and_no_more(downloaded):
    model = Model(f"transformers:{downloaded(SMOL)}", effort="high")
    with pytest.raises(ModelError, match="within 8 tokens"):
        model.ask(Prompt("Tell a long story.", 2))
    assert (model.usage["calls"], model.usage["output_tokens"]) == (2, 10)


def test_a_real_model_says_the_same_alone_in_a_batch_and_from_a_server(downloaded, monkeypatch):
    folder = downloaded(SMOL)
    prompts = [
        Prompt(text, 12)
        for text in ("What is the capital of France?", "Hi", "Name one colour of a ripe banana, briefly.")
    ]
    batched = list(Model(f"transformers:{folder}").ask_all(prompts))
    monkeypatch.setenv("KAIROS_HOME", "another")
    model = Model(f"transformers:{folder}", concurrency=1)
    assert list(map(repr, model.ask_all(prompts))) == list(map(repr, batched))
    assert "Paris" in batched[0].text
    assert "/" not in model.name
    with pytest.raises(ModelError, match="only text"):
        model.ask(Prompt([Image(b"")]))

    pytest.importorskip("fastapi")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        folder,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--dtype",
        "float32",
    ]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.3)
            served = Model(f"openai:{folder}@http://127.0.0.1:{port}/v1").ask(prompts[0])
        finally:
            server.kill()
    assert (served.text, served.input_tokens) == (batched[0].text, batched[0].input_tokens)


def test_prompts_that_always_fail_do_not_stop_a_rerun(chat):
    refused = {"choices": [{"message": {"content": None}, "finish_reason": "content_filter"}]}
    replies = {"good": "A", "bad": (400, {"error": "too long"}), "refused": (200, refused)}
    chat.answer = lambda request: replies[request["messages"][0]["content"].split()[0]]
    prompts = [Prompt(f"{kind} {n}") for n in range(25) for kind in ("good", "bad")]
    prompts += [Prompt(f"refused {n}") for n in range(25)]
    for _ in range(2):
        found = list(Model(chat.spec, concurrency=1).ask_all(prompts))
        assert sum(isinstance(reply, ModelError) for reply in found) == 50


def test_half_a_character_in_a_reply_does_not_stop_a_run(chat, model):
    chat.answer = lambda request: "B \ud83d"
    assert [model("openai").ask("Which?").text for _ in range(2)] == ["B ?"] * 2
    assert len(chat.log) == 1
