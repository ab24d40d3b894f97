"""What counts as an answer, the room that a reply gets, and the settings that are really used."""

import json
import os
import pickle
from pathlib import Path

import pytest

from kairos_datasets import InvalidInput, ModelError
from kairos_datasets.models import Image, Model, NoAnswer, Prompt
from servers import Ended
from writers import complaint, limit_of, thinking, use_for_every_protocol

KINDS = ["openai", "anthropic", "gemini"]
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}


@pytest.fixture(autouse=True)
def _servers(chat, monkeypatch):
    use_for_every_protocol(chat, monkeypatch)


def requests(chat):
    return [entry["json"] for entry in chat.log]


def limits(chat):
    return list(map(limit_of, requests(chat)))


def choice(content, finish_reason, **more):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}], **more}


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_reply_is_asked_for_again_and_later_prompts_start_with_room(chat, kind):
    chat.answer = thinking(lambda request: "Answer: C", 3000)
    model = Model(f"{kind}:m")
    assert [model.ask(Prompt(text, 256)).text for text in "ab"] == ["Answer: C"] * 2
    assert limits(chat) == [256, 4352, 4352]
    assert model.usage == {"calls": 3, "cached": 0, "input_tokens": 21, "cached_input_tokens": 0, "output_tokens": 9}
    assert Model(f"{kind}:m").recall(Prompt("a", 256)).text == "Answer: C"


@pytest.mark.parametrize("kind", KINDS)
def test_room_has_a_bound_and_a_cut_reply_is_not_kept(chat, kind):
    chat.answer = lambda request: Ended("Answer: B. Or rather", "cut")
    with pytest.raises(NoAnswer, match="within 16,484 tokens"):
        Model(f"{kind}:m").ask(Prompt("Which?", 100))
    assert limits(chat) == [100, 4196, 16_484]
    assert Model(f"{kind}:m").recall(Prompt("Which?", 100)) is None


@pytest.mark.parametrize(
    ("text", "expected_limits"),
    [
        ("A dog plays. " + "It wags its tail and looks at the woman. " * 12 + "It wa", [100]),
        ("!" * 500, [100]),
        ("".join(f"Second {second}: no change. " for second in range(50)), [100, 4196, 16_484]),
    ],
)
def test_a_reply_that_loops_gets_no_more_room(chat, text, expected_limits):
    chat.answer = lambda request: Ended(text, "cut")
    with pytest.raises(NoAnswer):
        Model(chat.spec).ask(Prompt("Describe it.", 100))
    assert limits(chat) == expected_limits


def test_room_shrinks_to_what_the_server_can_give(chat):
    too_large = complaint("'max_tokens' or 'max_completion_tokens' is too large")
    think = thinking(lambda request: "C", 1000)
    chat.answer = lambda request: too_large if limit_of(request) > 1500 else think(request)
    model = Model(chat.spec)
    assert model.ask(Prompt("a", 100)).settings["max_tokens"] == 1049
    assert "max_tokens" in requests(chat)[-1]
    think = thinking(lambda request: "C", 2000)
    with pytest.raises(NoAnswer, match="within 1,049 tokens"):
        model.ask(Prompt("b", 100))


@pytest.mark.parametrize(
    ("kind", "cut"),
    [
        ("openai", complaint("Could not finish the message because max_tokens or model output limit was reached.")),
        ("openai", choice("Maybe B", "model_length")),
        ("openai", choice("Maybe B", "stop", usage={"prompt_tokens": 1, "completion_tokens": 50})),
        ("anthropic", (200, {"content": [], "stop_reason": "model_context_window_exceeded"})),
    ],
)
def test_other_ways_of_running_out(chat, kind, cut):
    chat.answer = lambda request: cut if limit_of(request) == 50 else "C"
    assert Model(f"{kind}:m").ask(Prompt("Which?", 50)).text == "C"


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        *((kind, reply) for kind in KINDS for reply in (Ended("It was the best", "refused"), " \n")),
        ("openai", "<think>B, surely"),
        ("openai", "B, surely</think>"),
        ("openai", "I\N{RIGHT SINGLE QUOTATION MARK}m sorry, but I can't assist with that."),
        ("openai", choice("B", "tool_calls")),
        ("openai", complaint("The response was filtered", code="content_filter")),
        ("openai", complaint("Your image may not be allowed", code="content_policy_violation")),
        ("openai", (403, {"error": {"message": "m requires moderation, and your input was flagged"}})),
        ("anthropic", complaint("Output blocked by content filtering policy")),
    ],
)
def test_what_is_no_answer_fails_only_its_own_prompt(chat, kind, reply):
    chat.answer = lambda request: reply
    model = Model(f"{kind}:m")
    assert all(isinstance(each, NoAnswer) for each in model.ask_all([Prompt(str(n)) for n in range(21)]))
    assert model.usage["calls"] == 21


