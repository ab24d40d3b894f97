"""A small real model, in this process and behind a real server."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from kairos_datasets import ModelError
from kairos_datasets.models import Image, Model, Prompt

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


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


def test_a_real_model_that_loops_is_stopped_early(downloaded):
    model = Model(f"transformers:{downloaded(SMOL)}")
    endless = {"type": "array", "items": {"enum": ["internationalization"]}, "minItems": 500}
    with pytest.raises(ModelError, match="kept repeating"):
        model.ask(Prompt("Hi", 1000, schema=endless))
    assert model.usage["output_tokens"] < 200


@contextlib.contextmanager
def transformers_server(folder):
    """Gives the address of `transformers serve` once it listens."""
    pytest.importorskip("fastapi")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", "--log-level", "info"]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, *options]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        deadline = threading.Timer(180, server.kill)
        deadline.start()
        try:
            assert any("Uvicorn running" in line for line in server.stderr)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            deadline.cancel()
            server.kill()


def test_a_real_model_says_the_same_alone_in_a_batch_and_from_a_server(downloaded, elsewhere):
    folder = downloaded(SMOL)
    texts = ("What is the capital of France?", "Hi", "Name one colour of a ripe banana, briefly.")
    prompts = [Prompt(text, 12) for text in texts]
    batched = list(Model(f"transformers:{folder}").ask_all(prompts))
    assert "Paris" in batched[0].text
    with elsewhere():
        model = Model(f"transformers:{folder}", concurrency=1)
        alone = list(model.ask_all(prompts))
    assert repr(alone) == repr(batched)
    assert "/" not in model.name
    with pytest.raises(ModelError, match="only text"):
        model.ask(Prompt([Image(b"")]))

    with transformers_server(folder) as url:
        served = Model(f"openai:{folder}@{url}").ask(prompts[0])
    assert (served.text, served.input_tokens) == (batched[0].text, batched[0].input_tokens)
