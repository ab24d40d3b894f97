"""Comparing search methods at an equal number of frames, question by question."""

import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import orjson

from kairos_datasets.bench.intervals import accuracy_interval, difference_interval
from kairos_datasets.bench.options import Benchmarks, SampleSize, Stage
from kairos_datasets.bench.questions import Key, QuestionRow, chosen_items, sample_of
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Effort, Model, ModelLike, ModelPool
from kairos_datasets.search.benchmark import check_tolerance, search_videos, videos_of
from kairos_datasets.search.options import (
    DETECTOR_METHODS,
    SearchMethod,
    SearchOptions,
    SearchSettings,
    applies_to,
    search_method,
)
from kairos_datasets.search.predictions import NoFrames
from kairos_datasets.search.results import MethodRun, PairedScore, PairedScores, SearchComparison
from kairos_datasets.search.scoring import mean_cost, score_question
from kairos_datasets.search.searcher import Searcher

type _ScoreOfQuestion = dict[Key, float]


def compare_search(
    selection: Selection,
    resolver: VideoResolver,
    methods: Sequence[str],
    *,
    k: int,
    model: ModelLike | None,
    evaluate: Callable[..., object],
    protocol: str | None,
    benchmark: Benchmarks,
    stage: Stage,
    sample: SampleSize,
    seed: int,
    tolerance_s: float,
    size: int | tuple[int, int] | None,
    effort: Effort | None,
    concurrency: int,
    search: SearchOptions | None,
    fetch: bool,
) -> SearchComparison:
    """See ``Corpus.compare_search``. ``evaluate`` is that corpus's method."""
    check_tolerance(tolerance_s)
    tested = ModelPool(concurrency).get(model, effort) if model else None
    options_of = _options_by_method(methods, SearchOptions(seed=seed, fetch=fetch) | (search or {}), tested)
    # Every method's settings are checked before any of them starts.
    settings_of = {method: SearchSettings.parse(method, options) for method, options in options_of.items()}
    all_questions, left_out = chosen_items(selection, benchmark, stage)
    questions = [all_questions[number] for number in sample_of(all_questions, sample, seed)]
    if not tested and not any(question.evidence or question.keyframes for question in questions):
        raise InvalidInput("These questions have neither evidence nor keyframes. Give a --model to compare accuracy.")
    videos = videos_of(selection, questions)

    runs: dict[str, MethodRun] = {}
    hits: dict[str, _ScoreOfQuestion] = {}
    f1s: dict[str, _ScoreOfQuestion] = {}
    right_answers: dict[str, _ScoreOfQuestion] = {}
    for method, settings in settings_of.items():
        searcher = Searcher(resolver, settings)
        outcomes = search_videos(searcher, videos, questions, k, plots_folder=None)
        scored = [
            score_question(question, outcomes[question.key], tolerance_s=tolerance_s, whole_seconds=False)
            for question in questions
        ]
        hits[method] = {each.question.key: each.hits_evidence for each in scored if each.hits_evidence is not None}
        f1s[method] = {each.question.key: each.temporal["f1"] for each in scored if each.temporal}
        reasons = {key: outcome.reason for key, outcome in outcomes.items() if isinstance(outcome, NoFrames)}
        right_answers[method] = {}
        if tested:
            with tempfile.TemporaryDirectory() as folder:
                output = Path(folder, "answers.jsonl")
                evaluate(
                    tested,
                    select=method,
                    search=options_of[method],
                    protocol=protocol,
                    frames=k,
                    size=size,
                    benchmark=benchmark,
                    stage=stage,
                    sample=sample,
                    seed=seed,
                    concurrency=concurrency,
                    fetch=fetch,
                    output=output,
                )
                right_answers[method], unanswered = _read_answers(output)
            reasons = unanswered | reasons
        runs[method] = MethodRun(
            reasons=dict(Counter(reasons.values())), cost=mean_cost(scored), search=searcher.record()
        )
    return SearchComparison(
        k=k,
        baseline=next(iter(runs)),
        model=tested.name if tested else None,
        total=len(questions),
        left_out=dict(left_out),
        accuracy=_paired(right_answers, all_questions),
        evidence_hit_rate=_paired(hits, all_questions),
        temporal_f1=_paired(f1s, all_questions),
        methods=runs,
    )


def _options_by_method(
    names: Sequence[str], options: SearchOptions, tested: Model | None
) -> dict[SearchMethod, SearchOptions]:
    """Each method gets the options that apply to it. As in an evaluation, the tested model is the default grounder."""
    methods = list(dict.fromkeys(search_method(name) for name in ([names] if isinstance(names, str) else names)))
    if len(methods) < 2:
        raise InvalidInput("Give two or more methods to compare, such as uniform and similarity.")
    check_names("option", options, sorted(SearchOptions.__optional_keys__))
    for option, value in options.items():
        is_set = value not in (None, getattr(SearchSettings, option))
        if is_set and not any(applies_to(option, method) for method in methods):
            raise InvalidInput(f"{option} applies to none of the methods {', '.join(methods)}.")
    options_of = {}
    for method in methods:
        own = cast(SearchOptions, {option: value for option, value in options.items() if applies_to(option, method)})
        if method in DETECTOR_METHODS and not own.get("grounder"):
            own["grounder"] = tested
        options_of[method] = own
    return options_of


def _read_answers(path: Path) -> tuple[_ScoreOfQuestion, dict[Key, str]]:
    """From the output of an evaluation: whether each answer was right, and why the other questions have none."""
    is_right = {}
    reasons = {}
    for line in path.read_bytes().splitlines():
        row = orjson.loads(line)
        key = (row["benchmark"], row["question_id"])
        if row["correct"] is not None:
            is_right[key] = float(row["correct"])
        elif row["status"] != "answered":
            reasons[key] = row["reason"] or f"Its answer is {row['status']}"
    return is_right, reasons


def _paired(scores_of: Mapping[str, _ScoreOfQuestion], questions: Sequence[QuestionRow]) -> PairedScores | None:
    """Each method against the first, on the questions that all of them have a score for."""
    shared = [question for question in questions if all(question.key in scores for scores in scores_of.values())]
    if not shared:
        return None
    sources = [question.source for question in shared]
    values_of = {
        method: np.array([scores[question.key] for question in shared], float) for method, scores in scores_of.items()
    }
    baseline = next(iter(values_of))
    paired = {}
    for method, values in values_of.items():
        differences = values - values_of[baseline]
        paired[method] = PairedScore(
            value=float(values.mean()),
            interval=list(accuracy_interval(values, sources)),
            difference=None if method == baseline else float(differences.mean()),
            difference_interval=None if method == baseline else list(difference_interval(differences, sources)),
        )
    return PairedScores(questions=len(shared), methods=paired)
