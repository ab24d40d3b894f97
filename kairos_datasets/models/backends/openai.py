"""OpenAI, and any server that speaks its protocol: Azure, vLLM, Ollama, llama.cpp, OpenRouter, `transformers serve`."""

import functools
import os
from typing import Any
from urllib.parse import urlsplit

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.backends import ollama
from kairos_datasets.models.backends.negotiation import Form, Forms, Negotiation
from kairos_datasets.models.failures import Refusal, failure_of
from kairos_datasets.models.messages import TIMEOUT_S, TRIES, Image, Part, Prompt, Reply
from kairos_datasets.models.thinking import nearest_efforts

openai = import_extra("openai", "models")
# Beside OpenAI's own words, those of servers that imitate it. Some give no reason at all.
_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "")
_OUT_OF_ROOM = ("length", "model_length", "max_tokens")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
# OpenAI and Azure send this with status 400 when the room runs out during the thinking.
_OUT_OF_ROOM_ERROR = "model output limit was reached"


class Client:
    may_think = True

    def __init__(self, model: str, url: str | None, effort: str | None) -> None:
        # OpenAI's key must not go to whichever server a model's name mentions.
        variable = "KAIROS_API_KEY" if url else "OPENAI_API_KEY"
        key = os.environ.get(variable)
        self._client = openai.OpenAI(api_key=key or "none", base_url=url, max_retries=TRIES - 1)
        host = urlsplit(str(self._client.base_url)).hostname
        self._is_openai = f".{host}".endswith(".api.openai.com")
        if self._is_openai and not key:
            raise ModelError(f"set ${variable}, or name your own server as openai:MODEL@URL", is_fatal=True)
        self._model = model
        self._effort = effort
        self._negotiation = Negotiation()
        self._speaks_ollama: bool | None = None
        """Not known until a reply shows that Ollama is behind the address."""

    def complete(self, prompt: Prompt) -> Reply:
        return self._negotiation.send(self._forms(prompt), functools.partial(self._call, prompt))

    def _forms(self, prompt: Prompt) -> Forms:
        # Some servers ignore the newer name, and would write without any limit. Those that need it say so.
        limits = [Form({"max_completion_tokens": prompt.max_tokens}, None, None)]
        if not self._is_openai:
            limits.insert(0, Form({"max_tokens": prompt.max_tokens}, None, "max_completion_tokens"))
        efforts = nearest_efforts(self._effort)
        forms = {
            "limit": limits,
            "temperature": [Form({"temperature": prompt.temperature}, prompt.temperature, "temperature")],
        }
        if prompt.temperature:
            forms["seed"] = [Form({"seed": prompt.attempt}, None, "seed")]
        if prompt.schema:
            schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": prompt.schema, "strict": True}}
            forms["schema"] = [Form({"response_format": schema}, True, "response_format")]
        if efforts and not self._is_openai:
            # Open models' chat templates look at this switch, and many at nothing else.
            switch = {"enable_thinking": self._effort != "none"}
            forms["template"] = [Form({"extra_body": {"chat_template_kwargs": switch}}, None, "chat_template_kwargs")]
        forms["effort"] = [Form({"reasoning_effort": name}, name, "effort|reasoning|think") for name in efforts]
        return forms

    def _call(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        if self._speaks_ollama:
            return self._call_ollama(prompt, fields)
        content = list(map(_part, prompt.parts)) if prompt.media else prompt.text
        try:
            response = self._client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": content}], timeout=prompt.timeout_s, **fields
            )
        except (openai.OpenAIError, ValueError) as error:
            if _OUT_OF_ROOM_ERROR in str(error):
                return Reply("", is_cut_short=True)
            raise _failure(error) from None
        if getattr(response, "system_fingerprint", None) != ollama.FINGERPRINT:
            return _reply(response)
        if self._speaks_ollama is None:
            self._speaks_ollama = self._reaches_ollama()
        if self._speaks_ollama:
            return self._call_ollama(prompt, fields)
        reply = _reply(response)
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
            return ollama.reply_of(self._post_to_ollama(request, prompt.timeout_s))
        except (openai.OpenAIError, ValueError) as error:
            raise ollama.with_remedy(_failure(error)) from None

    def _post_to_ollama(self, request: dict[str, Any], timeout_s: float) -> Any:
        url = ollama.chat_url(str(self._client.base_url))
        return self._client.post(url, body=request, cast_to=object, options={"timeout": timeout_s})


def _failure(error: Exception) -> ModelError:
    return failure_of(error, is_unreachable=type(error) is openai.APIConnectionError)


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
    choice = response.choices[0]
    finish = str(choice.finish_reason or "").lower()
    usage = response.usage
    tokens = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
    if finish in _BROKEN_OFF:
        raise ModelError(f"the server broke off its reply ({finish})")
    if not choice.message or finish not in (*_FINISHED, *_OUT_OF_ROOM):
        raise Refusal.because(finish, tokens)
    if choice.message.refusal:
        raise Refusal.because(choice.message.refusal, tokens)
    return Reply(_text(choice.message.content), *tokens, finish in _OUT_OF_ROOM)


def _text(content: str | list[dict[str, Any]] | None) -> str:
    """Mistral sends thoughts and text as a list of parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""
