"""The five breakdowns that every result about questions has."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Protocol, TypedDict


class Axes[T](TypedDict):
    """A figure for each group of questions. Questions that lack a value form the group ``unknown``."""

    benchmarks: dict[str, T]
    """By benchmark."""
    tiers: dict[str, T]
    """By tier, from T1 to T5."""
    capabilities: dict[str, T]
    """By capability, or by the benchmark's own type of question."""
    samplers: dict[str, T]
    """By the sampler that chose the evidence."""
    domains: dict[str, T]
    """By the video's domain."""


class Classified(Protocol):
    """A question, as a row or as a record."""

    @property
    def benchmark(self) -> str: ...
    @property
    def tier(self) -> str | None: ...
    @property
    def capability(self) -> str | None: ...
    @property
    def source_type(self) -> str | None: ...
    @property
    def domain(self) -> str | None: ...


def by_axis[V, T](pairs: Iterable[tuple[Classified, V]], summarise: Callable[[list[V]], T]) -> Axes[T]:
    """Group values by their questions along each axis, and summarise each group."""
    pairs = list(pairs)

    def by_column(column: str) -> dict[str, T]:
        groups = defaultdict(list)
        for question, value in pairs:
            groups[getattr(question, column) or "unknown"].append(value)
        return {name: summarise(groups[name]) for name in sorted(groups)}

    return Axes(
        benchmarks=by_column("benchmark"),
        tiers=by_column("tier"),
        capabilities=by_column("capability"),
        samplers=by_column("source_type"),
        domains=by_column("domain"),
    )
