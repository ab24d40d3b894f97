"""The leakage probe: how much better than chance questions can be answered without their videos."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.intervals import accuracy_interval
from kairos_datasets.bench.leakage import solvers
from kairos_datasets.bench.leakage.blind import Outcome, ask_blind, distinct_name
from kairos_datasets.bench.questions import Benchmarks, Stage, by_axis, chosen_items, sample_of, scorable
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.summary import count_words
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Model
from kairos_datasets.progress import track

Figures = dict[str, Any]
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


def probe(
    selection: Selection,
    resolver: VideoResolver,
    solver: str | Model | Sequence[str | Model] | None = None,
    *,
    sample: int | str = 500,
    seed: int = DEFAULT_SEED,
    benchmark: Benchmarks = None,
    stage: Stage = DEFAULT_STAGE,
    options_only: bool = False,
    rotations: bool = False,
    quoted: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    effort: str | None = None,
) -> Figures:
    named = [solver] if isinstance(solver, str | Model) else list(solver or solvers.SOLVERS)
    chosen = [Model.of(one, concurrency, effort) if isinstance(one, Model) or ":" in one else one for one in named]
    for name in chosen:
        if isinstance(name, str) and name not in solvers.SOLVERS:
            raise unknown_choice("solver", name, [*solvers.SOLVERS, "a model such as openai:MODEL"])
    if rotations and not any(isinstance(one, Model) for one in chosen):
        raise InvalidInput("Rotations show a model's position bias. Name a model as the solver.")
    everything, left_out = chosen_items(selection, benchmark, stage)
    sets = [
        list(members) for _, members in itertools.groupby(scorable(everything), lambda question: question.benchmark)
    ]
    samples = [sample_of(questions, sample, seed) for questions in sets]
    results: dict[str, Figures] = {}
    for one in track(chosen, "Solvers"):
        if isinstance(one, Model):
            asked = [questions[place] for questions, places in zip(sets, samples, strict=True) for place in places]
            outcomes, errors = ask_blind(
                resolver, one, asked, seed, max_tokens, options_only=options_only, rotations=rotations
            )
            calls = {"usage": dict(one.usage), "settings": one.settings()}
            results[distinct_name(one, results)] = _result(outcomes) | _of_replies(outcomes, errors, rotations) | calls
            continue
        outcomes = []
        for questions, places in zip(sets, samples, strict=True):
            # A solver that learns does so from the whole benchmark, and is scored on the sample.
            found = solvers.credits(
                one, [question._replace(question="") for question in questions] if options_only else questions, seed
            )
            outcomes += [Outcome(questions[place], found[place]) for place in places]
        results[one] = _result(outcomes)
    settings = {
        "sample": int(sample) if str(sample).isdecimal() else "all",
        "seed": seed,
        "options_only": options_only,
        "rotations": rotations,
        "stage": stage,
        "left_out": dict(left_out),
        "not_multiple_choice": len(everything) - sum(map(len, sets)),
    }
    first = next(iter(results))
    return {"solver": first, **results[first], **settings, "solvers": results} | (
        {"quoted": _quoted()} if quoted else {}
    )


def _of_replies(outcomes: Sequence[Outcome], errors: list[str], rotations: bool) -> Figures:
    letters = Counter(place for outcome in outcomes for place in outcome.letters)
    return {
        "unparsed": letters[None] / letters.total(),
        "letters": {letter: letters[n] / letters.total() for n, letter in enumerate(LETTERS) if letters[n]},
        "failed": len(errors),
        "errors": dict(Counter(errors).most_common(5)),
    } | ({"right_in_all_rotations": float(np.mean([o.credit == 1 for o in outcomes]))} if rotations else {})


def _result(outcomes: Sequence[Outcome]) -> Figures:
    figures = _summary(outcomes) | by_axis([outcome.question for outcome in outcomes], outcomes, _summary)
    figures["fit"] = _fit(figures["benchmarks"].values())
    keys = ("benchmark", "question_id", "video_id")
    return figures | {"leaking": [{key: getattr(o.question, key) for key in keys} for o in outcomes if o.credit == 1]}


def _summary(outcomes: Sequence[Outcome]) -> Figures:
    questions = [outcome.question for outcome in outcomes]
    scores, chances = (
        np.array([o.credit for o in outcomes]),
        1 / np.array([len(question.options) for question in questions]),
    )
    accuracy, chance = float(scores.mean()), float(chances.mean())
    words = count_words(
        pa.chunked_array([[" ".join([question.question, *question.options]) for question in questions]])
    )
    return {
        "questions": len(questions),
        "accuracy": accuracy,
        "chance": chance,
        "leakage_pp": 100 * (accuracy - chance),
        "interval_pp": [
            100 * (end - chance) for end in accuracy_interval(scores, [i.source for i in questions], chances)
        ],
        "mean_words": float(words.mean()),
    }


def _fit(benchmarks: Iterable[Figures]) -> Figures | None:
    """The least-squares line of leakage against length."""
    words, leakage = np.array([(row["mean_words"], row["leakage_pp"]) for row in benchmarks]).T
    if len(words) < 3 or not np.ptp(words):
        return None
    slope, intercept = np.polyfit(words, leakage, 1).tolist()
    r = float(np.corrcoef(words, leakage)[0, 1]) if np.ptp(leakage) else None
    return {"pp_per_word": slope, "intercept_pp": intercept, "r": r, "benchmarks": len(words)}


def _quoted() -> Figures:
    rows = {
        name: {
            "accuracy": accuracy / 100,
            "chance": chance / 100,
            "leakage_pp": round(accuracy - chance, 2),
            "mean_words": words,
        }
        for name, (chance, accuracy, words) in _QUOTED.items()
    }
    source = "Quoted from Ming et al., arXiv:2609.08755, with Gemini-3.1-Pro as the solver; not measured here"
    return {"source": source, "benchmarks": rows, "fit": _fit(rows.values())}
