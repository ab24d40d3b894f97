"""Describing one video: its references in order, and meanwhile the deltas and transitions that each one unlocks."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from dataclasses import replace
from typing import Any

import numpy as np

from kairos_datasets.annotate import prompts
from kairos_datasets.annotate.bank import Bank
from kairos_datasets.annotate.prepare import Prepared
from kairos_datasets.annotate.settings import Settings
from kairos_datasets.models import Prompt
from kairos_datasets.models.messages import Part

Row = dict[str, Any]
# Gives None where the model has no answer.
Ask = Callable[[Prompt], str | None]


class Describer:
    def __init__(self, prepared: Prepared, shots: list[Row], audio: list[Row], settings: Settings, ask: Ask) -> None:
        self._prepared, self._shots, self._settings, self._ask = prepared, shots, settings, ask
        self._events: list[str] = []
        self._openings: list[str] = []
        self._heard_until = 0
        self._is_stopped = False
        self.frames: list[Row] = []
        self.bank = Bank()
        last = len(prepared.changed) - 1
        self._speech = defaultdict(list)
        for row in audio:
            if row["kind"] == "speech":
                # As in the seconds view: the first whole second inside it, else the one in which it starts.
                second = math.ceil(row["start"]) if math.ceil(row["start"]) < row["end"] else int(row["start"])
                self._speech[min(second, last)].append(row["text"])
        self._sounds = [row for row in audio if row["kind"] == "ambient"]

    def run(self, pool: Executor, *, transitions: bool) -> Counter[str]:
        """Fill ``frames``, ``bank`` and the shots' transitions. Returns how often notable things happened.

        A second that the model does not describe gets no row.
        """
        shots = {shot["shot_id"]: shot for shot in self._shots}
        jobs: list[Future[list[Row]]] = []
        before: str | None = None
        try:
            for shot_id, seconds in self._runs():
                opening: str | None = None
                for text, governed in self._references(shot_id, seconds):
                    jobs.append(pool.submit(self._chain, text, governed, shot_id))
                    if opening is None:
                        opening = text
                        self._openings.append(text)
                    for failed in (job for job in jobs if job.done() and job.exception()):
                        failed.result()
                if transitions and seconds.start > 0 and shot_id is not None:
                    jobs.append(pool.submit(self._transition, shots[shot_id], seconds.start, before, opening))
                before = opening
            self.frames = [row for job in jobs for row in job.result()]
        finally:
            self._is_stopped = True
            wait([job for job in jobs if not job.cancel()])
        return Counter(self._events) + Counter({"seconds left null": len(self._prepared.changed) - len(self.frames)})

    def _runs(self) -> list[tuple[int | None, range]]:
        """The seconds of each shot that holds any. Shots from elsewhere may leave gaps, which belong to none."""
        owners: list[int | None] = [None] * len(self._prepared.changed)
        for shot in self._shots:
            for second in range(math.ceil(shot["start"]), min(math.ceil(shot["end"]), len(owners))):
                owners[second] = shot["shot_id"]
        ends = np.cumsum([0, *(len(list(run)) for _, run in itertools.groupby(owners))]).tolist()
        return [(owners[start], range(start, stop)) for start, stop in itertools.pairwise(ends)]

    def _references(self, shot_id: int | None, seconds: range) -> Iterator[tuple[str, range]]:
        """A shot's references, each with the seconds that it governs.

        A delta needs a reference before it, so where one fails, the next second that differs takes its place.
        """
        first = seconds.start
        while first < seconds.stop:
            text = self._reference(first, shot_id)
            if text is None:
                later = range(first + 1, seconds.stop)
                first = next((second for second in later if self._needs_call(second)), seconds.stop)
                continue
            stop = min(first + self._settings.reanchor_after + 1, seconds.stop)
            self._heard_until = first + 1
            yield text, range(first, stop)
            first = stop

    def _needs_call(self, second: int) -> bool:
        return not self._settings.skip_unchanged or self._prepared.changed[second] or second in self._speech

    def _reference(self, second: int, shot_id: int | None) -> str | None:
        settings, picture = self._settings, self._prepared.picture(second)
        text = prompts.reference(
            self.bank.recent(settings.context_entities),
            _last(self._openings, settings.context_shots),
            [sentence for at in range(self._heard_until, second + 1) for sentence in self._speech.get(at, ())],
            [row["text"] for row in self._sounds if self._heard_until - 1 < row["start"] <= second],
        )
        prompt = Prompt([picture, text], settings.max_tokens, settings.temperature, prompts.REFERENCE_SCHEMA)
        reply = self._ask(prompt)
        if found := self._read(reply, prompt, prompts.read_reference):
            description, entities = found
            for entity in entities:
                seen = {"second": second, "shot_id": shot_id, "phrase": entity["phrase"] or None}
                self.bank.add(entity["label"], entity["type"], entity["visual_details"], seen)
            return description
        caption = None
        # A model that gave no answer at all would fare no better with another long description.
        if reply is not None:
            detailed = replace(prompt, parts=[picture, prompts.CAPTION], schema=None)
            caption = self._fall_back("references that fell back to a plain caption", detailed)
        brief = replace(prompt, parts=[picture, prompts.BRIEF_CAPTION], schema=None)
        return caption or self._fall_back("references that fell back to one sentence", brief)

    def _chain(self, reference: str, seconds: range, shot_id: int | None) -> list[Row]:
        texts = {seconds.start: reference}
        said: list[str] = []
        last_seen = seconds.start
        for second in seconds[1:]:
            if self._is_stopped:
                break
            if not self._needs_call(second):
                self._events.append("unchanged seconds that needed no call")
                texts[second] = ""
                continue
            delta = self._delta(last_seen, second, [reference, *_last(said, self._settings.context_deltas)])
            if delta is None:
                continue
            texts[second] = delta
            last_seen = second
            if delta:
                said.append(delta)
        return [
            {"second": second, "shot_id": shot_id, "is_reference": second == seconds.start, "description": text}
            for second, text in texts.items()
        ]

    def _delta(self, last_seen: int, second: int, earlier: list[str]) -> str | None:
        # The last picture that the model described, rather than the second before, shows a slow change whole.
        pictures = [self._prepared.picture(at) for at in (last_seen, second)]
        prompt = self._short([*pictures, prompts.delta(earlier, self._speech.get(second, ()))])
        if found := self._read(self._ask(prompt), prompt, prompts.read_delta):
            return found[0]
        plain = self._short([*pictures, prompts.DIFFERENCE])
        return self._fall_back("deltas that fell back to a plain question", plain)

    def _transition(self, shot: Row, second: int, before: str | None, after: str | None) -> list[Row]:
        pictures = [self._prepared.picture(at) for at in (second - 1, second)]
        found = None
        if before and after:
            prompt = self._short([*pictures, prompts.transition(before, after)])
            prompt = replace(prompt, schema=prompts.TRANSITION_SCHEMA)
            found = self._read(self._ask(prompt), prompt, prompts.read_transition)
        if found:
            shot["transition"], technique = found
            # The detector saw every frame, and the model only two.
            shot["technique"] = shot.get("technique") or technique
            return []
        plain = self._short([*pictures, prompts.DIFFERENCE])
        shot["transition"] = self._fall_back("transitions that fell back to plain text", plain)
        if shot["transition"] is None:
            self._events.append("transitions left null")
        return []

    def _short(self, parts: Sequence[Part]) -> Prompt:
        return Prompt(parts, self._settings.short_max_tokens, self._settings.temperature)

    def _read[T](self, reply: str | None, prompt: Prompt, read: Callable[[str], T | None]) -> T | None:
        """What a reply says. If it is malformed, the prompt is put once more."""
        if reply is None:
            return None
        if found := read(reply):
            return found
        self._events.append("malformed replies that were asked for again")
        again = self._ask(replace(prompt, attempt=1))
        return None if again is None else read(again)

    def _fall_back(self, event: str, prompt: Prompt) -> str | None:
        text = self._ask(prompt)
        if text is not None:
            self._events.append(event)
        return text


def _last(texts: list[str], count: int) -> list[str]:
    return texts[max(0, len(texts) - count) :]
