"""Writing the report: one page that needs nothing else, and its charts as files."""

import base64
from collections import defaultdict
from pathlib import Path

import jinja2

from kairos_datasets.atomic import replacing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.report.charts import Figures, charts


def write_report(name: str, stats: Figures, leakage: Figures | None, page: Path | None, folder: Path | None) -> None:
    if not stats["videos"]:
        raise InvalidInput("No video matches the selection, so there is nothing to report.")
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput(f"The report is a web page, so its name must end in .html, unlike {page}.")
    # A chart travels without its page, so it carries the warning itself.
    note = " (synthetic data)" if stats["synthetic_videos"] else ""
    sections = defaultdict(list)
    for chart in track(list(charts(stats, leakage)), "Drawing"):
        svg = chart.render("svg", note)
        sections[chart.section].append((chart.title, base64.b64encode(svg).decode()))
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{chart.name}.svg").write_bytes(svg)
            (folder / f"{chart.name}.png").write_bytes(chart.render("png", note))
    if page:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__ or "", "."), autoescape=True, trim_blocks=True
        )
        with replacing(page) as temporary:
            text = templates.get_template("report.html").render(
                name=name, stats=stats, leakage=leakage, sections=sections
            )
            temporary.write_text(text, "utf-8")
