"""Ollama's own protocol. Through OpenAI's it drops part of a prompt that is too long, and does not say so."""

from typing import Any

from kairos_datasets.errors import ModelError
from kairos_datasets.models.messages import Prompt, Reply

FINGERPRINT = "fp_ollama"
_REMEDY = "the prompt does not fit Ollama's context; start Ollama with a larger $OLLAMA_CONTEXT_LENGTH, such as 65536"


def chat_url(openai_url: str) -> str:
    return openai_url.rstrip("/").removesuffix("/v1") + "/api/chat"


def request_for(model: str, prompt: Prompt, fields: dict[str, Any]) -> dict[str, Any]:
    """``fields`` are the settings as OpenAI's protocol has them."""
    options = {name: fields[name] for name in ("temperature", "seed") if name in fields}
    request = {
        "model": model,
        # Sound goes among the images too.
        "messages": [{"role": "user", "content": prompt.text, "images": [part.base64 for part in prompt.media]}],
        "options": options | {"num_predict": prompt.max_tokens},
        "stream": False,
        "truncate": False,
        "shift": False,
    }
    if "response_format" in fields:
        request["format"] = prompt.schema
    if "reasoning_effort" in fields:
        request["think"] = False if fields["reasoning_effort"] == "none" else fields["reasoning_effort"]
    return request


def reply_of(response: Any) -> Reply:
    if not isinstance(response, dict) or not response.get("done"):
        raise ModelError(f"Ollama did not finish its reply: {response!s:.200}")
    return Reply(
        response.get("message", {}).get("content", ""),
        input_tokens=response.get("prompt_eval_count", 0),
        output_tokens=response.get("eval_count", 0),
        is_cut_short=response.get("done_reason") == "length",
    )


def with_remedy(failure: ModelError) -> ModelError:
    is_too_long = "context length" in str(failure) or "context size" in str(failure)
    return ModelError(_REMEDY) if is_too_long else failure


def check_read_whole(prompt: Prompt, reply: Reply) -> None:
    """For a gateway that relays only OpenAI's protocol. No tokenizer makes fewer tokens than there are words."""
    if 0 < reply.input_tokens < len(prompt.text.split()):
        raise ModelError(_REMEDY)
