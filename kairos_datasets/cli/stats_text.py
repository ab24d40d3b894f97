"""Statistics as text for a terminal."""

from collections.abc import Iterator, Mapping

from kairos_datasets.cli.printing import number, say, table
from kairos_datasets.phrases import counted, percent
from kairos_datasets.stats.results import UNKNOWN, Bin, Distribution, QuestionStats, ReviewStats, Stats, VideoTotals

_LONGEST_BAR = 40


def show_stats(stats: Stats, *, full: bool) -> None:
    _show_totals(stats)
    if not stats["videos"]:
        return
    say(f"Platforms: {_video_counts(stats['platforms'])}")
    say(f"Splits: {_video_counts(stats['splits'])}")
    table(["Domain", "Videos", "Hours"], _taxonomy_rows(stats, full=full), numeric=(1, 2))
    _show_distributions(stats, full=full)
    layers = [[layer, number(count), _layer_content(layer, stats)] for layer, count in stats["layers"].items()]
    table(["Layer", "Videos", "Content"], layers, numeric=(1,))
    _show_questions(stats["questions"], full=full)
    _show_review(stats["questions"]["review"])
    if not full:
        say("\n`kairos stats --full` adds categories, scenarios, histograms, samplers and capabilities.", "dim")


def _show_totals(stats: Stats) -> None:
    if stats["hours"] is None:
        length = "duration unknown"
    else:
        length = f"{stats['hours']:,.2f} hours"
        if stats["unknown_duration"]:
            length += f", not counting {counted(stats['unknown_duration'], 'video')} of unknown duration"
    say(f"{counted(stats['videos'], 'video')} from {counted(stats['sources'], 'source')}, {length}", "bold")
    synthetic = stats["synthetic_videos"]
    if synthetic:
        say(f"SYNTHETIC: {synthetic:,} of these were drawn by a script, and say nothing of real videos.")


def _video_counts(groups: Mapping[str, VideoTotals]) -> str:
    return ", ".join(f"{name} {group['videos']:,}" for name, group in groups.items())


def _has_labels(groups: Mapping[str, object]) -> bool:
    return any(name != UNKNOWN for name in groups)


def _taxonomy_rows(stats: Stats, *, full: bool) -> Iterator[list[str]]:
    def row(name: str, group: VideoTotals) -> list[str]:
        return [name, number(group["videos"]), number(group["hours"], 2)]

    for slug, domain in stats["domains"].items():
        yield row(slug, domain)
        if not full or not _has_labels(domain["categories"]):
            continue
        for category_name, category in domain["categories"].items():
            yield row(f"  {category_name}", category)
            if _has_labels(category["scenarios"]):
                for scenario_name, scenario in category["scenarios"].items():
                    yield row(f"    {scenario_name}", scenario)


def _show_distributions(stats: Stats, *, full: bool) -> None:
    distributions: dict[str, Distribution] = {
        "Duration (s)": stats["duration"],
        "Shots a video": stats["shots"]["per_video"],
        "Shot length (s)": stats["shots"]["length"],
    }
    known = {title: distribution for title, distribution in distributions.items() if distribution["count"]}
    if not known:
        return
    rows = [_distribution_row(title, distribution) for title, distribution in known.items()]
    table(["", "Mean", "5%", "Median", "95%", "Max", "Unknown"], rows, numeric=range(1, 7))
    if full:
        for title, distribution in known.items():
            table([title, "Count", ""], _histogram_rows(distribution["histogram"] or []), numeric=(0, 1))


def _distribution_row(title: str, distribution: Distribution) -> list[str]:
    percentiles = distribution["percentiles"] or {}
    values = [distribution["mean"], percentiles["p5"], distribution["median"], percentiles["p95"], distribution["max"]]
    return [title, *(number(value, 1) for value in values), number(distribution["unknown"])]


def _histogram_rows(bins: list[Bin]) -> Iterator[list[str]]:
    largest_count = max(bin["count"] for bin in bins)
    for bin in bins:
        label = f"{bin['from']} to {bin['to']}" if bin["to"] else f"{bin['from']} up"
        bar = "#" * round(_LONGEST_BAR * bin["count"] / largest_count)
        yield [label, number(bin["count"]), bar]


def _show_questions(questions: QuestionStats, *, full: bool) -> None:
    groupings = {"Benchmark": questions["benchmarks"], "Tier": questions["tiers"]}
    if full:
        groupings |= {"Sampler": questions["samplers"], "Capability": questions["capabilities"]}
    for title, groups in groupings.items():
        if not _has_labels(groups):
            continue
        rows = []
        for name, group in groups.items():
            rows.append([name, number(group["count"]), percent(group["chance"]), number(group["mean_words"], 1)])
        table([title, "Questions", "Chance", "Mean words"], rows, numeric=(1, 2, 3))


def _show_review(review: ReviewStats) -> None:
    if review["audited"]:
        say(f"Audited: {counted(review['audited'], 'question')}, of which {review['passed_audit']:,} passed")
    if review["reviewed"]:
        say(
            f"Reviewed: {counted(review['reviewed'], 'question')}, by {counted(review['reviewers'], 'reviewer')}; "
            f"{review['reviewed_by_several']:,} by two or more; {review['verified']:,} verified"
        )
    if review["agreement"]:
        rows = [
            [name, percent(each["pairwise"]), number(each["alpha"], 2)] for name, each in review["agreement"].items()
        ]
        table(["Criterion", "Pairs that agree", "Krippendorff's alpha"], rows, numeric=(1, 2))


def _layer_content(layer: str, stats: Stats) -> str:
    if not stats["layers"][layer]:
        return "not annotated"
    words = stats["words"]
    match layer:
        case "shots":
            return counted(stats["shots"]["count"] or 0, "shot")
        case "frames":
            frames = stats["frames"]
            text = f"{frames['references']:,} references of {number(words['per_reference'], 1)} words"
            if frames["deltas"]:
                text += f"; {frames['deltas']:,} deltas of {number(words['per_delta'], 1)} words"
                text += f", {frames['empty_deltas']:,} empty"
            return text
        case "entities":
            return ", ".join(f"{count:,} {name}" for name, count in stats["entities"]["types"].items())
        case "speech":
            speech = stats["speech"]
            return f"{speech['sentences']:,} sentences, {words['speech']:,} words, cover {percent(speech['coverage'])}"
        case "ambient":
            return counted(stats["ambient"]["count"] or 0, "window")
        case "captions":
            return f"{stats['captions']['count']:,} captions, {words['captions']:,} words"
        case _:
            return f"{counted(stats['questions']['count'], 'question')}; chance {percent(stats['questions']['chance'])}"
