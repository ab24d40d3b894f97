"""A selection's multiple-choice questions, and stratified samples of them."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.corpus.selection import Selection


class Item(NamedTuple):
    benchmark: str
    question_id: str
    video_id: str
    domain: str
    question: str
    options: list[str]
    answer_index: int
    tier: str | None
    capability: str | None
    source_type: str | None
    source: str


def scorable_items(selection: Selection) -> tuple[list[Item], int]:
    """The questions with options and a known answer, by benchmark and id; and how many others there are."""
    items, others = [], 0
    for chunk in selection.chunks():
        sources = dict(zip(chunk.video_ids, chunk.sources, strict=True))
        for row in chunk.read("qa", Item._fields[:-1]).to_pylist():
            if row["answer_index"] is None or len(row["options"]) > len(LETTERS):
                others += 1
            else:
                items.append(Item(**row, source=sources[row["video_id"]]))
    return sorted(items, key=lambda item: item[:2]), others


def stratified(items: Sequence[Item], count: int, seed: int) -> list[int]:
    """The places of a sample in which each capability, tier and sampler has its share, to within one question."""
    if count >= len(items):
        return list(range(len(items)))
    rng = random.Random(seed)
    keys = [(item.capability or "", item.tier or "", item.source_type or "", rng.random()) for item in items]
    order, offset = sorted(range(len(items)), key=keys.__getitem__), rng.random()
    return sorted(order[int((offset + step) * len(items) / count)] for step in range(count))
