"""Commands for the videos themselves: fetching, checking, withdrawing and deleting them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kairos_datasets.cli.app import CorpusOption, Result, Selected, command, read_ids
from kairos_datasets.cli.options import DryRun, FetchFlag, Ray, Shard, SizeOption, parse_size
from kairos_datasets.cli.printing import counted, number, say, size, table

if TYPE_CHECKING:
    from kairos_datasets.media.coverage import Coverage

# EX_TEMPFAIL, which schedulers take as "try again later".
BLOCKED_EXIT_CODE = 75
_REASONS_SHOWN = 12


Wait = Annotated[bool, typer.Option("--wait", help="Sit out a block and go on, instead of stopping.")]
Now = Annotated[bool, typer.Option("--now", help="Try a paused platform at once, as after changing network.")]


@command("fetch", videos="fetched")
def fetch(
    selected: Selected,
    audio: Annotated[bool, typer.Option("--audio", help="Fetch the sound too.")] = False,
    resolution: Annotated[int, typer.Option(min=1, help="The greatest length of the shorter side, if on offer.")] = 720,
    dry_run: DryRun = False,
    shard: Shard = None,
    wait: Wait = False,
    now: Now = False,
    ray: Ray = None,
) -> Result:
    """Download the selected videos' sources. Run it again to do only what is left."""
    corpus = selected.open(resolution=resolution)
    if not dry_run:
        return _covered(corpus.fetch(audio=audio, shard=shard, wait=wait, now=now, ray=ray))
    cost = corpus.estimate_fetch(audio=audio, shard=shard)

    def show() -> None:
        say(f"To fetch: {counted(cost['sources'], 'source')}, {cost['video_hours']:,.1f} hours of video", "bold")
        if cost["unknown_duration"]:
            say(
                f"That leaves out {cost['unknown_duration']:,} of unknown duration; for the size they "
                "count as 17 minutes each."
            )
        say(f"Size: about {size(cost['bytes'])}, with {size(cost['free_bytes'])} free")
        say(f"Time: at least {cost['hours']:,.1f} hours at this pace, and more on a slow connection")

    return Result({**cost, "videos": corpus.status().videos}, show)


@command("check", videos="fetched")
def check(
    selected: Selected,
    everything: Annotated[
        bool, typer.Option("--all", help="Check every selected source, due or not, held or not.")
    ] = False,
    shard: Shard = None,
    wait: Wait = False,
    now: Now = False,
) -> Result:
    """Ask the platforms about sources that were last seen 30 days ago, and about gone ones."""
    corpus = selected.open()
    return _covered(corpus.check(all=everything, shard=shard, wait=wait, now=now))


@command("status", videos="held")
def status(
    selected: Selected,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the usable video ids, one a line.")] = None,
) -> Result:
    """Show which videos can be read, and why the others cannot. Uses no network."""
    found = selected.open().status()
    if export:
        export.write_text("".join(f"{video_id}\n" for video_id in found.usable), "utf-8")
    return _covered(found)._replace(exit_code=0)


@command("frames", videos="fetched")
def frames(
    selected: Selected,
    picture_size: SizeOption = None,
    decoder: Annotated[str, typer.Option(metavar="NAME", help="pyav or decord.")] = "pyav",
    fetch: FetchFlag = True,
    shard: Shard = None,
    ray: Ray = None,
) -> Result:
    """Cache a JPEG of every second, for reading with cache=True at the same size."""
    options: dict[str, Any] = {"size": parse_size(picture_size), "decoder": decoder, "fetch": fetch, "shard": shard}
    found = selected.open().cache_frames(**options, ray=ray)

    def show() -> None:
        say(f"The frames of {counted(len(found['cached']), 'video')} are cached, in {size(found['bytes'])}.", "bold")
        if failed := list(found["failed"].values()):
            say(f"{len(failed):,} could not be read (--json lists all):")
            say("\n".join(failed[:_REASONS_SHOWN]))

    return Result(found, show, exit_code=1 if found["failed"] and not found["cached"] else 0)


@command("takedown", takes_ids=True)
def takedown(
    names: Annotated[list[str], typer.Argument(metavar="ID...", help="Video ids or URLs; @FILE reads one a line.")],
    corpus: CorpusOption = "kairos",
    reason: Annotated[str | None, typer.Option(help="Stored in the corpus, for everyone to read.")] = None,
) -> Result:
    """For maintainers: remove sources from a corpus for good, with all their parts."""
    from kairos_datasets.api.takedown import take_down_and_purge

    entries = take_down_and_purge(corpus, read_ids(names, corpus), reason)
    lines = [
        f"Took down {entry.source}: {', '.join(entry.video_ids) or 'barred from later imports'}" for entry in entries
    ]
    data = {"takedowns": [entry.model_dump(mode="json") for entry in entries]}
    return Result(data, lambda: say("\n".join(lines) or "These were taken down already."))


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
    freed = selected.open().clean(gone=gone, caches=caches, replies=replies, all=everything, dry_run=dry_run)
    return Result(
        {"bytes": freed, "dry_run": dry_run}, lambda: say(f"{'Would free' if dry_run else 'Freed'} {size(freed)}.")
    )


@command("doctor")
def doctor() -> Result:
    """Check yt-dlp's age, the JavaScript runtime and free space. Uses no network."""
    from kairos_datasets.media.fetch.doctor import examine

    checks = examine()
    rows = [[check.name, check.found, "ok" if check.ok else check.remedy] for check in checks]
    data = {"ok": all(check.ok for check in checks), "checks": [check._asdict() for check in checks]}
    return Result(data, lambda: table(["Check", "Found", "To do"], rows))


def _covered(found: Coverage) -> Result:
    def show() -> None:
        say(f"{len(found.usable):,} of {counted(len(found.videos), 'video')} can be read", "bold")
        states = ["usable", *(state for state, count in found.counts.items() if count and state != "available")]
        for title, groups in (("Domain", found.domains), ("Split", found.splits)):
            rows = ([name, *(number(counts[state]) for state in states)] for name, counts in groups.items())
            table([title, *map(str.capitalize, states)], rows, numeric=range(1, 8))
        if reasons := found.reasons[:_REASONS_SHOWN]:
            rows = ([number(len(r["video_ids"])), r["status"], r["video_ids"][0], r["reason"][:200]] for r in reasons)
            table(["Videos", "Status", "Such as", "Reason"], rows, numeric=[0])
            say("(--json lists the other reasons.)" if found.reasons[_REASONS_SHOWN:] else "")
            for state, step in dict.fromkeys((reason["status"], reason["next_step"]) for reason in found.reasons):
                say(f"{state.capitalize()}: {step}")
        for platform, pause in found.paused.items():
            say(f"\n{platform} is paused until {pause['until']}: {pause['reason']}", "bold")
            say(
                "Nothing is lost. Run the command again then, or with --wait. After adding --cookies or "
                "--proxy, add --now."
            )

    is_blocked = found.paused or found.counts["blocked"]
    return Result(vars(found), show, BLOCKED_EXIT_CODE if is_blocked else 0)
