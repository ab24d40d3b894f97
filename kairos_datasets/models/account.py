"""What some calls cost, and the settings that their answers were really made with."""

import threading
from collections import Counter
from typing import Any

from kairos_datasets.models.messages import Reply

# Replies cached by version 0.1 do not say.
_UNKNOWN = "unknown"


class Account:
    def __init__(self) -> None:
        self.usage = Counter(calls=0, cached=0, input_tokens=0, output_tokens=0)
        """Tokens count only for calls that were really made, whether or not they ended in an answer."""
        self._values: dict[str, set[Any]] = {"temperature": set(), "effort": set()}
        self._limits: set[int] = set()
        self._is_schema_dropped = False
        self._lock = threading.Lock()

    def count(self, **amounts: int) -> None:
        with self._lock:
            self.usage.update(amounts)

    def note(self, answer: Reply) -> None:
        with self._lock:
            for name, values in self._values.items():
                values.add(answer.settings.get(name) if answer.settings else _UNKNOWN)
            if answer.settings:
                self._limits.add(answer.settings["max_tokens"])
                self._is_schema_dropped |= answer.settings.get("schema", True) is None

    def settings(self) -> dict[str, Any]:
        """A setting is None where it was left to the model, and a list where the answers differ in it."""
        with self._lock:
            found = {name: _one_or_all(values) for name, values in self._values.items()}
            found["largest_max_tokens"] = max(self._limits, default=None)
            found["schema_dropped"] = self._is_schema_dropped
            return found


def _one_or_all(values: set[Any]) -> Any:
    return sorted(values, key=str) if len(values) > 1 else next(iter(values), None)
