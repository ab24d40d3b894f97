"""Statistics, for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from kairos_datasets.cli.printing import counted, number, percent, say, table

Figures = Mapping[str, Any]


def show_stats(stats: Figures, *, full: bool) -> None:
    hours = "duration unknown" if stats["hours"] is None else f"{stats['hours']:,.2f} hours"
    if stats["hours"] is not None and stats["unknown_duration"]:
        hours += f", not counting {counted(stats['unknown_duration'], 'video')} of unknown duration"
    say(f"{counted(stats['videos'], 'video')} from {counted(stats['sources'], 'source')}, {hours}", "bold")
    if stats["synthetic_videos"]:
        say(
            f"SYNTHETIC: {stats['synthetic_videos']:,} of these were drawn by a script, and say nothing of real videos."
        )
    if not stats["videos"]:
        return
    for name in ("platforms", "splits"):
        say(f"{name.capitalize()}: " + ", ".join(f"{key} {group['videos']:,}" for key, group in stats[name].items()))
    table(["Domain", "Videos", "Hours"], _taxonomy(stats["domains"], "", full), numeric=(1, 2))

    spreads = {
        "Duration (s)": stats["duration"],
        "Shots a video": stats["shots"]["per_video"],
        "Shot length (s)": stats["shots"]["length"],
    }
    if spreads := {name: spread for name, spread in spreads.items() if spread["count"]}:
        rows = (
            [
                name,
                *(
                    number(v, 1)
                    for v in (s["mean"], s["percentiles"]["p5"], s["median"], s["percentiles"]["p95"], s["max"])
                ),
                number(s["unknown"]),
            ]
            for name, s in spreads.items()
        )
        table(["", "Mean", "5%", "Median", "95%", "Max", "Unknown"], rows, numeric=range(1, 7))
    for name, spread in spreads.items() if full else ():
        most = max(item["count"] for item in spread["histogram"])
        bins = (
            [
                f"{b['from']} to {b['to']}" if b["to"] else f"{b['from']} up",
                number(b["count"]),
                "#" * round(40 * b["count"] / most),
            ]
            for b in spread["histogram"]
        )
        table([name, "Count", ""], bins, numeric=(0, 1))
    layers = (
        [layer, number(count), _content(layer, stats) if count else "not annotated"]
        for layer, count in stats["layers"].items()
    )
    table(["Layer", "Videos", "Content"], layers, numeric=(1,))

    if (questions := stats["questions"])["count"]:
        axes = {"benchmarks": "Benchmark", "tiers": "Tier", "samplers": "Sampler", "capabilities": "Capability"}
        for axis, title in list(axes.items())[: 4 if full else 2]:
            if list(questions[axis]) != ["unknown"]:
                rows = (
                    [name, number(g["count"]), percent(g["chance"]), number(g["mean_words"], 1)]
                    for name, g in questions[axis].items()
                )
                table([title, "Questions", "Chance", "Mean words"], rows, numeric=(1, 2, 3))
    if not full:
        say("\n`kairos stats --full` adds categories, scenarios, histograms, samplers and capabilities.", "dim")


def _taxonomy(groups: Figures, indent: str, full: bool) -> Iterator[list[str]]:
    for name, group in groups.items():
        yield [indent + name, number(group["videos"]), number(group["hours"], 2)]
        children = group.get("categories") or group.get("scenarios")
        if full and children and list(children) != ["unknown"]:
            yield from _taxonomy(children, indent + "  ", full)


def _content(layer: str, stats: Figures) -> str:
    frames, words = stats["frames"], stats["words"]
    match layer:
        case "frames":
            text = f"{frames['references']:,} references of {number(words['per_reference'], 1)} words"
            deltas = f"; {frames['deltas']:,} deltas of {number(words['per_delta'], 1)} words"
            return text + (f"{deltas}, {frames['empty_deltas']:,} empty" if frames["deltas"] else "")
        case "entities":
            return ", ".join(f"{count:,} {name}" for name, count in stats["entities"]["types"].items())
        case "speech":
            speech = stats["speech"]
            return f"{speech['sentences']:,} sentences, {words['speech']:,} words, cover {percent(speech['coverage'])}"
        case "captions":
            return f"{stats['captions']['count']:,} captions, {words['captions']:,} words"
        case "qa":
            return f"{counted(stats['questions']['count'], 'question')}; chance {percent(stats['questions']['chance'])}"
    return counted(stats[layer]["count"], "shot" if layer == "shots" else "window")
