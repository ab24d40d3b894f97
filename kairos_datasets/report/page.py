"""Writing a report: one page that needs nothing else, and its charts as files."""

import base64
from pathlib import Path

import jinja2

from kairos_datasets.atomic import replacing
from kairos_datasets.progress import track
from kairos_datasets.report.chart import Chart
from kairos_datasets.report.content import Report

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
)


def write_report(
    name: str, report: Report, *, synthetic_videos: int, page: Path | None, charts_folder: Path | None
) -> None:
    # A chart travels without its page, so it carries the warning itself.
    note = " (synthetic data)" if synthetic_videos else ""
    charts = [part for section in report.sections for part in section.parts if isinstance(part, Chart)]
    pictures = {}
    for chart in track(charts, "Drawing"):
        files = chart.render(["svg", "pdf", "png"] if charts_folder else ["svg"], note)
        pictures[chart.name] = base64.b64encode(files["svg"]).decode()
        if charts_folder:
            charts_folder.mkdir(parents=True, exist_ok=True)
            for format, content in files.items():
                (charts_folder / f"{chart.name}.{format}").write_bytes(content)
    if page:
        template = _TEMPLATES.get_template("report.html")
        text = template.render(name=name, report=report, pictures=pictures, synthetic_videos=synthetic_videos)
        page.parent.mkdir(parents=True, exist_ok=True)
        with replacing(page) as temporary:
            temporary.write_text(text, "utf-8")
