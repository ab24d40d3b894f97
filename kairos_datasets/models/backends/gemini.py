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
from kairos_datasets.models.backends.base import TIMEOUT_S, TRIES, timeout_s
from kairos_datasets.models.backends.negotiation import Negotiation, Spelling, Spellings
from kairos_datasets.models.failures import Refusal, failure_of
from kairos_datasets.models.messages import Image, Part, Prompt, Reply, Video
from kairos_datasets.models.thinking import BUDGET_TOKENS, nearest_efforts

genai = import_extra("google.genai", "models")
_STATUSES_TO_RETRY = (408, 429, 500, 502, 503, 504)
_BACK_OFF = tenacity.wait_random_exponential(0.5, max=30)
_LONGEST_WAIT_S = 120
_EFFORT_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
_EFFORT_COMPLAINT = "thinking|budget"
# From Gemini 3 on, a temperature below 1 may make a model loop, and later ones ignore or refuse it.
_SETS_ITS_OWN_TEMPERATURE = re.compile(r"gemini-([3-9]|\d\d|[a-z-]+-latest)")


class Client:
    may_think = True

    def __init__(self, model: str, url: None, effort: str | None) -> None:
        try:
            self._client = genai.Client(http_options={"timeout": TIMEOUT_S * 1000, "httpx_client": httpx2.Client()})
        except ValueError:
            raise ModelError("set $GEMINI_API_KEY", is_fatal=True) from None
        self._model = model
        self._effort = effort
        self._negotiation = Negotiation(_suspects)
        self._uploaded_uris: weakref.WeakKeyDictionary[Video, str] = weakref.WeakKeyDictionary()
        self._upload_lock = threading.Lock()

    def complete(self, prompt: Prompt) -> Reply:
        return self._negotiation.send(self._spellings(prompt), functools.partial(self._call, prompt))

    def _spellings(self, prompt: Prompt) -> Spellings:
        spellings = {"effort": _effort_spellings(self._effort)}
        temperature = prompt.temperature
        if temperature >= 1 or not _SETS_ITS_OWN_TEMPERATURE.search(self._model):
            spellings["temperature"] = [Spelling({"temperature": temperature}, temperature, "temperature")]
        if prompt.schema:
            fields = {"response_mime_type": "application/json", "response_json_schema": prompt.schema}
            spellings["schema"] = [Spelling(fields, True, "json mode|schema")]
        return spellings

    def _call(self, prompt: Prompt, fields: dict[str, Any]) -> Reply:
        config = fields | {
            "max_output_tokens": prompt.max_tokens,
            "automatic_function_calling": {"disable": True},
            "http_options": {"timeout": int(timeout_s(prompt) * 1000)},
        }
        generate = self._client.models.generate_content
        try:
            contents = [self._content_of(part) for part in prompt.parts]
            response = _retrying(generate, model=self._model, contents=contents, config=config)
        except (genai.errors.APIError, httpx2.HTTPError, ValueError, KeyError) as error:
            # A wrong key comes as status 400.
            is_unreachable = isinstance(error, httpx2.ConnectError) or "API_KEY_INVALID" in str(error)
            raise failure_of(error, is_unreachable=is_unreachable) from None
        return _reply_of(response)

    def _content_of(self, part: Part) -> Any:
        if isinstance(part, str):
            return part
        if not isinstance(part, Video):
            mime_type = "image/jpeg" if isinstance(part, Image) else "audio/wav"
            return genai.types.Part.from_bytes(data=part.content, mime_type=mime_type)
        with self._upload_lock:
            if part not in self._uploaded_uris:
                self._uploaded_uris[part] = self._upload(part)
            return genai.types.Part.from_uri(file_uri=self._uploaded_uris[part], mime_type="video/mp4")

    def _upload(self, video: Video) -> str:
        """A video goes up once for all its prompts, and is deleted from Google's store when nothing holds it here."""
        files = self._client.files
        # Each try needs a stream of its own.
        file = _retrying(lambda: files.upload(file=io.BytesIO(video.content), config={"mime_type": "video/mp4"}))
        weakref.finalize(video, self._delete, file.name)
        deadline = time.monotonic() + TIMEOUT_S
        while file.state == "PROCESSING" and time.monotonic() < deadline:
            time.sleep(1)
            file = _retrying(files.get, name=file.name)
        if file.state != "ACTIVE":
            raise ModelError(f"it could not read the video ({file.error or file.state})")
        return str(file.uri)

    def _delete(self, name: str) -> None:
        # If this fails, Google deletes it after two days.
        with contextlib.suppress(genai.errors.APIError, httpx2.HTTPError):
            self._client.files.delete(name=name)


def _reply_of(response: Any) -> Reply:
    usage = response.usage_metadata or genai.types.GenerateContentResponseUsageMetadata()
    input_tokens = usage.prompt_token_count or 0
    output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    if not response.candidates:
        raise Refusal.because("the prompt was blocked", input_tokens, output_tokens)
    reason = response.candidates[0].finish_reason
    if reason not in ("STOP", "MAX_TOKENS"):
        raise Refusal.because(getattr(reason, "value", reason), input_tokens, output_tokens)
    return Reply(
        response.text or "",
        input_tokens,
        output_tokens,
        is_cut_short=reason == "MAX_TOKENS",
        cached_input_tokens=usage.cached_content_token_count or 0,
    )


def _effort_spellings(effort: str | None) -> list[Spelling]:
    """Gemini 3 takes a level, and 2.5 a number of tokens."""
    by_level = []
    by_budget = []
    for level in nearest_efforts(effort):
        if level in _EFFORT_LEVELS:
            by_level.append(Spelling({"thinking_config": {"thinking_level": level}}, level, _EFFORT_COMPLAINT))
        if level in BUDGET_TOKENS:
            config = {"thinking_budget": BUDGET_TOKENS[level]}
            by_budget.append(Spelling({"thinking_config": config}, level, _EFFORT_COMPLAINT))
    if effort == "none":
        # A budget of 0 is the only way to say none, so it comes before the levels that stand in for that.
        no_budget, *other_budgets = by_budget
        return [no_budget, *by_level, *other_budgets]
    return by_level + by_budget


def _suspects(complaint: str) -> list[str]:
    """Gemini often does not say which argument it refuses."""
    return ["temperature", "effort"] if "contains an invalid argument" in complaint else []


def _retrying(call: Callable[..., Any], **arguments: Any) -> Any:
    """The SDK's own retries ignore the delay that a rate limit asks for."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_worth_retrying),
        stop=tenacity.stop_after_attempt(TRIES),
        wait=_wait_s,
        reraise=True,
    )
    return retrying(call, **arguments)


def _is_worth_retrying(error: BaseException) -> bool:
    return isinstance(error, httpx2.TransportError) or getattr(error, "code", None) in _STATUSES_TO_RETRY


def _wait_s(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    delay = re.search(r"retryDelay': '(?P<seconds>[\d.]+)s", str(error))
    if delay is None:
        return _BACK_OFF(state)
    return min(float(delay["seconds"]), _LONGEST_WAIT_S)
