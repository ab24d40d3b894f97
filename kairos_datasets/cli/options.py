"""Options that several commands have."""

import re
from pathlib import Path
from typing import Annotated

import typer

from kairos_datasets.errors import InvalidInput

Concurrency = Annotated[int, typer.Option(min=1, help="The most model calls at a time.")]
MaxTokens = Annotated[
    int, typer.Option(min=1, help="The room that a reply starts with. One that is cut short gets more.")
]
Effort = Annotated[
    str | None,
    typer.Option(metavar="LEVEL", help="How hard models think: none, minimal, low, medium, high, xhigh or max."),
]
Benchmark = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this one; repeat it for several.")]
StageOption = Annotated[
    str, typer.Option(metavar="NAME", help="kept (all that failed no audit or review), audited, verified or all.")
]
Sample = Annotated[str, typer.Option(metavar="N|all", help="A stratified sample of the questions.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE.jsonl", help="Write each question's outcome.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Do only the I-th of N shares of the sources.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, such as auto.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")]
SizeOption = Annotated[
    str | None, typer.Option("--size", metavar="WxH|N", help="Of the pictures, as 448x252, or their long side.")
]
FetchFlag = Annotated[bool, typer.Option("--fetch/--no-fetch", help="Download videos that are missing.")]


def parse_size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+)(?:\s*[xX,]\s*(\d+))?", text.strip())):
        raise InvalidInput(f"--size {text!r} must be a width and height, as 448x252, or a long side, as 448.")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def split_commas(values: str | list[str] | None) -> list[str] | None:
    """Names that were given one by one, with commas, or both."""
    return [
        name.strip() for value in ([values] if isinstance(values, str) else values or ()) for name in value.split(",")
    ] or None
