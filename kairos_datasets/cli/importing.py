"""The command that imports."""

from typing import TYPE_CHECKING, Annotated, cast

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import CorpusOption, Replace, pairs
from kairos_datasets.cli.writing import DiscardVerdicts, written
from kairos_datasets.importers.registry import FORMATS, AnswerFormat, TimeUnit, format_name

if TYPE_CHECKING:
    from kairos_datasets.schema.sources import Platform


@command("import")
def import_(
    format: Annotated[str, typer.Argument(metavar="FORMAT", help=f"One of: {', '.join(FORMATS)}.")],
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, archives or patterns with *, local or as fsspec URLs."),
    ],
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
        list[str] | None,
        typer.Option(metavar="FIELD=YOUR_NAME", help="Read a field from your key or column. FIELD= ignores it."),
    ] = None,
    platform: Annotated[str | None, typer.Option(help="Take bare ids as youtube or bilibili ids, or as local.")] = None,
    video_id: Annotated[str | None, typer.Option(help="The video, for files that do not name it.")] = None,
    benchmark: Annotated[
        str | None, typer.Option(help="The name of the question set. With captions, each also becomes a question.")
    ] = None,
    answer_format: Annotated[str | None, typer.Option(help="For mcq: letter, text, index0 or index1.")] = None,
    time_unit: Annotated[
        str | None, typer.Option(help="What the times in a table count: seconds, milliseconds or frames.")
    ] = None,
    fps: Annotated[float | None, typer.Option(help="The frame rate, for times in frames.")] = None,
    clip_times: Annotated[
        bool, typer.Option("--clip-times", help="Subtitles count from the start of their clip, not of its source.")
    ] = False,
    made_by: Annotated[str | None, typer.Option(help="Who or what made these annotations, for the record.")] = None,
    track: Annotated[str | None, typer.Option(help="The track that captions go to, beside the others.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The files' encoding, if it is not a usual one.")] = None,
    max_files: Annotated[int | None, typer.Option(metavar="N", help="Read only the first N files.")] = None,
) -> Result:
    """Add annotation files to a corpus, creating it if need be."""
    from kairos_datasets import import_corpus

    # import_corpus checks the choices, in any case of letters.
    summary = import_corpus(
        format_name(format),
        paths,
        corpus=corpus,
        domain=domain,
        split=split,
        update=update,
        replace=replace,
        discard_verdicts=discard_verdicts,
        skip_invalid=skip_invalid,
        keys=pairs(key or [], "--key FIELD=YOUR_NAME"),
        platform=cast("Platform | None", platform),
        video_id=video_id,
        benchmark=benchmark,
        answer_format=cast(AnswerFormat | None, answer_format),
        time_unit=cast(TimeUnit | None, time_unit),
        fps=fps,
        clip_times=clip_times,
        made_by=made_by,
        track=track,
        encoding=encoding,
        max_files=max_files,
    )
    return written(summary)
