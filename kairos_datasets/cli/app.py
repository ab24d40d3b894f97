"""What every command shares: the corpus and selection options, ``--json``, progress and errors."""

import contextlib
import functools
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

import kairos_datasets
from kairos_datasets import progress
from kairos_datasets.cli.options import split_commas
from kairos_datasets.cli.printing import console, plain
from kairos_datasets.corpus.merge.losses import announcing_to
from kairos_datasets.errors import InvalidInput, KairosError

if TYPE_CHECKING:
    from kairos_datasets.api.corpus import Corpus

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_GROUPS = {"questions": typer.Typer(no_args_is_help=True, help="Write, audit and review a benchmark's questions.")}
app.add_typer(_GROUPS["questions"], name="questions")

CorpusOption = Annotated[
    str, typer.Option("--corpus", help="A folder, ORG/NAME or URL. 'kairos' means $KAIROS_CORPUS, or else ./kairos.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite content that differs.")]
_Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _shared(kind: Any, flags: list[str], text: str, metavar: str = "NAME", panel: str = "Selection") -> Any:
    return Annotated[kind | None, typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel)]


_FILTERS = {
    "domain": _shared(
        list[str], ["--domain"], "Letter, slug or name. Repeat these options, or use commas, for several."
    ),
    "category": _shared(list[str], ["--category"], "Code or name."),
    "scenario": _shared(list[str], ["--scenario"], "Name."),
    "platform": _shared(list[str], ["--platform"], "youtube, bilibili or local."),
    "split": _shared(list[str], ["--split"], "Such as train or test."),
    "video_ids": _shared(
        list[str], ["--video-id", "--video-ids"], "Video id, source id or URL; @FILE reads one a line.", "ID"
    ),
    "benchmark": _shared(list[str], ["--benchmark"], "Only this benchmark's questions, and their videos."),
    "labels": _shared(
        list[str], ["--label"], "Only videos and questions with this label. Repeat it for several.", "NAME=VALUE"
    ),
    "min_duration": _shared(float, ["--min-duration"], "Leave out shorter videos.", "SECONDS"),
    "max_duration": _shared(float, ["--max-duration"], "Leave out longer videos.", "SECONDS"),
}
_VIDEOS = {"videos": _shared(list[Path], ["--videos"], "A folder of videos that you already have.", "DIR", "Videos")}
_NETWORK = {
    "pace": _shared(float, ["--pace"], "Between videos. Default: 12 on YouTube, 20 on Bilibili.", "SECONDS", "Videos"),
    "cookies": _shared(Path, ["--cookies"], "A cookie file in Netscape format.", "FILE", "Videos"),
    "proxy": _shared(str, ["--proxy"], "A proxy for fetching videos.", "URL", "Videos"),
    "yt_dlp": _shared(str, ["--yt-dlp-args"], "Options for yt-dlp, as one string.", "'OPTIONS'", "Videos"),
}
_MEDIA_OPTIONS = {None: {}, "held": _VIDEOS, "fetched": _VIDEOS | _NETWORK}


class Result(NamedTuple):
    data: Mapping[str, Any]
    """What ``--json`` prints."""
    show: Callable[[], None]
    exit_code: int = 0


class Selected(NamedTuple):
    """The ``--corpus`` and selection options of a command that has a parameter ``selected``."""

    corpus: str
    filters: dict[str, Any]
    videos: list[Path] | None = None
    network: Mapping[str, Any] = {}

    def open(self, corpus: str | None = None, **fetching: Any) -> Corpus:
        return kairos_datasets.open_corpus(corpus or self.corpus, **self.media(**fetching)).select(**self.filters)

    def media(self, **fetching: Any) -> dict[str, Any]:
        return {"videos": self.videos, "fetch_options": kairos_datasets.FetchOptions(**self.network, **fetching)}


