"""The commands that make a benchmark: writing questions, auditing them and reviewing them."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from kairos_datasets.cli.app import Result, Selected, command, pairs
from kairos_datasets.cli.browsing import Launch, Port, announcer
from kairos_datasets.cli.options import Benchmark, Concurrency, DryRun, Effort, MaxTokens, StageOption, split_commas
from kairos_datasets.cli.printing import counted, number, percent, say, say_settings, say_usage, table
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput


@command("questions generate")
def generate(
    selected: Selected,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model that writes them, such as openai:MODEL.")],
    benchmark: Annotated[str, typer.Option(metavar="NAME", help="What to call the set.")] = "generated",
    count: Annotated[int | None, typer.Option(min=1, help="How many the selection should have in all.")] = None,
    per_video: Annotated[int, typer.Option(min=1, help="The most for one video.")] = 10,
    quota: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="For tiers or domains, as T1=100,T5=20. Others get none.")
    ] = None,
    sampler: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these. Default: all ten.")] = None,
    seed: int = DEFAULT_SEED,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    effort: Effort = None,
    dry_run: DryRun = False,
) -> Result:
    """Have a model write four-option questions from the annotations. A rerun adds only what is lacking."""
    quotas = pairs(quota or [], "--quota NAME=N")
    if not all(amount.isdecimal() for amount in quotas.values()):
        raise InvalidInput("A quota is a number of questions, as in --quota T1=100.")
    found = selected.open().generate_questions(
        model,
        benchmark=benchmark,
        count=count,
        per_video=per_video,
        quotas={name: int(amount) for name, amount in quotas.items()},
        samplers=split_commas(sampler),
        seed=seed,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
        dry_run=dry_run,
    )

    def show() -> None:
        if dry_run:
            say(f"It would make {counted(found['calls'], 'call')}, and more for each reply that is refused.", "bold")
        else:
            say(
                f"Added {counted(found['generated'], 'model-labelled question')} to {benchmark!r}, of "
                f"{found['wanted']:,} wanted; {found['existing']:,} were there",
                "bold",
            )
        titles = {
            "tiers": "Tiers",
            "samplers": "Samplers",
            "rejected": "Replies refused",
            "skipped": "Videos that a sampler cannot serve",
            "shortfall": "Short of the quotas",
            "errors": "Failed calls, which a rerun retries",
        }
        for key, title in titles.items():
            if found[key]:
                say(f"{title}: " + ", ".join(f"{name} {amount:,}" for name, amount in found[key].items()))
        if not dry_run:
            say_usage(found["usage"])
            say_settings(found["settings"])

    is_fruitless = not dry_run and found["calls"] and not found["generated"] + found["existing"]
    return Result(found, show, exit_code=int(bool(found["failed"] or is_fruitless)))


@command("questions audit")
def audit(
    selected: Selected,
    model: Annotated[list[str], typer.Option(metavar="NAME", help="A member of the committee. The paper has five.")],
    threshold: Annotated[
        int | None, typer.Option(min=1, help="Right answers that flag a question. Default: a majority.")
    ] = None,
    benchmark: Benchmark = None,
    seed: int = DEFAULT_SEED,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    effort: Effort = None,
) -> Result:
    """Flag the questions that models answer without the video. None is deleted."""
    found = selected.open().audit_questions(
        model,
        threshold=threshold,
        benchmark=benchmark,
        seed=seed,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
    )
    return Result(found, lambda: _show_audit(found), exit_code=int(bool(found["errors"])))


@command("questions review", videos="held")
def review(
    selected: Selected,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Your name. Without it, the page asks.")] = None,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    port: Port = 0,
    launch: Launch = True,
    as_json: bool = False,
) -> Result:
    """Watch each question's evidence in a web browser, and judge it."""
    from kairos_datasets.browse.reviewing import Reviewing
    from kairos_datasets.browse.server import serve

    corpus = selected.open()
    routes = Reviewing(corpus, benchmark, stage, reviewer).routes
    serve(corpus, port, announcer("review.html", launch, as_json), routes)
    raise typer.Exit


def _show_audit(found: Mapping[str, Any]) -> None:
    members, decided = found["models"], found["passed"] + found["flagged"]
    say(f"{found['passed']:,} of {counted(found['questions'], 'question')} passed", "bold")
    say(
        f"Flagged, as {found['threshold']} or more of {counted(len(members), 'model')} were right without the video: "
        f"{found['flagged']:,} ({percent(found['flagged'] / (decided or 1))}). "
        f"Guessing flags {percent(found['chance'])}."
    )
    rows = (
        [name, percent(row["accuracy"]), percent(row["unparsed"]), *map(number, (row["failed"], row["usage"]["calls"]))]
        for name, row in members.items()
    )
    table(["Model", "Right", "Unparsed", "Failed", "Calls made"], rows, numeric=range(1, 5))
    if found["not_multiple_choice"]:
        say(f"Left out {counted(found['not_multiple_choice'], 'question')} without options or without an answer.")
    if found["errors"]:
        say(f"Failed calls left {found['undecided']:,} undecided; run it again to retry them.", "bold")
        say("\n".join(found["errors"]))
