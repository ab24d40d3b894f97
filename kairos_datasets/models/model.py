"""A model by name, with its limit on concurrency, its token counts and its cached replies."""

import importlib
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kairos_datasets.errors import InvalidInput, ModelError, unknown_choice, without_secrets
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home
from kairos_datasets.models.messages import Backend, Prompt, Refusal, Reply, Video
from kairos_datasets.models.replies import ReplyCache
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
    def __init__(self, spec: str, *, concurrency: int = 8) -> None:
        """``spec`` is ``openai:MODEL``, ``openai:MODEL@URL``, ``anthropic:MODEL``, ``gemini:MODEL`` or
        ``transformers:MODEL``. ``concurrency`` is the most calls in flight, or for Transformers the batch size."""
        kind, _, rest = spec.partition(":")
        if kind not in _BACKENDS:
            raise unknown_choice("kind of model", without_secrets(kind), [f"{name}:MODEL" for name in _BACKENDS])
        model, url = [*re.split(r"@(?=https?://)", rest, maxsplit=1), None][:2]
        if not model or concurrency < 1 or (url and kind != "openai"):
            raise InvalidInput(f"Write {kind}:MODEL, with a concurrency of 1 or more. Only openai: takes an @URL.")
        self._spec, self._kind, self._model, self._url, self.concurrency = spec, kind, model, url, concurrency
        self.name = f"{kind}:{Path(model).name if os.path.isabs(model) or Path(model).exists() else model}"  # noqa: PTH117
        """Without the server or any local path, so that it can be published."""
        server = without_secrets(url or os.environ.get(_BACKENDS[kind], ""))
        self.identity = text_hash(f"{kind}\n{model}\n{server}", 16)
        """Tells apart models of one name on different servers."""
        self.usage = Counter(calls=0, cached=0, input_tokens=0, output_tokens=0)
        """Tokens count only for calls that were really made."""
        self._slots, self._lock = threading.Semaphore(concurrency), threading.Lock()
        self._backend: Backend | None = None
        self._failures = 0
        self._replies = self.cache_in(kairos_home() / "replies")

    @classmethod
    def of(cls, model: str | Model, concurrency: int = 8) -> Model:
        return cls(model, concurrency=concurrency) if isinstance(model, str) else model

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._spec, self.concurrency)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def cache_in(self, folder: Path) -> ReplyCache:
        return ReplyCache(folder / f"replies-{self.identity}.jsonl")

    def ask(self, prompt: Prompt | str, cache: ReplyCache | None = None) -> Reply:
        """The reply, from the cache if it was ever given. Raises ``ModelError``, and never caches a failure."""
        prompt, cache = Prompt(prompt) if isinstance(prompt, str) else prompt, cache or self._replies
        if reply := self.recall(prompt, cache):
            return reply
        if not self.takes_video and any(isinstance(part, Video) for part in prompt.parts):
            raise ModelError(f"{self.name} takes no video files; give it frames", is_fatal=True)
        try:
            with self._slots:
                reply = self._connected().complete(prompt)
            # A reply that is cut short may end in half a surrogate pair, which could not be stored.
            reply = reply._replace(text=reply.text.encode(errors="replace").decode())
            self._count(calls=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
            if reply.is_cut_short and not re.sub(r"(?s)<think>.*?(</think>|$)", "", reply.text).strip():
                raise ModelError(f"it used all {prompt.max_tokens} tokens before it answered; allow more")
        except ModelError as error:
            # One video may be refused for all its questions, which says nothing of the others.
            self._failures += not isinstance(error, Refusal)
            is_fatal = error.is_fatal or self._failures >= _FAILURES_IN_A_ROW
            raise ModelError(f"{self.name} failed: {_scrubbed(str(error))}", is_fatal=is_fatal) from None
        self._failures = 0
        cache.put(prompt.digest, reply)
        return reply

    def recall(self, prompt: Prompt, cache: ReplyCache | None = None) -> Reply | None:
        """The cached reply, if there is one."""
        if reply := (cache or self._replies).get(prompt.digest):
            self._count(cached=1)
            # A rerun calls only for what failed before, and those failures are not in a row.
            self._failures = 0
        return reply

    @property
    def takes_video(self) -> bool:
        return self._kind == "gemini"

    def ask_all(self, prompts: Sequence[Prompt], label: str = "Asking") -> Iterator[Reply | ModelError]:
        """The replies in order, each failure in its place. One that would fail every call is raised instead."""
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            by_digest = {prompt.digest: prompt for prompt in prompts}
            futures = {digest: pool.submit(self.ask, prompt) for digest, prompt in by_digest.items()}
            for prompt in track(prompts, label):
                error = futures[prompt.digest].exception()
                yield error if isinstance(error, ModelError) and not error.is_fatal else futures[prompt.digest].result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _connected(self) -> Backend:
        with self._lock:
            if self._backend is None:
                module = importlib.import_module(f"kairos_datasets.models.with_{self._kind}")
                self._backend = module.Client(self._model, self._url)
            return self._backend

    def _count(self, **amounts: int) -> None:
        with self._lock:
            self.usage.update(amounts)


def _restore(spec: str, concurrency: int) -> Model:
    return Model(spec, concurrency=concurrency)


def _scrubbed(text: str) -> str:
    """Servers quote the key that they refuse."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= 6:
            text = text.replace(value, "<hidden>")
    return " ".join(re.sub(r"\b(sk-|AIza)[\w*.-]{6,}", "<hidden>", without_secrets(text)).split())[:500]
