"""Searching for every question of a selection, or reading what another program found, and scoring it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from kairos_datasets import progress
from kairos_datasets.bench.evaluate import File
from kairos_datasets.bench.intervals import accuracy_interval
from kairos_datasets.bench.predictions import check_output, rows_by_question, write_rows
from kairos_datasets.bench.questions import Benchmarks, Item, Key, Stage, by_video, chosen_items, sample_of
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.errors import NO_PICTURES, InvalidInput, ModelError, import_extra, reason_of
from kairos_datasets.formats.exports.output import Names
from kairos_datasets.formats.rows import Row
from kairos_datasets.formats.values import to_seconds
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.sampling import Request
from kairos_datasets.media.library import Library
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
    library: Library,
    method: str | None = None,
    *,
    k: int = 8,
    predictions: File | None = None,
    benchmark: Benchmarks = None,
    stage: Stage = "kept",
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
    items, left_out = chosen_items(selection, benchmark, stage)
    items = [items[place] for place in sample_of(items, sample, options.get("seed", 42))]
    if plots and len(items) > _MOST_PLOTS:
        raise InvalidInput(f"That would be {len(items):,} plots, and the limit is {_MOST_PLOTS}. Add --sample N.")
    groups = by_video(items)
    videos = {video.video_id: video for video in selection.narrow(video_ids=groups).records()}
    outcomes: Outcomes
    record = None
    if file:
        outcomes, unmatched = rows_by_question(file, _FIELDS, items, _read_row)
        _check_times(file, items, outcomes, videos)
    else:
        searcher = Searcher.parse(library, method or "", **options)
        outcomes = dict(_search(searcher, videos, groups, k, plots))
        unmatched = 0
        record = searcher.record()
    rows, reasons = {}, Counter[str]()
    for item in items:
        row = {name: getattr(item, name) for name in ("benchmark", "question_id", "video_id")}
        if isinstance(found := outcomes.get(item.key, "The file lacks it"), str):
            reasons[found] += 1
            rows[item.key] = row | {"seconds": None, "reason": found}
            continue
        rows[item.key] = row | {"seconds": found.seconds, **found.cost}
        if item.keyframes:
            rows[item.key]["temporal"] = metrics.temporal(
                found.seconds, item.keyframes, tolerance, whole_seconds=whole_seconds
            )
        if item.evidence:
            rows[item.key]["hits_evidence"] = metrics.hits_evidence(found.seconds, item.evidence)
    for video in progress.track(videos.values(), "Comparing pictures") if visual else ():
        due = [item for item in groups[video.video_id] if item.keyframes and rows[item.key]["seconds"]]
        try:
            for item, scores in zip(due, _visual(library, video, due, rows, options.get("fetch", True)), strict=True):
                rows[item.key]["visual"] = scores
        except NO_PICTURES as error:
            reasons[f"No visual score: {reason_of(error)}"] += len(due)
    if output:
        write_rows(output, list(rows.values()))
    run = {"method": method, "k": k if method else None, "left_out": dict(left_out), "unmatched_rows": unmatched}
    summary = _summary(items, rows)
    summary["temporal"] |= {"threshold_s": tolerance, "whole_seconds": whole_seconds}
    return run | summary | {"reasons": dict(reasons.most_common(5)), "search": record}


def _search(
    searcher: Searcher, videos: Mapping[str, VideoRecord], groups: Mapping[str, list[Item]], k: int, plots: Path | None
) -> Iterator[tuple[Key, Found | str]]:
    names = Names()
    for video in progress.track(videos.values(), "Searching"):
        left = list(groups[video.video_id])
        try:
            for found in searcher.run(video, list(map(Query.of, left)), k):
                item = left.pop(0)
                if isinstance(found, ModelError):
                    yield item.key, str(found)
                    continue
                if plots:
                    marks = [(span["start"], span["end"]) for span in item.evidence or ()]
                    marks = marks or [(time - 0.5, time + 0.5) for time in item.keyframes or ()]
                    found.plot(plots / f"{names('-'.join(item.key))}.png", item.question, marks)
                yield item.key, Found(found.seconds, found.cost)
        except NO_PICTURES as error:
            yield from ((item.key, reason_of(error)) for item in left)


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


def _check_times(file: Path, items: Sequence[Item], outcomes: Outcomes, videos: Mapping[str, VideoRecord]) -> None:
    for item in items:
        found, duration = outcomes.get(item.key), videos[item.video_id].duration or np.inf
        for time in (
            (time for time in found.seconds if not 0 <= time <= duration + 1) if isinstance(found, Found) else ()
        ):
            raise InvalidInput(
                f"{file} gives {time:g} for the question {item.question_id!r}, whose video lasts {duration:g} s. "
                "Write seconds from the start of that video, not frame numbers."
            )


def _visual(
    library: Library, video: VideoRecord, items: Sequence[Item], rows: Mapping[Key, dict[str, Any]], fetch: bool
) -> Iterator[metrics.Scores]:
    for item in items:
        with open_video(library, video, Request(size=metrics.SSIM_LONG_SIDE), cache=False, fetch=fetch) as reader:
            chosen = rows[item.key]["seconds"]
            pictures = reader.array(np.minimum([*chosen, *(item.keyframes or ())], reader.duration - 1e-4)).data
        yield metrics.visual(pictures[: len(chosen)], pictures[len(chosen) :])


def _summary(items: Sequence[Item], rows: Mapping[Key, dict[str, Any]]) -> dict[str, Any]:
    def mean(values: Sequence[float]) -> float | None:
        return float(np.mean(values)) if values else None

    def column(name: str) -> list[Any]:
        return [row[name] for row in rows.values() if row.get(name) is not None]

    hits, sources = column("hits_evidence"), [item.source for item in items if "hits_evidence" in rows[item.key]]
    return {
        "total": len(items),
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
