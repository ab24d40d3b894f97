"""A model by name, with its limit on concurrency, its token counts and its cached replies."""

import functools
import importlib
import os
import re
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import cast

from kairos_datasets.defaults import DEFAULT_CONCURRENCY, Effort
from kairos_datasets.errors import InvalidInput, ModelError, VideoUnavailable, unknown_choice, without_secrets
from kairos_datasets.hashing import text_hash
from kairos_datasets.models.account import Account
from kairos_datasets.models.asking import Asker, as_answer
from kairos_datasets.models.backends import function
from kairos_datasets.models.backends.base import Backend
from kairos_datasets.models.backends.function import ModelFunction
from kairos_datasets.models.failures import NoAnswer
from kairos_datasets.models.messages import Prompt, Reply, Subject, Video
from kairos_datasets.models.replies import ReplyCache
from kairos_datasets.models.results import Usage, UsedSettings
from kairos_datasets.models.thinking import checked_effort
from kairos_datasets.models.weights import public_name, weights_id
from kairos_datasets.progress import track

# Each backend, with the environment variable that names its server.
_SERVER_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "transformers": "",
}
_SECRET_VARIABLE = re.compile(r"(API_KEY|TOKEN)$")
_SHORTEST_SECRET = 6
_LOOKS_LIKE_A_KEY = re.compile(r"\b(sk-|AIza)[\w*.-]{6,}")
_LONGEST_MESSAGE = 500
_MOST_FAILURES_IN_A_ROW = 20


