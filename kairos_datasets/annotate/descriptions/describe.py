"""Describing one video: its references in order, and meanwhile the deltas and transitions that each one makes possible.

A reference describes a picture in full. The seconds after it, up to the next reference, each get a delta.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, wait
from typing import Any, NamedTuple

from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.annotate.descriptions.asking import PictureAsker
from kairos_datasets.annotate.descriptions.bank import EntityBank
from kairos_datasets.annotate.descriptions.delta_prompts import DeltaPrompts
from kairos_datasets.annotate.descriptions.parsing import Delta, Transition
from kairos_datasets.annotate.descriptions.pictures import Pictures
from kairos_datasets.annotate.descriptions.timeline import AudioTimeline, seconds_by_shot
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.schema.records import AudioSegment, Entity, Frame, Shot

# A run starts without the deltas before it, so it should not be short.
_FEWEST_SECONDS_A_RUN = 16


class Descriptions(NamedTuple):
    frames: list[Frame]
    """A second that the model did not describe has none."""
    entities: list[Entity]
    shots: list[Shot] | None
    """The shots with their new transitions. None if they had transitions already."""


class _Chain(NamedTuple):
    """A reference, and the seconds that depend on it. The first of them is its own."""

    reference: str
    seconds: range
    shot_id: int | None


class Describer:
    """Describes one video, once."""

    def __init__(
        self,
        video_id: str,
        video: Pictures,
        shots: Sequence[Shot],
        audio: Sequence[AudioSegment],
        settings: AnnotationSettings,
        calls: VideoCalls,
        parallel_runs: int,
    ) -> None:
        """A *run* is some seconds whose deltas are asked for in order. Long shots are cut into ``parallel_runs``."""
        self._video_id = video_id
        self._video = video
        self._shots = shots
        self._second_count = len(video.changes)
        self._audio = AudioTimeline(audio, self._second_count)
        self._settings = settings
        self._calls = calls
        self._asker = PictureAsker(video, settings, calls)
        self._adds_transitions = not any(shot.transition for shot in shots)
        self._bank = EntityBank(settings.context_entities)
        call_count = sum(map(self._needs_call, range(self._second_count)))
        self._seconds_a_run = max(_FEWEST_SECONDS_A_RUN, math.ceil(call_count / parallel_runs))
        self._shot_openings: list[str] = []
        self._first_unheard_second = 0
        """No reference has been told of the sounds from here on."""
        self._chains: list[_Chain] = []
        self._runs: list[Future[dict[int, Delta]]] = []
        self._transitions: dict[int, Future[Transition | None]] = {}
        self._is_stopped = False

    def describe(self, threads: Executor) -> Descriptions:
        """References are asked for on this thread, and deltas and transitions on ``threads``."""
        try:
            self._start_all(threads)
            deltas = {second: delta for run in self._runs for second, delta in run.result().items()}
            frames = [frame for chain in self._chains for frame in self._frames_of(chain, deltas)]
            self._add_newcomers(frames, deltas)
            shots = [self._with_transition(shot) for shot in self._shots] if self._adds_transitions else None
        finally:
            self._stop()
        if not frames:
            raise self._calls.no_usable_answer("description")
        self._calls.note("seconds left null", self._second_count - len(frames))
        return Descriptions(frames, self._bank.records(self._video_id), shots)

    def _start_all(self, threads: Executor) -> None:
        previous_opening = None
        starts_s = [0, *(shot.start for shot in self._shots)]
        # For each shot, the start of the one before it, and itself.
        neighbours = {shot.shot_id: (start_s, shot) for start_s, shot in zip(starts_s, self._shots, strict=False)}
        for shot_id, seconds in seconds_by_shot(self._shots, self._second_count):
            opening = None
            for chain in self._chains_of_shot(shot_id, seconds):
                self._start_runs(chain, threads)
                if opening is None:
                    opening = chain.reference
                    self._shot_openings.append(opening)
                self._raise_any_failure()
            if self._adds_transitions and shot_id is not None and seconds.start > 0:
                self._transitions[shot_id] = threads.submit(
                    self._asker.transition, *neighbours[shot_id], before=previous_opening, after=opening
                )
            previous_opening = opening

    def _start_runs(self, chain: _Chain, threads: Executor) -> None:
        self._chains.append(chain)
        last_described = chain.seconds.start
        changing = filter(self._needs_call, chain.seconds[1:])
        for seconds in itertools.batched(changing, self._seconds_a_run, strict=False):
            if last_described != chain.seconds.start:
                self._calls.note("runs of deltas that began in mid-shot, to keep the server full")
            self._runs.append(threads.submit(self._describe_run, chain.reference, last_described, seconds))
            last_described = seconds[-1]

    def _chains_of_shot(self, shot_id: int | None, seconds: range) -> Iterator[_Chain]:
        """A delta needs a reference before it, so where one fails, the next second that changes takes its place."""
        first = seconds.start
        is_opened = False
        while first < seconds.stop:
            reference = self._describe_reference(first, shot_id, is_opened=is_opened)
            if reference is None:
                later = range(first + 1, seconds.stop)
                first = next((second for second in later if self._needs_call(second)), seconds.stop)
                continue
            stop = min(first + self._settings.reanchor_after + 1, seconds.stop)
            yield _Chain(reference, range(first, stop), shot_id)
            first = stop
            is_opened = True

    def _describe_reference(self, second: int, shot_id: int | None, *, is_opened: bool) -> str | None:
        unheard = range(self._first_unheard_second, second + 1)
        reference = self._asker.reference(
            second,
            entities=self._bank.shown(),
            earlier_shots=self._shot_openings,
            speech=self._audio.speech_at(second),
            sounds=self._audio.sounds_in(unheard),
        )
        if reference is None:
            return None
        self._first_unheard_second = second + 1
        # A shot's opening is added to that list only after this.
        self._bank.add(reference.mentions, second, shot_id, len(self._shot_openings) - is_opened)
        return reference.description

    def _describe_run(self, reference: str, last_described: int, seconds: Sequence[int]) -> dict[int, Delta]:
        """Each is compared with the second that was last described, which shows a slow change whole."""
        prompts = DeltaPrompts(self._video, reference, self._settings)
        found: dict[int, Delta] = {}
        groups = deque(itertools.batched(seconds, self._settings.seconds_per_call, strict=False))
        while groups and not self._is_stopped:
            group = groups.popleft()
            prompt = prompts.prompt(last_described, {second: self._audio.speech_at(second) for second in group})
            deltas = self._asker.deltas(prompt, group)
            if deltas is None and len(group) > 1:
                self._calls.note("seconds that had to be asked about singly", len(group))
                groups.extendleft((second,) for second in reversed(group))
                continue
            if deltas is None:
                plain = self._asker.plain_delta(last_described, group[0])
                deltas = [plain] if plain else []
            for second, delta in zip(group, deltas, strict=False):
                found[second] = delta
                prompts.add(delta.text)
                last_described = second
        return found

    def _frames_of(self, chain: _Chain, deltas: Mapping[int, Delta]) -> Iterator[Frame]:
        yield self._frame(chain, chain.seconds.start, chain.reference)
        for second in chain.seconds[1:]:
            if second in deltas:
                yield self._frame(chain, second, deltas[second].text)
            elif not self._needs_call(second):
                self._calls.note("unchanged seconds that needed no call")
                yield self._frame(chain, second, "")

    def _add_newcomers(self, frames: Sequence[Frame], deltas: Mapping[int, Delta]) -> None:
        """This comes last and in order, so that the bank does not depend on which replies came first."""
        for frame in frames:
            delta = deltas.get(frame.second)
            if delta and delta.newcomers:
                mentions = self._asker.newcomers(frame.second, delta, self._bank.shown())
                self._bank.add(mentions, frame.second, frame.shot_id, len(self._shot_openings))

    def _needs_call(self, second: int) -> bool:
        if not self._settings.skip_unchanged:
            return True
        return bool(self._video.changes[second] or self._audio.speech_at(second))

    def _frame(self, chain: _Chain, second: int, description: str) -> Frame:
        return Frame(
            video_id=self._video_id,
            second=second,
            shot_id=chain.shot_id,
            is_reference=second == chain.seconds.start,
            description=description,
        )

    def _with_transition(self, shot: Shot) -> Shot:
        if shot.shot_id not in self._transitions:
            return shot
        transition = self._transitions[shot.shot_id].result()
        if transition is None:
            self._calls.note("transitions left null")
            return shot
        # The detector saw every frame, and the model only two.
        technique = shot.technique or transition.technique
        return shot.model_copy(update={"transition": transition.text, "technique": technique})

    def _futures(self) -> list[Future[Any]]:
        return [*self._runs, *self._transitions.values()]

    def _raise_any_failure(self) -> None:
        """Once the video has failed, no more references are paid for."""
        for future in self._futures():
            if future.done():
                future.result()

    def _stop(self) -> None:
        """Cancel what has not begun, and wait for the rest."""
        self._is_stopped = True
        running = [future for future in self._futures() if not future.cancel()]
        wait(running)
