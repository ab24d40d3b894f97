"""Made-up models that write and answer questions."""

import hashlib
import json
import random
import re

import pytest

from servers import Ended

WORDS = [
    a + b + c for a in ("ba", "do", "ki", "mu", "ze") for b in ("l", "rn", "sko", "thra") for c in ("a", "or", "ix")
]


def text_of(request):
    content = request["messages"][0]["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def pictures_of(request):
    content = request["messages"][0]["content"]
    return [] if isinstance(content, str) else [part["image_url"]["url"] for part in content if "image_url" in part]


def limit_of(request):
    """In any of the three protocols."""
    config = request.get("generationConfig", {})
    return request.get("max_tokens") or request.get("max_completion_tokens") or config["maxOutputTokens"]


def thinking(answer, tokens, thought="Maybe the answer is B"):
    """A model that thinks for so many tokens before it gives ``answer``. Its chat template has opened the thoughts."""

    def think(request):
        return f"{thought}</think>\n\n{answer(request)}" if limit_of(request) > tokens else Ended(thought, "cut")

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
    return dict(re.findall(r"^([A-Z])\. (.*)$", text_of(request), re.MULTILINE))
