"""Options that several commands have, and reading their values."""

import re
from pathlib import Path
from typing import Annotated

import typer

import kairos_datasets
from kairos_datasets.defaults import Effort
from kairos_datasets.errors import CorpusNotFound, InvalidInput, VideoNotFound

CorpusOption = Annotated[
    str, typer.Option("--corpus", help="A folder, ORG/NAME or URL. 'kairos' means $KAIROS_CORPUS, or else ./kairos.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite content that differs.")]
Concurrency = Annotated[int, typer.Option(min=1, help="The most model calls at a time.")]
MaxTokens = Annotated[
    int, typer.Option(min=1, help="The first limit on a reply's tokens. A reply that is cut short gets more.")
]
EffortOption = Annotated[Effort | None, typer.Option(help="How hard models think.")]
Benchmark = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this benchmark. Repeat it for several.")
]
StageOption = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="Which questions: kept (those that failed no audit or review), audited, verified or all."
    ),
]
Sample = Annotated[str, typer.Option(metavar="N|all", help="Use a stratified sample of this many questions.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE.jsonl", help="Write each question's outcome to this file.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Do only the I-th of N shares of the sources.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, such as auto.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")]
SizeOption = Annotated[
    str | None, typer.Option("--size", metavar="WxH|N", help="The pictures' size, as 448x252, or their long side.")
]
FetchFlag = Annotated[bool, typer.Option("--fetch/--no-fetch", help="Download videos that are missing.")]


def parse_size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)(?:\s*[xX,]\s*(\d+))?", text.strip())
    if not match:
        raise InvalidInput(f"--size {text!r} must be a width and height, as 448x252, or a long side, as 448.")
    width, height = match.groups()
    return int(width) if height is None else (int(width), int(height))


def split_commas(values: str | list[str] | None) -> list[str] | None:
    """Names that were given one by one, with commas, or both. None if there are none."""
    if isinstance(values, str):
        values = [values]
    if not values:
        return None
    return [name.strip() for value in values for name in value.split(",")]


def pairs(values: list[str], form: str) -> dict[str, str]:
    """Read ``NAME=VALUE`` texts. ``form`` shows in the error how to write them."""
    by_name = {}
    for text in split_commas(values) or ():
        name, sign, value = text.partition("=")
        if not name or not sign:
            raise InvalidInput(f"Write {form}, not {' '.join(values)!r}.")
        by_name[name.strip()] = value.strip()
    return by_name


def read_labels(texts: list[str]) -> dict[str, list[str]]:
    """The values given for each label's name. They are not split at commas, which many labels contain."""
    labels: dict[str, list[str]] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not sign or not name.strip():
            raise InvalidInput(f"Write --label NAME=VALUE, as in duration=long, not {text!r}.")
        labels.setdefault(name.strip().casefold(), []).append(value.strip())
    return labels


def read_ids(values: list[str], corpus: str) -> list[str]:
    """Ids given one by one, with commas, or as ``@FILE``. An id itself may start with @ or contain a comma."""
    from kairos_datasets.importers.parsing.files import read_text

    names = []
    for value in values:
        if value.startswith("@") and Path(value[1:]).is_file():
            names += _stripped(read_text(Path(value[1:]), None).splitlines())
        elif "," in value and not _names_one_video(value, corpus):
            names += _stripped(value.split(","))
        else:
            names.append(value)
    return names


def _stripped(texts: list[str]) -> list[str]:
    return [text.strip() for text in texts if text.strip()]


def _names_one_video(text: str, corpus: str) -> bool:
    # A second address could pass for a part of the first one's query.
    if text.count("://") > 1:
        return False
    try:
        kairos_datasets.open_corpus(corpus).select(video_ids=text)
    except CorpusNotFound, VideoNotFound:
        return False
    return True
