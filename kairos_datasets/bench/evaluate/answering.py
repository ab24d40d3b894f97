"""Putting questions to a model with their videos. Pictures are made once a video, while earlier calls are in flight."""

import functools
import io
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from kairos_datasets import progress
from kairos_datasets.bench.evaluate.prediction import Prediction
from kairos_datasets.bench.evaluate.prompts import Cue, Layout, clue_times, lay_out, uniform_times
from kairos_datasets.bench.evaluate.protocols import Protocol
from kairos_datasets.bench.evaluate.spans import parse_spans
from kairos_datasets.bench.options import DEFAULT_FRAMES
from kairos_datasets.bench.questions import Key, QuestionRow, by_video
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.errors import NO_PICTURES, InvalidInput, ModelError, VideoUnavailable, reason_of
from kairos_datasets.media.excerpt import write_excerpt
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.reading import FileFrameReader, FrameReader
from kairos_datasets.media.frames.sampling import FrameRequest, Size
from kairos_datasets.media.local.fingerprint import fingerprint, first_released_fingerprint
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Image, Model, Prompt, Reply, Video
from kairos_datasets.models.messages import Part
from kairos_datasets.schema.records import VideoRecord

# The ascending times of a question's frames, or why they could not be chosen.
type FrameTimes = Sequence[float] | ModelError
# Chooses at most so many frames for each of a video's questions.
type Select = Callable[[VideoRecord, Sequence[QuestionRow], int], Sequence[FrameTimes]]
type Purpose = Literal["answer", "span", "clue"]

_QUEUED_A_SLOT = 4
_NATIVE_LONG_SIDE = 768


class _Call(NamedTuple):
    """One of the prompts that a protocol has for a question."""

    key: Key
    purpose: Purpose


@dataclass(frozen=True, kw_only=True)
class Contestant:
    """A model under test, with what it is shown."""

    model: Model
    frames: int | None
    """None sends the video itself, and 0 needs no video."""
    size: Size
    tolerance: float
    select: Select | None
    subtitles: bool
    max_tokens: int
    fetch: bool


