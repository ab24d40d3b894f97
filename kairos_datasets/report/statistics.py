"""The report of what a corpus holds."""

from kairos_datasets.phrases import counted, percent
from kairos_datasets.report.chart import Chart
from kairos_datasets.report.content import Report, Section, Table
from kairos_datasets.report.question_charts import question_charts
from kairos_datasets.report.stats_charts import length_charts, taxonomy_charts
from kairos_datasets.schema.taxonomy import UNLABELED
from kairos_datasets.stats.results import UNKNOWN, ReviewStats, Stats


def statistics_report(stats: Stats) -> Report:
    questions = stats["questions"]
    question_parts: list[Table | Chart] = [*question_charts(questions)]
    if questions["review"]["agreement"]:
        question_parts.append(_agreement_table(questions["review"]))
    sections = [
        Section("Taxonomy", [_domain_table(stats), *taxonomy_charts(stats)]),
        Section("Lengths", list(length_charts(stats))),
        Section("Questions", question_parts),
    ]
    method = []
    if stats["unknown_duration"]:
        method.append(f"The hours leave out {counted(stats['unknown_duration'], 'video')} of unknown duration.")
    return Report(_finding(stats), sections, method, _totals(stats))


def _finding(stats: Stats) -> str:
    text = counted(stats["videos"], "video")
    if stats["hours"] is not None:
        text += f" of {'at least ' if stats['unknown_duration'] else ''}{stats['hours']:,.1f} hours in all"
    domains = stats["domains"].keys() - {UNLABELED}
    if domains:
        text += f", in {counted(len(domains), 'domain')}"
    if stats["questions"]["count"]:
        text += f", with {counted(stats['questions']['count'], 'question')}"
    return text + "."


def _totals(stats: Stats) -> dict[str, str]:
    counts = {
        "Videos": stats["videos"],
        "Shots": stats["shots"]["count"],
        "Descriptions": stats["frames"]["count"],
        "Entities": stats["entities"]["count"],
        "Sentences": stats["speech"]["sentences"],
        "Captions": stats["captions"]["count"],
        "Questions": stats["questions"]["count"],
    }
    return {name: f"{count:,}" for name, count in counts.items() if count is not None}


def _domain_table(stats: Stats) -> Table:
    rows = [
        [slug, f"{domain['videos']:,}", UNKNOWN if domain["hours"] is None else f"{domain['hours']:,.2f}"]
        for slug, domain in stats["domains"].items()
    ]
    return Table(["Domain", "Videos", "Hours"], rows)


def _agreement_table(review: ReviewStats) -> Table:
    rows = [
        [criterion, percent(agreement["pairwise"]), "" if agreement["alpha"] is None else f"{agreement['alpha']:.2f}"]
        for criterion, agreement in review["agreement"].items()
    ]
    title = f"Reviewers on {counted(review['reviewed_by_several'], 'question')}"
    return Table([title, "Pairs that agree", "Krippendorff's alpha"], rows)
