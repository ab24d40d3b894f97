"""The command that opens the browser."""

import json
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.selecting import Selected

Port = Annotated[int | None, typer.Option(min=0, max=65535, help="Default: the same each time, if it is free.")]
Launch = Annotated[bool, typer.Option("--open/--no-open", help="Open the page in your browser.")]


@command("browse", videos="held")
def browse(
    selected: Selected,
    answers: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Show a model's answers, from `kairos eval --output`.")
    ] = None,
    port: Port = None,
    launch: Launch = True,
    as_json: bool = False,
) -> Result:
    """Look through the videos and their annotations in a web browser, on this machine only."""
    from kairos_datasets.browse.answers import read_answers
    from kairos_datasets.browse.browsing import Browsing
    from kairos_datasets.browse.server import serve

    corpus = selected.open()
    browsing = Browsing(corpus, read_answers(answers) if answers else {})
    serve(corpus, browsing.site, port, announcer(launch, as_json))
    raise typer.Exit


def announcer(launch: bool, as_json: bool) -> Callable[[str], None]:
    def announce(url: str) -> None:
        print(json.dumps({"url": url}) if as_json else f"Open {url} (Ctrl-C stops it)", flush=True)
        if launch and sys.stdout.isatty():
            threading.Thread(target=typer.launch, args=(url,), daemon=True).start()

    return announce
