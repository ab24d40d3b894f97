"""A video's entity bank, and the rule by which a mention joins an entity."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from kairos_datasets.schema.records import Appearance, Entity, EntityType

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


@dataclass
class KnownEntity:
    entity_id: int
    label: str
    type: EntityType | None = None
    visual_details: str | None = None
    appearances: list[Appearance] = field(default_factory=list)


def canonical(label: str) -> str:
    """Mentions are of one entity if their labels are equal in this form."""
    text = unicodedata.normalize("NFKC", label).lower()
    text = " ".join(text.split())
    text = _SPACE_IN_CHINESE.sub("", text)
    text = _EDGE_PUNCTUATION.sub("", text)
    text = _ARTICLE.sub("", text)
    return _EDGE_PUNCTUATION.sub("", text)


class EntityBank:
    def __init__(self) -> None:
        # By label. The most recently seen come last.
        self._entities: dict[str, KnownEntity] = {}

    def add(self, mention: Mention, second: int, shot_id: int | None) -> None:
        label = canonical(mention.label)
        if not label:
            return
        entity = self._entities.pop(label, None) or KnownEntity(len(self._entities), label)
        self._entities[label] = entity
        entity.type = entity.type or mention.type
        entity.visual_details = entity.visual_details or mention.visual_details
        if not entity.appearances or entity.appearances[-1].second != second:
            entity.appearances.append(Appearance(second=second, shot_id=shot_id, phrase=mention.phrase))

    def by_last_seen(self) -> list[KnownEntity]:
        return list(self._entities.values())

    def records(self, video_id: str) -> list[Entity]:
        entities = sorted(self._entities.values(), key=lambda entity: entity.entity_id)
        return [Entity(video_id=video_id, **vars(entity)) for entity in entities]