class Model:
    """A chat model on a server or in this process, or a function. It caches its replies, and threads may share it.

    Nothing is loaded or called until the model is first asked.

    Args:
        spec: The model's name: ``openai:MODEL``, ``openai:MODEL@URL``, ``anthropic:MODEL``, ``gemini:MODEL`` or
            ``transformers:MODEL``. The last takes a name on the Hub or a folder. Or a function that is given a
            ``Prompt`` and returns the answer.
        concurrency: The most calls in flight at once: by default 8, or 1 for a function. For ``transformers:`` it is
            the batch size.
        effort: How hard the model thinks before it answers. By default the model decides.
        name: For a function, what to call it in results. Its replies are cached only if it has a name, so choose a
            new one whenever its weights or settings change.

    Raises:
        InvalidInput: The name, the concurrency or the effort is not valid.
    """

    name: str
    """The name without the server's address or any local path, so that it can be published."""
    concurrency: int
    """The most calls in flight at once."""
    effort: Effort | None
    """How hard the model is asked to think."""

    def __init__(
        self,
        spec: str | ModelFunction,
        *,
        concurrency: int | None = None,
        effort: Effort | None = None,
        name: str | None = None,
    ) -> None:
        if concurrency is None:
            concurrency = 1 if callable(spec) else DEFAULT_CONCURRENCY
        if callable(spec):
            backend, model_id, url = "python", name or function.name_of(spec), None
        else:
            backend, model_id, url = _parse_spec(spec)
        if not model_id or concurrency < 1 or (url and backend != "openai"):
            raise InvalidInput(f"Write {backend}:MODEL, with a concurrency of 1 or more. Only openai: takes an @URL.")
        if name and not callable(spec):
            raise InvalidInput("Only a function takes name=.")
        self.name = f"{backend}:{model_id if callable(spec) else public_name(model_id)}"
        self.concurrency = concurrency
        self.effort = checked_effort(effort)
        self._spec = spec
        self._given_name = name
        # Nothing shows whether a function still answers as it did, unless its owner says so by naming it.
        self._keeps_replies = bool(name) or not callable(spec)
        self._backend = backend
        self._model_id = model_id
        self._url = url
        if callable(spec):
            self._origin = function.code_digest(spec) if name else uuid.uuid4().hex
        else:
            self._origin = without_secrets(url or os.environ.get(_SERVER_VARIABLES[backend], ""))
        self._account = Account()
        self._free_calls = threading.Semaphore(concurrency)
        self._lock = threading.RLock()
        self._asker: Asker | None = None
        self._weights: str | None = None
        self._replies: ReplyCache | None = None
        self._failures_in_a_row = 0

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[str | ModelFunction]]:
        """Another process gets the same model, with its own connection and counts."""
        make = functools.partial(Model, concurrency=self.concurrency, effort=self.effort, name=self._given_name)
        return make, (self._spec,)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    @property
    def usage(self) -> Usage:
        """The calls, cached replies and tokens so far."""
        return self._account.usage

    @property
    def takes_video(self) -> bool:
        """Whether a prompt may hold a ``Video``."""
        return self._backend == "gemini"

    @property
    def weights(self) -> str | None:
        """For a ``transformers:`` model, the digest of its files or its commit on the Hub. None for a server's."""
        with self._lock:
            if self._weights is None and self._backend == "transformers":
                self._weights = weights_id(self._model_id)
            return self._weights

    @property
    def identity(self) -> str:
        """A digest that is equal for models that share their cached replies."""
        lines = [self._backend, self.weights or self._model_id, self._origin]
        if self.effort:
            lines.append(self.effort)
        return text_hash("\n".join(lines), 16)

    def settings(self, account: Account | None = None) -> UsedSettings:
        """Say which settings the answers so far were really made with, cached ones included.

        Args:
            account: Consider only the answers that were counted in this account.

        Returns:
            The temperature, the effort and the token limit as the server accepted them.
        """
        used = (account or self._account).settings()
        if self.weights:
            used["weights"] = self.weights
        return used

    def ask(self, prompt: Prompt | str, *, account: Account | None = None) -> Reply:
        """Get an answer, from the cache if it was ever given.

        Args:
            prompt: What to ask. A text stands for a ``Prompt`` with the default settings.
            account: Count the cost and the settings here too, as well as in the model's own ``usage``.

        Returns:
            A whole answer, without the model's thoughts.

        Raises:
            NoAnswer: The reply is refused, empty, or cut short even at the highest token limit. It is not cached.
            ModelError: The call failed. If its ``is_fatal`` is true, other calls would fail too.
            VideoUnavailable: The video that the prompt is about was taken down.
        """
        if isinstance(prompt, str):
            prompt = Prompt(prompt)
        cached = self.recall(prompt, account=account)
        if cached is not None:
            return cached
        if not self.takes_video and any(isinstance(part, Video) for part in prompt.parts):
            raise ModelError(f"{self.name} takes no video files; give it frames", is_fatal=True)
        try:
            with self._free_calls:
                reply = self._connected().answer(prompt, functools.partial(self._count_call, account))
        except ModelError as error:
            raise self._error_to_report(error) from None
        if self._keeps_replies:
            self._cache().put(prompt, reply)
        self._count_answer(account, reply, is_cached=False)
        return reply

    def ask_all(
        self, prompts: Sequence[Prompt], label: str = "Asking", *, account: Account | None = None
    ) -> Iterator[Reply | ModelError]:
        """Ask many prompts, ``concurrency`` at a time. A prompt that comes twice is asked once.

        Args:
            prompts: What to ask.
            label: What a progress bar calls this work.
            account: Count the cost and the settings here too, as well as in the model's own ``usage``.

        Returns:
            For each prompt, in order, its answer or the error that says why there is none.

        Raises:
            ModelError: A call failed in a way that every other would too, as with a wrong key.
        """
        threads = ThreadPoolExecutor(self.concurrency)
        try:
            distinct: dict[tuple[str, Subject | None], Future[Reply]] = {}
            futures = []
            for prompt in prompts:
                key = (prompt.digest, prompt.subject)
                if key not in distinct:
                    distinct[key] = threads.submit(self.ask, prompt, account=account)
                futures.append(distinct[key])
            for future in track(futures, label):
                yield _reply_or_error(future)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def recall(self, prompt: Prompt, *, account: Account | None = None) -> Reply | None:
        """Look for an answer in the cache, and make no call.

        Args:
            prompt: What was asked.
            account: Count a cached reply here too, as well as in the model's own ``usage``.

        Returns:
            The cached answer, or None.
        """
        cached = self._cache().get(prompt)
        if cached is None:
            return None
        try:
            # Version 0.1 also cached thoughts, and replies that are no answer.
            reply = as_answer(cached)
        except NoAnswer:
            return None
        self._count_answer(account, reply, is_cached=True)
        return reply

    def adopt(self, prompt: Prompt, earlier: Prompt) -> None:
        """Let the cached reply to an earlier form of a prompt count as the reply to its present form.

        Args:
            prompt: The prompt as it is now asked.
            earlier: The prompt as it was asked before, without a ``subject``.
        """
        self._cache().adopt(prompt, earlier.digest)

    def _cache(self) -> ReplyCache:
        with self._lock:
            if self._replies is None:
                self._replies = ReplyCache(self.identity)
            return self._replies

    def _connected(self) -> Asker:
        with self._lock:
            if self._asker is None:
                # A trainer may have saved new weights since the cache was chosen.
                if self.weights and self.weights != weights_id(self._model_id):
                    raise ModelError("its weights changed during the run; start again", is_fatal=True)
                self._asker = Asker(self._new_client(), self.effort)
            return self._asker

    def _new_client(self) -> Backend:
        if callable(self._spec):
            return function.Client(self._spec)
        module = importlib.import_module(f"kairos_datasets.models.backends.{self._backend}")
        return cast(Backend, module.Client(self._model_id, self._url, self.effort))

    def _count_call(self, account: Account | None, billed: Reply) -> None:
        self._account._add_call(billed)
        if account:
            account._add_call(billed)

    def _count_answer(self, account: Account | None, reply: Reply, *, is_cached: bool) -> None:
        # A cached answer ends a row of failures too, since a rerun calls only for what failed before.
        self._failures_in_a_row = 0
        self._account._add_answer(reply, is_cached=is_cached)
        if account:
            account._add_answer(reply, is_cached=is_cached)

    def _error_to_report(self, error: ModelError) -> ModelError:
        """The error as callers get it: with the model's name, without secrets, and fatal after too many in a row."""
        message = f"{self.name} failed: {_without_keys(str(error))}"
        if isinstance(error, NoAnswer):
            return type(error)(message)
        self._failures_in_a_row += 1
        return ModelError(message, is_fatal=error.is_fatal or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW)


