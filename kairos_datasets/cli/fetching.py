"""Commands for the videos themselves: fetching, checking, caching, taking down and deleting them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from kairos_datasets.cli.app import Result, command
from kairos_datasets.cli.options import CorpusOption, DryRun, FetchFlag, Ray, Shard, SizeOption, parse_size, read_ids
from kairos_datasets.cli.printing import number, say, size, table
from kairos_datasets.cli.selecting import Selected
from kairos_datasets.media.defaults import DEFAULT_DECODER, DEFAULT_RESOLUTION
from kairos_datasets.phrases import counted

if TYPE_CHECKING:
    from kairos_datasets.media.frames.sampling import Decoder
    from kairos_datasets.media.results import CachedFrames, Coverage, FetchEstimate, UnusableVideos

# EX_TEMPFAIL, which schedulers take as "try again later".
BLOCKED_EXIT_CODE = 75
_REASONS_SHOWN = 12
_LONGEST_REASON_SHOWN = 200

Wait = Annotated[bool, typer.Option("--wait", help="Sit out a block and go on, instead of stopping.")]
Now = Annotated[bool, typer.Option("--now", help="Try a paused platform at once, as after changing network.")]


@command("fetch", videos="fetched")
def fetch(
    selected: Selected,
    audio: Annotated[bool, typer.Option("--audio", help="Fetch the sound too.")] = False,
    resolution: Annotated[
        int, typer.Option(min=1, help="The greatest length of the shorter side in pixels, if on offer.")
    ] = DEFAULT_RESOLUTION,
    dry_run: DryRun = False,
    shard: Shard = None,
    wait: Wait = False,
    now: Now = False,
    ray: Ray = None,
) -> Result:
    """Download the selected videos' sources. Run it again to do only what is left."""
    corpus = selected.open(resolution=resolution)
    if dry_run:
        estimate = corpus.estimate_fetch(audio=audio, shard=shard)
        return Result({**estimate, "videos": corpus.status().videos}, lambda: _show_estimate(estimate))
    coverage = corpus.fetch(audio=audio, shard=shard, wait=wait, now=now, ray=ray)
    return Result(vars(coverage), lambda: _show_coverage(coverage), _exit_code(coverage))


@command("check", videos="fetched")
def check(
    selected: Selected,
    everything: Annotated[
        bool, typer.Option("--all", help="Check every selected source, due or not, fetched or not.")
    ] = False,
    shard: Shard = None,
    wait: Wait = False,
    now: Now = False,
) -> Result:
    """Ask the platforms about sources that were last seen 30 days ago, and about gone ones."""
    coverage = selected.open().check(all=everything, shard=shard, wait=wait, now=now)
    return Result(vars(coverage), lambda: _show_coverage(coverage), _exit_code(coverage))


@command("status", videos="held")
def status(
    selected: Selected,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the usable video ids, one a line.")] = None,
) -> Result:
    """Show which videos can be read, and why the others cannot. Uses no network."""
    coverage = selected.open().status()
    if export:
        export.write_text("".join(f"{video_id}\n" for video_id in coverage.usable), "utf-8")
    return Result(vars(coverage), lambda: _show_coverage(coverage))


@command("frames", videos="fetched")
def frames(
    selected: Selected,
    picture_size: SizeOption = None,
    decoder: Annotated[str, typer.Option(metavar="NAME", help="pyav or decord.")] = DEFAULT_DECODER,
    fetch: FetchFlag = True,
    shard: Shard = None,
    ray: Ray = None,
) -> Result:
    """Cache a JPEG of every second, for reading with cache=True at the same size."""
    parsed_size = parse_size(picture_size)
    outcome = selected.open().cache_frames(
        size=parsed_size, decoder=cast("Decoder", decoder), fetch=fetch, shard=shard, ray=ray
    )
    all_failed = outcome["failed"] and not outcome["cached"]
    return Result(outcome, lambda: _show_cached(outcome), exit_code=1 if all_failed else 0)


@command("takedown", takes_ids=True)
def takedown(
    names: Annotated[list[str], typer.Argument(metavar="ID...", help="Video ids or URLs; @FILE reads one a line.")],
    corpus: CorpusOption = "kairos",
    reason: Annotated[str | None, typer.Option(help="Stored in the corpus, for everyone to read.")] = None,
) -> Result:
    """For maintainers: remove sources from a corpus for good, with all their parts."""
    from kairos_datasets.api.takedown import take_down_and_purge

    entries = take_down_and_purge(corpus, read_ids(names, corpus), reason)

    def show() -> None:
        for entry in entries:
            videos = ", ".join(entry.video_ids) or "barred from later imports"
            say(f"Took down {entry.source}: {videos}")
        if not entries:
            say("These were taken down already.")

    return Result({"takedowns": [entry.model_dump(mode="json") for entry in entries]}, show)


