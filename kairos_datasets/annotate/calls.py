"""A model's calls about one video, with what they cost and what went wrong."""

import json
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from kairos_datasets.errors import ModelError
from kairos_datasets.models import Account, Model, NoAnswer, Prompt
from kairos_datasets.models.messages import Subject
from kairos_datasets.schema.records import Layer, Provenance

# Raise this whenever the wording of a prompt changes.
PROMPT_VERSION = 2


def settings_text(**settings: object) -> str:
    """Settings as a layer's provenance holds them."""
    return json.dumps({"prompt_version": PROMPT_VERSION, **settings})


class VideoCalls:
    """The calls for one purpose, such as describing. They may come from several threads."""

    def __init__(self, model: Model, subject: Subject | None, check_may_go_on: Callable[[], None]) -> None:
        self.model = model
        self.account = Account()
        self.notes = Counter[str]()
        self.has_answer = False
        self._subject = subject
        self._check_may_go_on = check_may_go_on
        self._last_failure: NoAnswer | None = None
        self._lock = threading.Lock()

    def ask(self, prompt: Prompt) -> str | None:
        """The answer, or None if the model has none. Any other failure is raised, and fails the whole video."""
        self._check_may_go_on()
        try:
            reply = self.model.ask(replace(prompt, subject=self._subject), account=self.account)
        except NoAnswer as failure:
            self._last_failure = failure
            self.note(f"replies that were {failure.kind}")
            return None
        self.has_answer = True
        return reply.text

    def note(self, event: str, count: int = 1) -> None:
        """Count something that the summary and the provenance should mention."""
        if count:
            with self._lock:
                self.notes[event] += count

    def provenance(self, layer: Layer, **settings: object) -> Provenance:
        """The credit for a layer that was made from these calls, with the settings that they really used."""
        used = self.model.settings(self.account)
        notes = dict(sorted(self.notes.items()))
        return Provenance(layer=layer, made_by=self.model.name, settings=settings_text(**settings, **used, notes=notes))

    def no_usable_answer(self, wanted: str) -> ModelError:
        """The error for a video on which these calls gave nothing at all."""
        cause = self._last_failure or f"{self.model.name} gave a reply that could not be read"
        return ModelError(f"It got no {wanted}, as the model gave no usable answer. {cause}")
