"""The options by which a command is told its corpus, its selection and where to get videos."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

import kairos_datasets
from kairos_datasets.cli.options import CorpusOption, read_ids, read_labels, split_commas

if TYPE_CHECKING:
    from kairos_datasets.api.corpus import Corpus

VideoAccess = Literal["held", "fetched"] | None
"""Whether a command reads the videos that are already on this machine, also fetches them, or needs none."""


def _option(value_type: Any, *flags: str, metavar: str = "NAME", panel: str = "Selection", help: str) -> Any:
    return Annotated[value_type | None, typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel)]


# By the keyword of ``Corpus.select``.
_FILTERS = {
    "domain": _option(
        list[str], "--domain", help="A domain's letter, slug or name. Repeat these options, or use commas, for several."
    ),
    "category": _option(list[str], "--category", help="A category's code or name."),
    "scenario": _option(list[str], "--scenario", help="A scenario's name."),
    "platform": _option(list[str], "--platform", help="youtube, bilibili or local."),
    "split": _option(list[str], "--split", help="A split's name, such as train or test."),
    "video_ids": _option(
        list[str], "--video-id", "--video-ids", metavar="ID", help="Video id, source id or URL; @FILE reads one a line."
    ),
    "benchmark": _option(list[str], "--benchmark", help="Only this benchmark's questions, and their videos."),
    "labels": _option(
        list[str],
        "--label",
        metavar="NAME=VALUE",
        help="Only videos and questions with this label. Repeat it for more.",
    ),
    "track": _option(list[str], "--track", help="Only this track's captions, and their videos."),
    "min_score": _option(float, "--min-score", metavar="X", help="Only captions with at least this score."),
    "min_duration": _option(float, "--min-duration", metavar="SECONDS", help="Leave out shorter videos."),
    "max_duration": _option(float, "--max-duration", metavar="SECONDS", help="Leave out longer videos."),
}
_VIDEO_FOLDERS = _option(
    list[Path], "--videos", metavar="DIR", panel="Videos", help="A folder of videos that you already have."
)
# By the keyword of ``FetchOptions``.
_NETWORK = {
    "pace": _option(
        float,
        "--pace",
        metavar="SECONDS",
        panel="Videos",
        help="The wait between videos. Default: 12 on YouTube, 20 on Bilibili.",
    ),
    "cookies": _option(Path, "--cookies", metavar="FILE", panel="Videos", help="A cookie file in Netscape format."),
    "proxy": _option(str, "--proxy", metavar="URL", panel="Videos", help="A proxy for fetching videos."),
    "yt_dlp": _option(
        str, "--yt-dlp-args", metavar="'OPTIONS'", panel="Videos", help="Options for yt-dlp, as one string."
    ),
}


class Selected(NamedTuple):
    """What the shared options said. A command gets it by having a parameter called ``selected``."""

    corpus: str
    filters: dict[str, Any]
    """Keywords for ``Corpus.select``."""
    videos: list[Path] | None = None
    network: Mapping[str, Any] = {}
    """Keywords for ``FetchOptions``."""

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Selected:
        """From the values of the parameters that ``shared_parameters`` gave."""
        filters = {name: _parse_filter(name, values[name]) for name in _FILTERS if name in values}
        network = {name: values[name] for name in _NETWORK if name in values}
        return cls(values["corpus"], filters, values.get("videos") or None, network)

    def open(self, corpus: str | None = None, **fetching: Any) -> Corpus:
        """The selection of ``--corpus``, or of another corpus."""
        corpus = corpus or self.corpus
        filters = dict(self.filters)
        if filters.get("video_ids") is not None:
            filters["video_ids"] = read_ids(filters["video_ids"], corpus)
        return kairos_datasets.open_corpus(corpus, **self.media(**fetching)).select(**filters)

    def media(self, **fetching: Any) -> dict[str, Any]:
        """The keywords of ``open_corpus`` that say where videos come from."""
        fetch_options = kairos_datasets.FetchOptions(**self.network, **fetching)
        return {"videos": self.videos, "fetch_options": fetch_options}


def shared_parameters(videos: VideoAccess) -> list[inspect.Parameter]:
    """The options behind ``Selected``, in the form in which Typer reads them from a signature."""
    annotations = dict(_FILTERS)
    if videos is not None:
        annotations["videos"] = _VIDEO_FOLDERS
    if videos == "fetched":
        annotations |= _NETWORK
    options = [keyword_parameter(name, annotation, None) for name, annotation in annotations.items()]
    return [keyword_parameter("corpus", CorpusOption, "kairos"), *options]


def keyword_parameter(name: str, annotation: Any, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _parse_filter(name: str, value: Any) -> Any:
    # Ids are read once the corpus is known.
    if not isinstance(value, list) or name == "video_ids":
        return value
    if name == "labels":
        return read_labels(value)
    return split_commas(value)
