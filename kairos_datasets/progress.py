"""How long jobs report progress without knowing who, if anyone, shows it."""

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Called with the task's label, the steps done and the total. The command line sets it.
listener: ContextVar[Callable[[str, int, int], None]] = ContextVar("listener", default=lambda *_: None)


def track(items: Collection[T], label: str) -> Iterator[T]:
    report = listener.get()
    for done, item in enumerate(items):
        report(label, done, len(items))
        yield item
    report(label, len(items), len(items))