def test_a_reply_that_the_server_broke_off_is_a_failure_to_retry(chat):
    chat.answer = lambda request: choice("Maybe B", "abort")
    with pytest.raises(ModelError, match="broke off") as raised:
        Model(chat.spec).ask("Which?")
    assert not isinstance(raised.value, NoAnswer)


@pytest.mark.parametrize(
    "content",
    [
        "<think>A</think>\n\nC",
        "[THINK]A[/THINK]C",
        "◁think▷A◁/think▷C",
        "<|channel|>analysis<|message|>A<|end|><|start|>assistant<|channel|>final<|message|>C",
        [{"type": "thinking", "thinking": [{"type": "text", "text": "A"}]}, {"type": "text", "text": "C"}],
    ],
)
def test_thoughts_are_no_part_of_an_answer(chat, content):
    chat.answer = lambda request: choice(content, "stop")
    assert Model(chat.spec).ask("Which?").text == "C"


@pytest.mark.parametrize(
    "text", ["I can't help with names, but it is a man in red.", "I cannot see the video. B", "A slide says <think>."]
)
def test_answers_that_only_look_like_none(chat, text):
    chat.answer = lambda request: text
    assert Model(chat.spec).ask("Which?").text == text


def test_replies_of_the_first_release_are_found_unless_cut(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    lines = [
        ["55aabf6f09f277c73648d2e09bd0445ce381f2aaf38a408d7e43220bd1a66cdf", "Hm</think>B", 7, 3, False],
        ["7a157dadd25a7fce651b596897a505847ee48678ab7bd97b68fb4a53584e590a", "Maybe B", 7, 1024, True],
    ]
    file = Path(os.environ["KAIROS_HOME"], "replies", "replies-a871c861944d7b41.jsonl")
    file.parent.mkdir()
    file.write_text("\n".join(map(json.dumps, lines)))
    model = Model("openai:gpt-5")
    assert (model.recall(Prompt("whole")).text, model.recall(Prompt("cut"))) == ("B", None)
    assert model.settings()["temperature"] == "unknown"


def test_a_server_that_needs_the_newer_name_for_the_limit_gets_it(chat):
    refusal = complaint("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    chat.answer = lambda request: refusal if "max_tokens" in request else "A"
    model = Model(chat.spec)
    assert [model.ask(Prompt(text, 50)).text for text in "ab"] == ["A", "A"]
    assert [request.get("max_completion_tokens") for request in requests(chat)] == [None, 50, 50]


@pytest.mark.parametrize("message", ["temperature is not supported", "Request contains an invalid argument."])
def test_gemini_goes_on_without_a_temperature_that_it_refuses(chat, message):
    chat.answer = lambda request: complaint(message) if "temperature" in request["generationConfig"] else "A"
    model = Model("gemini:m")
    assert [model.ask(text).text for text in "ab"] == ["A", "A"]
    assert (len(chat.log), model.settings()["temperature"]) == (3, None)


@pytest.mark.parametrize(
    ("name", "sent"), [("gemini-2.5-pro", 0.2), ("gemini-3.1-pro", None), ("gemini-flash-latest", None)]
)
def test_gemini_3_gets_no_low_temperature(chat, name, sent):
    reply = Model(f"gemini:{name}").ask(Prompt("a", temperature=0.2))
    assert requests(chat)[0]["generationConfig"].get("temperature") == reply.settings.get("temperature") == sent


def test_a_complaint_about_one_prompt_costs_the_others_no_setting(chat):
    chat.answer = lambda request: complaint(f"Cannot read {request}") if "bad" in str(request) else "A"
    model = Model(chat.spec)
    with pytest.raises(ModelError, match="Cannot read"):
        model.ask(Prompt("bad", schema=SCHEMA))
    used = model.ask(Prompt("good", schema=SCHEMA)).settings
    assert used == {"temperature": 0, "effort": None, "schema": True, "max_tokens": 1024}


def test_a_complaint_in_another_form_than_openais_is_read_too(chat):
    chat.answer = lambda request: (422, {"detail": "Unexpected fields: {'seed'}"}) if "seed" in request else "A"
    assert Model(chat.spec).ask(Prompt("a", temperature=1)).text == "A"


def test_a_dropped_schema_is_recorded(chat):
    chat.answer = lambda request: complaint("output_config.format: unsupported") if "output_config" in request else "A"
    model = Model("anthropic:m")
    model.ask(Prompt("a", schema=SCHEMA))
    assert model.settings()["schema_dropped"]


def test_the_effort_reaches_each_protocol_and_has_its_own_replies(chat):
    for kind in KINDS:
        model = pickle.loads(pickle.dumps(Model(f"{kind}:m", effort="high")))
        assert model.ask(Prompt("a", 100)).settings["effort"] == "high"
        assert Model(f"{kind}:m").recall(Prompt("a", 100)) is None
    openai, anthropic, gemini = requests(chat)
    assert (openai["reasoning_effort"], openai["chat_template_kwargs"]) == ("high", {"enable_thinking": True})
    assert (anthropic["thinking"], anthropic["output_config"]) == ({"type": "adaptive"}, {"effort": "high"})
    assert list(gemini["generationConfig"]["thinkingConfig"].values()) == ["HIGH"]
    assert limits(chat) == [16_484] * 3
    with pytest.raises(InvalidInput, match="Did you mean 'high'"):
        Model(chat.spec, effort="hihg")


@pytest.mark.parametrize(
    ("kind", "effort", "refused", "message", "sent", "used"),
    [
        ("openai", "none", '"none"', "'reasoning_effort' does not support 'none'", '"minimal"', "minimal"),
        ("openai", "low", "chat_template_kwargs", "Unrecognized: chat_template_kwargs", '"low"', "low"),
        ("openai", "low", "reasoning_effort", "Unrecognized: reasoning_effort", '"temperature"', None),
        ("anthropic", "low", "adaptive", "adaptive thinking is not supported", '"budget_tokens": 2048', "low"),
        ("gemini", "low", '"LOW"', "Thinking level is not supported", 'udget": 2048', "low"),
        ("gemini", "none", "udget", "Budget 0 is invalid", '"MINIMAL"', "minimal"),
    ],
)
def test_the_nearest_effort_that_a_model_takes_is_used_and_recorded(chat, kind, effort, refused, message, sent, used):
    chat.answer = lambda request: complaint(message) if refused in json.dumps(request) else "A"
    model = Model(f"{kind}:m", effort=effort)
    model.ask("a")
    assert sent in json.dumps(requests(chat)[-1])
    assert model.settings()["effort"] == used


def ollama(request):
    """With a context of 20 words. It drops the rest of a prompt unless its own protocol forbids that."""
    if not request["messages"]:
        return 200, {"done": True, "done_reason": "load"}
    words = len(str(request["messages"][0]["content"]).split())
    if "options" not in request:
        usage = {"prompt_tokens": min(words, 20), "completion_tokens": 1}
        return choice("From part of it", "stop", system_fingerprint="fp_ollama", usage=usage)
    if words > 20 and request.get("truncate") is False:
        return 400, {"error": "the prompt is longer than the context length currently available to the model"}
    return 200, {"message": {"content": "From all of it"}, "done": True, "done_reason": "stop", "eval_count": 4}


def test_ollama_never_answers_from_part_of_a_prompt(chat):
    chat.answer = ollama
    model = Model(chat.spec, effort="none")
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
        model.ask("word " * 21)
    assert model.ask(Prompt([Image(b"jpeg"), "Look"], 50, schema=SCHEMA)).text == "From all of it"
    assert chat.log[-1]["path"] == "/api/chat"
    assert chat.log[-1]["json"] == {
        "model": "made-up",
        "messages": [{"role": "user", "content": "Look", "images": ["anBlZw=="]}],
        "options": {"temperature": 0, "num_predict": 50},
        "format": SCHEMA,
        **dict.fromkeys(("stream", "truncate", "shift", "think"), False),
    }


def test_ollama_behind_a_gateway_is_checked_by_its_count_of_tokens(chat):
    chat.answer = lambda request: (404, {}) if chat.log[-1]["path"] == "/api/chat" else ollama(request)
    model = Model(chat.spec)
    assert model.ask("Short").input_tokens == 1
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
        model.ask("word " * 50)
