"""Commands that create or change a corpus."""

from typing import Annotated, cast

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import CorpusOption, Replace, pairs, read_ids
from kairos_datasets.cli.printing import say
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.corpus.merge.losses import Losses, in_words
from kairos_datasets.corpus.options import DEFAULT_STRATIFY, Stratify
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.defaults import DEFAULT_SEED
from kairos_datasets.errors import InvalidInput
from kairos_datasets.phrases import counted

DiscardVerdicts = Annotated[
    bool, typer.Option("--discard-verdicts", help="Accept that a question which changes loses its verdicts.")
]


_DEFAULT_SHARES = ["train=0.8", "validation=0.1", "test=0.1"]


@command("split")
def split(
    selected: Selected,
    shares: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=SHARE...", help=f"Each split's share. Default: {' '.join(_DEFAULT_SHARES)}."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed deals the same sources alike.")] = DEFAULT_SEED,
    stratify: Annotated[
        str, typer.Option(help="Keep the shares within each domain, category, scenario or platform, or none.")
    ] = DEFAULT_STRATIFY,
) -> Result:
    """Deal the selected sources into splits. Parts of one source stay together."""
    fractions = _read_shares(shares or _DEFAULT_SHARES)
    counts = selected.open().split(fractions, seed=seed, stratify=cast(Stratify, stratify))

    def show() -> None:
        for name, count in counts.items():
            say(f"{name}: {counted(count, 'video')}")

    return Result({"splits": counts, "seed": seed}, show)


def _read_shares(texts: list[str]) -> dict[str, float]:
    shares = pairs(texts, "NAME=SHARE, as in train=0.9 test=0.1")
    fractions = {}
    for name, share in shares.items():
        try:
            value = float(share.removesuffix("%"))
        except ValueError:
            raise InvalidInput(f"Write each share as a fraction or a percentage, not as in {shares}.") from None
        fractions[name] = value / 100 if share.endswith("%") else value
    return fractions


@command("remove", takes_ids=True)
def remove(
    names: Annotated[list[str], typer.Argument(metavar="ID...", help="Video ids or URLs; @FILE reads one a line.")],
    corpus: CorpusOption = "kairos",
) -> Result:
    """Drop videos with their annotations. Unlike after a takedown, they can be added again."""
    from kairos_datasets import open_corpus

    summary = open_corpus(corpus).remove(*read_ids(names, corpus))
    return Result(vars(summary), lambda: say(f"Removed {Losses(summary.rows_removed)} from {summary.corpus}"))


@command("subset")
def subset(
    selected: Selected, destination: Annotated[str, typer.Argument(metavar="DEST", help="A new folder for the copy.")]
) -> Result:
    """Copy the selected videos to a corpus of their own."""
    return written(selected.open().subset(destination))


@command("merge")
def merge(
    selected: Selected,
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="The corpora to take videos from.")],
    replace: Replace = False,
    keep: Annotated[bool, typer.Option("--keep", help="Where content differs, keep that of --corpus.")] = False,
    discard_verdicts: DiscardVerdicts = False,
) -> Result:
    """Add the selected videos of other corpora to --corpus, creating it if need be."""
    from kairos_datasets import merge_corpora

    corpora = [selected.open(source) for source in sources]
    summary = merge_corpora(
        *corpora, into=selected.corpus, replace=replace, keep=keep, discard_verdicts=discard_verdicts
    )
    return written(summary)


def written(summary: WriteSummary) -> Result:
    """The result of a command that wrote to a corpus."""
    return Result(vars(summary), lambda: _show_summary(summary))


def _show_summary(summary: WriteSummary) -> None:
    say(f"{'Wrote' if summary.changed else 'Nothing changed in'} {summary.corpus}", "bold")
    say(
        f"Videos: {summary.videos_added:,} added, {summary.videos_updated:,} updated, "
        f"{summary.videos_unchanged:,} unchanged"
    )
    if summary.rows:
        say("Rows read: " + ", ".join(f"{count:,} {table}" for table, count in summary.rows.items()))
    losses = Losses(summary.rows_removed, summary.values_removed)
    if losses:
        say(f"Removed: {losses}")
    if summary.left_out:
        say(f"Left out for this corpus's own version: {in_words(summary.left_out)}")
    for note, count in summary.notes.items():
        say(f"  {note[:1].upper()}{note[1:]}: {count:,}")
    if summary.skipped:
        say(f"Skipped {counted(summary.skipped, 'invalid row')}; see {summary.invalid_file}")
