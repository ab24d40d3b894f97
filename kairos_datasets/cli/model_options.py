"""What the commands that ask models, or choose questions, have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from kairos_datasets.cli.printing import say

Concurrency = Annotated[int, typer.Option(min=1, help="The most model calls at a time.")]
MaxTokens = Annotated[int, typer.Option(min=1, help="For each reply, a model's thinking included.")]
Benchmark = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this one; repeat it for several.")]
StageOption = Annotated[
    Literal["kept", "audited", "verified", "all"],
    typer.Option(
        case_sensitive=False, help="Which questions. 'kept' leaves out those that failed the audit or review."
    ),
]
Sample = Annotated[str, typer.Option(metavar="N|all", help="A stratified sample of the questions.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE.jsonl", help="Write each question's outcome.")]


def say_usage(usage: Mapping[str, int]) -> None:
    text = "Calls: {calls:,} made, {cached:,} cached. Tokens: {input_tokens:,} in, {output_tokens:,} out."
    say(text.format_map(usage))


def say_left_out(counts: Mapping[str, int]) -> None:
    if counts:
        say("Left out: " + ", ".join(f"{count:,} {why}" for why, count in counts.items()))