type ModelLike = str | Model | ModelFunction
"""A model, its name, or a function that answers a ``Prompt``."""


def _parse_spec(spec: str) -> tuple[str, str, str | None]:
    """The backend, the model's name there, and the server's address if one is given."""
    if not isinstance(spec, str):
        raise InvalidInput(f"A model is a name such as openai:MODEL, or a function, not {spec!r:.80}.")
    backend, _, rest = spec.partition(":")
    if backend not in _SERVER_VARIABLES:
        choices = [f"{name}:MODEL" for name in _SERVER_VARIABLES]
        raise unknown_choice("kind of model", without_secrets(backend), choices)
    # A model's own name may hold an @ too.
    at_sign = re.search(r"@(?=https?://)", rest)
    if at_sign is None:
        return backend, rest, None
    return backend, rest[: at_sign.start()], rest[at_sign.end() :]


def _reply_or_error(future: Future[Reply]) -> Reply | ModelError:
    try:
        return future.result()
    except VideoUnavailable as error:
        return ModelError(str(error))
    except ModelError as error:
        if error.is_fatal:
            raise
        return error


def _without_keys(message: str) -> str:
    """The message on one line and without secrets. Servers quote the key that they refuse."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET:
            message = message.replace(value, "<hidden>")
    message = _LOOKS_LIKE_A_KEY.sub("<hidden>", without_secrets(message))
    return " ".join(message.split())[:_LONGEST_MESSAGE]
