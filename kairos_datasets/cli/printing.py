"""Putting text on a terminal. Text from a corpus is never read as markup or as control codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 160)


def plain(value: object) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(value))
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: object = "", style: str | None = None) -> None:
    console().print(plain(text), style=style, soft_wrap=True)


def heading(text: str) -> None:
    say(f"\n{text}", "bold")


def number(value: float | None, digits: int = 0) -> str:
    return "unknown" if value is None else f"{value:,.{digits}f}"


def size(count_bytes: int) -> str:
    from rich.filesize import decimal

    return decimal(count_bytes)


def percent(fraction: float | None) -> str:
    return "unknown" if fraction is None else f"{fraction:.2%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, numeric: Iterable[int] = ()) -> None:
    from rich import box
    from rich.table import Column, Table

    right = set(numeric)
    columns = (
        Column(name, justify="right" if n in right else "left", overflow="fold") for n, name in enumerate(header)
    )
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*("" if cell is None else plain(cell) for cell in row))
    say()
    console().print(grid)


def say_usage(usage: Mapping[str, int]) -> None:
    text = "Calls: {calls:,} made, {cached:,} cached. Tokens: {input_tokens:,} in, {output_tokens:,} out."
    say(text.format_map(usage))


def say_settings(used: Mapping[str, Any]) -> None:
    """Nothing if no answer came."""
    if used.get("largest_max_tokens"):
        temperature, effort = (
            "the model's own" if used[name] is None else used[name] for name in ("temperature", "effort")
        )
        say(f"Temperature: {temperature}. Effort: {effort}. Room: up to {used['largest_max_tokens']:,} tokens.")


def say_left_out(counts: Mapping[str, int]) -> None:
    if counts:
        say("Left out: " + ", ".join(f"{count:,} {why}" for why, count in counts.items()))
