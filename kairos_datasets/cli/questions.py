"""The commands that make a benchmark: writing questions, auditing them and reviewing them."""

from typing import TYPE_CHECKING, Annotated

import typer

from kairos_datasets.bench.options import DEFAULT_GENERATED_BENCHMARK, DEFAULT_QUESTIONS_PER_VIDEO, checked_stage
from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.browsing import Launch, Port, announcer
from kairos_datasets.cli.options import (
    Benchmark,
    Concurrency,
    DryRun,
    EffortOption,
    MaxTokens,
    StageOption,
    pairs,
    split_commas,
)
from kairos_datasets.cli.printing import number, say, say_settings, say_usage, table
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput
from kairos_datasets.phrases import counted, percent

if TYPE_CHECKING:
    from kairos_datasets.bench.generate.results import Generation
    from kairos_datasets.bench.leakage.results import Audit


@command("questions generate")
def generate(
    selected: Selected,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model that writes them, such as openai:MODEL.")],
    benchmark: Annotated[str, typer.Option(metavar="NAME", help="What to call the set.")] = DEFAULT_GENERATED_BENCHMARK,
    count: Annotated[int | None, typer.Option(min=1, help="How many the selection should have in all.")] = None,
    per_video: Annotated[int, typer.Option(min=1, help="The most for one video.")] = DEFAULT_QUESTIONS_PER_VIDEO,
    quota: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="For tiers, samplers or domains, as T1=100,T5=20.")
    ] = None,
    sampler: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these. Default: all ten.")] = None,
    seed: Annotated[int, typer.Option(help="Fixes the choice of evidence and the order of options.")] = DEFAULT_SEED,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    effort: EffortOption = None,
    dry_run: DryRun = False,
) -> Result:
    """Have a model write four-option questions from the annotations. A rerun adds only what is lacking."""

    quotas = _read_quotas(quota or [])
    result = selected.open().generate_questions(
        model,
        benchmark=benchmark,
        count=count,
        per_video=per_video,
        quotas=quotas,
        samplers=split_commas(sampler),
        seed=seed,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
        dry_run=dry_run,
    )
    has_questions = result["generated"] + result["existing"] > 0
    is_fruitless = not dry_run and result["calls"] > 0 and not has_questions
    has_failed = result["failed"] > 0 or is_fruitless
    return Result(result, lambda: _show_generation(result, dry_run=dry_run), exit_code=int(has_failed))


def _read_quotas(texts: list[str]) -> dict[str, int]:
    quotas = pairs(texts, "--quota NAME=N")
    if not all(amount.isdecimal() for amount in quotas.values()):
        raise InvalidInput("A quota is a number of questions, as in --quota T1=100.")
    return {name: int(amount) for name, amount in quotas.items()}


def _show_generation(result: Generation, *, dry_run: bool) -> None:
    if dry_run:
        say(f"It would make {counted(result['calls'], 'call')}, and more for each reply that is refused.", "bold")
    else:
        added = counted(result["generated"], "model-labelled question")
        say(
            f"Added {added} to {result['benchmark']!r}, of {result['wanted']:,} wanted; "
            f"{result['existing']:,} were there",
            "bold",
        )
    tallies = {
        "Tiers": result["tiers"],
        "Samplers": result["samplers"],
        "Replies refused": result["rejected"],
        "Videos that a sampler cannot serve": result["skipped"],
        "Short of the quotas": result["shortfall"],
        "Failed calls, which a rerun retries": result["errors"],
    }
    for title, counts in tallies.items():
        if counts:
            say(f"{title}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    if not dry_run:
        say_usage(result["usage"])
        say_settings(result["settings"])


@command("questions audit")
def audit(
    selected: Selected,
    model: Annotated[list[str], typer.Option(metavar="NAME", help="A member of the committee. The paper has five.")],
    threshold: Annotated[
        int | None, typer.Option(min=1, help="Right answers that flag a question. Default: a majority.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the order in which each model sees the options.")] = DEFAULT_SEED,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    effort: EffortOption = None,
) -> Result:
    """Flag the questions that models answer without the video. None is deleted."""

    result = selected.open().audit_questions(
        model,
        threshold=threshold,
        seed=seed,
        concurrency=concurrency,
        max_tokens=max_tokens,
        effort=effort,
    )
    return Result(result, lambda: _show_audit(result), exit_code=int(bool(result["errors"])))


def _show_audit(result: Audit) -> None:
    committee = counted(len(result["models"]), "model")
    decided = result["passed"] + result["flagged"]
    flagged_share = result["flagged"] / decided if decided else 0
    say(f"{result['passed']:,} of {counted(result['questions'], 'question')} passed", "bold")
    say(
        f"Flagged, as {result['threshold']} or more of {committee} were right without the video: "
        f"{result['flagged']:,} ({percent(flagged_share)}). Guessing flags {percent(result['chance'])}."
    )
    rows = []
    for name, member in result["models"].items():
        shares = percent(member["accuracy"]), percent(member["unparsed"])
        rows.append([name, *shares, number(member["failed"]), number(member["usage"]["calls"])])
    table(["Model", "Right", "Unparsed", "Failed", "Calls made"], rows, numeric=range(1, 5))
    if result["not_multiple_choice"]:
        say(f"Left out {counted(result['not_multiple_choice'], 'question')} without options or without an answer.")
    if result["errors"]:
        say(f"Failed calls left {result['undecided']:,} undecided; run it again to retry them.", "bold")
        say("\n".join(result["errors"]))


@command("questions review", videos="held")
def review(
    selected: Selected,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Your name. Without it, the page asks.")] = None,
    benchmark: Benchmark = None,
    stage: StageOption = DEFAULT_STAGE,
    port: Port = None,
    launch: Launch = True,
    as_json: bool = False,
) -> Result:
    """Watch each question's evidence in a web browser, and judge it."""
    from kairos_datasets.browse.reviewing import Reviewing
    from kairos_datasets.browse.server import serve

    corpus = selected.open()
    reviewing = Reviewing(corpus, benchmark, checked_stage(stage), reviewer)
    serve(corpus, reviewing.site, port, announcer(launch, as_json))
    raise typer.Exit
