"""Putting text on a terminal. Text from a corpus is never read as markup or as control codes."""

import contextlib
import functools
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kairos_datasets import progress
from kairos_datasets.phrases import sampling_text

if TYPE_CHECKING:
    from rich.console import Console

# All but the tab and the line feed.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDTH_WITHOUT_A_TERMINAL = 160


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_WITHOUT_A_TERMINAL
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def plain(value: object) -> str:
    """The value as text, with escapes for control characters and for those that the terminal lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    text = _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))
    return text.encode(encoding, "backslashreplace").decode(encoding)


def warn(text: str) -> None:
    console(stderr=True).print(plain(text), soft_wrap=True)


@contextlib.contextmanager
def progress_bars() -> Iterator[None]:
    """Show the progress that is reported within the block, if there is a terminal to show it on."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    _, *bar_columns = Progress.get_default_columns()
    columns = [TextColumn("{task.description}", markup=False), *bar_columns, MofNCompleteColumn()]
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task_of = functools.cache(bars.add_task)

        def show(label: str, done: int, total: int) -> None:
            bars.update(task_of(label), completed=done, total=total)

        with progress.listener.set(show):
            yield


def say(text: object = "", style: str | None = None) -> None:
    console().print(plain(text), style=style, soft_wrap=True)


def heading(text: str) -> None:
    say(f"\n{text}", "bold")


def number(value: float | None, digits: int = 0) -> str:
    return "unknown" if value is None else f"{value:,.{digits}f}"


def size(size_bytes: int) -> str:
    from rich.filesize import decimal

    return decimal(size_bytes)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, numeric: Iterable[int] = ()) -> None:
    """``numeric`` has the numbers of the columns to align on the right."""
    from rich import box
    from rich.table import Table

    right_aligned = set(numeric)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        grid.add_column(name, justify="right" if position in right_aligned else "left", overflow="fold")
    for row in rows:
        grid.add_row(*("" if cell is None else plain(cell) for cell in row))
    say()
    console().print(grid)


def say_usage(usage: Mapping[str, Any]) -> None:
    tokens_in = f"{usage['input_tokens']:,} in"
    if usage["cached_input_tokens"]:
        tokens_in += f" ({usage['cached_input_tokens']:,} from the server's cache)"
    calls = f"{usage['calls']:,} made, {usage['cached']:,} cached"
    say(f"Calls: {calls}. Tokens: {tokens_in}, {usage['output_tokens']:,} out.")


def say_settings(used: Mapping[str, Any]) -> None:
    """Print the settings with which a model answered, if it did."""
    if not used.get("largest_max_tokens"):
        return
    sampling = sampling_text(used["temperature"], used["effort"])
    say(f"{sampling} Room: up to {used['largest_max_tokens']:,} tokens.")


def say_left_out(counts: Mapping[str, int]) -> None:
    if counts:
        say("Left out: " + ", ".join(f"{count:,} {why}" for why, count in counts.items()))
