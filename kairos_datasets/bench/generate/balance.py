"""Choosing and ordering options so that their form tells nothing of the answer."""

import itertools
import math
import random
from collections.abc import Sequence

import numpy as np

from kairos_datasets.bench.generate.drafts import DISTRACTORS, Draft, Unfit
from kairos_datasets.bench.leakage.solvers import cues
from kairos_datasets.bench.terms import words
from kairos_datasets.corpus.arrays import Floats

_OPTIONS = DISTRACTORS + 1


class Balance:
    """Keeps the answer as often first, second, third and last in place, in length and by each other cue."""

    def __init__(self, seed: int) -> None:
        self._seed, self._count = seed, 0
        self._places = [0] * _OPTIONS
        self._excess: Floats = np.zeros((4, _OPTIONS + 1))

    def count(self, question: str, options: Sequence[str], answer_index: int) -> None:
        if len(options) == _OPTIONS:
            self._count += 1
            self._places[answer_index] += 1
            self._excess += _tilt(question, options, answer_index)

    def arrange(self, draft: Draft) -> tuple[list[str], int]:
        """The options and the answer's place. Raises ``Unfit`` if any choice would tilt the set further."""
        sets = list(itertools.combinations(draft.distractors, DISTRACTORS))
        after = [self._excess + _tilt(draft.question, [draft.answer, *wrong], 0) for wrong in sets]
        # Chance alone would stray by 0.43 times the root of the count.
        allowed = np.maximum(np.abs(self._excess), 2 + 0.4 * math.sqrt(self._count)) + 1e-9
        if not (fit := [number for number, excess in enumerate(after) if (np.abs(excess) <= allowed).all()]):
            raise Unfit("answer stands out by its length or wording")
        rng = random.Random(f"{self._seed} {self._count}")
        options = rng.sample(sets[min(fit, key=lambda number: (after[number] ** 2).sum())], DISTRACTORS)
        place = rng.choice([place for place, count in enumerate(self._places) if count == min(self._places)])
        options.insert(place, draft.answer)
        self.count(draft.question, options, place)
        return options, place


def _tilt(question: str, options: Sequence[str], answer_index: int) -> Floats:
    """For each cue, the answer's share of each rank beyond chance, and how far it lies from the options' mean."""
    values = np.vstack([cues(question, options).T, np.log1p([len(words(option)) for option in options])])
    own = values[:, [answer_index]]
    holds = np.isclose(np.sort(values), own)
    return np.hstack([holds / holds.sum(1, keepdims=True) - 1 / _OPTIONS, np.tanh(own - values.mean(1, keepdims=True))])
