"""The requests that describe a video, each with what is asked instead if the model cannot follow it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.annotate.descriptions import prompts
from kairos_datasets.annotate.descriptions.bank import KnownEntity, Mention
from kairos_datasets.annotate.descriptions.parsing import (
    Delta,
    Reference,
    Transition,
    parse_deltas,
    parse_mentions,
    parse_reference,
    parse_transition,
)
from kairos_datasets.annotate.descriptions.pictures import Pictures, size_of
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.models import Prompt
from kairos_datasets.models.messages import Part
from kairos_datasets.schema.records import Shot

# From a change of shot to the frames on either side of it.
_HALF_A_CUT_S = 0.02
_HALF_A_GRADUAL_CHANGE_S = 0.75


class PictureAsker:
    """Puts a video's pictures to the model. Each method gives None if no request brought a usable answer."""

    def __init__(self, video: Pictures, settings: AnnotationSettings, calls: VideoCalls) -> None:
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
        so_far = [prompts.REFERENCE, *prompts.video_so_far(earlier_shots, entities, self._settings.context_shots)]
        request = prompts.reference_request(speech=speech, sounds=sounds)
        prompt = self._long_prompt(second, request, so_far, prompts.REFERENCE_SCHEMA)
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

    def deltas(self, prompt: Prompt, seconds: Sequence[int]) -> list[Delta] | None:
        """Say what changed at each of the seconds that the prompt asks about."""
        return self._parse_or_ask_again(self._calls.ask(prompt), prompt, functools.partial(parse_deltas, seconds))

    def plain_delta(self, last_described: int, second: int) -> Delta | None:
        pictures = [self._video.picture(last_described), self._video.picture(second)]
        plain = self._short_prompt([*pictures, prompts.DIFFERENCE])
        text = self._fall_back(plain, "deltas that fell back to a plain question")
        return None if text is None else Delta(text)

    def newcomers(self, second: int, delta: Delta, entities: Sequence[KnownEntity]) -> list[Mention]:
        """Tell who or what has come into view. Without an answer, the delta's names for them stand as labels."""
        so_far = [prompts.NEWCOMERS, *prompts.entity_lines(entities)]
        request = prompts.newcomers_request(description=delta.text, names=delta.newcomers)
        prompt = self._long_prompt(second, request, so_far, prompts.NEWCOMERS_SCHEMA)
        mentions = self._parse_or_ask_again(self._calls.ask(prompt), prompt, parse_mentions)
        if mentions is not None:
            return mentions
        self._calls.note("newcomers that are known only by a name")
        return [Mention(name, type=None, visual_details=None, phrase=None) for name in delta.newcomers.split(";")]

    def transition(
        self, previous_start_s: float, shot: Shot, *, before: str | None, after: str | None
    ) -> Transition | None:
        """Describe the change to a shot, given the references that open it and the one before."""
        is_gradual = shot.technique not in (None, "cut")
        reach_s = _HALF_A_GRADUAL_CHANGE_S if is_gradual else _HALF_A_CUT_S
        earlier_s = max(shot.start - reach_s, (previous_start_s + shot.start) / 2)
        later_s = min(shot.start + reach_s, (shot.start + shot.end) / 2)
        # The references give the detail.
        long_side = max(1, max(size_of(self._video.picture(0))) // 2)
        pictures = self._video.pictures_at([earlier_s, later_s], long_side)
        if before and after:
            request = prompts.transition_request(before=before, after=after, technique=shot.technique)
            prompt = self._short_prompt([prompts.TRANSITION, *pictures, request], prompts.TRANSITION_SCHEMA)
            transition = self._parse_or_ask_again(self._calls.ask(prompt), prompt, parse_transition)
            if transition is not None:
                return transition
        plain = self._short_prompt([*pictures, prompts.DIFFERENCE])
        difference = self._fall_back(plain, "transitions that fell back to plain text")
        return None if difference is None else Transition(difference)

    def _long_prompt(
        self, second: int, request: str, so_far: Sequence[str] = (), schema: Mapping[str, Any] | None = None
    ) -> Prompt:
        parts: list[Part] = [*so_far, self._video.picture(second), request]
        shared = [len(so_far)] if so_far else []
        return Prompt(parts, self._settings.max_tokens, self._settings.temperature, schema, shared_prefixes=shared)

    def _short_prompt(self, parts: Sequence[Part], schema: Mapping[str, Any] | None = None) -> Prompt:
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
