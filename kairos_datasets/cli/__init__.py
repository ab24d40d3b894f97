"""The ``kairos`` command. It parses arguments and prints; each command imports what it needs when it runs."""

from kairos_datasets.cli import annotating, evaluating, fetching, inspecting, questions, reading, sharing, writing  # noqa: F401  Importing registers the commands.
from kairos_datasets.cli.app import app


def main() -> None:
    app(prog_name="kairos")