@command("clean")
def clean(
    selected: Selected,
    gone: Annotated[
        bool, typer.Option("--gone", help="Also delete all of gone sources, models' replies too, at once.")
    ] = False,
    caches: Annotated[bool, typer.Option("--caches", help="Also delete cached frames and views.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Also delete the selection's videos and caches.")] = False,
    replies: Annotated[
        bool, typer.Option("--replies", help="Also delete models' replies, which a rerun must pay for again.")
    ] = False,
    dry_run: DryRun = False,
) -> Result:
    """Free disk space. Without options, deletes only unfinished downloads."""
    freed_bytes = selected.open().clean(gone=gone, caches=caches, replies=replies, all=everything, dry_run=dry_run)
    verb = "Would free" if dry_run else "Freed"
    return Result({"bytes": freed_bytes, "dry_run": dry_run}, lambda: say(f"{verb} {size(freed_bytes)}."))


@command("doctor")
def doctor() -> Result:
    """Check yt-dlp's age, the JavaScript runtime and free space. Uses no network."""
    from kairos_datasets.media.fetch.doctor import examine

    diagnoses = examine()
    rows = [[diagnosis.name, diagnosis.found, "ok" if diagnosis.ok else diagnosis.remedy] for diagnosis in diagnoses]
    data = {
        "ok": all(diagnosis.ok for diagnosis in diagnoses),
        "checks": [diagnosis._asdict() for diagnosis in diagnoses],
    }
    return Result(data, lambda: table(["Check", "Found", "To do"], rows))


def _exit_code(coverage: Coverage) -> int:
    is_blocked = coverage.paused or coverage.counts["blocked"]
    return BLOCKED_EXIT_CODE if is_blocked else 0


def _show_estimate(estimate: FetchEstimate) -> None:
    say(f"To fetch: {counted(estimate['sources'], 'source')}, {estimate['video_hours']:,.1f} hours of video", "bold")
    if estimate["unknown_duration"]:
        say(
            f"That leaves out {estimate['unknown_duration']:,} of unknown duration; for the size they "
            "count as 17 minutes each."
        )
    say(f"Size: about {size(estimate['bytes'])}, with {size(estimate['free_bytes'])} free")
    say(f"Time: at least {estimate['hours']:,.1f} hours at this pace, and more on a slow connection")


def _show_cached(outcome: CachedFrames) -> None:
    say(f"The frames of {counted(len(outcome['cached']), 'video')} are cached, in {size(outcome['bytes'])}.", "bold")
    reasons = list(outcome["failed"].values())
    if reasons:
        say(f"{len(reasons):,} could not be read (--json lists all):")
        say("\n".join(reasons[:_REASONS_SHOWN]))


def _show_coverage(coverage: Coverage) -> None:
    say(f"{len(coverage.usable):,} of {counted(len(coverage.videos), 'video')} can be read", "bold")
    other_states = [state for state, count in coverage.counts.items() if count and state != "available"]
    columns = ["usable", *other_states]
    _show_counts("Domain", coverage.domains, columns)
    _show_counts("Split", coverage.splits, columns)
    if coverage.reasons:
        _show_reasons(coverage.reasons)
    for platform, pause in coverage.paused.items():
        say(f"\n{platform} is paused until {pause['until']}: {pause['reason']}", "bold")
        say(
            "Nothing is lost. Run the command again then, or with --wait. After adding --cookies or --proxy, add --now."
        )


def _show_counts(title: str, groups: dict[str, dict[str, int]], columns: list[str]) -> None:
    rows = []
    for name, counts in groups.items():
        rows.append([name, *(number(counts[column]) for column in columns)])
    header = [title, *(column.capitalize() for column in columns)]
    table(header, rows, numeric=range(1, len(header)))


def _show_reasons(groups: list[UnusableVideos]) -> None:
    rows = []
    for group in groups[:_REASONS_SHOWN]:
        video_ids = group["video_ids"]
        rows.append([number(len(video_ids)), group["status"], video_ids[0], group["reason"][:_LONGEST_REASON_SHOWN]])
    table(["Videos", "Status", "Such as", "Reason"], rows, numeric=[0])
    say("(--json lists the other reasons.)" if len(groups) > _REASONS_SHOWN else "")
    next_steps = [f"{group['status'].capitalize()}: {group['next_step']}" for group in groups]
    for line in dict.fromkeys(next_steps):
        say(line)
