"""A video's entity bank, and the rule by which a mention joins an entity."""

import re
import unicodedata
from typing import Any

# An English article, or a Chinese determiner with its measure word.
_ARTICLE = re.compile(r"^(?:(?:a|an|the) |[一这那][个只位名辆条把张件台架座本匹头棵瓶杯块])(?=.)")
_EDGES = re.compile(r"^[\W_]+|(?:[^\w+#]|_)+$")
_SPACE_IN_CHINESE = re.compile(r"(?<=[\u3400-\u9fff]) | (?=[\u3400-\u9fff])")


def canonical(label: str) -> str:
    text = _SPACE_IN_CHINESE.sub("", " ".join(unicodedata.normalize("NFKC", label).lower().split()))
    return _EDGES.sub("", _ARTICLE.sub("", _EDGES.sub("", text)))


class Bank:
    def __init__(self) -> None:
        # The most recently seen come last.
        self._entities: dict[str, dict[str, Any]] = {}

    def add(self, label: str, type: str | None, visual_details: str, appearance: dict[str, Any]) -> None:
        if key := canonical(label):
            new = {
                "entity_id": len(self._entities),
                "label": key,
                "type": None,
                "visual_details": None,
                "appearances": [],
            }
            self._entities[key] = entity = self._entities.pop(key, new)
            entity["type"], entity["visual_details"] = (
                entity["type"] or type,
                entity["visual_details"] or visual_details or None,
            )
            if appearance["second"] not in (seen["second"] for seen in entity["appearances"][-1:]):
                entity["appearances"].append(appearance)

    def recent(self, count: int) -> list[dict[str, Any]]:
        return list(self._entities.values())[max(0, len(self._entities) - count) :]

    def rows(self) -> list[dict[str, Any]]:
        return sorted(self._entities.values(), key=lambda entity: entity["entity_id"])
