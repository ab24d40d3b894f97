"""Commands that create or change a corpus."""

from typing import TYPE_CHECKING, Annotated

import typer

from kairos_datasets.cli.app import Replace, Result, Selected, command, pairs
from kairos_datasets.cli.printing import counted, say
from kairos_datasets.defaults import DEFAULT_SEED
from kairos_datasets.errors import InvalidInput

if TYPE_CHECKING:
    from kairos_datasets.corpus.write.writer import WriteSummary

DiscardVerdicts = Annotated[
    bool, typer.Option("--discard-verdicts", help="Accept that a question which changes loses its verdicts.")
]


@command("split")
def split(
    selected: Selected,
    shares: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=SHARE...", help="Default: train=0.8 validation=0.1 test=0.1.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed deals the same sources alike.")] = DEFAULT_SEED,
    stratify: Annotated[str, typer.Option(help="domain, category, scenario, platform or none.")] = "domain",
) -> Result:
    """Deal the selected sources into splits. Parts of one source stay together."""
    given = pairs(shares or ["train=0.8,validation=0.1,test=0.1"], "NAME=SHARE, as in train=0.9 test=0.1")
    try:
        fractions = {name: float(text.removesuffix("%")) / (100 if "%" in text else 1) for name, text in given.items()}
    except ValueError:
        raise InvalidInput(f"Write each share as a fraction or a percentage, not as in {given}.") from None
    counts = selected.open().split(fractions, seed=seed, stratify=stratify)
    lines = [f"{name}: {counted(count, 'video')}" for name, count in counts.items()]
    return Result({"splits": counts, "seed": seed}, lambda: say("\n".join(lines)))


@command("subset")
def subset(
    selected: Selected, destination: Annotated[str, typer.Argument(metavar="DEST", help="A new folder.")]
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
    from kairos_datasets.corpus.merge.losses import Losses, in_words

    def show() -> None:
        say(f"{'Wrote' if summary.changed else 'Nothing changed in'} {summary.corpus}", "bold")
        say(
            f"Videos: {summary.videos_added:,} added, {summary.videos_updated:,} updated, "
            f"{summary.videos_unchanged:,} unchanged"
        )
        if summary.rows:
            say("Rows read: " + ", ".join(f"{count:,} {name}" for name, count in summary.rows.items()))
        if losses := Losses(summary.rows_removed, summary.values_removed):
            say(f"Removed: {losses}")
        if summary.left_out:
            say(f"Left out for this corpus's own version: {in_words(summary.left_out)}")
        for note, count in summary.notes.items():
            say(f"  {note.capitalize()[:1]}{note[1:]}: {count:,}")
        if summary.skipped:
            say(f"Skipped {counted(summary.skipped, 'invalid row')}; see {summary.invalid_file}")

    return Result(vars(summary), show)
