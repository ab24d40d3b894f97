"""How long jobs report progress without knowing who, if anyone, shows it."""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar

# Called with the task's label, the steps done and the total. The command line sets it.
listener: ContextVar[Callable[[str, int, int], None]] = ContextVar("listener", default=lambda *_: None)


def track[T](items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """The items, each reported as done when the next is asked for. ``total`` is for items that have no length."""
    report = listener.get()
    if total is None:
        total = operator.length_hint(items)
    report(label, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(label, done, total)
