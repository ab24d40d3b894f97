"""Commands that look at a corpus."""

import math
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.printing import heading, say, table
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.cli.stats_text import show_stats
from kairos_datasets.phrases import counted

if TYPE_CHECKING:
    from kairos_datasets.api.video import Video
    from kairos_datasets.schema.records import Question, Span

_SECONDS_SHOWN = 20
_SPANS_SHOWN = 6


@command("demo")
def demo(corpus: Annotated[str, typer.Option(help="The new folder for the sample.")] = "./kairos") -> Result:
    """Write the synthetic sample to ./kairos and take a first look at it."""
    from kairos_datasets import load_dataset, open_corpus
    from kairos_datasets.sample.annotations import write_sample

    # The demo leaves alone whatever $KAIROS_CORPUS names.
    path = "./kairos" if corpus == "kairos" else corpus
    summary = write_sample(path)
    sample = open_corpus(path)
    video = sample.video("synthetic-sports-1")
    seconds = video.between(0, 9)
    stats = sample.stats()
    stream = list(load_dataset(path, "qa", split="all", streaming=True, domain="gaming").take(3))

    def show() -> None:
        say(f"{'Wrote' if summary.changed else 'Found'} the SYNTHETIC sample at {summary.corpus}", "bold")
        say("A script drew and annotated its videos; its domains are arbitrary. It is not the Kairos authors' data.")
        heading(f'>>> open_corpus("{path}").video("{video.video_id}").between(0, 9)')
        _show_seconds(seconds)
        heading(f'>>> load_dataset("{path}", "qa", split="all", streaming=True, domain="gaming").take(3)')
        rows = [[row["video_id"], row["tier"], row["question"], row["answer"]] for row in stream]
        table(["Video", "Tier", "Question", "Answer"], rows)
        heading("$ kairos stats")
        show_stats(stats, full=False)
        say("For real data, see `kairos import --help`, and give it a new folder with --corpus.", "dim")

    data = {"corpus": summary.corpus, "synthetic": True, "seconds": seconds, "stream": stream, "stats": stats}
    return Result(data, show)


@command("show", takes_ids=True)
def show(
    selected: Selected,
    video_id: Annotated[str, typer.Argument(metavar="ID", help="A video's id, or its source's id or URL.")],
    start: Annotated[str, typer.Option(metavar="TIME", help="The first second, as in 75 or 1:15.")] = "0",
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Where to stop; 'end' shows the rest.")] = None,
) -> Result:
    """Show one video: its seconds, entities and questions."""
    from kairos_datasets.importers.parsing.values import to_seconds

    video = selected.open().video(video_id)
    start_s = to_seconds(start)
    end_s = math.inf if end in (None, "end") else to_seconds(end)
    seconds = video.between(start_s, end_s)
    data = video.info.model_dump() | {"url": video.url, "seconds": seconds}
    for name in ("shots", "entities", "audio", "captions", "questions"):
        data[name] = [record.model_dump() for record in getattr(video, name)]
    limit = None if end else _SECONDS_SHOWN
    return Result(data, lambda: _show_video(video, seconds, limit))


@command("validate")
def validate(selected: Selected) -> Result:
    """Check every checksum and every rule, and list all faults."""
    validation = selected.open().validate()

    def show() -> None:
        for fault in validation.faults:
            say(fault)
        verdict = "The corpus is valid" if validation.ok else f"Found {counted(len(validation.faults), 'fault')}"
        say(f"{verdict}: {counted(validation.videos, 'video')} in {validation.files:,} files.")

    faults = [fault._asdict() for fault in validation.faults]
    data = {"videos": validation.videos, "files": validation.files, "faults": faults, "ok": validation.ok}
    return Result(data, show, exit_code=0 if validation.ok else 1)


def _show_video(video: Video, seconds: Sequence[Mapping[str, Any]], limit: int | None) -> None:
    _show_origin(video)
    not_shown = _show_seconds(seconds, limit)
    if not_shown:
        say(f"... and {not_shown:,} more. Choose others with --start and --end.", "dim")
    tracks = video.tracks()
    if tracks:
        table(["Entity", "Type", "Seen (s)"], [[track.label, track.type, _spans_text(track.spans)] for track in tracks])
    for question in video.questions:
        _show_question(question)


def _show_origin(video: Video) -> None:
    info = video.info
    say(video, "bold")
    offset = "" if info.is_whole else f", from {info.source_start:g} s"
    say(f"Source: {video.url or info.source_id}{offset}")
    for maker in dict.fromkeys(entry.made_by for entry in info.layers):
        layers = [entry.part for entry in info.layers if entry.made_by == maker]
        say(f"From {maker}: {', '.join(layers)}")
    if info.labels:
        say("Labels: " + "; ".join(f"{label.name}: {label.value}" for label in info.labels))


def _spans_text(spans: Sequence[Span]) -> str:
    texts = [f"{span.start:g}-{span.end:g}" for span in spans[:_SPANS_SHOWN]]
    if len(spans) > _SPANS_SHOWN:
        texts.append("...")
    return ", ".join(texts)


def _show_question(question: Question) -> None:
    title = f"{question.question_id}: {question.question}"
    if question.evidence:
        evidence = ", ".join(f"{span.start:g}-{span.end:g} s" for span in question.evidence)
        title += f" ({question.tier}: {evidence})"
    say(f"\n{title}")
    for index, (letter, option) in enumerate(zip(string.ascii_uppercase, question.options, strict=False)):
        mark = "*" if index == question.answer_index else " "
        say(f" {mark} {letter}. {option}")
    if question.answer and not question.options:
        say(f" * {question.answer}")


def _show_seconds(seconds: Sequence[Mapping[str, Any]], limit: int | None = None) -> int:
    """Print the seconds that bring something new, and return how many did not fit."""
    rows = []
    previous = None
    for second in seconds:
        text = "\n".join(_new_annotations(second, previous))
        if text:
            rows.append([second["second"], second["shot_id"], text])
        previous = second
    shown = rows[:limit]
    if rows:
        table(["Second", "Shot", "Annotations"], shown, numeric=(0, 1))
    return len(rows) - len(shown)


def _new_annotations(second: Mapping[str, Any], previous: Mapping[str, Any] | None) -> Iterator[str]:
    if second["transition"]:
        yield f"Transition: {second['transition']}"
    if second["reference"] and second["is_reference"]:
        yield f"Reference: {second['reference']}"
    elif second["reference"] and previous is None:
        yield f"Reference at {second['reference_second']}: {second['reference']}"
    if second["is_reference"] is False:
        yield f"Delta: {second['description'] or '(no change)'}"
    for text in second["speech"] or ():
        yield f"Speech: {text}"
    for column, label in (("ambient", "Sound"), ("captions", "Caption")):
        for text in second[column] or ():
            if previous is None or text not in previous[column]:
                yield f"{label}: {text}"
