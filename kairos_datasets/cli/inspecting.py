"""The command that gives statistics."""

from pathlib import Path
from typing import Annotated

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.printing import say
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.cli.stats_text import show_stats

Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts, which works offline.")
]
Charts = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the charts as SVG, PDF and PNG.")]


@command("stats")
def stats(
    selected: Selected,
    full: Annotated[
        bool, typer.Option("--full", help="Add all taxonomy levels, histograms and question axes.")
    ] = False,
    report: Report = None,
    charts: Charts = None,
) -> Result:
    """Count videos, hours, shots, words, entities and questions."""
    corpus = selected.open()
    statistics = corpus.report(report, charts=charts) if report or charts else corpus.stats()

    def show() -> None:
        show_stats(statistics, full=full)
        say_written(report, charts)

    return Result(statistics, show)


def say_written(*paths: Path | None) -> None:
    for path in paths:
        if path is not None:
            say(f"Wrote {path}")
