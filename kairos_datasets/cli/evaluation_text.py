"""An evaluation and a leaderboard as text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from kairos_datasets.bench.evaluate.wording import (
    METRIC_TITLES,
    coverage_lines,
    grounding_table,
    headline_text,
    interval_text,
    main_figure,
    protocol_text,
)
from kairos_datasets.cli.printing import heading, number, say, say_left_out, say_settings, say_usage, table
from kairos_datasets.phrases import counted, percent

if TYPE_CHECKING:
    from kairos_datasets.api.evaluation_result import Evaluation
    from kairos_datasets.bench.evaluate.grounding import Grounding
    from kairos_datasets.bench.evaluate.results import Breakdown, Difference, Headline, Leaderboard


def show_evaluation(result: Evaluation) -> None:
    _show_headline(result)
    _show_coverage(result)
    if result["grounding"]:
        _show_grounding(result["grounding"])
    if "clue" in result:
        clue = result["clue"]
        say(f"Accuracy on the clues alone {percent(clue['accuracy'])}, clue recovery rate {percent(clue['crr'])}")
    if len(result["headlines"]) > 1:
        rows = [
            [name, result["protocols"][name], _title(headline), number(headline["questions"]), *_score_cells(headline)]
            for name, headline in result["headlines"].items()
        ]
        table(["Benchmark", "Protocol", "Metric", "Questions", "Score", "95% interval"], rows, numeric=range(3, 6))
    for label, breakdowns in result["by"].items():
        if len(breakdowns) > 1:
            _show_breakdowns(label, breakdowns)
    if "usage" in result:
        say()
        say_usage(result["usage"])
        say_settings(result["settings"])
    if result["judge"]:
        heading(f"The judge, {result['judge']}")
        say_usage(result["judge_usage"])
        say_settings(result["judge_settings"])


def _title(headline: Headline) -> str:
    return METRIC_TITLES[headline["name"]]


def _score_cells(headline: Headline) -> list[str]:
    return [percent(headline["value"]), interval_text(headline["interval"])]


def _show_headline(result: Evaluation) -> None:
    headline = result["headline"]
    say(headline_text(result), "bold")
    if headline["value"] is None:
        return
    if headline["name"] != "accuracy" and result["accuracy_with_failed"] is not None:
        say(f"Accuracy over questions {percent(result['accuracy_with_failed'])}")
    if result["protocol"]:
        say(protocol_text(result))


def _show_coverage(result: Evaluation) -> None:
    for line in coverage_lines(result):
        say(line)
    for reason, count in result["reasons"].items():
        say(f"  {count:,}: {reason}")
    say_left_out(result["left_out"])


def _show_grounding(grounding: Grounding) -> None:
    table(*grounding_table(grounding), numeric=range(1, 5))
    average_precisions = grounding.get("map_at", {})
    others = {
        "Acc@GQA": None if "rec_at_iou" in grounding else grounding["acc_gqa"],
        "rec.@IoU": grounding.get("rec_at_iou"),
        "acc.@IoU": grounding.get("acc_at_iou"),
        "mAP@0.5": average_precisions.get("0.5"),
        "mAP@0.75": average_precisions.get("0.75"),
    }
    say(", ".join(f"{name} {percent(value)}" for name, value in others.items() if value is not None))
    if grounding["without_span"]:
        say(f"Questions without a readable span, which score 0: {grounding['without_span']:,}")


def _show_breakdowns(label: str, breakdowns: Mapping[str, Breakdown]) -> None:
    cells_of = {value: _breakdown_cells(breakdown) for value, breakdown in breakdowns.items()}
    columns = list(dict.fromkeys(column for cells in cells_of.values() for column in cells))
    rows = [[value, *(cells.get(column) for column in columns)] for value, cells in cells_of.items()]
    table([label, *columns], rows, numeric=range(1, len(columns) + 1))


def _breakdown_cells(breakdown: Breakdown) -> dict[str, str]:
    cells = {"Questions": number(breakdown["questions"])}
    if breakdown["accuracy"] is not None:
        cells["Accuracy"] = percent(breakdown["accuracy"])
        cells["95% interval"] = interval_text(breakdown["interval"])
    if "group_score" in breakdown:
        cells["Group score"] = percent(breakdown["group_score"])
    if "grounding" in breakdown:
        cells["mIoU"] = percent(breakdown["grounding"]["miou"])
    return cells


def show_leaderboard(result: Leaderboard, *, with_breakdowns: bool) -> None:
    runs = result["runs"]
    best = runs[0]
    say(f"On the {result['common']:,} of {counted(result['total'], 'question')} that every run attempted", "bold")
    rows = []
    for run in runs:
        behind = _difference_cells(run["against"].get(best["run"]))
        rows.append([run["run"], number(run["answered_alone"]), *_score_cells(run["headline"]), *behind])
    header = ["Run", "Answered", _title(best["headline"]), "95% interval", "To the best", "Paired interval"]
    table(header, rows, numeric=range(1, 6))
    say("\nDifferences are in points. * marks a run that is clearly behind the best.", "dim")
    say_left_out(result["left_out"])
    if with_breakdowns:
        for label, values in best["by"].items():
            rows = [[value, *(percent(main_figure(run["by"][label][value])) for run in runs)] for value in values]
            table([label, *(run["run"] for run in runs)], rows, numeric=range(1, len(runs) + 1))


def _difference_cells(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["", ""]
    low, high = (100 * end for end in difference["interval"])
    star = "*" if high < 0 else " "
    return [f"{100 * difference['difference']:+.1f}", f"{low:+.1f} to {high:+.1f} {star}"]
