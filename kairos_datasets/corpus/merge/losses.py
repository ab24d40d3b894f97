"""Counting what a write removes, and saying so before it is committed."""

import contextlib
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Losses:
    """What a write removes with nothing in its place."""

    rows: Counter[str] = field(default_factory=Counter)
    """By table."""
    values: Counter[str] = field(default_factory=Counter)
    """What goes from rows that stay, by a noun such as ``transition``."""

    def add(self, other: Losses) -> None:
        self.rows += other.rows
        self.values += other.values

    def __bool__(self) -> bool:
        return bool(self.rows.total() or self.values.total())

    def __str__(self) -> str:
        parts = [f"{in_words({'row': count})} of {table}" for table, count in self.rows.items() if count]
        if self.values.total():
            parts.append(in_words(self.values))
        return ", ".join(parts)


def in_words(counts: Mapping[str, int]) -> str:
    """As in "1 review verdict, 5 audit verdicts"."""
    return ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items() if count)


def _warn(text: str) -> None:
    # Without a registry, Python shows the warning again when a later write loses as much.
    warnings.warn_explicit(text, UserWarning, filename="kairos_datasets", lineno=0, module=__name__)


_listener: ContextVar[Callable[[str], None]] = ContextVar("loss_listener", default=_warn)


def announce(text: str) -> None:
    """Say what is about to be lost. A listener that raises stops the write."""
    _listener.get()(text)


@contextlib.contextmanager
def announcing_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Have losses told to ``listener`` instead of being warned of."""
    with _listener.set(listener):
        yield
