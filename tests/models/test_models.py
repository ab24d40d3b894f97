"""The three protocols, failures, keys and the pool, against a made-up server."""

import base64
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from helpers import files
from kairos_datasets import InvalidInput, ModelError
from kairos_datasets.models import Audio, Image, Model, ModelPool, Prompt
from writers import complaint, text_of, use_for_every_protocol

KINDS = ["openai", "anthropic", "gemini"]
KEY = "made-up-key-123"
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
IMAGE = Image(b"\xff\xd8jpeg")
SOUND = Audio.from_samples(np.zeros(16, np.float32), 16_000)


@pytest.fixture
def model(chat, monkeypatch):
    use_for_every_protocol(chat, monkeypatch, KEY)
    return lambda kind, **options: Model(f"{kind}:m", **options)


def test_openai_gets_pictures_sound_and_a_schema(chat, model):
    request = request_for(chat, model("openai"), ["Look", IMAGE, SOUND])
    assert request["messages"][0]["content"][1:] == [
        {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{IMAGE.base64}"}},
        {"type": "input_audio", "input_audio": {"data": SOUND.base64, "format": "wav"}},
    ]
    assert (request["max_tokens"], request["temperature"]) == (50, 0)
    assert request["response_format"]["json_schema"]["schema"] == SCHEMA


def test_anthropic_gets_pictures_and_a_schema_but_no_sound(chat, model):
    request = request_for(chat, model("anthropic"), ["Look", IMAGE])
    _, picture = request["messages"][0]["content"]
    assert picture["source"] == {"type": "base64", "media_type": "image/jpeg", "data": IMAGE.base64}
    assert request["max_tokens"] == 50
    assert request["output_config"]["format"]["schema"] == SCHEMA
    with pytest.raises(ModelError, match="no sound"):
        model("anthropic").ask(Prompt([SOUND]))


def test_gemini_gets_pictures_sound_and_a_schema(chat, model):
    request = request_for(chat, model("gemini"), ["Look", IMAGE, SOUND])
    _, *media = request["contents"][0]["parts"]
    assert [base64.urlsafe_b64decode(part["inlineData"]["data"]) for part in media] == [IMAGE.content, SOUND.content]
    assert request["generationConfig"]["maxOutputTokens"] == 50
    assert request["generationConfig"]["responseJsonSchema"] == SCHEMA


def request_for(chat, model, parts):
    """Ask, check the reply and the key, and give what the server got."""
    reply = model.ask(Prompt(parts, max_tokens=50, schema=SCHEMA))
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("A", 7, 3)
    (entry,) = chat.log
    assert KEY in str(entry["headers"])
    return entry["json"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_rate_limit_is_waited_out(chat, model, kind, monkeypatch):
    waits_s = []
    monkeypatch.setattr(time, "sleep", waits_s.append)
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "12s"}
    rate_limit = (429, {"error": {"code": 429, "details": [delay]}}, {"Retry-After": "12"})
    replies = iter([rate_limit, (503, {}), "B"])
    chat.answer = lambda request: next(replies)
    assert model(kind).ask("Which?").text == "B"
    assert (waits_s[0], len(waits_s)) == (12, 2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_rerun_pays_only_for_what_failed(chat, model, kind):
    chat.answer = lambda request: complaint("too long") if "two" in str(request) else "A"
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
            "cached_input_tokens": 0,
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
    three_in_flight = threading.Barrier(3, timeout=30)
    in_flight = []
    counts = []

    def answer(request):
        in_flight.append(request)
        three_in_flight.wait()
        counts.append(len(in_flight))
        in_flight.remove(request)
        return text_of(request)

    chat.answer = answer
    model = Model(chat.spec, concurrency=3)
    assert [reply.text for reply in model.ask_all([Prompt(text) for text in "abcdef"])] == list("abcdef")
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(model.ask, "ghijklmnopqr"))
    assert max(counts) == 3


def test_a_pool_makes_each_model_once():
    pool = ModelPool(concurrency=3)
    plain = pool.get("openai:m")
    assert plain.concurrency == 3
    assert pool.get("openai:m") is plain
    assert pool.get("openai:m", "low") is pool.get("openai:m", "LOW") is not plain
    own = Model("openai:other", effort="high")
    assert pool.get(own) is pool.get("openai:other", "high") is own
    with pytest.raises(InvalidInput, match="its own effort"):
        pool.get(own, "low")


@pytest.mark.parametrize("spec", ["gpt-5", "ollama:x", "openai:", "gemini:x@http://127.0.0.1"])
def test_bad_names(spec):
    with pytest.raises(InvalidInput, match=":MODEL"):
        Model(spec)


def test_prompts_that_always_fail_do_not_stop_a_rerun(chat):
    refused = {"choices": [{"message": {"content": None}, "finish_reason": "content_filter"}]}
    replies = {"good": "A", "bad": (400, {"error": "too long"}), "refused": (200, refused)}
    chat.answer = lambda request: replies[request["messages"][0]["content"].split()[0]]
    prompts = [Prompt(f"{kind} {n}") for n in range(21) for kind in ("good", "bad")]
    prompts += [Prompt(f"refused {n}") for n in range(21)]
    for _ in range(2):
        outcomes = list(Model(chat.spec, concurrency=1).ask_all(prompts))
        assert sum(isinstance(reply, ModelError) for reply in outcomes) == 42


def test_half_a_character_in_a_reply_does_not_stop_a_run(chat, model):
    chat.answer = lambda request: "B \ud83d"
    assert [model("openai").ask("Which?").text for _ in range(2)] == ["B ?"] * 2
    assert len(chat.log) == 1
