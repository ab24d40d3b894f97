"""An evaluation in words, for the terminal and for the report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kairos_datasets.phrases import counted, percent

if TYPE_CHECKING:
    from kairos_datasets.bench.evaluate.grounding import Grounding
    from kairos_datasets.bench.evaluate.results import Breakdown, ScoredRun

METRIC_TITLES = {
    "accuracy": "Accuracy",
    "m_avg": "M-Avg",
    "group_score": "Group score",
    "acc_gqa": "Acc@GQA",
    "miou": "mIoU",
    "map": "mAP",
}


def interval_text(interval: Sequence[float] | None) -> str:
    return "{:.1%} to {:.1%}".format(*interval) if interval else ""


def headline_text(result: ScoredRun) -> str:
    headline = result["headline"]
    share = f"{headline['questions']:,} of {counted(result['total'], 'question')}"
    if headline["value"] is None:
        return f"No score: {share} could be scored"
    notes = [interval_text(headline["interval"])]
    mean_score = result.get("mean_score")
    if mean_score is not None:
        notes.append(f"mean score {mean_score:.2f} of 3")
    elif headline["name"] == "accuracy" and result["chance"]:
        notes.append(f"chance {percent(result['chance'])}")
    return f"{METRIC_TITLES[headline['name']]} {percent(headline['value'])} ({'; '.join(notes)}), on {share}"


def protocol_text(result: ScoredRun) -> str:
    names = ", ".join(dict.fromkeys(result["protocols"].values()))
    is_custom = any(prompt["is_custom"] for prompt in result.get("prompts", {}).values())
    return f"Protocol: {names}" + (", with your template" if is_custom else "")


def grounding_table(grounding: Grounding) -> tuple[list[str], list[list[str]]]:
    """The header and the rows."""
    header = ["Spans", "Mean", *(f"At least {threshold}" for threshold in grounding["iou_at"])]
    rows = [
        ["IoU", percent(grounding["miou"]), *map(percent, grounding["iou_at"].values())],
        ["IoP", percent(grounding["miop"]), *map(percent, grounding["iop_at"].values())],
    ]
    return header, rows


def coverage_lines(result: ScoredRun) -> list[str]:
    """What was left out, or counted as wrong for lack of an answer."""
    coverage = result["coverage"]
    counts = {
        "Left out: {:,} whose video is unavailable (see `kairos status`)": coverage["unavailable"],
        "Left out: {:,} whose true answer is withheld": coverage["withheld"],
        "Counted as wrong: {:,} without a usable reply": coverage["failed"],
        "Counted as wrong: {:,} that the file lacks": coverage["missing"],
        "Counted as wrong: {:,} whose reply chose no option clearly": result.get("unparsed"),
        "Questions whose second prompt failed, which a rerun retries: {:,}": result.get("incomplete"),
        "Questions asked without subtitles, as their video has none: {:,}": result.get("without_subtitles"),
        "Predicted spans for questions that have no labelled span: {:,}": result["unscored_spans"],
        "Rows of the file that name no selected question: {:,}": result.get("unmatched_rows"),
    }
    return [line.format(count) for line, count in counts.items() if count]


def main_figure(breakdown: Breakdown) -> float | None:
    """Its accuracy, or its mIoU where there are only spans."""
    if breakdown["accuracy"] is None and "grounding" in breakdown:
        return breakdown["grounding"]["miou"]
    return breakdown["accuracy"]
