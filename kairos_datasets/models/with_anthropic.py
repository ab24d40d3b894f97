"""Anthropic's Messages API. It takes no sound and no temperature."""

import os
from typing import Any

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.messages import TIMEOUT_S, TRIES, Audio, Part, Prompt, Refusal, Reply

anthropic = import_extra("anthropic", "models")


class Client:
    def __init__(self, model: str, url: None) -> None:
        if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise ModelError("set $ANTHROPIC_API_KEY", is_fatal=True)
        self._model, self._client = model, anthropic.Anthropic(max_retries=TRIES - 1, timeout=TIMEOUT_S)

    def complete(self, prompt: Prompt) -> Reply:
        # The API refuses limits such as maxItems, so the SDK turns them into words.
        schema = prompt.schema and anthropic.transform_schema(dict(prompt.schema))
        form = {"output_config": {"format": {"type": "json_schema", "schema": schema}}} if schema else {}
        messages = [{"role": "user", "content": list(map(_part, prompt.parts))}]
        try:
            response = self._client.messages.create(
                model=self._model, max_tokens=prompt.max_tokens, messages=messages, **form
            )
        except anthropic.AnthropicError as error:
            raise ModelError.from_call(error, is_unreachable=type(error) is anthropic.APIConnectionError) from None
        if response.stop_reason not in ("end_turn", "stop_sequence", "max_tokens"):
            raise Refusal(response.stop_reason)
        text = "".join(block.text for block in response.content if block.type == "text")
        return Reply(
            text, response.usage.input_tokens, response.usage.output_tokens, response.stop_reason == "max_tokens"
        )


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Audio):
        raise ModelError("Anthropic's models take no sound", is_fatal=True)
    return {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": part.base64}}
