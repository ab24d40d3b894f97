"""The leakage probe: how much better than chance questions can be answered without their videos."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.axes import by_axis
from kairos_datasets.bench.intervals import accuracy_interval
from kairos_datasets.bench.leakage.blind import Outcome, ask_blind, distinct_name
from kairos_datasets.bench.leakage.results import (
    GroupLeakage,
    Leakage,
    LeakingQuestion,
    LengthFit,
    ModelReplies,
    QuotedBenchmark,
    QuotedLeakage,
    SolverLeakage,
)
from kairos_datasets.bench.leakage.solvers import SOLVERS, credits_of
from kairos_datasets.bench.options import SampleSize, Stage, checked_sample
from kairos_datasets.bench.questions import QuestionRow, chosen_items, commonest, sample_of, scorable
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.summary import count_words
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Effort, Model, ModelLike, ModelPool
from kairos_datasets.progress import track

_FEWEST_BENCHMARKS_TO_FIT = 3
# Chance and accuracy in per cent, and mean words.
_QUOTED = {
    "CG-Bench": (14.57, 50.2, 48),
    "DeVE-QA": (20, 53.6, 37),
    "EgoSchema": (20, 53.6, 154),
    "LongVideoBench": (25, 56.0, 87),
    "Video-Holmes": (16.67, 47.6, 54),
    "Video-MME": (25, 54.8, 40),
    "HourVideo": (20, 39.0, 97),
    "MVBench": (28.45, 41.0, 32),
    "LVBench": (25, 37.4, 39),
    "Kairos-Bench": (25, 34.6, 144),
}


class _SampledBenchmark(NamedTuple):
    questions: list[QuestionRow]
    sampled: list[int]
    """The indices of the questions that are scored."""


def probe(
    selection: Selection,
    resolver: VideoResolver,
    solver: ModelLike | Sequence[ModelLike] | None,
    *,
    sample: SampleSize,
    seed: int,
    stage: Stage,
    options_only: bool,
    rotations: bool,
    quoted: bool,
    concurrency: int,
    max_tokens: int,
    effort: Effort | None,
) -> Leakage:
    given = [solver] if isinstance(solver, str | Model) or callable(solver) else list(solver or SOLVERS)
    solvers = [_checked_solver(each, concurrency, effort) for each in given]
    if rotations and not any(isinstance(each, Model) for each in solvers):
        raise InvalidInput("Rotations show a model's position bias. Name a model as the solver.")
    selected, left_out = chosen_items(selection, None, stage)
    questions = scorable(selected)
    benchmarks = []
    for _, group in itertools.groupby(questions, lambda question: question.benchmark):
        members = list(group)
        benchmarks.append(_SampledBenchmark(members, sample_of(members, sample, seed)))
    sampled = [each.questions[index] for each in benchmarks for index in each.sampled]

    results: dict[str, SolverLeakage] = {}
    for each in track(solvers, "Solvers"):
        if isinstance(each, Model):
            outcomes, errors = ask_blind(
                resolver,
                each,
                sampled,
                seed=seed,
                max_tokens=max_tokens,
                options_only=options_only,
                rotations=rotations,
            )
            replies = _model_replies(each, outcomes, errors, rotations=rotations)
            results[distinct_name(each, results)] = _solver_leakage(outcomes, replies)
        else:
            outcomes = _solve(each, benchmarks, seed, options_only=options_only)
            results[each] = _solver_leakage(outcomes, {})

    first_name = next(iter(results))
    leakage: Leakage = {
        "solver": first_name,
        **results[first_name],  # type: ignore[typeddict-item]  # mypy wants the optional key here too.
        "sample": checked_sample(sample),
        "seed": seed,
        "options_only": options_only,
        "rotations": rotations,
        "stage": stage,
        "left_out": dict(left_out),
        "not_multiple_choice": len(selected) - len(questions),
        "solvers": results,
    }
    if quoted:
        leakage["quoted"] = _quoted()
    return leakage


def _checked_solver(solver: ModelLike, concurrency: int, effort: Effort | None) -> str | Model:
    """A model, or the name of a built-in solver."""
    if not isinstance(solver, str) or ":" in solver:
        return ModelPool(concurrency).get(solver, effort)
    if solver not in SOLVERS:
        raise unknown_choice("solver", solver, [*SOLVERS, "a model such as openai:MODEL"])
    return solver


def _solve(solver: str, benchmarks: Sequence[_SampledBenchmark], seed: int, *, options_only: bool) -> list[Outcome]:
    """A solver that learns does so from the whole benchmark, and is scored on the sample."""
    outcomes = []
    for questions, sampled in benchmarks:
        shown = [question._replace(question="") for question in questions] if options_only else questions
        earned = credits_of(solver, shown, seed)
        outcomes += [Outcome(questions[index], earned[index]) for index in sampled]
    return outcomes


def _model_replies(model: Model, outcomes: Sequence[Outcome], errors: list[str], *, rotations: bool) -> ModelReplies:
    chosen = Counter(position for outcome in outcomes for position in outcome.positions)
    reply_count = chosen.total()
    replies = ModelReplies(
        unparsed=chosen[None] / reply_count,
        letters={letter: chosen[position] / reply_count for position, letter in enumerate(LETTERS) if chosen[position]},
        failed=len(errors),
        errors=commonest(errors),
        usage=model.usage,
        settings=model.settings(),
    )
    if rotations:
        replies["right_in_all_rotations"] = fmean(outcome.credit == 1 for outcome in outcomes)
    return replies


def _solver_leakage(outcomes: Sequence[Outcome], replies: ModelReplies) -> SolverLeakage:
    axes = by_axis(((outcome.question, outcome) for outcome in outcomes), _group_leakage)
    leaking = [
        LeakingQuestion(benchmark=question.benchmark, question_id=question.question_id, video_id=question.video_id)
        for question, credit, _ in outcomes
        if credit == 1
    ]
    fit = _length_fit(axes["benchmarks"].values())
    return {**_group_leakage(outcomes), **axes, "fit": fit, "leaking": leaking, **replies}


def _group_leakage(outcomes: Sequence[Outcome]) -> GroupLeakage:
    questions = [outcome.question for outcome in outcomes]
    scores = np.array([outcome.credit for outcome in outcomes])
    chances = 1 / np.array([len(question.options) for question in questions])
    accuracy = float(scores.mean())
    chance = float(chances.mean())
    interval = accuracy_interval(scores, [question.source for question in questions], chances)
    texts = [" ".join([question.question, *question.options]) for question in questions]
    return GroupLeakage(
        questions=len(questions),
        accuracy=accuracy,
        chance=chance,
        leakage_pp=100 * (accuracy - chance),
        interval_pp=[100 * (end - chance) for end in interval],
        mean_words=float(count_words(pa.chunked_array([texts])).mean()),
    )


def _length_fit(benchmarks: Collection[QuotedBenchmark]) -> LengthFit | None:
    lengths = np.array([benchmark["mean_words"] for benchmark in benchmarks])
    leakages = np.array([benchmark["leakage_pp"] for benchmark in benchmarks])
    if len(benchmarks) < _FEWEST_BENCHMARKS_TO_FIT or not np.ptp(lengths):
        return None
    slope, intercept = np.polyfit(lengths, leakages, 1).tolist()
    correlation = float(np.corrcoef(lengths, leakages)[0, 1]) if np.ptp(leakages) else None
    return LengthFit(pp_per_word=slope, intercept_pp=intercept, r=correlation, benchmarks=len(benchmarks))


def _quoted() -> QuotedLeakage:
    benchmarks = {}
    for name, (chance, accuracy, mean_words) in _QUOTED.items():
        benchmarks[name] = QuotedBenchmark(
            accuracy=accuracy / 100, chance=chance / 100, leakage_pp=round(accuracy - chance, 2), mean_words=mean_words
        )
    return QuotedLeakage(
        source="Quoted from Ming et al., arXiv:2609.08755, with Gemini-3.1-Pro as the solver; not measured here",
        benchmarks=benchmarks,
        fit=_length_fit(benchmarks.values()),
    )
