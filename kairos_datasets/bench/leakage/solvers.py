"""Solvers that need no model. Each scores every option; the best is its answer, and ties share the credit."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.bench.terms import WORD, words
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.hashing import text_hash

# For each question, a score for each option.
type Scores = list[Sequence[float]]
# Takes a benchmark's questions and a seed.
type Solver = Callable[[Sequence[QuestionRow], int], Scores]

_FOLDS = 5
_MOST_TRAINING_QUESTIONS = 30_000
_POSITIONS_LEARNT = 8


def _lengths(question: str, options: Sequence[str]) -> list[float]:
    return [len(option) for option in options]


def _shortnesses(question: str, options: Sequence[str]) -> list[float]:
    return [-len(option) for option in options]


def _overlaps(question: str, options: Sequence[str]) -> list[float]:
    asked = set(words(question))
    return [len(asked.intersection(words(option))) for option in options]


def _centralities(question: str, options: Sequence[str]) -> list[float]:
    """Distractors are often made by varying the answer, which leaves it the most like all others."""
    word_sets = [set(words(option)) for option in options]
    centralities = []
    for own in word_sets:
        similarities = [len(own & other) / (len(own | other) or 1) for other in word_sets if other is not own]
        centralities.append(sum(similarities))
    return centralities


def cues(question: str, options: Sequence[str]) -> Floats:
    """A row for each option, with what its form tells: its length, overlap with the question and centrality."""
    lengths = np.log1p(_lengths(question, options))
    return np.array([lengths, _overlaps(question, options), _centralities(question, options)]).T


def _folds(questions: Sequence[QuestionRow], seed: int) -> Iterator[tuple[list[int], list[int]]]:
    """The indices of the questions to learn from, and of those to score. No source is on both sides."""
    sources = sorted({question.source for question in questions}, key=lambda source: text_hash(f"{seed} {source}"))
    fold_of = {source: number % _FOLDS for number, source in enumerate(sources)}
    folds = np.array([fold_of[question.source] for question in questions])
    for fold in np.unique(folds):
        training = np.random.default_rng(abs(seed)).permutation(np.flatnonzero(folds != fold))
        held_out = np.flatnonzero(folds == fold)
        yield training[:_MOST_TRAINING_QUESTIONS].tolist(), held_out.tolist()


def _position(questions: Sequence[QuestionRow], seed: int) -> Scores:
    """How often the answer stands in each position, among questions with as many options."""
    scores: Scores = [()] * len(questions)
    for training, held_out in _folds(questions, seed):
        counts = Counter((len(questions[index].options), questions[index].answer_index) for index in training)
        for index in held_out:
            option_count = len(questions[index].options)
            scores[index] = [counts[option_count, position] for position in range(option_count)]
    return scores


def _relative_cues(question: QuestionRow) -> Floats:
    """For each option, how its cues compare with its rivals', and its position."""
    values = cues(question.question, question.options)
    option_count = len(values)
    columns = [values - values.mean(axis=0)]
    for extreme in (values.max(axis=0), values.min(axis=0)):
        is_extreme = np.isclose(values, extreme)
        columns.append(is_extreme / is_extreme.sum(axis=0) - 1 / option_count)
    columns.append(np.eye(option_count, _POSITIONS_LEARNT))
    return np.hstack(columns)


def _classifier(questions: Sequence[QuestionRow], seed: int) -> Scores:
    """Logistic regression on each option's words, its position, and how it compares with its rivals."""
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression

    vectorizer = HashingVectorizer(
        ngram_range=(1, 2), n_features=1 << 18, token_pattern=WORD, binary=True, alternate_sign=False
    )
    word_features = vectorizer.transform(option for question in questions for option in question.options)
    # Only the columns in use are kept, or every fit would go through all 262,144.
    word_features = word_features[:, np.unique(word_features.indices)]
    cue_features = np.vstack([_relative_cues(question) for question in questions])
    features = sparse.hstack([word_features, cue_features], "csr")

    is_answer = np.concatenate([np.arange(len(question.options)) == question.answer_index for question in questions])
    ends = np.cumsum([len(question.options) for question in questions])
    rows_of_question = np.split(np.arange(len(is_answer)), ends[:-1])
    scores = np.zeros(len(is_answer))
    for training, held_out in _folds(questions, seed):
        if not training:
            continue
        training_rows = np.concatenate([rows_of_question[index] for index in training])
        held_out_rows = np.concatenate([rows_of_question[index] for index in held_out])
        # It warns when a step can gain no more precision, and only the order of the scores matters here.
        with warnings.catch_warnings(action="ignore"):
            model = LogisticRegression(solver="newton-cg").fit(features[training_rows], is_answer[training_rows])
        scores[held_out_rows] = model.decision_function(features[held_out_rows])
    return [scores[rows].tolist() for rows in rows_of_question]


def _question_by_question(score: Callable[[str, Sequence[str]], Sequence[float]]) -> Solver:
    """A solver that learns nothing from the other questions."""

    def solve(questions: Sequence[QuestionRow], seed: int) -> Scores:
        return [score(question.question, question.options) for question in questions]

    return solve


SOLVERS: dict[str, Solver] = {
    "classifier": _classifier,
    "longest": _question_by_question(_lengths),
    "shortest": _question_by_question(_shortnesses),
    "position": _position,
    "overlap": _question_by_question(_overlaps),
    "central": _question_by_question(_centralities),
}


def credits_of(solver: str, questions: Sequence[QuestionRow], seed: int) -> list[float]:
    """For each question, 1 if the solver is right, 0 if it is wrong, and a share if the answer ties with others."""
    earned = []
    for question, scores in zip(questions, SOLVERS[solver](questions, seed), strict=True):
        lowest_best = max(scores) - 1e-9
        best = [position for position, score in enumerate(scores) if score >= lowest_best]
        earned.append((question.answer_index in best) / len(best))
    return earned
