"""Picking frames from a question's own evidence. It is no search, but the upper bound for one."""

import math
from collections.abc import Sequence

from kairos_datasets.bench.evaluate.grounding import Interval, merged
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.search.picking import uniform_centres

# Where there are only keyframes, the other frames come from this near to them.
_AROUND_KEYFRAME_S = 2
_BEFORE_THE_END_S = 1e-3


def oracle_seconds(question: QuestionRow, duration_s: float, count: int) -> list[float]:
    """The keyframes, and then frames spread over the evidence. Empty if the question has neither."""
    last_s = max(0.0, duration_s - _BEFORE_THE_END_S)
    keyframes = sorted({min(time, last_s) for time in question.keyframes or ()})
    if len(keyframes) >= count:
        return [keyframes[math.floor(position)] for position in uniform_centres(len(keyframes), count)]

    around_keyframes = [(max(0, time - _AROUND_KEYFRAME_S), time + _AROUND_KEYFRAME_S) for time in keyframes]
    spans = question.evidence_spans or around_keyframes
    spans = merged([(min(start, last_s), min(end, duration_s)) for start, end in spans])
    if not spans:
        return []
    others = _spread_over(spans, count - len(keyframes))
    if set(others) & set(keyframes):
        # A keyframe often lies at the very centre of its span, and must not be shown twice.
        others = _spread_over(spans, count - len(keyframes), shift=0.1)
    return sorted({*keyframes, *others})


def _spread_over(spans: Sequence[Interval], count: int, shift: float = 0) -> list[float]:
    """Each span gets a frame, the longest first, and the rest are shared by length.

    ``shift`` moves every frame later, by this share of the time between two of them.
    """
    lengths_s = [end - start for start, end in spans]
    shares = [0] * len(spans)

    def need(number: int) -> tuple[bool, float]:
        return shares[number] == 0, lengths_s[number] / (shares[number] + 1)

    for _ in range(count):
        shares[max(range(len(spans)), key=need)] += 1
    times = []
    for (start, end), share in zip(spans, shares, strict=True):
        times += [start + (number + 0.5 + shift) * (end - start) / share for number in range(share)]
    return times
