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
    """Whether an option is like "none of the above" or "both A and B"."""
    return bool(_BY_POSITION.search(option)) or _names_letters(option)


def _names_letters(option: str) -> bool:
    if _BY_LETTERS.search(option):
        return True
    # After these words, letters in lower case are letters too.
    return option.lower().startswith(("both", "neither")) and bool(_BY_LETTERS.search(option.upper()))


def _movable_groups(options: Sequence[str]) -> list[list[int]]:
    """Groups of positions whose options may trade. One that speaks of others stays put, and so do those it names."""
    borders = [position for position, option in enumerate(options) if _BY_POSITION.search(option)]
    fixed = set(borders)
    for position, option in enumerate(options):
        if _names_letters(option):
            fixed.add(position)
            fixed.update(LETTERS.index(letter) for letter in re.findall(_LETTER, option.upper()))
    groups = []
    for start, stop in itertools.pairwise([0, *borders, len(options)]):
        groups.append([position for position in range(start, stop) if position not in fixed])
    return groups


def shuffled(options: Sequence[str], rng: random.Random) -> list[int]:
    """For each position, the index of the option to show there."""
    order = list(range(len(options)))
    for group in _movable_groups(options):
        for position, index in zip(group, rng.sample(group, len(group)), strict=True):
            order[position] = index
    return order


def rotations(options: Sequence[str], order: Sequence[int]) -> list[list[int]]:
    """Orders, starting with this one, in which each option that may move takes each position."""
    groups = _movable_groups(options)
    largest_group = max(len(group) for group in groups)
    orders = []
    for step in range(max(1, largest_group)):
        rotated = list(order)
        for group in groups:
            for number, position in enumerate(group):
                taken_from = group[(number + step) % len(group)]
                rotated[position] = order[taken_from]
        orders.append(rotated)
    return orders
