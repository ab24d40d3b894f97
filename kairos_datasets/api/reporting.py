"""The report of a selection, with the leakage of its questions."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from kairos_datasets.bench.leakage.results import Leakage
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.errors import InvalidInput
from kairos_datasets.stats.results import Stats


def report_on(
    name: str,
    stats: Stats,
    *,
    page: CorpusName | None,
    charts: CorpusName | None,
    leakage: Leakage | None,
    probe: Callable[[], Leakage],
) -> Stats:
    """``probe`` measures the leakage, if none is given and there are multiple-choice questions."""
    from kairos_datasets.report.page import write_report

    if leakage is None and stats["questions"]["multiple_choice"]:
        # There may be options, but no answers.
        with contextlib.suppress(InvalidInput):
            leakage = probe()
    page_path = Path(page) if page else None
    charts_folder = Path(charts) if charts else None
    write_report(name, stats, leakage, page=page_path, charts_folder=charts_folder)
    return stats
