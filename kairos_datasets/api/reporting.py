"""The reports on a selection: its statistics, its leakage, and a model's scores."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from kairos_datasets.api.evaluation_result import Evaluation
from kairos_datasets.bench.leakage.results import Leakage
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import InvalidInput
from kairos_datasets.report.paths import check_report_paths
from kairos_datasets.stats.results import Stats


def report_on(
    name: str,
    selection: Selection,
    *,
    page: CorpusName | None,
    charts: CorpusName | None,
    leakage: Leakage | None,
    evaluation: Evaluation | None,
    count: Callable[[], Stats],
    probe: Callable[[], Leakage],
) -> Stats:
    """``probe`` measures the leakage, if no result is given and there are multiple-choice questions."""
    from kairos_datasets.report.content import joined, selection_text
    from kairos_datasets.report.evaluation import evaluation_report
    from kairos_datasets.report.leakage import leakage_report
    from kairos_datasets.report.page import write_report
    from kairos_datasets.report.statistics import statistics_report

    page_path = Path(page) if page else None
    charts_folder = Path(charts) if charts else None
    check_report_paths(page_path, charts_folder)
    stats = count()
    if not stats["videos"]:
        raise InvalidInput("No video matches the selection, so there is nothing to report.")

    # What was asked for comes first.
    parts = []
    if evaluation:
        parts.append(evaluation_report(evaluation, evaluation["select"]))
    if leakage:
        parts.append(leakage_report(leakage))
    if not evaluation:
        parts.append(statistics_report(stats))
    if not evaluation and not leakage and stats["questions"]["multiple_choice"]:
        # There may be options, but no answers.
        with contextlib.suppress(InvalidInput):
            parts.append(leakage_report(probe()))
    report = joined(parts)
    report.method.insert(0, selection_text(selection))
    synthetic_videos = stats["synthetic_videos"]
    write_report(name, report, synthetic_videos=synthetic_videos, page=page_path, charts_folder=charts_folder)
    return stats
