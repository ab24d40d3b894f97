"""The ``kairos`` command. It parses arguments and prints; each command imports what it needs when it runs."""

import atexit
import gc
import importlib

from kairos_datasets.cli.app import app

# Importing registers the commands, in the order in which the help lists them.
for _name in (
    "reading",
    "getting",
    "importing",
    "writing",
    "fetching",
    "inspecting",
    "leakage",
    "browsing",
    "annotating",
    "questions",
    "searching",
    "evaluating",
    "sharing",
    "exporting",
):
    importlib.import_module(f"{__name__}.{_name}")


def main() -> None:
    # As Python ends it searches all that the libraries hold for garbage, which takes a fifth of a short command's time.
    atexit.register(gc.freeze)
    app(prog_name="kairos")
