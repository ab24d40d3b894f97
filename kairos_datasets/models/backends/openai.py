"""OpenAI, and any server that speaks its protocol: Azure, vLLM, Ollama, llama.cpp, OpenRouter, `transformers serve`."""

import functools
import os
from typing import Any
from urllib.parse import urlsplit

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.backends import ollama
from kairos_datasets.models.backends.base import TIMEOUT_S, TRIES, timeout_s
from kairos_datasets.models.backends.negotiation import Negotiation, Spelling, Spellings
from kairos_datasets.models.failures import Refusal, failure_of
from kairos_datasets.models.messages import Image, Part, Prompt, Reply
from kairos_datasets.models.thinking import nearest_efforts

openai = import_extra("openai", "models")
_OWN_HOST = ".api.openai.com"
# Beside OpenAI's own words, those of servers that imitate it. Some give no reason at all.
_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "")
_CUT_SHORT = ("length", "model_length", "max_tokens")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
# OpenAI and Azure send this with status 400 when the tokens run out during the thinking.
_CUT_SHORT_ERROR = "model output limit was reached"


class Client:
    may_think = True

    def __init__(self, model: str, url: str | None, effort: str | None) -> None:
        # OpenAI's key must not go to whichever server a model's name mentions.
        variable = "KAIROS_API_KEY" if url else "OPENAI_API_KEY"
        key = os.environ.get(variable)
        self._client = openai.OpenAI(api_key=key or "none", base_url=url, max_retries=TRIES - 1)
        host = urlsplit(str(self._client.base_url)).hostname
        self._is_openai = f".{host}".endswith(_OWN_HOST)
        if self._is_openai and not key:
            raise ModelError(f"set ${variable}, or name your own server as openai:MODEL@URL", is_fatal=True)
        self._model = model
        self._effort = effort
        self._negotiation = Negotiation()
        self._speaks_ollama: bool | None = None
        """Not known until a reply shows that Ollama is behind the address."""

    def complete(self, prompt: Prompt) -> Reply:
        return self._negotiation.send(self._spellings(prompt), functools.partial(self._call, prompt))

    def _spellings(self, prompt: Prompt) -> Spellings:
        temperature = prompt.temperature
        spellings = {
            "limit": self._limit_spellings(prompt.max_tokens),
            "temperature": [Spelling({"temperature": temperature}, temperature, "temperature")],
        }
        if temperature:
            spellings["seed"] = [Spelling({"seed": prompt.attempt}, complaint="seed")]
        if prompt.schema:
            schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": prompt.schema, "strict": True}}
            spellings["schema"] = [Spelling({"response_format": schema}, True, "response_format")]
        if self._is_openai and prompt.shared_prefixes:
            # From GPT-5.6 on, writing to the cache costs extra. Earlier models refuse this, and cache by themselves.
            options = {"prompt_cache_options": {"mode": "explicit"}}
            spellings["cache"] = [Spelling(options, complaint="prompt_cache")]
        if self._effort and not self._is_openai:
            # Open models' chat templates look at this switch, and many at nothing else.
            body = {"chat_template_kwargs": {"enable_thinking": self._effort != "none"}}
            spellings["template"] = [Spelling({"extra_body": body}, complaint="chat_template_kwargs")]
        spellings["effort"] = [
            Spelling({"reasoning_effort": level}, level, "effort|reasoning|think")
            for level in nearest_efforts(self._effort)
        ]
        return spellings

    def _limit_spellings(self, max_tokens: int) -> list[Spelling]:
        newer = Spelling({"max_completion_tokens": max_tokens})
        if self._is_openai:
            return [newer]
        # Some servers ignore the newer name, and would write without any limit. Those that need it say so.
        older = Spelling({"max_tokens": max_tokens}, complaint="max_completion_tokens")
        return [older, newer]

    def _call(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        if self._speaks_ollama:
            return self._call_ollama(prompt, fields)
        content = [_content_of(part) for part in prompt.parts] if prompt.media else prompt.text
        if "prompt_cache_options" in fields:
            content = _with_breakpoints(prompt)
        try:
            response = self._client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": content}], timeout=timeout_s(prompt), **fields
            )
        except (openai.OpenAIError, ValueError) as error:
            if _CUT_SHORT_ERROR in str(error):
                return Reply("", is_cut_short=True)
            raise _failure(error) from None
        if getattr(response, "system_fingerprint", None) != ollama.FINGERPRINT:
            return _reply_of(response)
        # Ollama may have answered from a part of the prompt, so it is asked again in its own protocol if that is open.
        if self._speaks_ollama is None:
            self._speaks_ollama = self._reaches_ollama()
        if self._speaks_ollama:
            return self._call_ollama(prompt, fields)
        reply = _reply_of(response)
        ollama.check_read_whole(prompt, reply)
        return reply

    def _reaches_ollama(self) -> bool:
        """A chat without messages only loads the model."""
        request = {"model": self._model, "messages": [], "stream": False}
        try:
            ollama.reply_of(self._post_to_ollama(request, TIMEOUT_S))
        except openai.APIStatusError, ModelError:
            return False
        except openai.OpenAIError as error:
            raise _failure(error) from None
        return True

    def _call_ollama(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        request = ollama.request_for(self._model, prompt, fields)
        try:
            return ollama.reply_of(self._post_to_ollama(request, timeout_s(prompt)))
        except (openai.OpenAIError, ValueError) as error:
            raise ollama.with_remedy(_failure(error)) from None

    def _post_to_ollama(self, request: dict[str, Any], wait_s: float) -> Any:
        url = ollama.chat_url(str(self._client.base_url))
        return self._client.post(url, body=request, cast_to=object, options={"timeout": wait_s})


def _failure(error: Exception) -> ModelError:
    # A timeout is a subclass of this, and does not mean that the server cannot be reached.
    return failure_of(error, is_unreachable=type(error) is openai.APIConnectionError)


def _with_breakpoints(prompt: Prompt) -> list[dict[str, Any]]:
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return [
        _content_of(part) | (mark if prompt.ends_shared_prefix(index) else {})
        for index, part in enumerate(prompt.parts)
    ]


def _content_of(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{part.base64}"}}
    return {"type": "input_audio", "input_audio": {"data": part.base64, "format": "wav"}}


def _reply_of(response: Any) -> Reply:
    # Some gateways report an error with status 200.
    if not getattr(response, "choices", None):
        said = getattr(response, "error", None) or response
        raise ModelError(f"the server sent no reply: {said!s:.200}")
    choice = response.choices[0]
    finish = str(choice.finish_reason or "").lower()
    usage = response.usage
    input_tokens = getattr(usage, "prompt_tokens", None) or 0
    output_tokens = getattr(usage, "completion_tokens", None) or 0
    if finish in _BROKEN_OFF:
        raise ModelError(f"the server broke off its reply ({finish})")
    if not choice.message or finish not in (*_FINISHED, *_CUT_SHORT):
        raise Refusal.because(finish, input_tokens, output_tokens)
    if choice.message.refusal:
        raise Refusal.because(choice.message.refusal, input_tokens, output_tokens)
    cached = getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None) or 0
    text = _text_of(choice.message.content)
    return Reply(text, input_tokens, output_tokens, is_cut_short=finish in _CUT_SHORT, cached_input_tokens=cached)


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Mistral sends thoughts and text as a list of parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""
