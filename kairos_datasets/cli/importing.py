"""The command that imports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kairos_datasets.cli.app import CorpusOption, Replace, Result, command, pairs
from kairos_datasets.cli.writing import DiscardVerdicts, written

if TYPE_CHECKING:
    pass
_FORMATS = (
    "kairos, videos, frame-captions, activitynet, subtitles, "
    "nextgqa, videomme, longvideobench, mlvu, lv-haystack or mcq."
)


@command("import")
def import_(
    format: Annotated[str, typer.Argument(metavar="FORMAT", help=_FORMATS)],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zip archives.")],
    corpus: CorpusOption = "kairos",
    domain: Annotated[str | None, typer.Option(help="The domain of every video: letter, slug or name.")] = None,
    split: Annotated[
        str | None, typer.Option(help="The split of new videos. Default: test for questions, else train.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Change or add the rows given, and keep all others.")
    ] = False,
    replace: Replace = False,
    discard_verdicts: DiscardVerdicts = False,
    skip_invalid: Annotated[bool, typer.Option("--skip-invalid", help="Save bad rows to a file and go on.")] = False,
    key: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=YOUR_NAME", help="Read a field from your key or column.")
    ] = None,
    platform: Annotated[str | None, typer.Option(help="Take bare ids as youtube or bilibili ids, or as local.")] = None,
    video_id: Annotated[str | None, typer.Option(help="The video, for files that do not name it.")] = None,
    benchmark: Annotated[str | None, typer.Option(help="The name of the question set.")] = None,
    answer_format: Annotated[str | None, typer.Option(help="For mcq: letter, text, index0 or index1.")] = None,
    made_by: Annotated[str | None, typer.Option(help="Who or what made these annotations, for the record.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The files' encoding, if it is not a usual one.")] = None,
) -> Result:
    """Add annotation files to a corpus, creating it if need be."""
    from kairos_datasets import import_corpus

    summary = import_corpus(
        format,
        paths,
        corpus=corpus,
        domain=domain,
        split=split,
        update=update,
        replace=replace,
        discard_verdicts=discard_verdicts,
        skip_invalid=skip_invalid,
        keys=pairs(key or [], "--key FIELD=YOUR_NAME"),
        platform=platform,
        video_id=video_id,
        benchmark=benchmark,
        answer_format=answer_format,
        made_by=made_by,
        encoding=encoding,
    )
    return written(summary)
