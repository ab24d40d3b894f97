"""Reading the frames that another program chose."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kairos_datasets.bench.evaluate.predictions import rows_by_question
from kairos_datasets.bench.questions import Key, QuestionRow
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import to_seconds
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search.results import COST_NAMES

# Each column, and the other names that it may have.
_COLUMNS = {"seconds": "frames times timestamps keyframes prediction"} | dict.fromkeys(
    [*COST_NAMES, "start", "end"], ""
)
_AMOUNT = re.compile(r"\d+(\.\d+)?(e[-+]?\d\d?)?", re.IGNORECASE)
# Stated durations are often rounded down to whole seconds.
_PAST_THE_END_S = 1


class ChosenFrames(NamedTuple):
    """What is scored of one question's search."""

    seconds: list[float]
    cost: Mapping[str, Any]
    """Those of the costs that are known."""
    span: tuple[float, float] | None


class NoFrames(NamedTuple):
    reason: str


type Outcomes = dict[Key, ChosenFrames | NoFrames]


def read_chosen_frames(
    path: Path, questions: Sequence[QuestionRow], videos: Mapping[str, VideoRecord]
) -> tuple[Outcomes, int]:
    """The outcome of each question, and how many rows of the file name none of them."""
    outcomes, unmatched_rows = rows_by_question(path, _COLUMNS, questions, _read_row)
    for question in questions:
        outcome = outcomes.setdefault(question.key, NoFrames("The file lacks it"))
        if isinstance(outcome, ChosenFrames):
            _check_times(path, question, [*outcome.seconds, *(outcome.span or ())], videos[question.video_id])
    return outcomes, unmatched_rows


def _read_row(row: Row) -> ChosenFrames | NoFrames:
    times = row.raw("seconds")
    if times is None or times == "":
        return NoFrames("The file has no frames for it")
    if isinstance(times, str):
        times = _split_times(times)
    elif not isinstance(times, list):
        times = [times]
    cost = {name: row.get(name, _to_amount) for name in COST_NAMES}
    known_cost = {name: amount for name, amount in cost.items() if amount is not None}
    return ChosenFrames(sorted(to_seconds(time) for time in times), known_cost, _read_span(row))


def _read_span(row: Row) -> tuple[float, float] | None:
    start = row.get("start", to_seconds)
    end = row.get("end", to_seconds)
    if start is None and end is None:
        return None
    if start is None or end is None or end < start:
        raise InvalidInput("a span needs a start, and an end that is not before it")
    return start, end


def _split_times(text: str) -> list[str]:
    if re.fullmatch(r"\d+,\d+", text.strip()):
        raise InvalidInput(f"{text!r} could be one time or two; use a point for decimals and a space between times")
    # Between semicolons, a comma marks decimals.
    separator = ";" if ";" in text else ","
    return re.findall(rf"[^\s{separator}\[\]\"']+", text)


def _to_amount(value: object) -> float:
    if not _AMOUNT.fullmatch(str(value)):
        raise InvalidInput(f"{value!r:.80} is not a number")
    return float(str(value))


def _check_times(path: Path, question: QuestionRow, times: Sequence[float], video: VideoRecord) -> None:
    duration_s = video.duration or math.inf
    for time in times:
        if not 0 <= time <= duration_s + _PAST_THE_END_S:
            raise InvalidInput(
                f"{path} gives {time:g} for the question {question.question_id!r}, whose video lasts {duration_s:g} s. "
                "Write seconds from the start of that video, not frame numbers."
            )
