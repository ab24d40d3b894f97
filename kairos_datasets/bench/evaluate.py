"""Evaluating a model or a file of predictions, and ranking several runs."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.bench.answering import Answering, Select
from kairos_datasets.bench.predictions import check_output, read_predictions, write_rows
from kairos_datasets.bench.questions import Benchmarks, Item, Stage, chosen_items, sample_of
from kairos_datasets.bench.scoring import Figures, Judge, compare, mark, summarise
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.frames.sampling import Request, Size
from kairos_datasets.media.library import Library
from kairos_datasets.models import Model

File = str | os.PathLike[str]
DEFAULT_FRAMES = 32
_FEWEST_OPEN_TOKENS = 256


def evaluate(
    selection: Selection,
    library: Library,
    model: Model | None = None,
    *,
    predictions: File | None = None,
    judge: str | Model | None = None,
    benchmark: Benchmarks = None,
    stage: Stage = "kept",
    sample: int | str = "all",
    seed: int = 42,
    frames: int | None = None,
    size: Size = 512,
    select: Select | None = None,
    subtitles: bool = False,
    fetch: bool = True,
    concurrency: int = 8,
    max_tokens: int = 2048,
    judge_effort: str | None = None,
    output: File | None = None,
) -> Figures:
    if (model is None) == (predictions is None):
        raise InvalidInput("Give either a model (--model) or a file of predictions (--predictions).")
    if predictions and (frames is not None or select or subtitles):
        raise InvalidInput("Frames and subtitles go to a model, and do not apply to a file of predictions.")
    if select and frames == 0:
        raise InvalidInput("There is nothing to select for 0 frames.")
    file, output = (Path(path).expanduser() if path else None for path in (predictions, output))
    check_output(output, file)
    grader = _judge(library, judge, judge_effort, concurrency, model)
    items, left_out = _askable(selection, benchmark, stage, is_open=bool(judge))
    items = [items[place] for place in sample_of(items, sample, seed)]
    run: Figures = {"stage": stage, "left_out": dict(left_out), "judge": None, "sample": sample, "seed": seed}
    if file:
        found, run["unmatched_rows"] = read_predictions(file, items, is_open=bool(judge))
    elif model:
        size = Request.parse(count=frames or DEFAULT_FRAMES, size=size).size
        if frames is None and (select or not model.takes_video):
            frames = DEFAULT_FRAMES
        max_tokens = max(max_tokens, _FEWEST_OPEN_TOKENS if judge else 1)
        found = Answering(library, model, frames, size, select, subtitles, bool(judge), max_tokens, fetch).run(items)
        run |= {"model": model.name, "frames": frames, "size": size, "subtitles": subtitles}
        run |= {"usage": dict(model.usage), "settings": model.settings()}
    marks = mark(items, found, grader)
    if grader:
        run |= grader.record()
    if output:
        write_rows(output, [each.row() for each in marks])
    return summarise(marks, is_open=bool(judge)) | run


def leaderboard(
    selection: Selection,
    library: Library,
    runs: Sequence[File],
    *,
    judge: str | Model | None = None,
    benchmark: Benchmarks = None,
    stage: Stage = "kept",
    concurrency: int = 8,
    judge_effort: str | None = None,
) -> Figures:
    if len(paths := list(dict.fromkeys(Path(run).expanduser() for run in runs))) < 2:
        raise InvalidInput("Give two or more files of predictions, such as `kairos eval --output` writes.")
    grader = _judge(library, judge, judge_effort, concurrency)
    stems = Counter(path.stem for path in paths)
    items, left_out = _askable(selection, benchmark, stage, is_open=bool(judge))
    marks = {
        path.stem if stems[path.stem] == 1 else str(path): mark(
            items, read_predictions(path, items, is_open=bool(judge))[0], grader
        )
        for path in paths
    }
    return compare(marks, is_open=bool(judge)) | {"left_out": dict(left_out)} | (grader.record() if grader else {})


def _judge(
    library: Library, name: str | Model | None, effort: str | None, concurrency: int, tested: Model | None = None
) -> Judge | None:
    if not name:
        return None
    return Judge(tested.reused_for(name, effort) if tested else Model.of(name, concurrency, effort), library)


def _askable(
    selection: Selection, benchmark: Benchmarks, stage: Stage, *, is_open: bool
) -> tuple[list[Item], Counter[str]]:
    items, left_out = chosen_items(selection, benchmark, stage)
    if not (askable := [item for item in items if is_open or item.has_choices]):
        raise InvalidInput("These questions have no options. Name a --judge to have them asked open-ended.")
    return askable, left_out + Counter({"without options": len(items) - len(askable)})