class Answering:
    """One run of a model over some questions. ``protocols`` has that of each benchmark."""

    def __init__(self, resolver: VideoResolver, contestant: Contestant, protocols: Mapping[str, Protocol]) -> None:
        self._resolver = resolver
        self._contestant = contestant
        self._model = contestant.model
        self._protocols = protocols
        self.without_subtitles = 0
        """How many questions were to have subtitles, and are on a video that has none."""

    def run(self, questions: Sequence[QuestionRow]) -> dict[Key, Prediction]:
        questions_of = by_video(questions)
        reader = self._resolver.reader
        videos = [video for part in locate(reader, reader.manifest(), questions_of) for video in part.records()]
        has_speech = any(entry.layer == "speech" for video in videos for entry in video.layers)
        if self._contestant.subtitles and not has_speech:
            raise InvalidInput("None of these videos has speech to give as subtitles. See `kairos import subtitles`.")
        call_count = sum(len(self._templates(question)) for question in questions)
        with _CallQueue(self._model, call_count) as queue:
            for video in videos:
                self._queue_video(queue, video, questions_of[video.video_id])
            outcomes = queue.finish()
        return {question.key: self._joined(question, outcomes) for question in questions}

    def _templates(self, question: QuestionRow) -> dict[Purpose, str]:
        protocol = self._protocols[question.benchmark]
        if protocol.answer_template is None:
            return {"span": protocol.span_template or ""}
        templates: dict[Purpose, str] = {"answer": protocol.answer_template}
        if question.evidence and self._contestant.frames != 0:
            if protocol.span_template:
                templates["span"] = protocol.span_template
            if protocol.asks_on_clues:
                templates["clue"] = protocol.answer_template
        return templates

    def _joined(self, question: QuestionRow, outcomes: Mapping[_Call, Prediction]) -> Prediction:
        """The outcome of a question's first call, with the replies to any others."""
        taken_down = Prediction("unavailable", reason="It was taken down")
        of_purpose = {
            purpose: outcomes.get(_Call(question.key, purpose), taken_down) for purpose in self._templates(question)
        }
        first, *others = of_purpose.values()
        if first.text is None:
            return first
        prediction = first._replace(reason=next((other.reason for other in others if other.reason), None))
        if "span" in of_purpose:
            span_text = of_purpose["span"].text
            prediction = prediction._replace(
                spans=parse_spans(span_text or ""), span_text=span_text if others else None
            )
        if "clue" in of_purpose:
            prediction = prediction._replace(clue_text=of_purpose["clue"].text or "")
        return prediction

    def _queue_video(self, queue: _CallQueue, video: VideoRecord, questions: Sequence[QuestionRow]) -> None:
        unqueued = {_Call(question.key, purpose) for question in questions for purpose in self._templates(question)}
        cues = self._cues(video) if self._contestant.subtitles else []
        prepare = self._blind_prompts if self._contestant.frames == 0 else self._video_prompts
        try:
            for call, prepared in prepare(video, questions, cues):
                unqueued.remove(call)
                queue.put(call, prepared)
        except NO_PICTURES as error:
            for call in unqueued:
                queue.put(call, Prediction("unavailable", reason=reason_of(error)))
            return
        if self._contestant.subtitles and not cues:
            self.without_subtitles += len(questions)

    def _cues(self, video: VideoRecord) -> list[Cue]:
        reader = self._resolver.reader
        cues = []
        for shard_slice in locate(reader, reader.manifest(), [video.video_id]):
            for row in shard_slice.read("audio").to_pylist():
                if row["kind"] == "speech":
                    cues.append(Cue(row["start"], row["end"], " ".join(row["text"].split())))
        return cues

    def _blind_prompts(
        self, video: VideoRecord, questions: Sequence[QuestionRow], cues: Sequence[Cue]
    ) -> Iterator[tuple[_Call, Prompt | Prediction]]:
        subject = VideoSubject(self._resolver, video, shows_pictures=False)
        for question in questions:
            for call, layout in self._layouts(question, [], 0, cues):
                yield call, Prompt(layout.text, self._contestant.max_tokens, subject=subject)

    def _video_prompts(
        self, video: VideoRecord, questions: Sequence[QuestionRow], cues: Sequence[Cue]
    ) -> Iterator[tuple[_Call, Prompt | Prediction]]:
        """Each call's prompt, or its outcome if that is known already. Cached replies need no decoding."""
        contestant = self._contestant
        subject = VideoSubject(self._resolver, video, shows_pictures=True)
        served = self._resolver.serve(video, fetch=contestant.fetch, audio=contestant.frames is None)
        request = FrameRequest(size=contestant.size, tolerance=contestant.tolerance)
        with FileFrameReader(served.path, request, served.offset_s, video.duration) as reader:
            view = served.offset_s, reader.duration, contestant.size
            file = fingerprint(served.path), *view
            file_as_first_released = first_released_fingerprint(served.path), *view
            uncached = []
            for question, times in zip(questions, self._frame_times(video, questions, reader), strict=True):
                if isinstance(times, ModelError):
                    for purpose in self._templates(question):
                        yield _Call(question.key, purpose), Prediction("failed", reason=str(times))
                    continue
                for call, layout in self._layouts(question, times, reader.duration, cues):
                    prompt = Prompt(layout.text, contestant.max_tokens, key=_cache_key(file, layout), subject=subject)
                    self._model.adopt(prompt, replace(prompt, key=_cache_key(file_as_first_released, layout)))
                    if reply := self._model.recall(prompt):
                        yield call, Prediction(text=reply.text)
                    else:
                        uncached.append((call, prompt, layout))
            if not uncached:
                return
            all_times = sorted({time for _, _, layout in uncached for time in layout.times})
            jpegs = compressed(reader, np.array(all_times))
            pictures = {time: Image(jpeg) for time, (_, jpeg) in zip(all_times, jpegs, strict=True)}

        whole_video: list[Part] = []
        if contestant.frames is None:
            buffer = io.BytesIO()
            write_excerpt(served, video.duration, buffer, fps=1, long_side=_NATIVE_LONG_SIDE)
            whole_video.append(Video(buffer.getvalue()))
        for call, prompt, layout in uncached:
            # The pictures go first, so that a server can reuse its work on them for the video's other questions.
            parts = [part if isinstance(part, str) else pictures[part] for part in layout.in_order()]
            yield call, replace(prompt, parts=parts if layout.times else [*whole_video, *parts])

    def _frame_times(
        self, video: VideoRecord, questions: Sequence[QuestionRow], reader: FrameReader
    ) -> Sequence[FrameTimes]:
        frames = self._contestant.frames
        uniform = uniform_times(reader.duration, frames) if frames else []
        if not self._contestant.select:
            return [reader.cheapest(np.array(uniform)).tolist()] * len(questions)
        chosen = self._contestant.select(video, questions, len(uniform))
        if not self._contestant.tolerance:
            return chosen
        return [each if isinstance(each, ModelError) else reader.cheapest(np.array(each)).tolist() for each in chosen]

    def _layouts(
        self, question: QuestionRow, times: Sequence[float], duration_s: float, cues: Sequence[Cue]
    ) -> Iterator[tuple[_Call, Layout]]:
        protocol = self._protocols[question.benchmark]
        for purpose, template in self._templates(question).items():
            shown = times
            if purpose == "clue":
                shown = clue_times(question.evidence_spans, duration_s, self._contestant.frames or DEFAULT_FRAMES)
            layout = lay_out(protocol, template, question, times=shown, duration_s=duration_s, cues=cues)
            yield _Call(question.key, purpose), layout


