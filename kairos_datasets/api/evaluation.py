"""Evaluating, joined to the search methods that can choose a model's frames."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from kairos_datasets.api.evaluation_result import Evaluation
from kairos_datasets.bench.evaluate.answering import Contestant
from kairos_datasets.bench.evaluate.evaluating import evaluate_file, evaluate_model
from kairos_datasets.bench.evaluate.exam import Exam
from kairos_datasets.bench.evaluate.judging import Judge
from kairos_datasets.bench.evaluate.latex import check_latex_path, write_latex
from kairos_datasets.bench.evaluate.predictions import check_output
from kairos_datasets.bench.evaluate.protocols import ProtocolName
from kairos_datasets.bench.evaluate.ranking import rank_files
from kairos_datasets.bench.evaluate.results import Leaderboard
from kairos_datasets.bench.options import DEFAULT_FRAMES, SampleSize, Stage, checked_sample
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.frames.sampling import FrameRequest, Size
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Effort, Model, ModelLike, ModelPool
from kairos_datasets.models.results import total_usage
from kairos_datasets.models.thinking import checked_effort
from kairos_datasets.search.options import DETECTOR_METHODS, SearchMethod, SearchOptions, search_method
from kairos_datasets.search.searcher import Searcher

_FEWEST_OPEN_ENDED_TOKENS = 256


def evaluate(
    selection: Selection,
    resolver: VideoResolver,
    model: ModelLike | None,
    *,
    predictions: str | os.PathLike[str] | None,
    keys: Mapping[str, str] | None,
    protocol: ProtocolName | None,
    template: str | None,
    span_template: str | None,
    by: str | Sequence[str] | None,
    judge: ModelLike | None,
    stage: Stage,
    sample: SampleSize,
    seed: int,
    frames: int | None,
    size: Size,
    tolerance: float,
    select: SearchMethod | None,
    search: SearchOptions | None,
    subtitles: bool,
    fetch: bool,
    concurrency: int,
    max_tokens: int,
    effort: Effort | None,
    judge_effort: Effort | None,
    output: str | os.PathLike[str] | None,
) -> Evaluation:
    if bool(model) == bool(predictions):
        raise InvalidInput("Give either a model (--model) or a file of predictions (--predictions).")
    if predictions and (frames is not None or tolerance or select or subtitles or template or span_template):
        raise InvalidInput("Frames, subtitles and templates go to a model, and do not apply to a file of predictions.")
    if model and keys:
        raise InvalidInput("Keys name the columns of a file of predictions, and do not apply to a model.")
    if select and frames == 0:
        raise InvalidInput("There is nothing to select for 0 frames.")
    sample = checked_sample(sample)
    file = Path(predictions).expanduser() if predictions else None
    output = Path(output).expanduser() if output else None
    check_output(output, file)

    models = ModelPool(concurrency)
    tested = models.get(model, effort) if model else None
    grader = Judge(models.get(judge, judge_effort), resolver) if judge else None
    search_options: SearchOptions = {"seed": seed, "fetch": fetch, **(search or {})}
    method = search_method(select or "uniform")
    if tested and method in DETECTOR_METHODS:
        search_options["grounder"] = _grounder(models, tested, effort, search_options)
    searcher = Searcher.parse(resolver, method, **search_options)
    exam = Exam.of(selection, protocol=protocol, by=by, stage=stage, is_open=bool(judge))

    if tested is None:
        assert file is not None
        run = evaluate_file(exam, file, keys=keys or {}, judge=grader, sample=sample, seed=seed, output=output)
        return {**run, "select": None, "search": None}

    request = FrameRequest.parse(count=frames or DEFAULT_FRAMES, size=size, tolerance=tolerance)
    if frames is None and (select or not tested.takes_video):
        frames = DEFAULT_FRAMES
    contestant = Contestant(
        model=tested,
        frames=frames,
        size=request.size,
        tolerance=request.tolerance,
        select=searcher.select if select else None,
        subtitles=subtitles,
        max_tokens=max(max_tokens, _FEWEST_OPEN_ENDED_TOKENS if judge else 1),
        fetch=fetch,
    )
    run = evaluate_model(
        exam,
        resolver,
        contestant,
        template=template,
        span_template=span_template,
        judge=grader,
        sample=sample,
        seed=seed,
        output=output,
    )
    if searcher.grounder and searcher.grounder is not tested:
        run["usage"] = total_usage(run["usage"], searcher.account.usage)
    return {**run, "select": select, "search": searcher.record() if select else None}


def _grounder(models: ModelPool, tested: Model, effort: Effort | None, options: SearchOptions) -> Model:
    """The model that says what to search for: by default the one under test, and with the same effort."""
    grounder = options.get("grounder") or tested
    own_effort = checked_effort(options.get("effort"))
    inherited_effort = effort if isinstance(grounder, str) else None
    return models.get(grounder, own_effort or inherited_effort)


def leaderboard(
    selection: Selection,
    resolver: VideoResolver,
    runs: Sequence[str | os.PathLike[str]],
    *,
    keys: Mapping[str, str] | None,
    protocol: ProtocolName | None,
    by: str | Sequence[str] | None,
    judge: ModelLike | None,
    stage: Stage,
    concurrency: int,
    judge_effort: Effort | None,
    latex: str | os.PathLike[str] | None,
) -> Leaderboard:
    latex_path = Path(latex).expanduser() if latex else None
    if latex_path:
        check_latex_path(latex_path)
    grader = Judge(ModelPool(concurrency).get(judge, judge_effort), resolver) if judge else None
    exam = Exam.of(selection, protocol=protocol, by=by, stage=stage, is_open=bool(judge))
    result = rank_files(exam, [Path(run).expanduser() for run in runs], keys=keys or {}, judge=grader)
    if latex_path:
        write_latex(result, exam.extra_breakdowns, latex_path)
    return result
