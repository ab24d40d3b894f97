"""Solvers that need no model. Each scores every option; the best is its answer, and ties share the credit."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kairos_datasets.bench.questions import Item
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


def _folds(items: Sequence[Item], seed: int) -> Iterator[tuple[list[int], list[int]]]:
    """The places to learn from and to score. No source is on both sides."""
    sources = sorted({item.source for item in items}, key=lambda name: text_hash(f"{seed} {name}"))
    fold_of = {source: number % _FOLDS for number, source in enumerate(sources)}
    folds = np.array([fold_of[item.source] for item in items])
    for fold in np.unique(folds):
        known = np.random.default_rng(abs(seed)).permutation(np.flatnonzero(folds != fold))[:_MOST_TRAINING_QUESTIONS]
        yield known.tolist(), np.flatnonzero(folds == fold).tolist()


def _position(items: Sequence[Item], seed: int) -> Scores:
    scores: Scores = [()] * len(items)
    for known, scored in _folds(items, seed):
        counts = Counter((len(items[n].options), items[n].answer_index) for n in known)
        for n in scored:
            scores[n] = [counts[len(items[n].options), place] for place in range(len(items[n].options))]
    return scores


def _classifier(items: Sequence[Item], seed: int) -> Scores:
    """Logistic regression on each option's words, its place, and how it compares with its rivals."""
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression

    def compared(item: Item) -> Floats:
        values = cues(item.question, item.options)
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
    texts = vectorizer.transform(option for item in items for option in item.options)
    # Only the columns in use, or every fit would go through all 262,144.
    features = sparse.hstack([texts[:, np.unique(texts.indices)], np.vstack(list(map(compared, items)))], "csr")
    is_answer = np.array([place == item.answer_index for item in items for place in range(len(item.options))])
    rows = np.split(np.arange(len(is_answer)), np.cumsum([len(item.options) for item in items])[:-1])
    found = np.zeros(len(is_answer))
    for known, scored in _folds(items, seed):
        if known:
            learnt, tested = (np.concatenate([rows[n] for n in places]) for places in (known, scored))
            model = LogisticRegression(solver="liblinear", random_state=0).fit(features[learnt], is_answer[learnt])
            found[tested] = model.decision_function(features[tested])
    return [found[of_item].tolist() for of_item in rows]


def _each(score: Callable[[str, Sequence[str]], Sequence[float]]) -> Callable[[Sequence[Item], int], Scores]:
    return lambda items, _: [score(item.question, item.options) for item in items]


SOLVERS: dict[str, Callable[[Sequence[Item], int], Scores]] = {
    "classifier": _classifier,
    "longest": _each(_lengths),
    "shortest": _each(lambda *asked: [-length for length in _lengths(*asked)]),
    "position": _position,
    "overlap": _each(_overlaps),
    "central": _each(_centralities),
}


def credits(solver: str, items: Sequence[Item], seed: int) -> list[float]:
    found = []
    for item, scores in zip(items, SOLVERS[solver](items, seed), strict=True):
        best = [place for place, score in enumerate(scores) if score >= max(scores) - 1e-9]
        found.append((item.answer_index in best) / len(best))
    return found