def _cache_key(file: tuple[object, ...], layout: Layout) -> str:
    """Stands for a prompt's parts. Paid replies are found by it, so its form must not change."""
    return repr((file, layout.times, layout.text, *map(tuple, layout.between)))


class _CallQueue:
    """Makes calls in the background. Only a few may wait, so that decoding does not run far ahead of the model."""

    def __init__(self, model: Model, call_count: int) -> None:
        self._model = model
        self._call_count = call_count
        self._pool = ThreadPoolExecutor(model.concurrency)
        self._room = threading.Semaphore(_QUEUED_A_SLOT * model.concurrency)
        self._report = progress.listener.get()
        self._outcomes: dict[_Call, Prediction] = {}
        self._fatal_error: BaseException | None = None

    def __enter__(self) -> _CallQueue:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def put(self, call: _Call, prepared: Prompt | Prediction) -> None:
        if isinstance(prepared, Prediction):
            self._settle(call, prepared)
            return
        self._room.acquire()
        if self._fatal_error:
            raise self._fatal_error
        future = self._pool.submit(self._model.ask, prepared)
        future.add_done_callback(functools.partial(self._on_done, call))

    def finish(self) -> dict[_Call, Prediction]:
        self._pool.shutdown()
        if self._fatal_error:
            raise self._fatal_error
        return self._outcomes

    def _on_done(self, call: _Call, future: Future[Reply]) -> None:
        self._room.release()
        if future.cancelled():
            return
        error = future.exception()
        if error is None:
            self._settle(call, Prediction(text=future.result().text))
        elif isinstance(error, VideoUnavailable):
            self._settle(call, Prediction("unavailable", reason=reason_of(error)))
        elif isinstance(error, ModelError) and not error.is_fatal:
            self._settle(call, Prediction("failed", reason=str(error)))
        elif self._fatal_error is None:
            self._fatal_error = error

    def _settle(self, call: _Call, outcome: Prediction) -> None:
        self._outcomes[call] = outcome
        self._report(self._model.name, len(self._outcomes), self._call_count)
