"""Google's Gemini API."""

import contextlib
import functools
import io
import re
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import httpx2
import tenacity

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.backends.negotiation import Form, Forms, Negotiation
from kairos_datasets.models.failures import Refusal, failure_of
from kairos_datasets.models.messages import TIMEOUT_S, TRIES, Image, Part, Prompt, Reply, Video
from kairos_datasets.models.thinking import BUDGET_TOKENS, nearest_efforts

genai = import_extra("google.genai", "models")
_BACK_OFF = tenacity.wait_random_exponential(0.5, max=30)
_LONGEST_WAIT_S = 120
_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
# From Gemini 3 on, a temperature below 1 may make a model loop, and later ones ignore or refuse it.
_SETS_ITS_OWN_TEMPERATURE = re.compile(r"gemini-([3-9]|\d\d|[a-z-]+-latest)")


def _is_passing(error: BaseException) -> bool:
    return isinstance(error, httpx2.TransportError) or getattr(error, "code", None) in (408, 429, 500, 502, 503, 504)


def _wait_s(state: tenacity.RetryCallState) -> float:
    """The SDK's own retries ignore the delay that a rate limit asks for."""
    asked = re.search(r"retryDelay': '([\d.]+)s", str(state.outcome and state.outcome.exception()))
    return min(float(asked[1]), _LONGEST_WAIT_S) if asked else _BACK_OFF(state)


def _retrying(call: Callable[..., Any], **arguments: Any) -> Any:
    stop = tenacity.stop_after_attempt(TRIES)
    return tenacity.Retrying(retry=tenacity.retry_if_exception(_is_passing), stop=stop, wait=_wait_s, reraise=True)(
        call, **arguments
    )


def _suspects(complaint: str) -> list[str]:
    """Gemini often does not say which argument it refuses."""
    return ["temperature", "effort"] if "contains an invalid argument" in complaint else []


def _effort_forms(effort: str | None) -> list[Form]:
    """Gemini 3 takes a level and 2.5 a number of tokens, which is also the only way to say none."""
    efforts = nearest_efforts(effort)
    levels = [(name, {"thinking_level": name}) for name in efforts if name in _LEVELS]
    budgets = [(name, {"thinking_budget": BUDGET_TOKENS[name]}) for name in efforts if name in BUDGET_TOKENS]
    ways = [*budgets[:1], *levels, *budgets[1:]] if effort == "none" else [*levels, *budgets]
    return [Form({"thinking_config": config}, name, "thinking|budget") for name, config in ways]


class Client:
    may_think = True

    def __init__(self, model: str, url: None, effort: str | None) -> None:
        try:
            options = {"timeout": TIMEOUT_S * 1000, "httpx_client": httpx2.Client()}
            self._model, self._client = model, genai.Client(http_options=options)
        except ValueError:
            raise ModelError("set $GEMINI_API_KEY", is_fatal=True) from None
        self._uploads: weakref.WeakKeyDictionary[Video, Any] = weakref.WeakKeyDictionary()
        self._uploading = threading.Lock()
        self._effort = effort
        self._negotiation = Negotiation(_suspects)

    def complete(self, prompt: Prompt) -> Reply:
        return self._negotiation.send(self._forms(prompt), functools.partial(self._call, prompt))

    def _forms(self, prompt: Prompt) -> Forms:
        forms = {"effort": _effort_forms(self._effort)}
        if prompt.temperature >= 1 or not _SETS_ITS_OWN_TEMPERATURE.search(self._model):
            forms["temperature"] = [Form({"temperature": prompt.temperature}, prompt.temperature, "temperature")]
        if prompt.schema:
            fields = {"response_mime_type": "application/json", "response_json_schema": prompt.schema}
            forms["schema"] = [Form(fields, True, "json mode|schema")]
        return forms

    def _call(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        config = fields | {
            "max_output_tokens": prompt.max_tokens,
            "automatic_function_calling": {"disable": True},
            "http_options": {"timeout": int(prompt.timeout_s * 1000)},
        }
        try:
            contents = list(map(self._part, prompt.parts))
            response = _retrying(
                self._client.models.generate_content, model=self._model, contents=contents, config=config
            )
        except (genai.errors.APIError, httpx2.HTTPError, ValueError, KeyError) as error:
            # A wrong key comes as status 400.
            is_unreachable = isinstance(error, httpx2.ConnectError) or "API_KEY_INVALID" in str(error)
            raise failure_of(error, is_unreachable=is_unreachable) from None
        usage = response.usage_metadata or genai.types.GenerateContentResponseUsageMetadata()
        output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        tokens = (usage.prompt_token_count or 0, output_tokens)
        finish = response.candidates[0].finish_reason if response.candidates else "the prompt was blocked"
        if finish not in ("STOP", "MAX_TOKENS"):
            raise Refusal.because(getattr(finish, "value", finish), tokens)
        return Reply(response.text or "", *tokens, finish == "MAX_TOKENS")

    def _part(self, part: Part) -> Any:
        if isinstance(part, str):
            return part
        if not isinstance(part, Video):
            kind = "image/jpeg" if isinstance(part, Image) else "audio/wav"
            return genai.types.Part.from_bytes(data=part.content, mime_type=kind)
        with self._uploading:
            if part not in self._uploads:
                self._uploads[part] = self._upload(part)
            return genai.types.Part.from_uri(file_uri=self._uploads[part], mime_type="video/mp4")

    def _upload(self, video: Video) -> Any:
        """A video goes up once for all its prompts, and is deleted from Google's store when nothing holds it here."""
        files = self._client.files
        file = _retrying(lambda: files.upload(file=io.BytesIO(video.content), config={"mime_type": "video/mp4"}))
        weakref.finalize(video, self._delete, file.name)
        deadline = time.monotonic() + TIMEOUT_S
        while file.state == "PROCESSING" and time.monotonic() < deadline:
            time.sleep(1)
            file = _retrying(files.get, name=file.name)
        if file.state != "ACTIVE":
            raise ModelError(f"it could not read the video ({file.error or file.state})")
        return file.uri

    def _delete(self, name: str) -> None:
        # If this fails, Google deletes it after two days.
        with contextlib.suppress(genai.errors.APIError, httpx2.HTTPError):
            self._client.files.delete(name=name)
