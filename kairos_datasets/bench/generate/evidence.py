"""Evidence for a question: what a sampler picked, with its surroundings and material for wrong answers."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kairos_datasets.bench.generate.samplers import SAMPLERS, Interval, thinned
from kairos_datasets.bench.terms import words
from kairos_datasets.corpus.views.timed_text import Line, TimedText
from kairos_datasets.schema.records import TIER_LIMITS_S

_MOST_CHARACTERS = 12_000
_FEWEST_LINES = 3
_MATERIAL_LINES = 4
_POSITIONS = ("early in the video", "around the middle of the video", "late in the video")


class Evidence(NamedTuple):
    sampler: str
    capability: str
    lines: list[Line]
    spans: list[Interval]
    subject: str
    """The person or thing to ask about, if the sampler follows one."""
    position: str
    """Roughly where it lies in the video. Empty if it spans much of it."""
    neighbours: list[Line]
    """The references just before and after, which help to point at the moment in words."""
    material: list[Line]
    """Lines from other times, for distractors."""
    true_texts: list[str]
    """All that is annotated within the spans."""

    @property
    def tier(self) -> str:
        start, _ = self.spans[0]
        _, end = self.spans[-1]
        length_s = round(end - start, 6)
        return next(tier for tier, limit_s in TIER_LIMITS_S.items() if length_s <= limit_s)


def has_evidence(sampler: str, timed_text: TimedText) -> bool:
    """Far quicker than ``draw_evidence``, which may still find nothing to make distractors from."""
    return next(SAMPLERS[sampler].picks(timed_text), None) is not None


def draw_evidence(name: str, timed_text: TimedText, seed: int) -> Iterator[Evidence]:
    """All that a sampler finds in a video, in a seeded order."""
    sampler = SAMPLERS[name]
    rng = random.Random(f"{seed} {timed_text.video.video_id} {name}")
    picks = list(sampler.picks(timed_text))
    for pick in rng.sample(picks, len(picks)):
        lines = _shortened(list(pick.lines))
        inside, outside = _split_by_spans(timed_text, pick.spans)
        material = _material(lines, outside, rng)
        if sampler.needs_material and not material:
            continue
        yield Evidence(
            sampler=name,
            capability=pick.capability or rng.choice(sampler.capabilities),
            lines=lines,
            spans=list(pick.spans),
            subject=pick.subject,
            position=_position(pick.spans, timed_text.duration),
            neighbours=_neighbours(lines, outside, pick.spans),
            material=material,
            true_texts=[line.text for line in dict.fromkeys([*lines, *inside])],
        )


def _position(spans: Sequence[Interval], duration_s: float) -> str:
    start, _ = spans[0]
    _, end = spans[-1]
    if end - start >= duration_s / len(_POSITIONS):
        return ""
    return _POSITIONS[min(int((start + end) / 2 / duration_s * len(_POSITIONS)), len(_POSITIONS) - 1)]


def _shortened(lines: list[Line]) -> list[Line]:
    """As many of the lines as fit in a prompt."""
    while len(lines) > _FEWEST_LINES and sum(len(line.text) for line in lines) > _MOST_CHARACTERS:
        lines = thinned(lines, max(_FEWEST_LINES, len(lines) * 4 // 5))
    return lines


def _split_by_spans(timed_text: TimedText, spans: Sequence[Interval]) -> tuple[list[Line], list[Line]]:
    """The lines that overlap a span, and the others."""
    starts, ends = timed_text.times
    is_inside = np.zeros(len(starts), bool)
    for start, end in spans:
        # A transition has no length, so it is inside if it starts with the span.
        is_inside |= (starts < end) & ((ends > start) | (starts >= start))
    inside = itertools.compress(timed_text.lines, is_inside.tolist())
    outside = itertools.compress(timed_text.lines, (~is_inside).tolist())
    return list(inside), list(outside)


def _neighbours(lines: Sequence[Line], outside: Sequence[Line], spans: Sequence[Interval]) -> list[Line]:
    start, _ = spans[0]
    _, end = spans[-1]
    scenes = [line for line in outside if line.kind == "scene" and line not in lines]
    before = [line for line in scenes if line.start < start]
    after = [line for line in scenes if line.start >= end]
    return before[-1:] + after[:1]


def _material(lines: Sequence[Line], outside: Sequence[Line], rng: random.Random) -> list[Line]:
    """Lines of the evidence's kind, from other shots where there are any, and not too like it."""
    kind = lines[-1].kind
    shot_ids = {line.shot_id for line in lines} - {None}
    texts = {line.text for line in lines}
    candidates = [line for line in outside if line.kind == kind and line.text not in texts]
    of_other_shots = [line for line in candidates if line.shot_id not in shot_ids]
    candidates = of_other_shots or candidates
    drawn = rng.sample(candidates, min(len(candidates), 4 * _MATERIAL_LINES))
    distinct = {line.text: line for line in drawn}.values()
    evidence_words = set(words(" ".join(texts)))

    def likeness(line: Line) -> float:
        own_words = set(words(line.text))
        return len(own_words & evidence_words) / (len(own_words) or 1)

    return sorted(distinct, key=likeness)[:_MATERIAL_LINES]
