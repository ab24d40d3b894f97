"""Keeping count of what some calls cost, and of the settings that their answers were made with."""

import threading
from typing import Any

from kairos_datasets.models.messages import Reply
from kairos_datasets.models.results import Usage, UsedSettings, total_usage

# Replies that version 0.1 cached do not record their settings.
_UNKNOWN = "unknown"


class Account:
    """The cost and the settings of some of a model's calls. Give one to ``Model.ask`` to count those calls apart."""

    def __init__(self) -> None:
        self._usage = total_usage()
        self._temperatures: set[float | str | None] = set()
        self._efforts: set[str | None] = set()
        self._token_limits: set[int] = set()
        self._is_schema_dropped = False
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        """The calls, cached replies and tokens so far."""
        with self._lock:
            return self._usage.copy()

    def settings(self) -> UsedSettings:
        """The settings that the answers so far were made with."""
        with self._lock:
            return UsedSettings(
                temperature=_one_or_all(self._temperatures),
                effort=_one_or_all(self._efforts),
                largest_max_tokens=max(self._token_limits, default=None),
                schema_dropped=self._is_schema_dropped,
            )

    def _add_call(self, billed: Reply) -> None:
        with self._lock:
            self._usage["calls"] += 1
            self._usage["input_tokens"] += billed.input_tokens
            self._usage["cached_input_tokens"] += billed.cached_input_tokens
            self._usage["output_tokens"] += billed.output_tokens

    def _add_answer(self, answer: Reply, *, is_cached: bool) -> None:
        with self._lock:
            if is_cached:
                self._usage["cached"] += 1
            if not answer.settings:
                self._temperatures.add(_UNKNOWN)
                self._efforts.add(_UNKNOWN)
                return
            self._temperatures.add(answer.settings.get("temperature"))
            self._efforts.add(answer.settings.get("effort"))
            self._token_limits.add(answer.settings["max_tokens"])
            if "schema" in answer.settings and answer.settings["schema"] is None:
                self._is_schema_dropped = True


def _one_or_all(values: set[Any]) -> Any:
    if len(values) > 1:
        return sorted(values, key=str)
    return next(iter(values), None)