def command(
    name: str, *, takes_ids: bool = False, videos: Literal["held", "fetched"] | None = None
) -> Callable[[Callable[..., Result]], None]:
    """Register a command. With ``takes_ids``, an argument may start with a dash, as one YouTube id in 64 does.

    ``videos`` adds the options of a command that reads videos, or that also fetches them.
    """

    def register(function: Callable[..., Result]) -> None:
        own = inspect.signature(function).parameters
        # A command's own option takes the place of the shared one of the same name.
        filter_options = {key: option for key, option in _FILTERS.items() if key not in own}
        shared = (
            {
                "corpus": (CorpusOption, "kairos"),
                **{k: (v, None) for k, v in (filter_options | _MEDIA_OPTIONS[videos]).items()},
            }
            if "selected" in own
            else {}
        )
        parameters = [parameter for parameter in own.values() if parameter.name not in ("selected", "as_json")] + [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for key, (annotation, default) in (shared | {"as_json": (_Json, False)}).items()
        ]

        @functools.wraps(function)
        def run(as_json: bool, **arguments: Any) -> None:
            try:
                if shared:
                    filters = {key: _split_names(key, arguments.pop(key)) for key in filter_options}
                    network = {key: arguments.pop(key) for key in _NETWORK if videos == "fetched"}
                    folders = (videos and arguments.pop("videos")) or None
                    arguments["selected"] = Selected(arguments.pop("corpus"), filters, folders, network)
                if "as_json" in own:
                    result = function(**arguments, as_json=as_json)
                else:
                    # Whatever a library prints must not end up in the JSON.
                    with _progress_bars(), announcing_to(_warn), contextlib.redirect_stdout(sys.stderr):
                        result = function(**arguments)
            except KeyboardInterrupt:
                console(stderr=True).print("Stopped. Nothing is damaged; run the command again to go on.")
                raise typer.Exit(130) from None
            except (KairosError, OSError) as error:
                message = str(error)
                result = Result({"error": message, "type": type(error).__name__}, lambda: None, exit_code=1)
                _warn(f"Error: {message}")
            print(json.dumps(result.data, default=str, allow_nan=False)) if as_json else result.show()
            raise typer.Exit(result.exit_code)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        group, _, last = name.rpartition(" ")
        (_GROUPS[group] if group else app).command(last, context_settings={"ignore_unknown_options": takes_ids})(run)

    return register


def _split_names(key: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if key == "video_ids":
        return read_ids(value)
    if key == "labels":
        return _read_labels(value)
    return split_commas(value)


def _read_labels(texts: list[str]) -> dict[str, list[str]]:
    """The values given for each name. They are not split at commas, which many labels contain."""
    labels: dict[str, list[str]] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not sign or not name.strip():
            raise InvalidInput(f"Write --label NAME=VALUE, as in duration=long, not {text!r}.")
        labels.setdefault(name.strip().casefold(), []).append(value.strip())
    return labels


def read_ids(values: list[str]) -> list[str]:
    """Ids given one by one, with commas, or in a file. Some ids start with @ themselves."""
    from kairos_datasets.importers.parsing.files import read_text

    names: list[str] = []
    for value in values:
        if value.startswith("@") and Path(value[1:]).is_file():
            names += filter(None, map(str.strip, read_text(Path(value[1:]), None).splitlines()))
        else:
            names += [value] if " " in value or "/" in value else value.split(",")
    return names


def pairs(values: list[str], form: str) -> dict[str, str]:
    items = [item.partition("=") for item in split_commas(values) or ()]
    if not all(name and sign for name, sign, _ in items):
        raise InvalidInput(f"Write {form}, not {' '.join(values)!r}.")
    return {name.strip(): value.strip() for name, _, value in items}


def _warn(text: str) -> None:
    console(stderr=True).print(plain(text), soft_wrap=True)


@contextlib.contextmanager
def _progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:], MofNCompleteColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = functools.cache(bars.add_task)
        token = progress.listener.set(lambda label, done, total: bars.update(task(label), completed=done, total=total))
        try:
            yield
        finally:
            progress.listener.reset(token)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"kairos-datasets {kairos_datasets.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Load, import and measure long-video annotations in the Kairos form. To begin, try `kairos demo`."""
