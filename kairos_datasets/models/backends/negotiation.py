"""Finding the form in which a server takes each setting, and going on without those that it takes in none."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from kairos_datasets.models.failures import BadRequest
from kairos_datasets.models.messages import Reply


class Form(NamedTuple):
    """One way to put a setting into a request."""

    fields: Mapping[str, Any]
    value: Any
    """What the reply records."""
    objection: str | None
    """A pattern for the server's complaint about it. None if the request cannot do without it."""


# For each setting its forms, best first.
Forms = Mapping[str, Sequence[Form]]
_RECORDED = ("temperature", "effort", "schema")


class Negotiation:
    def __init__(self, blame: Callable[[str], Sequence[str]] = lambda complaint: ()) -> None:
        """``blame`` gives the settings to suspect, in order, for a complaint that names none."""
        self._blame = blame
        self._forms_refused: dict[str, int] = {}

    def send(self, forms: Forms, call: Callable[[dict[str, Any]], Reply]) -> Reply:
        """Call with the fields of each setting's best form that is not refused. The reply says which were used."""
        refused = dict(self._forms_refused)
        while True:
            left = {setting: its_forms[refused.get(setting, 0) :] for setting, its_forms in forms.items()}
            chosen = {setting: its_forms[0] for setting, its_forms in left.items() if its_forms}
            fields = {name: value for form in chosen.values() for name, value in form.fields.items()}
            try:
                reply = call(fields)
                break
            except BadRequest as complaint:
                setting = self._blamed(chosen, str(complaint))
                if setting is None:
                    raise
                refused[setting] = refused.get(setting, 0) + 1
        # Only now is it known that the settings were at fault, rather than this one prompt.
        self._forms_refused = self._forms_refused | refused
        used = {setting: chosen[setting].value if setting in chosen else None for setting in forms}
        return reply._replace(settings={setting: used[setting] for setting in _RECORDED if setting in used})

    def _blamed(self, chosen: Mapping[str, Form], complaint: str) -> str | None:
        for setting, form in chosen.items():
            if form.objection and re.search(form.objection, complaint, re.IGNORECASE):
                return setting
        return next((setting for setting in self._blame(complaint) if setting in chosen), None)
