"""Describing one video: its references in order, and meanwhile the deltas and transitions that each one makes possible.

A reference describes a picture in full. The seconds after it, up to the next reference, each get a delta.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from typing import Any, NamedTuple

from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.annotate.descriptions.asking import PictureAsker
from kairos_datasets.annotate.descriptions.bank import EntityBank
from kairos_datasets.annotate.descriptions.parsing import Transition
from kairos_datasets.annotate.descriptions.timeline import AudioTimeline, seconds_by_shot
from kairos_datasets.annotate.prepare import PreparedVideo
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.schema.records import AudioSegment, Entity, Frame, Shot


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
        video: PreparedVideo,
        shots: Sequence[Shot],
        audio: Sequence[AudioSegment],
        settings: AnnotationSettings,
        calls: VideoCalls,
    ) -> None:
        self._video_id = video_id
        self._video = video
        self._shots = shots
        self._audio = AudioTimeline(audio, video.second_count)
        self._settings = settings
        self._calls = calls
        self._asker = PictureAsker(video, settings, calls)
        self._adds_transitions = not any(shot.transition for shot in shots)
        self._bank = EntityBank()
        self._shot_openings: list[str] = []
        self._first_unheard_second = 0
        """No reference has been told what is heard from here on."""
        self._chains: list[Future[list[Frame]]] = []
        self._transitions: dict[int, Future[Transition | None]] = {}
        self._is_stopped = False

    def describe(self, threads: Executor) -> Descriptions:
        """References are asked for on this thread, and deltas and transitions on ``threads``."""
        try:
            self._start_all(threads)
            frames = [frame for chain in self._chains for frame in chain.result()]
            shots = [self._with_transition(shot) for shot in self._shots] if self._adds_transitions else None
        finally:
            self._stop()
        if not frames:
            raise self._calls.no_usable_answer("description")
        self._calls.note("seconds left null", self._video.second_count - len(frames))
        return Descriptions(frames, self._bank.records(self._video_id), shots)

    def _start_all(self, threads: Executor) -> None:
        previous_opening = None
        for shot_id, seconds in seconds_by_shot(self._shots, self._video.second_count):
            opening = None
            for chain in self._chains_of_shot(shot_id, seconds):
                self._chains.append(threads.submit(self._describe_chain, chain))
                if opening is None:
                    opening = chain.reference
                    self._shot_openings.append(opening)
                self._raise_any_failure()
            if self._adds_transitions and shot_id is not None and seconds.start > 0:
                self._transitions[shot_id] = threads.submit(
                    self._asker.transition, seconds.start, before=previous_opening, after=opening
                )
            previous_opening = opening

    def _chains_of_shot(self, shot_id: int | None, seconds: range) -> Iterator[_Chain]:
        """A delta needs a reference before it, so where one fails, the next second that changes takes its place."""
        first = seconds.start
        while first < seconds.stop:
            reference = self._describe_reference(first, shot_id)
            if reference is None:
                later = range(first + 1, seconds.stop)
                first = next((second for second in later if self._needs_call(second)), seconds.stop)
                continue
            stop = min(first + self._settings.reanchor_after + 1, seconds.stop)
            yield _Chain(reference, range(first, stop), shot_id)
            first = stop

    def _describe_reference(self, second: int, shot_id: int | None) -> str | None:
        unheard = range(self._first_unheard_second, second + 1)
        reference = self._asker.reference(
            second,
            entities=self._bank.by_last_seen(),
            earlier_shots=self._shot_openings,
            speech=self._audio.speech_in(unheard),
            sounds=self._audio.sounds_in(unheard),
        )
        if reference is None:
            return None
        self._first_unheard_second = second + 1
        for mention in reference.mentions:
            self._bank.add(mention, second, shot_id)
        return reference.description

    def _describe_chain(self, chain: _Chain) -> list[Frame]:
        last_described = chain.seconds.start
        frames = [self._frame(chain, last_described, chain.reference)]
        deltas: list[str] = []
        for second in chain.seconds[1:]:
            if self._is_stopped:
                break
            if not self._needs_call(second):
                self._calls.note("unchanged seconds that needed no call")
                frames.append(self._frame(chain, second, ""))
                continue
            speech = self._audio.speech_at(second)
            delta = self._asker.delta(last_described, second, reference=chain.reference, deltas=deltas, speech=speech)
            if delta is None:
                continue
            frames.append(self._frame(chain, second, delta))
            last_described = second
            if delta:
                deltas.append(delta)
        return frames

    def _needs_call(self, second: int) -> bool:
        if not self._settings.skip_unchanged:
            return True
        return self._video.has_changed(second) or bool(self._audio.speech_at(second))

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
        return [*self._chains, *self._transitions.values()]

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
