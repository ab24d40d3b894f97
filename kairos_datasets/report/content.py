"""What a report holds, and the words that all reports share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.models.results import UsedSettings
from kairos_datasets.phrases import sampling_text
from kairos_datasets.report.chart import Chart

_MOST_VALUES_NAMED = 8


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Section(NamedTuple):
    title: str
    parts: Sequence[Table | Chart]
    note: str = ""


@dataclass
class Report:
    finding: str
    sections: list[Section]
    method: list[str]
    """How it was made and what was left out, a point to each."""
    totals: dict[str, str] = field(default_factory=dict)


def joined(reports: Sequence[Report]) -> Report:
    """One after the other, under the finding and the totals of the first."""
    sections = [section for report in reports for section in report.sections if section.parts]
    method = [line for report in reports for line in report.method]
    return Report(reports[0].finding, sections, method, reports[0].totals)


def selection_text(selection: Selection) -> str:
    conditions = "; ".join(_conditions(selection))
    return f"Selection: {conditions or 'the whole corpus'}."


def _conditions(selection: Selection) -> Iterator[str]:
    row_filter = selection.row_filter
    choices = [*selection.conditions, *(("benchmark", names) for names in row_filter.benchmarks), *row_filter.labels]
    if row_filter.tracks is not None:
        choices.append(("caption track", row_filter.tracks))
    for name, values in choices:
        named = " or ".join(sorted(values)) if len(values) <= _MOST_VALUES_NAMED else f"one of {len(values):,} given"
        yield f"{name} is {named}"
    limits = {
        "at least {:g} s long": selection.min_duration,
        "at most {:g} s long": selection.max_duration,
        "captions that score at least {:g}": row_filter.min_score,
    }
    yield from (words.format(limit) for words, limit in limits.items() if limit is not None)


def sample_lines(stage: str, left_out: Mapping[str, int], sample: int | str, seed: int) -> list[str]:
    """Which questions were taken."""
    drawn = "all were taken" if sample == "all" else f"up to {sample:,} were drawn"
    lines = [f"Questions: of those at the stage {stage!r}, {drawn}. Seed: {seed}."]
    return lines + [f"Left out: {count:,} {why}." for why, count in left_out.items()]


def settings_text(name: str, settings: UsedSettings) -> str:
    return f"Settings of {name}. {sampling_text(settings['temperature'], settings['effort'])}"
