"""Anthropic's Messages API. It takes no sound and no temperature."""

import functools
import os
from typing import Any

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.backends.base import TRIES, timeout_s
from kairos_datasets.models.backends.negotiation import Negotiation, Spelling, Spellings
from kairos_datasets.models.failures import Refusal, failure_of
from kairos_datasets.models.messages import Audio, Part, Prompt, Reply
from kairos_datasets.models.thinking import BUDGET_TOKENS, nearest_efforts

anthropic = import_extra("anthropic", "models")
_EFFORT_LEVELS = ("low", "medium", "high", "xhigh", "max")
_FINISHED = ("end_turn", "stop_sequence")
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")
_SCHEMA_COMPLAINT = r"output.format|output_config\.format|structured output"
_EFFORT_COMPLAINT = "thinking|effort"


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
        return self._negotiation.send(self._spellings(prompt), functools.partial(self._call, prompt))

    def _spellings(self, prompt: Prompt) -> Spellings:
        spellings = {"effort": _effort_spellings(self._effort, prompt.max_tokens)}
        if prompt.schema:
            # The API refuses limits such as maxItems, so the SDK turns them into words.
            schema = anthropic.transform_schema(dict(prompt.schema))
            fields = {"format": {"type": "json_schema", "schema": schema}}
            spellings["schema"] = [Spelling(fields, True, _SCHEMA_COMPLAINT)]
        return spellings

    def _call(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        content = [_content_block(part) for part in prompt.parts]
        for index, block in enumerate(content):
            if prompt.ends_shared_prefix(index):
                block["cache_control"] = {"type": "ephemeral"}
        output_config = {name: fields[name] for name in ("effort", "format") if name in fields}
        try:
            response = self._client.messages.create(
                model=self._model,
                max_tokens=prompt.max_tokens,
                messages=[{"role": "user", "content": content}],
                thinking=fields.get("thinking", anthropic.omit),
                output_config=output_config or anthropic.omit,
                timeout=timeout_s(prompt),
            )
        except anthropic.AnthropicError as error:
            # A timeout is a subclass of this, and does not mean that the server cannot be reached.
            raise failure_of(error, is_unreachable=type(error) is anthropic.APIConnectionError) from None
        return _reply_of(response)


def _reply_of(response: Any) -> Reply:
    usage = response.usage or anthropic.types.Usage(input_tokens=0, output_tokens=0)
    cached = usage.cache_read_input_tokens or 0
    # Anthropic counts what it reads from its cache, and what it writes there, apart from the other input.
    input_tokens = usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0)
    output_tokens = usage.output_tokens
    if response.stop_reason not in (*_FINISHED, *_CUT_SHORT):
        raise Refusal.because(response.stop_reason, input_tokens, output_tokens)
    text = "".join(block.text for block in response.content if block.type == "text")
    return Reply(
        text, input_tokens, output_tokens, is_cut_short=response.stop_reason in _CUT_SHORT, cached_input_tokens=cached
    )


def _effort_spellings(effort: str | None, max_tokens: int) -> list[Spelling]:
    """Newer models take a level, and older ones a number of tokens that must be below the limit."""
    spellings = []
    if effort == "none":
        spellings.append(Spelling({"thinking": {"type": "disabled"}}, "none", _EFFORT_COMPLAINT))
    for level in nearest_efforts(effort):
        if level in _EFFORT_LEVELS:
            spellings.append(Spelling({"thinking": {"type": "adaptive"}, "effort": level}, level, _EFFORT_COMPLAINT))
    for level in nearest_efforts(effort):
        if BUDGET_TOKENS.get(level):
            thinking = {"type": "enabled", "budget_tokens": min(BUDGET_TOKENS[level], max_tokens - 1)}
            spellings.append(Spelling({"thinking": thinking}, level, _EFFORT_COMPLAINT))
    return spellings


def _content_block(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Audio):
        raise ModelError("Anthropic's models take no sound", is_fatal=True)
    return {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": part.base64}}
