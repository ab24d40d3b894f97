"""A video second by second: which shot each is in, and what is heard in it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.schema.records import AudioSegment, Shot


class ShotSeconds(NamedTuple):
    shot_id: int | None
    """None for a gap, which imported shots may leave."""
    seconds: range


def seconds_by_shot(shots: Sequence[Shot], second_count: int) -> list[ShotSeconds]:
    """The whole seconds of each shot that holds any, and of each gap, in order."""
    shot_ids: list[int | None] = [None] * second_count
    for shot in shots:
        for second in range(math.ceil(shot.start), min(math.ceil(shot.end), second_count)):
            shot_ids[second] = shot.shot_id
    groups = []
    first = 0
    for shot_id, group in itertools.groupby(shot_ids):
        stop = first + len(list(group))
        groups.append(ShotSeconds(shot_id, range(first, stop)))
        first = stop
    return groups


class AudioTimeline:
    def __init__(self, segments: Sequence[AudioSegment], second_count: int) -> None:
        self._sentences: dict[int, list[str]] = defaultdict(list)
        self._ambient = [segment for segment in segments if segment.kind == "ambient"]
        for segment in segments:
            if segment.kind == "speech":
                second = min(_second_of(segment), second_count - 1)
                self._sentences[second].append(segment.text)

    def speech_at(self, second: int) -> list[str]:
        return self._sentences.get(second, [])

    def sounds_in(self, seconds: range) -> list[str]:
        """The summaries that start after the second before these, and by the last of them."""
        return [segment.text for segment in self._ambient if math.ceil(segment.start) in seconds]


def _second_of(sentence: AudioSegment) -> int:
    """As in the seconds view: the first whole second inside the sentence, or else the one in which it starts."""
    first_inside = math.ceil(sentence.start)
    return first_inside if first_inside < sentence.end else int(sentence.start)
