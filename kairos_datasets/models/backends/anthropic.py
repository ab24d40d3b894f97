"""Anthropic's Messages API. It takes no sound and no temperature."""

import functools
import os
from typing import Any

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.backends.negotiation import Form, Forms, Negotiation
from kairos_datasets.models.failures import Refusal, failure_of
from kairos_datasets.models.messages import TRIES, Audio, Part, Prompt, Reply
from kairos_datasets.models.thinking import BUDGET_TOKENS, nearest_efforts

anthropic = import_extra("anthropic", "models")
_LEVELS = ("low", "medium", "high", "xhigh", "max")
_FINISHED = ("end_turn", "stop_sequence")
_OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded")


class Client:
    may_think = True

    def __init__(self, model: str, url: None, effort: str | None) -> None:
        if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise ModelError("set $ANTHROPIC_API_KEY", is_fatal=True)
        self._client = anthropic.Anthropic(max_retries=TRIES - 1)
        self._model = model
        self._effort = effort
        self._negotiation = Negotiation()

    def complete(self, prompt: Prompt) -> Reply:
        return self._negotiation.send(self._forms(prompt), functools.partial(self._call, prompt))

    def _forms(self, prompt: Prompt) -> Forms:
        forms = {"effort": _effort_forms(self._effort, prompt.max_tokens)}
        if prompt.schema:
            # The API refuses limits such as maxItems, so the SDK turns them into words.
            schema = anthropic.transform_schema(dict(prompt.schema))
            fields = {"format": {"type": "json_schema", "schema": schema}}
            forms["schema"] = [Form(fields, True, r"output.format|output_config\.format|structured output")]
        return forms

    def _call(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        request = {
            "model": self._model,
            "max_tokens": prompt.max_tokens,
            "messages": [{"role": "user", "content": list(map(_part, prompt.parts))}],
            "thinking": fields.get("thinking", anthropic.omit),
            "output_config": {name: fields[name] for name in ("effort", "format") if name in fields} or anthropic.omit,
        }
        try:
            response = self._client.messages.create(**request, timeout=prompt.timeout_s)
        except anthropic.AnthropicError as error:
            raise failure_of(error, is_unreachable=type(error) is anthropic.APIConnectionError) from None
        usage = response.usage
        tokens: tuple[int, int] = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
        if response.stop_reason not in (*_FINISHED, *_OUT_OF_ROOM):
            raise Refusal.because(response.stop_reason, tokens)
        text = "".join(block.text for block in response.content if block.type == "text")
        return Reply(text, *tokens, response.stop_reason in _OUT_OF_ROOM)


def _effort_forms(effort: str | None, max_tokens: int) -> list[Form]:
    """Newer models take a level, and older ones a number of tokens that must be below the limit."""
    objection = "thinking|effort"
    efforts = nearest_efforts(effort)
    forms = [Form({"thinking": {"type": "disabled"}}, "none", objection)] if effort == "none" else []
    for name in efforts:
        if name in _LEVELS:
            forms.append(Form({"thinking": {"type": "adaptive"}, "effort": name}, name, objection))
    for name in efforts:
        if BUDGET_TOKENS.get(name):
            thinking = {"type": "enabled", "budget_tokens": min(BUDGET_TOKENS[name], max_tokens - 1)}
            forms.append(Form({"thinking": thinking}, name, objection))
    return forms


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Audio):
        raise ModelError("Anthropic's models take no sound", is_fatal=True)
    return {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": part.base64}}
