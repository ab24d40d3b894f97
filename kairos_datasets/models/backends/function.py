"""A Python function as a model."""

import functools
import inspect
from collections.abc import Callable

from kairos_datasets.errors import ModelError
from kairos_datasets.hashing import text_hash
from kairos_datasets.models.messages import Prompt, Reply

type ModelFunction = Callable[[Prompt], str | Reply]
"""Gives the answer to a prompt."""


class Client:
    may_think = False

    def __init__(self, function: ModelFunction) -> None:
        self._function = function

    def complete(self, prompt: Prompt) -> Reply:
        answer = self._function(prompt)
        if not isinstance(answer, str | Reply):
            raise ModelError(f"it must return a text or a Reply, not {answer!r:.80}", is_fatal=True)
        return Reply(answer) if isinstance(answer, str) else answer


def name_of(function: ModelFunction) -> str:
    return _definition(function).__name__.strip("<>")


def code_digest(function: ModelFunction) -> str:
    """Tells apart functions that are given one name, as when a notebook's cell is edited."""
    definition = _definition(function)
    try:
        code = inspect.getsource(definition)
    except OSError, TypeError:
        compiled = getattr(definition, "__code__", None)
        code = repr((compiled.co_code, compiled.co_consts, compiled.co_names)) if compiled else ""
    return text_hash(definition.__qualname__ + code, 16)


def _definition(function: Callable[..., object]) -> Callable[..., object]:
    """The function or class that was written, behind any ``partial`` or instance."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if inspect.isroutine(function) else type(function)
