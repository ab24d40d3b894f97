"""Checking where a report is to go, before the work that it reports on."""

from pathlib import Path

from kairos_datasets.errors import InvalidInput


def check_report_paths(page: Path | None, charts_folder: Path | None) -> None:
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput(
            f"The report is a web page, so its name must end in .html, unlike {page}. --charts DIR writes PDF files."
        )
    if page and page.is_dir():
        raise InvalidInput(f"{page} is a folder, so the report cannot be written there.")
    if charts_folder and charts_folder.is_file():
        raise InvalidInput(f"{charts_folder} is a file, and the charts need a folder.")
