"""Made-up models that write and answer questions."""

import hashlib
import itertools
import json
import random
import re

import pytest

from servers import Ended

SYLLABLES = [("ba", "do", "ki", "mu", "ze"), ("l", "rn", "sko", "thra"), ("a", "or", "ix")]
WORDS = ["".join(syllables) for syllables in itertools.product(*SYLLABLES)]


def text_of(request):
    content = request["messages"][0]["content"]
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def pictures_of(request):
    content = request["messages"][0]["content"]
    if isinstance(content, str):
        return []
    return [part["image_url"]["url"] for part in content if "image_url" in part]


def limit_of(request):
    """The most tokens that a request allows, in any of the three protocols."""
    config = request.get("generationConfig", {})
    return request.get("max_tokens") or request.get("max_completion_tokens") or config["maxOutputTokens"]


def thinking(answer, tokens, thought="Maybe the answer is B"):
    """A model that thinks for so many tokens before it gives ``answer``. Its chat template has opened the thoughts."""

    def think(request):
        if limit_of(request) <= tokens:
            return Ended(thought, "cut")
        return f"{thought}</think>\n\n{answer(request)}"

    return think


def complaint(message, **more):
    return 400, {"error": {"code": 400, "message": message, **more}}


def use_for_every_protocol(chat, monkeypatch, key="made-up-key"):
    pytest.importorskip("anthropic")
    pytest.importorskip("google.genai")
    urls = {"OPENAI": f"{chat.url}/v1", "ANTHROPIC": chat.url, "GOOGLE_GEMINI": chat.url}
    for name, url in urls.items():
        monkeypatch.setenv(f"{name}_BASE_URL", url)
        monkeypatch.setenv(f"{name.removeprefix('GOOGLE_')}_API_KEY", key)


def rng_for(request):
    """Random numbers that are the same whenever the request is."""
    return random.Random(hashlib.sha256(json.dumps(request).encode()).digest())


def draft(request, answer_words=(2, 6), **changes):
    """A sound question in nonsense words."""
    rng = rng_for(request)

    def phrase(low, high):
        return " ".join(rng.sample(WORDS, rng.randint(low, high)))

    reply = {
        "question": f"What follows {phrase(4, 4)}?",
        "answer": phrase(*answer_words) + ".",
        "distractors": [phrase(2, 6) for _ in range(6)],
        "reasoning": "It is shown.",
    }
    return json.dumps(reply | changes)


def options_of(request):
    """The options in a prompt, by their letters."""
    return dict(re.findall(r"^([A-Z])\. (.*)$", text_of(request), re.MULTILINE))
