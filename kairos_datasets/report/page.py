"""Writing the report: one page that needs nothing else, and its charts as files."""

import base64
from collections import defaultdict
from pathlib import Path

import jinja2

from kairos_datasets.atomic import replacing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.report.charts import stats_charts
from kairos_datasets.report.leakage_charts import LeakageFigures, leakage_charts
from kairos_datasets.stats.results import Stats

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
)


def write_report(
    name: str, stats: Stats, leakage: LeakageFigures | None, *, page: Path | None, charts_folder: Path | None
) -> None:
    if not stats["videos"]:
        raise InvalidInput("No video matches the selection, so there is nothing to report.")
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput(f"The report is a web page, so its name must end in .html, unlike {page}.")
    charts = list(stats_charts(stats))
    if leakage:
        charts += leakage_charts(leakage)
    # A chart travels without its page, so it carries the warning itself.
    note = " (synthetic data)" if stats["synthetic_videos"] else ""
    sections = defaultdict(list)
    for chart in track(charts, "Drawing"):
        svg = chart.render("svg", note)
        sections[chart.section].append((chart.title, base64.b64encode(svg).decode()))
        if charts_folder:
            charts_folder.mkdir(parents=True, exist_ok=True)
            (charts_folder / f"{chart.name}.svg").write_bytes(svg)
            (charts_folder / f"{chart.name}.png").write_bytes(chart.render("png", note))
    if page:
        text = _TEMPLATES.get_template("report.html").render(name=name, stats=stats, leakage=leakage, sections=sections)
        with replacing(page) as temporary:
            temporary.write_text(text, "utf-8")
