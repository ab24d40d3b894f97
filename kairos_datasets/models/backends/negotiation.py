"""Finding the spelling in which a server takes each setting, and going on without those that it takes in none."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from kairos_datasets.models.failures import BadRequest
from kairos_datasets.models.messages import Reply, ReplySettings

_RECORDED_SETTINGS = ("temperature", "effort", "schema")


class Spelling(NamedTuple):
    """One way to put a setting into a request."""

    fields: Mapping[str, Any]
    recorded_as: float | str | bool | None = None
    """The value in the reply's settings."""
    complaint: str | None = None
    """A pattern for what a server says if it refuses this. None if the request cannot do without it."""


# For each setting, its spellings with the best first.
Spellings = Mapping[str, Sequence[Spelling]]


class Negotiation:
    """Remembers what one server has refused."""

    def __init__(self, suspects: Callable[[str], Sequence[str]] = lambda complaint: ()) -> None:
        """``suspects`` gives the settings to blame, in order, for a complaint that names none."""
        self._suspects = suspects
        self._refusals = Counter[str]()
        """For each setting, how many of its spellings were refused."""

    def send(self, spellings: Spellings, call: Callable[[dict[str, Any]], Reply]) -> Reply:
        """Call with each setting's best spelling that is not refused. The reply says which were used."""
        refusals = self._refusals.copy()
        while True:
            chosen = _best_left(spellings, refusals)
            fields: dict[str, Any] = {}
            for spelling in chosen.values():
                fields.update(spelling.fields)
            try:
                reply = call(fields)
                break
            except BadRequest as complaint:
                setting = self._setting_to_blame(chosen, str(complaint))
                if setting is None:
                    raise
                refusals[setting] += 1
        # Only now is it known that the settings were at fault, rather than this one prompt.
        self._refusals = self._refusals | refusals
        used = {}
        for setting in _RECORDED_SETTINGS:
            if setting in spellings:
                used[setting] = chosen[setting].recorded_as if setting in chosen else None
        return reply._replace(settings=cast(ReplySettings, used))

    def _setting_to_blame(self, chosen: Mapping[str, Spelling], complaint: str) -> str | None:
        for setting, spelling in chosen.items():
            if spelling.complaint and re.search(spelling.complaint, complaint, re.IGNORECASE):
                return setting
        for setting in self._suspects(complaint):
            if setting in chosen:
                return setting
        return None


def _best_left(spellings: Spellings, refusals: Counter[str]) -> dict[str, Spelling]:
    chosen = {}
    for setting, candidates in spellings.items():
        if refusals[setting] < len(candidates):
            chosen[setting] = candidates[refusals[setting]]
    return chosen
