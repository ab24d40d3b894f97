"""The report of a model's scores."""

from collections.abc import Iterator, Mapping

from kairos_datasets.bench.evaluate.results import Breakdown, ScoredRun
from kairos_datasets.bench.evaluate.wording import (
    METRIC_TITLES,
    coverage_lines,
    grounding_table,
    headline_text,
    interval_text,
    protocol_text,
)
from kairos_datasets.phrases import percent
from kairos_datasets.report.chart import Chart, shortened
from kairos_datasets.report.content import Report, Section, Table, sample_lines, settings_text
from kairos_datasets.report.intervals import Estimate, interval_chart

# More would not fit on a paper's page. The table has them all.
_MOST_GROUPS_DRAWN = 40


def evaluation_report(result: ScoredRun, frame_selection: str | None) -> Report:
    overall = [_headline_table(result)]
    if result["grounding"]:
        overall.append(Table(*grounding_table(result["grounding"])))
    sections = [Section("Scores", overall)]
    for number, (label, groups) in enumerate(result["by"].items(), 1):
        if len(groups) > 1:
            sections.append(Section(f"By {label}", list(_breakdown(f"scores-{number}", label, groups))))
    finding = headline_text(result) + "."
    if "model" in result:
        finding = f"{result['model']}: {finding}"
    return Report(finding, sections, list(_method(result, frame_selection)))


def _headline_table(result: ScoredRun) -> Table:
    rows = [
        [
            benchmark,
            METRIC_TITLES[headline["name"]],
            percent(headline["value"]),
            interval_text(headline["interval"]),
            f"{headline['questions']:,}",
        ]
        for benchmark, headline in result["headlines"].items()
    ]
    return Table(["Benchmark", "Metric", "Score", "95% interval", "Questions"], rows)


def _breakdown(name: str, label: str, groups: Mapping[str, Breakdown]) -> Iterator[Table | Chart]:
    has_spans = any("grounding" in group for group in groups.values())
    rows = []
    estimates = []
    for value, group in groups.items():
        rows.append([value, f"{group['questions']:,}", percent(group["accuracy"]), interval_text(group["interval"])])
        if has_spans:
            rows[-1].append(percent(group["grounding"]["miou"]) if "grounding" in group else "")
        if group["accuracy"] is not None and group["interval"]:
            low, high = group["interval"]
            text = f"{shortened(value)} ({group['questions']:,})"
            estimates.append(Estimate(text, 100 * group["accuracy"], 100 * low, 100 * high))
    yield Table([label, "Questions", "Accuracy", "95% interval", *(["mIoU"] if has_spans else [])], rows)
    if 0 < len(estimates) <= _MOST_GROUPS_DRAWN:
        unit = "Percent, with 95% intervals. Questions are in brackets."
        yield interval_chart(name, f"Accuracy by {shortened(label)}", estimates, unit=unit, is_signed=False)


def _method(result: ScoredRun, frame_selection: str | None) -> Iterator[str]:
    yield protocol_text(result) + "."
    if "model" in result:
        yield _what_was_shown(result, frame_selection)
        yield settings_text(result["model"], result["settings"])
    else:
        yield "The predictions came from a file, which does not say how they were made."
    if result["judge"]:
        yield f"The options were withheld, and {result['judge']} graded the answers."
    yield from sample_lines(result["stage"], result["left_out"], result["sample"], result["seed"])
    yield from (line + "." for line in coverage_lines(result))


def _what_was_shown(result: ScoredRun, frame_selection: str | None) -> str:
    frames = result["frames"]
    if frames is None:
        shown = "the video itself"
    elif frames == 0:
        shown = "no frames"
    else:
        shown = f"up to {frames} frames of size {result['size']} (selection: {frame_selection or 'uniform'})"
        if result.get("tolerance"):
            shown += f", each within {result['tolerance']:g} s of its time"
    return f"The model saw {shown}, {'with' if result['subtitles'] else 'without'} subtitles."
