"""A video's entity bank, and the rule by which a mention joins an entity."""

import operator
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kairos_datasets.bench.terms import stems
from kairos_datasets.schema.records import Appearance, Entity, EntityType

_INDIVIDUALS = ("person", "animal", "vehicle")
# An English article, or a Chinese determiner with its measure word.
_ARTICLE = re.compile(r"^(?:(?:a|an|the) |[一这那][个只位名辆条把张件台架座本匹头棵瓶杯块])(?=.)")
# A + or # at the end stays, as in C++.
_EDGE_PUNCTUATION = re.compile(r"^[\W_]+|(?:[^\w+#]|_)+$")
_SPACE_IN_CHINESE = re.compile(r"(?<=[\u3400-\u9fff]) | (?=[\u3400-\u9fff])")


class Mention(NamedTuple):
    """What one reply says of one entity."""

    label: str
    type: EntityType | None
    visual_details: str | None
    phrase: str | None
    number: int | None = None
    """The known entity that the model says it is, or 0 for a new one. None if the model did not say."""


@dataclass
class KnownEntity:
    number: int
    """What the model calls it. It counts from 1."""
    label: str
    shot_number: int
    """Which of the described shots brought it."""
    type: EntityType | None = None
    visual_details: str | None = None
    appearances: list[Appearance] = field(default_factory=list)


def canonical(label: str) -> str:
    """Labels count as equal if they are in this form."""
    text = unicodedata.normalize("NFKC", label).lower()
    text = " ".join(text.split())
    text = _SPACE_IN_CHINESE.sub("", text)
    text = _EDGE_PUNCTUATION.sub("", text)
    text = _ARTICLE.sub("", text)
    return _EDGE_PUNCTUATION.sub("", text)


class EntityBank:
    def __init__(self, shown_at_least: int) -> None:
        self._entities: list[KnownEntity] = []
        self._shown_at_least = shown_at_least
        # By number. The most recently seen come last.
        self._shown: dict[int, KnownEntity] = {}
        self._makes_up_numbers = False

    def add(self, mentions: Sequence[Mention], second: int, shot_id: int | None, shot_number: int) -> None:
        """Take in what one reply says of one picture."""
        # Small models just count their mentions from 1, whatever is known.
        self._makes_up_numbers |= any((mention.number or 0) > len(self._entities) for mention in mentions)
        seen: dict[int, Mention] = {}
        for mention in mentions:
            label = canonical(mention.label)
            is_repeated = any(_look_alike(mention, other) for other in seen.values())
            if not label or is_repeated:
                continue
            entity = self._known(mention, [each for each in self._entities if each.number not in seen])
            if entity is None:
                entity = KnownEntity(len(self._entities) + 1, label, shot_number)
                self._entities.append(entity)
            seen[entity.number] = mention
            entity.type = entity.type or mention.type
            entity.visual_details = entity.visual_details or mention.visual_details
            entity.appearances.append(Appearance(second=second, shot_id=shot_id, phrase=mention.phrase))
            self._shown.pop(entity.number, None)
            self._shown[entity.number] = entity
        # They are dropped in batches, as each drop voids the server's cache.
        if len(self._shown) > self._shown_at_least * 5 // 4:
            self._shown = dict(list(self._shown.items())[len(self._shown) - self._shown_at_least :])

    def _known(self, mention: Mention, candidates: Sequence[KnownEntity]) -> KnownEntity | None:
        """The entity that a mention is of. The model's word counts first, and else the label, as in the paper."""
        for entity in candidates:
            if entity.number == mention.number and self._is_believable(mention, entity):
                return entity
        label = canonical(mention.label)
        namesakes = [entity for entity in candidates if entity.label == label]
        twins = [entity for entity in namesakes if _look_alike(mention, entity)]
        # Small models call everything new, which is believed only of those that one would tell apart.
        is_another = mention.number == 0 and mention.type in _INDIVIDUALS
        matches = twins or ([] if is_another else namesakes)
        return matches[-1] if matches else None

    def _is_believable(self, mention: Mention, entity: KnownEntity) -> bool:
        if entity.type and mention.type and entity.type != mention.type:
            return False
        return not self._makes_up_numbers or not _words(mention).isdisjoint(_words(entity))

    def shown(self) -> list[KnownEntity]:
        """The entities seen last, in the order of their numbers."""
        return [self._shown[number] for number in sorted(self._shown)]

    def records(self, video_id: str) -> list[Entity]:
        """In the order of their first appearance."""
        by_second = operator.attrgetter("second")
        entities = sorted(self._entities, key=lambda entity: min(map(by_second, entity.appearances)))
        return [
            Entity(
                video_id=video_id,
                entity_id=entity_id,
                label=entity.label,
                type=entity.type,
                visual_details=entity.visual_details,
                appearances=sorted(entity.appearances, key=by_second),
            )
            for entity_id, entity in enumerate(entities)
        ]


def _words(described: Mention | KnownEntity) -> set[str]:
    return set(stems(described.label))


def _look_alike(one: Mention, other: Mention | KnownEntity) -> bool:
    return canonical(one.label) == canonical(other.label) and one.visual_details == other.visual_details
