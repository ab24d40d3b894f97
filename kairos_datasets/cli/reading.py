"""Commands that look at a corpus."""

import dataclasses
import math
import string
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command
from kairos_datasets.cli.printing import counted, heading, say, table
from kairos_datasets.cli.stats_text import show_stats

if TYPE_CHECKING:
    from kairos_datasets.api.video import Video

_SECONDS_SHOWN = 20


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
    seconds, stats = video.between(0, 9), sample.stats()
    stream = list(load_dataset(path, "qa", split="all", streaming=True, domain="gaming").take(3))

    def show() -> None:
        say(f"{'Wrote' if summary.changed else 'Found'} the SYNTHETIC sample at {summary.corpus}", "bold")
        say("A script drew and annotated its videos; its domains are arbitrary. It is not the Kairos authors' data.")
        heading(f'>>> open_corpus("{path}").video("{video.video_id}").between(0, 9)')
        _show_seconds(seconds)
        heading(f'>>> load_dataset("{path}", "qa", split="all", streaming=True, domain="gaming").take(3)')
        table(
            ["Video", "Tier", "Question", "Answer"],
            ([q["video_id"], q["tier"], q["question"], q["answer"]] for q in stream),
        )
        heading("$ kairos stats")
        show_stats(stats, full=False)
        say("For real data, see `kairos import --help`, and give it a new folder with --corpus.", "dim")

    return Result(
        {"corpus": summary.corpus, "synthetic": True, "seconds": seconds, "stream": stream, "stats": stats}, show
    )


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
    seconds = video.between(start_s, math.inf if end in (None, "end") else to_seconds(end))
    data = video.info.model_dump() | {"url": video.url, "seconds": seconds}
    for name in ("shots", "entities", "audio", "captions", "questions"):
        data[name] = [record.model_dump() for record in getattr(video, name)]
    return Result(data, lambda: _show_video(video, seconds, limit=None if end else _SECONDS_SHOWN))


@command("validate")
def validate(selected: Selected) -> Result:
    """Check every checksum and every rule, and list all faults."""
    found = selected.open().validate()

    def show() -> None:
        verdict = "The corpus is valid" if found.ok else f"Found {counted(len(found.faults), 'fault')}"
        say(
            "\n".join(
                [*map(str, found.faults), f"{verdict}: {counted(found.videos, 'video')} in {found.files:,} files."]
            )
        )

    data = dataclasses.asdict(found) | {"ok": found.ok, "faults": [fault._asdict() for fault in found.faults]}
    return Result(data, show, exit_code=0 if found.ok else 1)


def _show_video(video: Video, seconds: Sequence[dict[str, Any]], limit: int | None) -> None:
    info = video.info
    say(video, "bold")
    say(f"Source: {video.url or info.source_id}" + ("" if info.is_whole else f", from {info.source_start:g} s"))
    for maker in dict.fromkeys(entry.made_by for entry in info.layers):
        say(f"From {maker}: {', '.join(entry.layer for entry in info.layers if entry.made_by == maker)}")
    if info.labels:
        say("Labels: " + "; ".join(f"{label.name}: {label.value}" for label in info.labels))
    if (left := _show_seconds(seconds, limit)) > 0:
        say(f"... and {left:,} more. Choose others with --start and --end.", "dim")
    if tracks := video.tracks():
        rows = (
            [
                t.label,
                t.type,
                ", ".join(f"{s.start:g}-{s.end:g}" for s in t.spans[:6]) + (", ..." if t.spans[6:] else ""),
            ]
            for t in tracks
        )
        table(["Entity", "Type", "Seen (s)"], rows)
    for question in video.questions:
        evidence = ", ".join(f"{span.start:g}-{span.end:g} s" for span in question.evidence or ())
        say(f"\n{question.question_id}: {question.question}" + (f" ({question.tier}: {evidence})" if evidence else ""))
        for index, (letter, option) in enumerate(zip(string.ascii_uppercase, question.options, strict=False)):
            say(f" {'*' if index == question.answer_index else ' '} {letter}. {option}")
        if question.answer and not question.options:
            say(f" * {question.answer}")


def _show_seconds(seconds: Sequence[dict[str, Any]], limit: int | None = None) -> int:
    """Print the seconds that bring something new, and return how many did not fit."""
    rows = [
        [row["second"], row["shot_id"], text]
        for before, row in zip([None, *seconds], seconds, strict=False)
        if (text := "\n".join(_news(before, row)))
    ]
    if rows:
        table(["Second", "Shot", "Annotations"], rows[:limit], numeric=(0, 1))
    return len(rows) - len(rows[:limit])


def _news(before: dict[str, Any] | None, row: dict[str, Any]) -> Iterator[str]:
    if row["transition"]:
        yield f"Transition: {row['transition']}"
    if row["reference"] and (row["is_reference"] or before is None):
        yield f"Reference{'' if row['is_reference'] else ' at ' + str(row['reference_second'])}: {row['reference']}"
    if row["is_reference"] is False:
        yield f"Delta: {row['description'] or '(no change)'}"
    yield from (f"Speech: {text}" for text in row["speech"] or ())
    for column, label in (("ambient", "Sound"), ("captions", "Caption")):
        yield from (f"{label}: {text}" for text in row[column] or () if not before or text not in before[column])
