"""The three requests that describe a video, each with what is asked instead if the model cannot follow it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.annotate.descriptions import prompts
from kairos_datasets.annotate.descriptions.bank import KnownEntity
from kairos_datasets.annotate.descriptions.parsing import (
    Reference,
    Transition,
    parse_delta,
    parse_reference,
    parse_transition,
)
from kairos_datasets.annotate.prepare import PreparedVideo
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.models import Prompt


class PictureAsker:
    """Puts a video's pictures to the model. Each method gives None if no request brought a usable answer."""

    def __init__(self, video: PreparedVideo, settings: AnnotationSettings, calls: VideoCalls) -> None:
        self._video = video
        self._settings = settings
        self._calls = calls

    def reference(
        self,
        second: int,
        *,
        entities: Sequence[KnownEntity],
        earlier_shots: Sequence[str],
        speech: Sequence[str],
        sounds: Sequence[str],
    ) -> Reference | None:
        """Describe one second's picture in full."""
        text = prompts.reference(
            entities=_last(entities, self._settings.context_entities),
            earlier_shots=_last(earlier_shots, self._settings.context_shots),
            speech=speech,
            sounds=sounds,
        )
        prompt = self._long_prompt(second, text, prompts.REFERENCE_SCHEMA)
        reply = self._calls.ask(prompt)
        reference = self._parse_or_ask_again(reply, prompt, parse_reference)
        if reference is not None:
            return reference
        caption = None
        # A model that gave no answer at all would fare no better with another long description.
        if reply is not None:
            detailed = self._long_prompt(second, prompts.CAPTION)
            caption = self._fall_back(detailed, "references that fell back to a plain caption")
        if caption is None:
            brief = self._long_prompt(second, prompts.BRIEF_CAPTION)
            caption = self._fall_back(brief, "references that fell back to one sentence")
        return None if caption is None else Reference(caption)

    def delta(
        self, last_described: int, second: int, *, reference: str, deltas: Sequence[str], speech: Sequence[str]
    ) -> str | None:
        """Say what changed since the second that was last described. Comparing with that shows a slow change whole."""
        shot_so_far = [reference, *_last(deltas, self._settings.context_deltas)]
        prompt = self._comparing_prompt(last_described, second, prompts.delta(shot_so_far=shot_so_far, speech=speech))
        delta = self._parse_or_ask_again(self._calls.ask(prompt), prompt, parse_delta)
        if delta is not None:
            return delta
        plain = self._comparing_prompt(last_described, second, prompts.DIFFERENCE)
        return self._fall_back(plain, "deltas that fell back to a plain question")

    def transition(self, second: int, *, before: str | None, after: str | None) -> Transition | None:
        """Describe the change of shot just before ``second``, given the references that open the two shots."""
        if before and after:
            text = prompts.transition(before=before, after=after)
            prompt = self._comparing_prompt(second - 1, second, text, prompts.TRANSITION_SCHEMA)
            transition = self._parse_or_ask_again(self._calls.ask(prompt), prompt, parse_transition)
            if transition is not None:
                return transition
        plain = self._comparing_prompt(second - 1, second, prompts.DIFFERENCE)
        difference = self._fall_back(plain, "transitions that fell back to plain text")
        return None if difference is None else Transition(difference)

    def _long_prompt(self, second: int, text: str, schema: Mapping[str, Any] | None = None) -> Prompt:
        parts = (self._video.picture(second), text)
        return Prompt(parts, self._settings.max_tokens, self._settings.temperature, schema)

    def _comparing_prompt(self, earlier: int, later: int, text: str, schema: Mapping[str, Any] | None = None) -> Prompt:
        parts = (self._video.picture(earlier), self._video.picture(later), text)
        return Prompt(parts, self._settings.short_max_tokens, self._settings.temperature, schema)

    def _parse_or_ask_again[T](self, reply: str | None, prompt: Prompt, parse: Callable[[str], T | None]) -> T | None:
        """What a reply says. If it is malformed, the prompt is put once more."""
        if reply is None:
            return None
        parsed = parse(reply)
        if parsed is not None:
            return parsed
        self._calls.note("malformed replies that were asked for again")
        second_reply = self._calls.ask(replace(prompt, attempt=1))
        return None if second_reply is None else parse(second_reply)

    def _fall_back(self, prompt: Prompt, note: str) -> str | None:
        text = self._calls.ask(prompt)
        if text is not None:
            self._calls.note(note)
        return text


def _last[T](values: Sequence[T], count: int) -> Sequence[T]:
    return values[max(0, len(values) - count) :]
