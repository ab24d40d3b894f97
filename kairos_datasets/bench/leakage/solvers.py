"""Solvers that need no model. Each scores every option; the best is its answer, and ties share the credit."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.bench.terms import WORD, words
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.hashing import text_hash

Scores = list[Sequence[float]]
_FOLDS = 5
_MOST_TRAINING_QUESTIONS = 30_000


def _lengths(question: str, options: Sequence[str]) -> list[float]:
    return [len(option) for option in options]


def _overlaps(question: str, options: Sequence[str]) -> list[float]:
    asked = set(words(question))
    return [len(asked.intersection(words(option))) for option in options]


def _centralities(question: str, options: Sequence[str]) -> list[float]:
    """Distractors are often made by varying the answer, which leaves it the most like all others."""
    sets = [set(words(option)) for option in options]
    return [sum(len(a & b) / (len(a | b) or 1) for b in sets if b is not a) for a in sets]


def cues(question: str, options: Sequence[str]) -> Floats:
    """For each option, what can be told from its form: its length, overlap with the question and centrality."""
    return np.array(
        [np.log1p(_lengths(question, options)), _overlaps(question, options), _centralities(question, options)]
    ).T


def _folds(questions: Sequence[QuestionRow], seed: int) -> Iterator[tuple[list[int], list[int]]]:
    """The places to learn from and to score. No source is on both sides."""
    sources = sorted({question.source for question in questions}, key=lambda name: text_hash(f"{seed} {name}"))
    fold_of = {source: number % _FOLDS for number, source in enumerate(sources)}
    folds = np.array([fold_of[question.source] for question in questions])
    for fold in np.unique(folds):
        known = np.random.default_rng(abs(seed)).permutation(np.flatnonzero(folds != fold))[:_MOST_TRAINING_QUESTIONS]
        yield known.tolist(), np.flatnonzero(folds == fold).tolist()


def _position(questions: Sequence[QuestionRow], seed: int) -> Scores:
    scores: Scores = [()] * len(questions)
    for known, scored in _folds(questions, seed):
        counts = Counter((len(questions[n].options), questions[n].answer_index) for n in known)
        for n in scored:
            scores[n] = [counts[len(questions[n].options), place] for place in range(len(questions[n].options))]
    return scores


def _classifier(questions: Sequence[QuestionRow], seed: int) -> Scores:
    """Logistic regression on each option's words, its place, and how it compares with its rivals."""
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression

    def compared(question: QuestionRow) -> Floats:
        values = cues(question.question, question.options)
        extremes = [np.isclose(values, extreme) for extreme in (values.max(0), values.min(0))]
        shares = (flags / flags.sum(0) - 1 / len(values) for flags in extremes)
        return np.hstack([values - values.mean(0), *shares, np.eye(len(values), 8)])

    vectorizer = HashingVectorizer(
        ngram_range=(1, 2),
        n_features=1 << 18,
        token_pattern=WORD,
        binary=True,
        alternate_sign=False,
    )
    texts = vectorizer.transform(option for question in questions for option in question.options)
    # Only the columns in use, or every fit would go through all 262,144.
    features = sparse.hstack([texts[:, np.unique(texts.indices)], np.vstack(list(map(compared, questions)))], "csr")
    is_answer = np.array(
        [place == question.answer_index for question in questions for place in range(len(question.options))]
    )
    rows = np.split(np.arange(len(is_answer)), np.cumsum([len(question.options) for question in questions])[:-1])
    found = np.zeros(len(is_answer))
    for known, scored in _folds(questions, seed):
        if known:
            learnt, tested = (np.concatenate([rows[n] for n in places]) for places in (known, scored))
            model = LogisticRegression(solver="liblinear", random_state=0).fit(features[learnt], is_answer[learnt])
            found[tested] = model.decision_function(features[tested])
    return [found[of_item].tolist() for of_item in rows]


def _each(score: Callable[[str, Sequence[str]], Sequence[float]]) -> Callable[[Sequence[QuestionRow], int], Scores]:
    return lambda questions, _: [score(question.question, question.options) for question in questions]


SOLVERS: dict[str, Callable[[Sequence[QuestionRow], int], Scores]] = {
    "classifier": _classifier,
    "longest": _each(_lengths),
    "shortest": _each(lambda *asked: [-length for length in _lengths(*asked)]),
    "position": _position,
    "overlap": _each(_overlaps),
    "central": _each(_centralities),
}


def credits(solver: str, questions: Sequence[QuestionRow], seed: int) -> list[float]:
    found = []
    for question, scores in zip(questions, SOLVERS[solver](questions, seed), strict=True):
        best = [place for place, score in enumerate(scores) if score >= max(scores) - 1e-9]
        found.append((question.answer_index in best) / len(best))
    return found
