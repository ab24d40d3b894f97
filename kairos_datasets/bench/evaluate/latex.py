"""A leaderboard as a table for a paper."""

from pathlib import Path

from tabulate import tabulate

from kairos_datasets.atomic import replacing
from kairos_datasets.bench.evaluate.results import Leaderboard
from kairos_datasets.bench.evaluate.wording import METRIC_TITLES, main_figure
from kairos_datasets.errors import InvalidInput


def check_latex_path(path: Path) -> None:
    if path.suffix.lower() != ".tex" or path.is_dir():
        raise InvalidInput(f"The table is LaTeX, so it needs a file whose name ends in .tex, unlike {path}.")


def write_latex(result: Leaderboard, labels: list[str], path: Path) -> None:
    """A row for each run, with a column for each value of these labels and last its headline, in percent."""
    best = result["runs"][0]
    groups = [(label, value) for label in labels for value in best["by"][label]]
    metric = METRIC_TITLES[best["headline"]["name"]]
    header = ["Run", *(_one_line(value) for _, value in groups), metric, "95% interval"]
    rows = []
    for run in result["runs"]:
        scores = [main_figure(run["by"][label][value]) for label, value in groups]
        scores.append(run["headline"]["value"])
        interval = "--".join(map(_points, run["headline"]["interval"] or ()))
        rows.append([_one_line(run["run"]), *map(_points, scores), interval])
    alignments = ["left"] + ["right"] * (len(header) - 1)
    table = tabulate(rows, header, "latex_booktabs", colalign=alignments, disable_numparse=True)
    # LaTeX would take a name that starts with [ or * for an option of the line break before it.
    table = table.replace("\n [", "\n {}[").replace("\n *", "\n {}*")
    with replacing(path) as temporary:
        temporary.write_text(f"% Percent, on {result['common']:,} questions. It needs booktabs.\n{table}\n", "utf-8")


def _points(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"


def _one_line(text: str) -> str:
    return " ".join(text.split())
