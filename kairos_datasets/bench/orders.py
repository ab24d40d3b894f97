"""Reordering options without changing what they mean."""

import itertools
import random
import re
from collections.abc import Sequence

from kairos_datasets.bench.answers import LETTERS

_BY_POSITION = re.compile(
    r"\b(?:all|none|both|neither|any|either|one|two)\b.{0,20}\b(?:above|below|preceding|following|previous)\b"
    r"|\bthe above\b(?! \w)|\babove (?:options|answers|choices|are|is)\b"
    r"|\b(?:first|last) (?:two|three) (?:options|answers)|以上|上述",
    re.IGNORECASE,
)
_LETTER = r"(?<![A-Za-z])\(?([A-H])\)?(?![A-Za-z])"
_BY_LETTERS = re.compile(
    rf"{_LETTER} ?(?:,|&|\+|and|n?or|和|与|、) ?{_LETTER}|(?i:option|choice|answer|same as) {_LETTER}"
)


def speaks_of_others(option: str) -> bool:
    return bool(_BY_POSITION.search(option)) or _names_letters(option)


def _names_letters(option: str) -> bool:
    return bool(
        _BY_LETTERS.search(option) or (re.match("(?i)both|neither", option) and _BY_LETTERS.search(option.upper()))
    )


def _movable(options: Sequence[str]) -> list[list[int]]:
    """Sets of places whose options may trade places. One that speaks of others stays put, and so do those it names."""
    borders = [place for place, option in enumerate(options) if _BY_POSITION.search(option)]
    fixed = set(borders)
    for place, option in enumerate(options):
        if _names_letters(option):
            fixed |= {place, *map(LETTERS.index, re.findall(_LETTER, option.upper()))}
    stretches = itertools.pairwise([0, *borders, len(options)])
    return [[place for place in range(start, stop) if place not in fixed] for start, stop in stretches]


def shuffled(options: Sequence[str], rng: random.Random) -> list[int]:
    """For each place, the index of the option to show there."""
    order = list(range(len(options)))
    for places in _movable(options):
        for place, index in zip(places, rng.sample(places, len(places)), strict=True):
            order[place] = index
    return order


def rotations(options: Sequence[str], order: Sequence[int]) -> list[list[int]]:
    """Orders, starting with this one, in which each option that may move takes each place."""
    sets, orders = _movable(options), []
    for step in range(max(1, *map(len, sets))):
        turned = list(order)
        for places in sets:
            for number, place in enumerate(places):
                turned[place] = order[places[(number + step) % len(places)]]
        orders.append(turned)
    return orders
