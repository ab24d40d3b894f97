"""Solvers that need no model. Each scores every option; the best is its answer, and ties share the credit."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kairos_datasets.bench.questions import Item
from kairos_datasets.corpus.arrays import Floats

Scores = list[Sequence[float]]
_FOLDS = 5
_MOST_TRAINING_QUESTIONS = 30_000
_SMALL_WORDS = frozenset(
    re.split(" ", "a an and are as at be by did do does for from in is it of on or that the this to was were with")
)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.casefold())) - _SMALL_WORDS


def _lengths(item: Item) -> list[float]:
    return [len(option) for option in item.options]


def _overlaps(item: Item) -> list[float]:
    asked = _words(item.question)
    return [len(asked & _words(option)) for option in item.options]


def _centralities(item: Item) -> list[float]:
    """Distractors are often made by varying the answer, which leaves it the most like all others."""
    sets = list(map(_words, item.options))
    return [sum(len(a & b) / (len(a | b) or 1) for b in sets if b is not a) for a in sets]


def _folds(items: Sequence[Item], seed: int) -> Iterator[tuple[list[int], list[int]]]:
    """The places to learn from and to score. No source is on both sides."""
    sources = sorted(
        {item.source for item in items}, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest()
    )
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
        cues = np.array([np.log1p(_lengths(item)), _overlaps(item), _centralities(item)]).T
        centred = cues - cues.mean(0)
        extremes = [np.isclose(cues, extreme) for extreme in (cues.max(0), cues.min(0))]
        return np.hstack([centred, *(flags / flags.sum(0) - 1 / len(cues) for flags in extremes), np.eye(len(cues), 8)])

    words = HashingVectorizer(
        ngram_range=(1, 2),
        n_features=1 << 18,
        token_pattern=r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+",
        binary=True,
        alternate_sign=False,
    )
    texts = words.transform(option for item in items for option in item.options)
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


def _each(score: Callable[[Item], Sequence[float]]) -> Callable[[Sequence[Item], int], Scores]:
    return lambda items, _: list(map(score, items))


SOLVERS: dict[str, Callable[[Sequence[Item], int], Scores]] = {
    "classifier": _classifier,
    "longest": _each(_lengths),
    "shortest": _each(lambda item: [-length for length in _lengths(item)]),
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
