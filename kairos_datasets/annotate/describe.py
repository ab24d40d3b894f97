"""Describing one video: its references in order, and meanwhile the deltas and transitions that each one unlocks."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, wait
from dataclasses import replace
from typing import Any

import numpy as np

from kairos_datasets.annotate import prompts
from kairos_datasets.annotate.bank import Bank
from kairos_datasets.annotate.prepare import Prepared
from kairos_datasets.annotate.settings import Settings
from kairos_datasets.errors import ModelError
from kairos_datasets.models import Prompt
from kairos_datasets.models.structured import without_thinking

Row = dict[str, Any]


class Describer:
    def __init__(
        self, prepared: Prepared, shots: list[Row], audio: list[Row], settings: Settings, ask: Callable[[Prompt], str]
    ) -> None:
        self._prepared, self._shots, self._settings, self._ask = prepared, shots, settings, ask
        self._events: list[str] = []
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
        """Fill ``frames``, ``bank`` and the shots' transitions. Returns how often notable things happened."""
        settings, jobs = self._settings, list[Future[list[Row]]]()
        by_id, openings, heard_until = {shot["shot_id"]: shot for shot in self._shots}, list[str](), 0
        try:
            for shot_id, seconds in self._runs():
                for first in range(seconds.start, seconds.stop, settings.reanchor_after + 1):
                    for failed in (job for job in jobs if job.done() and job.exception()):
                        failed.result()
                    text = self._reference(first, shot_id, openings, heard_until)
                    stop = min(first + settings.reanchor_after + 1, seconds.stop)
                    jobs.append(pool.submit(self._chain, text, range(first, stop), shot_id))
                    if first == seconds.start:
                        if transitions and openings and shot_id is not None:
                            jobs.append(pool.submit(self._transition, by_id[shot_id], first, openings[-1], text))
                        openings.append(text)
                    heard_until = first + 1
            self.frames = [row for job in jobs for row in job.result()]
        finally:
            self._is_stopped = True
            wait([job for job in jobs if not job.cancel()])
        return Counter(self._events)

    def _runs(self) -> list[tuple[int | None, range]]:
        """The seconds of each shot that holds any. Shots from elsewhere may leave gaps, which belong to none."""
        owners: list[int | None] = [None] * len(self._prepared.changed)
        for shot in self._shots:
            for second in range(math.ceil(shot["start"]), min(math.ceil(shot["end"]), len(owners))):
                owners[second] = shot["shot_id"]
        ends = np.cumsum([0, *(len(list(run)) for _, run in itertools.groupby(owners))]).tolist()
        return [(owners[start], range(start, stop)) for start, stop in itertools.pairwise(ends)]

    def _reference(self, second: int, shot_id: int | None, openings: list[str], heard_until: int) -> str:
        settings, picture = self._settings, self._prepared.picture(second)
        text = prompts.reference(
            self.bank.recent(settings.context_entities),
            _last(openings, settings.context_shots),
            [sentence for at in range(heard_until, second + 1) for sentence in self._speech.get(at, ())],
            [row["text"] for row in self._sounds if heard_until - 1 < row["start"] <= second],
        )
        prompt = Prompt([picture, text], settings.max_tokens, settings.temperature, prompts.REFERENCE_SCHEMA)
        description, entities = self._structured(prompt, prompts.read_reference) or (
            self._plain(
                "references that fell back to a plain caption",
                replace(prompt, parts=[picture, prompts.CAPTION], schema=None),
            ),
            [],
        )
        for entity in entities:
            seen = {"second": second, "shot_id": shot_id, "phrase": entity["phrase"] or None}
            self.bank.add(entity["label"], entity["type"], entity["visual_details"], seen)
        return description

    def _chain(self, reference: str, seconds: range, shot_id: int | None) -> list[Row]:
        settings, said = self._settings, list[str]()
        texts, last_seen = [reference], seconds.start
        for second in seconds[1:]:
            if self._is_stopped:
                break
            if settings.skip_unchanged and not self._prepared.changed[second] and second not in self._speech:
                self._events.append("unchanged seconds that needed no call")
                texts.append("")
                continue
            # The last picture that the model saw, rather than the second before, shows a slow change whole.
            pictures = [self._prepared.picture(at) for at in (last_seen, second)]
            text = prompts.delta([reference, *_last(said, settings.context_deltas)], self._speech.get(second, ()))
            texts += self._structured(self._short([*pictures, text]), prompts.read_delta) or [
                self._plain("deltas that fell back to a plain question", self._short([*pictures, prompts.DIFFERENCE]))
            ]
            said += filter(None, texts[-1:])
            last_seen = second
        return [
            {"second": second, "shot_id": shot_id, "is_reference": second == seconds.start, "description": text}
            for second, text in zip(seconds, texts, strict=False)
        ]

    def _transition(self, shot: Row, second: int, before: str, after: str) -> list[Row]:
        pictures = [self._prepared.picture(at) for at in (second - 1, second)]
        prompt = replace(self._short([*pictures, prompts.transition(before, after)]), schema=prompts.TRANSITION_SCHEMA)
        shot["transition"], technique = self._structured(prompt, prompts.read_transition) or (
            self._plain("transitions that fell back to plain text", self._short([*pictures, prompts.DIFFERENCE])),
            None,
        )
        # The detector saw every frame, and the model only two.
        shot["technique"] = shot.get("technique") or technique
        return []

    def _short(self, parts: Sequence[Any]) -> Prompt:
        return Prompt(parts, max(1, self._settings.max_tokens // 4), self._settings.temperature)

    def _structured[T](self, prompt: Prompt, read: Callable[[str], T | None]) -> T | None:
        if found := read(self._ask(prompt)):
            return found
        self._events.append("malformed replies that were asked for again")
        return read(self._ask(replace(prompt, attempt=1)))

    def _plain(self, event: str, prompt: Prompt) -> str:
        self._events.append(event)
        if not (text := without_thinking(self._ask(prompt))):
            raise ModelError("The model gave an empty description, three times over.")
        return text


def _last(texts: list[str], count: int) -> list[str]:
    return texts[max(0, len(texts) - count) :]
