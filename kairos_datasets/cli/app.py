"""Turning a function into a command: shared options, ``--json``, progress bars and errors.

A command's function takes its own options and returns a ``Result``. Two parameter names are special. ``selected`` is
replaced by the options of ``cli/selecting.py``. ``as_json`` tells a command that prints as it goes whether ``--json``
was given.
"""

import contextlib
import functools
import inspect
import json
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

import typer

import kairos_datasets
from kairos_datasets.cli.printing import progress_bars, warn
from kairos_datasets.cli.selecting import Selected, VideoAccess, keyword_parameter, shared_parameters
from kairos_datasets.corpus.merge.losses import announcing_to
from kairos_datasets.errors import KairosError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_questions = typer.Typer(no_args_is_help=True, help="Write, audit and review a benchmark's questions.")
app.add_typer(_questions, name="questions")
_GROUPS = {"": app, "questions": _questions}

_JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
_INTERRUPTED_EXIT_CODE = 130


class Result(NamedTuple):
    """What a command has found or done, in both of the forms in which it can be printed."""

    data: Mapping[str, Any]
    """What ``--json`` prints."""
    show: Callable[[], None]
    """Prints it for a person."""
    exit_code: int = 0


def command(
    name: str, *, takes_ids: bool = False, videos: VideoAccess = None
) -> Callable[[Callable[..., Result]], None]:
    """Register a function as a command.

    Args:
        name: The command's name, after that of its group if it has one, as in ``"questions audit"``.
        takes_ids: Let an argument start with a dash, as one YouTube id in 64 does.
        videos: Add the options of a command that reads videos, or that also fetches them.
    """
    group, _, last_name = name.rpartition(" ")

    def register(function: Callable[..., Result]) -> None:
        add_to_group = _GROUPS[group].command(last_name, context_settings={"ignore_unknown_options": takes_ids})
        add_to_group(_as_callback(function, videos))

    return register


def _as_callback(function: Callable[..., Result], videos: VideoAccess) -> Callable[..., None]:
    """A function whose signature shows Typer the command's own options and the shared ones."""
    own = inspect.signature(function).parameters
    shared = shared_parameters(videos) if "selected" in own else []
    # A command's own option takes the place of the shared one of the same name.
    shared = [parameter for parameter in shared if parameter.name not in own]

    def call(arguments: dict[str, Any], as_json: bool) -> Result:
        if shared:
            values = {parameter.name: arguments.pop(parameter.name) for parameter in shared}
            arguments["selected"] = Selected.parse(values)
        if "as_json" in own:
            return function(**arguments, as_json=as_json)
        # Whatever a library prints must not end up in the JSON.
        with progress_bars(), announcing_to(warn), contextlib.redirect_stdout(sys.stderr):
            return function(**arguments)

    @functools.wraps(function)
    def callback(as_json: bool, **arguments: Any) -> None:
        try:
            result = call(arguments, as_json)
        except KeyboardInterrupt:
            warn("Stopped. Nothing is damaged; run the command again to go on.")
            raise typer.Exit(_INTERRUPTED_EXIT_CODE) from None
        except (KairosError, OSError) as error:
            warn(f"Error: {error}")
            result = Result({"error": str(error), "type": type(error).__name__}, lambda: None, exit_code=1)
        if as_json:
            print(json.dumps(result.data, default=str, allow_nan=False))
        else:
            result.show()
        raise typer.Exit(result.exit_code)

    parameters = [parameter for parameter in own.values() if parameter.name not in ("selected", "as_json")]
    parameters += [*shared, keyword_parameter("as_json", _JsonFlag, False)]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"kairos-datasets {kairos_datasets.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Load, import and measure long-video annotations in the Kairos form. To begin, try `kairos demo`."""
