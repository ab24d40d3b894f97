"""Choosing and ordering options so that their form tells nothing of the answer."""

import itertools
import math
import random
from collections.abc import Sequence

import numpy as np

from kairos_datasets.bench.generate.drafts import DISTRACTORS, Draft, UnfitDraft
from kairos_datasets.bench.leakage.solvers import cues
from kairos_datasets.bench.terms import words
from kairos_datasets.corpus.arrays import Floats

_OPTIONS = DISTRACTORS + 1
# The three of the leakage solvers, and the length in words.
_CUES = 4
# Where each band of lengths in words begins, after the first.
_LENGTH_BANDS = (3, 5, 7, 11)


class Balance:
    """Keeps the answer as often first, second, third and last in position, in length and by each other cue."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._question_count = 0
        self._answers_at = [0] * _OPTIONS
        self._total_tilt: Floats = np.zeros((_CUES + 1, _OPTIONS + 1))

    def count(self, question: str, options: Sequence[str], answer_index: int) -> None:
        if len(options) == _OPTIONS:
            self._question_count += 1
            self._answers_at[answer_index] += 1
            self._total_tilt += _tilt(question, options, answer_index)

    def arrange(self, draft: Draft) -> tuple[list[str], int]:
        """The options and the answer's index. Raises ``UnfitDraft`` if any choice would tilt the set too far."""
        rng = random.Random(f"{self._seed} {self._question_count}")
        options = rng.sample(self._best_distractors(draft), DISTRACTORS)
        fewest = min(self._answers_at)
        answer_index = rng.choice([index for index, count in enumerate(self._answers_at) if count == fewest])
        options.insert(answer_index, draft.answer)
        self.count(draft.question, options, answer_index)
        return options, answer_index

    def _best_distractors(self, draft: Draft) -> tuple[str, ...]:
        # Chance alone would stray by 0.43 times the root of the count.
        tolerated = 2 + 0.4 * math.sqrt(self._question_count)
        allowed = np.maximum(np.abs(self._total_tilt), tolerated) + 1e-9
        imbalances = {}
        for distractors in itertools.combinations(draft.distractors, DISTRACTORS):
            tilt = self._total_tilt + _tilt(draft.question, [draft.answer, *distractors], 0)
            if (np.abs(tilt) <= allowed).all():
                imbalances[distractors] = (tilt**2).sum()
        if not imbalances:
            raise UnfitDraft("answer stands out by its length or wording")
        return min(imbalances, key=lambda distractors: imbalances[distractors])


def _tilt(question: str, options: Sequence[str], answer_index: int) -> Floats:
    """A row for each cue: the answer's share of each rank beyond chance, then its distance from the options' mean.

    The last row has its share of each band of lengths beyond chance. Ranks miss a length that only answers have.
    """
    word_counts = [len(words(option)) for option in options]
    values = np.vstack([cues(question, options).T, np.log1p(word_counts)])
    of_answer = values[:, [answer_index]]
    holds_rank = np.isclose(np.sort(values), of_answer)
    rank_shares = holds_rank / holds_rank.sum(axis=1, keepdims=True)
    distances = np.tanh(of_answer - values.mean(axis=1, keepdims=True))
    is_in_band = np.eye(len(_LENGTH_BANDS) + 1)[np.digitize(word_counts, _LENGTH_BANDS)]
    band_shares = is_in_band[answer_index] - is_in_band.mean(axis=0)
    return np.vstack([np.hstack([rank_shares - 1 / _OPTIONS, distances]), band_shares])
