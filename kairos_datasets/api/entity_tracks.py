"""Where in a video each entity is seen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kairos_datasets.schema.records import Appearance, Entity, Shot, Span


@dataclass(frozen=True)
class Track:
    """Where one entity is seen."""

    label: str
    """Its name in the entity bank."""
    type: str | None
    """Such as person or object."""
    appearances: list[Appearance]
    """The seconds at which it was noted."""
    spans: list[Span]
    """The shots in which it appears, with neighbouring shots joined. Without a shot, the second itself."""


def entity_tracks(entities: Sequence[Entity], shots: Sequence[Shot], duration_s: float | None) -> list[Track]:
    shot_spans = {shot.shot_id: Span(start=shot.start, end=shot.end) for shot in shots}

    def span_of(appearance: Appearance) -> Span:
        if appearance.shot_id is not None:
            return shot_spans[appearance.shot_id]
        return Span(start=appearance.second, end=min(appearance.second + 1, duration_s or math.inf))

    return [
        Track(entity.label, entity.type, entity.appearances, _joined(map(span_of, entity.appearances)))
        for entity in entities
    ]


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, span.end)):
        if joined and span.start <= joined[-1].end:
            previous = joined.pop()
            span = Span(start=previous.start, end=max(previous.end, span.end))
        joined.append(span)
    return joined
