"""The command that opens the browser."""

import json
import sys
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.selecting import Selected

Port = Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.", show_default=False)]

Launch = Annotated[bool, typer.Option("--open/--no-open", help="Open the page in your browser.")]


@command("browse", videos="held")
def browse(
    selected: Selected,
    port: Port = 0,
    launch: Launch = True,
    as_json: bool = False,
) -> Result:
    """Look through the videos and their annotations in a web browser, on this machine only."""
    from kairos_datasets.browse.server import serve

    serve(selected.open(), port, announcer("", launch, as_json))
    raise typer.Exit


def announcer(page: str, launch: bool, as_json: bool) -> Callable[[str], None]:
    def announce(root: str) -> None:
        url = root + page
        print(json.dumps({"url": url}) if as_json else f"Open {url} (Ctrl-C stops it)", flush=True)
        if launch and sys.stdout.isatty():
            threading.Thread(target=typer.launch, args=(url,), daemon=True).start()

    return announce
