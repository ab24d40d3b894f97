"""Evaluating a model or a file of predictions, and ranking several runs."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.bench.evaluate.answering import Answering, Select
from kairos_datasets.bench.evaluate.predictions import check_output, read_predictions, write_rows
from kairos_datasets.bench.evaluate.scoring import Figures, Judge, compare, mark, summarise
from kairos_datasets.bench.questions import Benchmarks, QuestionRow, Stage, chosen_items, sample_of
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.frames.sampling import Request, Size
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Model

File = str | os.PathLike[str]
DEFAULT_FRAMES = 32
_FEWEST_OPEN_TOKENS = 256


def evaluate(
    selection: Selection,
    resolver: VideoResolver,
    model: Model | None = None,
    *,
    predictions: File | None = None,
    judge: str | Model | None = None,
    benchmark: Benchmarks = None,
    stage: Stage = DEFAULT_STAGE,
    sample: int | str = "all",
    seed: int = DEFAULT_SEED,
    frames: int | None = None,
    size: Size = 512,
    select: Select | None = None,
    subtitles: bool = False,
    fetch: bool = True,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_tokens: int = DEFAULT_MAX_TOKENS,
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
    grader = _judge(resolver, judge, judge_effort, concurrency, model)
    questions, left_out = _askable(selection, benchmark, stage, is_open=bool(judge))
    questions = [questions[place] for place in sample_of(questions, sample, seed)]
    run: Figures = {"stage": stage, "left_out": dict(left_out), "judge": None, "sample": sample, "seed": seed}
    if file:
        found, run["unmatched_rows"] = read_predictions(file, questions, is_open=bool(judge))
    elif model:
        size = Request.parse(count=frames or DEFAULT_FRAMES, size=size).size
        if frames is None and (select or not model.takes_video):
            frames = DEFAULT_FRAMES
        max_tokens = max(max_tokens, _FEWEST_OPEN_TOKENS if judge else 1)
        found = Answering(resolver, model, frames, size, select, subtitles, bool(judge), max_tokens, fetch).run(
            questions
        )
        run |= {"model": model.name, "frames": frames, "size": size, "subtitles": subtitles}
        run |= {"usage": dict(model.usage), "settings": model.settings()}
    marks = mark(questions, found, grader)
    if grader:
        run |= grader.record()
    if output:
        write_rows(output, [each.row() for each in marks])
    return summarise(marks, is_open=bool(judge)) | run


def leaderboard(
    selection: Selection,
    resolver: VideoResolver,
    runs: Sequence[File],
    *,
    judge: str | Model | None = None,
    benchmark: Benchmarks = None,
    stage: Stage = DEFAULT_STAGE,
    concurrency: int = DEFAULT_CONCURRENCY,
    judge_effort: str | None = None,
) -> Figures:
    if len(paths := list(dict.fromkeys(Path(run).expanduser() for run in runs))) < 2:
        raise InvalidInput("Give two or more files of predictions, such as `kairos eval --output` writes.")
    grader = _judge(resolver, judge, judge_effort, concurrency)
    stems = Counter(path.stem for path in paths)
    questions, left_out = _askable(selection, benchmark, stage, is_open=bool(judge))
    marks = {
        path.stem if stems[path.stem] == 1 else str(path): mark(
            questions, read_predictions(path, questions, is_open=bool(judge))[0], grader
        )
        for path in paths
    }
    return compare(marks, is_open=bool(judge)) | {"left_out": dict(left_out)} | (grader.record() if grader else {})


def _judge(
    resolver: VideoResolver, name: str | Model | None, effort: str | None, concurrency: int, tested: Model | None = None
) -> Judge | None:
    if not name:
        return None
    return Judge(tested.reused_for(name, effort) if tested else Model.of(name, concurrency, effort), resolver)


def _askable(
    selection: Selection, benchmark: Benchmarks, stage: Stage, *, is_open: bool
) -> tuple[list[QuestionRow], Counter[str]]:
    questions, left_out = chosen_items(selection, benchmark, stage)
    if not (askable := [question for question in questions if is_open or question.has_choices]):
        raise InvalidInput("These questions have no options. Name a --judge to have them asked open-ended.")
    return askable, left_out + Counter({"without options": len(questions) - len(askable)})
