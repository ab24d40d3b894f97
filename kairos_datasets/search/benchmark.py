"""Searching for every question of a selection, or reading what another program found, and scoring it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from kairos_datasets import progress
from kairos_datasets.bench.evaluate.evaluating import File
from kairos_datasets.bench.evaluate.predictions import check_output, rows_by_question, write_rows
from kairos_datasets.bench.intervals import accuracy_interval
from kairos_datasets.bench.questions import Benchmarks, Key, QuestionRow, Stage, by_video, chosen_items, sample_of
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.defaults import DEFAULT_STAGE
from kairos_datasets.errors import NO_PICTURES, InvalidInput, ModelError, import_extra, reason_of
from kairos_datasets.file_names import FileNames
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import to_seconds
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.sampling import Request
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search import metrics
from kairos_datasets.search.found import COSTS, Found
from kairos_datasets.search.searcher import Query, Searcher, SearchOptions

# A text says why nothing was found.
Outcomes = Mapping[Key, Found | str]
_FIELDS = {"seconds": "frames times timestamps keyframes prediction"} | dict.fromkeys(COSTS, "")
_MOST_PLOTS = 200


def search_questions(
    selection: Selection,
    resolver: VideoResolver,
    method: str | None = None,
    *,
    k: int = 8,
    predictions: File | None = None,
    benchmark: Benchmarks = None,
    stage: Stage = DEFAULT_STAGE,
    sample: int | str = "all",
    tolerance: float = 5,
    whole_seconds: bool = False,
    visual: bool = False,
    output: File | None = None,
    plots: File | None = None,
    **options: Unpack[SearchOptions],
) -> dict[str, Any]:
    if (method is None) == (predictions is None):
        raise InvalidInput(
            "Give a --method (uniform, annotations, tstar or guided), a file of --predictions, or a text."
        )
    if not 0 <= tolerance < np.inf:
        raise InvalidInput(f"The tolerance must be 0 s or more, not {tolerance}.")
    if visual:
        import_extra("skimage", "search")
    file, output, plots = (Path(path).expanduser() if path else None for path in (predictions, output, plots))
    check_output(output, file)
    questions, left_out = chosen_items(selection, benchmark, stage)
    questions = [questions[place] for place in sample_of(questions, sample, options.get("seed", 42))]
    if plots and len(questions) > _MOST_PLOTS:
        raise InvalidInput(f"That would be {len(questions):,} plots, and the limit is {_MOST_PLOTS}. Add --sample N.")
    groups = by_video(questions)
    videos = {video.video_id: video for video in selection.narrow(video_ids=groups).records()}
    outcomes: Outcomes
    record = None
    if file:
        outcomes, unmatched = rows_by_question(file, _FIELDS, questions, _read_row)
        _check_times(file, questions, outcomes, videos)
    else:
        searcher = Searcher.parse(resolver, method or "", **options)
        outcomes = dict(_search(searcher, videos, groups, k, plots))
        unmatched = 0
        record = searcher.record()
    rows, reasons = {}, Counter[str]()
    for question in questions:
        row = {name: getattr(question, name) for name in ("benchmark", "question_id", "video_id")}
        if isinstance(found := outcomes.get(question.key, "The file lacks it"), str):
            reasons[found] += 1
            rows[question.key] = row | {"seconds": None, "reason": found}
            continue
        rows[question.key] = row | {"seconds": found.seconds, **found.cost}
        if question.keyframes:
            rows[question.key]["temporal"] = metrics.temporal(
                found.seconds, question.keyframes, tolerance, whole_seconds=whole_seconds
            )
        if question.evidence:
            rows[question.key]["hits_evidence"] = metrics.hits_evidence(found.seconds, question.evidence)
    for video in progress.track(videos.values(), "Comparing pictures") if visual else ():
        due = [question for question in groups[video.video_id] if question.keyframes and rows[question.key]["seconds"]]
        try:
            for question, scores in zip(
                due, _visual(resolver, video, due, rows, options.get("fetch", True)), strict=True
            ):
                rows[question.key]["visual"] = scores
        except NO_PICTURES as error:
            reasons[f"No visual score: {reason_of(error)}"] += len(due)
    if output:
        write_rows(output, list(rows.values()))
    run = {"method": method, "k": k if method else None, "left_out": dict(left_out), "unmatched_rows": unmatched}
    summary = _summary(questions, rows)
    summary["temporal"] |= {"threshold_s": tolerance, "whole_seconds": whole_seconds}
    return run | summary | {"reasons": dict(reasons.most_common(5)), "search": record}


def _search(
    searcher: Searcher,
    videos: Mapping[str, VideoRecord],
    groups: Mapping[str, list[QuestionRow]],
    k: int,
    plots: Path | None,
) -> Iterator[tuple[Key, Found | str]]:
    names = FileNames()
    for video in progress.track(videos.values(), "Searching"):
        left = list(groups[video.video_id])
        try:
            for found in searcher.run(video, list(map(Query.of, left)), k):
                question = left.pop(0)
                if isinstance(found, ModelError):
                    yield question.key, str(found)
                    continue
                if plots:
                    marks = [(span["start"], span["end"]) for span in question.evidence or ()]
                    marks = marks or [(time - 0.5, time + 0.5) for time in question.keyframes or ()]
                    found.plot(plots / f"{names('-'.join(question.key))}.png", question.question, marks)
                yield question.key, Found(found.seconds, found.cost)
        except NO_PICTURES as error:
            yield from ((question.key, reason_of(error)) for question in left)


def _read_row(row: Row) -> Found | str:
    if (times := row.raw("seconds")) is None or times == "":
        return "The file has no frames for it"
    if isinstance(times, str):
        if re.fullmatch(r"\d+,\d+", times.strip()):
            raise InvalidInput(
                f"{times!r} could be one time or two; use a point for decimals and a space between times"
            )
        times = re.findall(r"[^\s;\[\]\"']+" if ";" in times else r"[^\s,\[\]\"']+", times)
    costs = {name: value for name in COSTS if (value := row.get(name, _to_amount)) is not None}
    return Found(sorted(map(to_seconds, times if isinstance(times, list) else [times])), costs)


def _to_amount(value: Any) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?(e[-+]?\d\d?)?", str(value), re.IGNORECASE):
        raise InvalidInput(f"{value!r:.80} is not a number")
    return float(value)


def _check_times(
    file: Path, questions: Sequence[QuestionRow], outcomes: Outcomes, videos: Mapping[str, VideoRecord]
) -> None:
    for question in questions:
        found, duration = outcomes.get(question.key), videos[question.video_id].duration or np.inf
        for time in (
            (time for time in found.seconds if not 0 <= time <= duration + 1) if isinstance(found, Found) else ()
        ):
            raise InvalidInput(
                f"{file} gives {time:g} for the question {question.question_id!r}, whose video lasts {duration:g} s. "
                "Write seconds from the start of that video, not frame numbers."
            )


def _visual(
    resolver: VideoResolver,
    video: VideoRecord,
    questions: Sequence[QuestionRow],
    rows: Mapping[Key, dict[str, Any]],
    fetch: bool,
) -> Iterator[metrics.Scores]:
    for question in questions:
        with open_video(resolver, video, Request(size=metrics.SSIM_LONG_SIDE), cache=False, fetch=fetch) as reader:
            chosen = rows[question.key]["seconds"]
            pictures = reader.array(np.minimum([*chosen, *(question.keyframes or ())], reader.duration - 1e-4)).data
        yield metrics.visual(pictures[: len(chosen)], pictures[len(chosen) :])


def _summary(questions: Sequence[QuestionRow], rows: Mapping[Key, dict[str, Any]]) -> dict[str, Any]:
    def mean(values: Sequence[float]) -> float | None:
        return float(np.mean(values)) if values else None

    def column(name: str) -> list[Any]:
        return [row[name] for row in rows.values() if row.get(name) is not None]

    hits, sources = (
        column("hits_evidence"),
        [question.source for question in questions if "hits_evidence" in rows[question.key]],
    )
    return {
        "total": len(questions),
        "searched": len(column("seconds")),
        **{
            kind: {name: mean([each[name] for each in column(kind)]) for name in ("precision", "recall", "f1")}
            | {"questions": len(column(kind))}
            for kind in ("temporal", "visual")
        },
        "evidence_hit_rate": mean(hits),
        "evidence_interval": list(accuracy_interval(np.array(hits, float), sources)) if hits else None,
        "evidence_questions": len(hits),
        "cost": {name: mean(column(name)) for name in COSTS},
    }
