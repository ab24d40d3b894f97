"""A model by name, with its limit on concurrency, its token counts and its cached replies."""

import contextlib
import functools
import importlib
import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.errors import InvalidInput, ModelError, VideoUnavailable, unknown_choice, without_secrets
from kairos_datasets.hashing import text_hash
from kairos_datasets.models.account import Account
from kairos_datasets.models.asking import Asker, as_answer
from kairos_datasets.models.failures import NoAnswer
from kairos_datasets.models.messages import Prompt, Reply, Video
from kairos_datasets.models.replies import ReplyCache
from kairos_datasets.models.thinking import checked_effort
from kairos_datasets.models.weights import public_name, weights_id
from kairos_datasets.progress import track

# With the variable that names each one's server.
_BACKENDS = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "transformers": "",
}
_SECRET_VARIABLE = re.compile(r"(API_KEY|TOKEN)$")
_FAILURES_IN_A_ROW = 20


class Model:
    def __init__(self, spec: str, *, concurrency: int = DEFAULT_CONCURRENCY, effort: str | None = None) -> None:
        """Name a model. Nothing is loaded or called until it is asked.

        Args:
            spec: ``openai:MODEL``, ``openai:MODEL@URL``, ``anthropic:MODEL``, ``gemini:MODEL`` or
                ``transformers:MODEL``.
            concurrency: The most calls in flight, or for Transformers the batch size.
            effort: How hard it thinks: none, minimal, low, medium, high, xhigh or max. By default the model decides.
        """
        kind, _, rest = spec.partition(":")
        if kind not in _BACKENDS:
            raise unknown_choice("kind of model", without_secrets(kind), [f"{name}:MODEL" for name in _BACKENDS])
        model, url = [*re.split(r"@(?=https?://)", rest, maxsplit=1), None][:2]
        if not model or concurrency < 1 or (url and kind != "openai"):
            raise InvalidInput(f"Write {kind}:MODEL, with a concurrency of 1 or more. Only openai: takes an @URL.")
        self.concurrency = concurrency
        self.effort = checked_effort(effort)
        self.name = f"{kind}:{public_name(model)}"
        """Without the server or any local path, so that it can be published."""
        self._account = Account()
        self.usage = self._account.usage
        """Calls made, replies taken from the cache, and the tokens of those calls."""
        self._spec = spec
        self._kind = kind
        self._model = model
        self._url = url
        self._server = without_secrets(url or os.environ.get(_BACKENDS[kind], ""))
        self._slots = threading.Semaphore(concurrency)
        self._lock = threading.RLock()
        self._asker: Asker | None = None
        self._weights: str | None = None
        self._replies: ReplyCache | None = None
        self._failures = 0

    @classmethod
    def of(cls, model: str | Model, concurrency: int = DEFAULT_CONCURRENCY, effort: str | None = None) -> Model:
        if isinstance(model, str):
            return cls(model, concurrency=concurrency, effort=effort)
        if checked_effort(effort) not in (None, model.effort):
            raise InvalidInput(f"{model!r} has its own effort. Make it with effort={effort!r}, or give its name.")
        return model

    def reused_for(self, other: str | Model, effort: str | None) -> Model:
        """This model if ``other`` names it too, so that it is loaded once. Otherwise the other."""
        is_same = other == self._spec and checked_effort(effort) == self.effort
        return self if is_same else Model.of(other, self.concurrency, effort)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.of, (self._spec, self.concurrency, self.effort)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    @property
    def takes_video(self) -> bool:
        return self._kind == "gemini"

    @property
    def weights(self) -> str | None:
        """Tells apart the weights of models that run in this process. None for a server's."""
        with self._lock:
            if self._weights is None and self._kind == "transformers":
                self._weights = weights_id(self._model)
            return self._weights

    @property
    def identity(self) -> str:
        """Equal for models that can share their replies."""
        lines = [self._kind, self.weights or self._model, self._server]
        if self.effort:
            lines.append(self.effort)
        return text_hash("\n".join(lines), 16)

    def settings(self, account: Account | None = None) -> dict[str, Any]:
        """What its answers so far were really made with, or only those in ``account``."""
        used = (account or self._account).settings()
        return used | {"weights": self.weights} if self.weights else used

    def ask(self, prompt: Prompt | str, *, account: Account | None = None) -> Reply:
        """A whole answer without the model's thoughts, from the cache if it was ever given.

        Args:
            prompt: What to ask.
            account: Also told what this cost and which settings were used, as the model itself always is.

        Raises:
            NoAnswer: The reply is refused, empty, or cut short even with the most room. It is not cached.
            ModelError: The call failed.
            VideoUnavailable: The video that it is about was taken down.
        """
        prompt = Prompt(prompt) if isinstance(prompt, str) else prompt
        if reply := self.recall(prompt, account=account):
            return reply
        if not self.takes_video and any(isinstance(part, Video) for part in prompt.parts):
            raise ModelError(f"{self.name} takes no video files; give it frames", is_fatal=True)
        try:
            with self._slots:
                reply = self._connected().answer(prompt, functools.partial(self._spend, account))
        except ModelError as error:
            raise self._reported(error) from None
        self._failures = 0
        self._cache().put(prompt, reply)
        for each in self._accounts(account):
            each.note(reply)
        return reply

    def recall(self, prompt: Prompt, *, account: Account | None = None) -> Reply | None:
        """The cached answer, if there is one."""
        reply = _usable(self._cache().get(prompt))
        if reply is None:
            return None
        for each in self._accounts(account):
            each.count(cached=1)
            each.note(reply)
        # A rerun calls only for what failed before, and those failures are not in a row.
        self._failures = 0
        return reply

    def adopt(self, prompt: Prompt, earlier: Prompt) -> None:
        """Have the cached reply to an earlier form of a prompt count for it."""
        self._cache().adopt(prompt, earlier.digest)

    def ask_all(
        self, prompts: Sequence[Prompt], label: str = "Asking", *, account: Account | None = None
    ) -> Iterator[Reply | ModelError]:
        """The replies in order, each failure in its place. One that would fail every call is raised instead."""
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            # A prompt that comes twice is asked once.
            keys = [(prompt.digest, prompt.subject) for prompt in prompts]
            distinct = dict(zip(keys, prompts, strict=True))
            futures = {key: pool.submit(self.ask, prompt, account=account) for key, prompt in distinct.items()}
            for future in track([futures[key] for key in keys], label):
                error = future.exception()
                if isinstance(error, VideoUnavailable):
                    error = ModelError(str(error))
                yield error if isinstance(error, ModelError) and not error.is_fatal else future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _cache(self) -> ReplyCache:
        with self._lock:
            if self._replies is None:
                self._replies = ReplyCache(self.identity)
            return self._replies

    def _connected(self) -> Asker:
        with self._lock:
            if self._asker is None:
                # A trainer may have saved new weights since the cache was chosen.
                if self.weights and self.weights != weights_id(self._model):
                    raise ModelError("its weights changed during the run; start again", is_fatal=True)
                module = importlib.import_module(f"kairos_datasets.models.backends.{self._kind}")
                self._asker = Asker(module.Client(self._model, self._url, self.effort), self.effort)
            return self._asker

    def _accounts(self, account: Account | None) -> list[Account]:
        return [self._account, account] if account else [self._account]

    def _spend(self, account: Account | None, input_tokens: int, output_tokens: int) -> None:
        for each in self._accounts(account):
            each.count(calls=1, input_tokens=input_tokens, output_tokens=output_tokens)

    def _reported(self, error: ModelError) -> ModelError:
        """The error as callers get it: with the model's name, without secrets, and fatal after too many in a row."""
        message = f"{self.name} failed: {_scrubbed(str(error))}"
        if isinstance(error, NoAnswer):
            return type(error)(message)
        self._failures += 1
        return ModelError(message, is_fatal=error.is_fatal or self._failures >= _FAILURES_IN_A_ROW)


def _usable(cached: Reply | None) -> Reply | None:
    """Version 0.1 also kept thoughts, and replies that are no answer."""
    with contextlib.suppress(NoAnswer):
        return as_answer(cached) if cached else None
    return None


def _scrubbed(text: str) -> str:
    """Servers quote the key that they refuse."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= 6:
            text = text.replace(value, "<hidden>")
    return " ".join(re.sub(r"\b(sk-|AIza)[\w*.-]{6,}", "<hidden>", without_secrets(text)).split())[:500]
