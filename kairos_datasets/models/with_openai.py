"""OpenAI, and any server that speaks its protocol: vLLM, llama.cpp, OpenRouter, `transformers serve`."""

import os
from typing import Any

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.messages import TIMEOUT_S, TRIES, Image, Part, Prompt, Refusal, Reply

openai = import_extra("openai", "models")
# Reasoning models take no temperature, and some servers no schema.
_OPTIONAL = ("temperature", "response_format", "seed")


class Client:
    def __init__(self, model: str, url: str | None) -> None:
        # OpenAI's key must not go to whichever server a model's name mentions.
        key = os.environ.get("KAIROS_API_KEY" if url else "OPENAI_API_KEY")
        self._is_openai = "//api.openai.com" in (url or os.environ.get("OPENAI_BASE_URL") or "//api.openai.com")
        if self._is_openai and not key:
            raise ModelError("set $OPENAI_API_KEY, or name your own server as openai:MODEL@URL", is_fatal=True)
        self._client = openai.OpenAI(api_key=key or "none", base_url=url, max_retries=TRIES - 1, timeout=TIMEOUT_S)
        self._model, self._refused = model, set[str]()

    def complete(self, prompt: Prompt) -> Reply:
        is_text = all(isinstance(part, str) for part in prompt.parts)
        content = "\n".join(map(str, prompt.parts)) if is_text else list(map(_part, prompt.parts))
        request: dict[str, Any] = {
            "model": self._model,
            "messages": [{"role": "user", "content": content}],
            "max_completion_tokens" if self._is_openai else "max_tokens": prompt.max_tokens,
            "temperature": prompt.temperature,
        }
        if prompt.temperature:
            request["seed"] = prompt.attempt
        if prompt.schema:
            request["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": prompt.schema, "strict": True},
            }
        while True:
            request = {key: value for key, value in request.items() if key not in self._refused}
            try:
                return _reply(self._client.chat.completions.create(**request))
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if not (named := [key for key in _OPTIONAL if key in request and key in str(error)]):
                    raise ModelError(str(error)) from None
                self._refused.add(named[0])
            except (openai.OpenAIError, ValueError) as error:
                raise ModelError.from_call(error, is_unreachable=type(error) is openai.APIConnectionError) from None


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{part.base64}"}}
    return {"type": "input_audio", "input_audio": {"data": part.base64, "format": "wav"}}


def _reply(response: Any) -> Reply:
    # Some gateways report an error with status 200.
    if not getattr(response, "choices", None):
        raise ModelError(f"the server sent no reply: {getattr(response, 'error', None) or response!s:.200}")
    choice, usage = response.choices[0], response.usage
    if not choice.message or choice.message.refusal or choice.finish_reason in ("content_filter", "error"):
        raise Refusal(choice.finish_reason)
    tokens = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
    return Reply(choice.message.content or "", *tokens, choice.finish_reason == "length")
