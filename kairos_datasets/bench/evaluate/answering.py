"""Putting questions to a model with their videos. Pictures are made once a video, while earlier calls are in flight."""

import functools
import io
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kairos_datasets import progress
from kairos_datasets.bench.answers import lettered
from kairos_datasets.bench.questions import Key, QuestionRow, by_video
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.errors import NO_PICTURES, InvalidInput, ModelError, VideoUnavailable, reason_of
from kairos_datasets.media.excerpt import write_excerpt
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.reading import FileFrameReader
from kairos_datasets.media.frames.sampling import Request, Size
from kairos_datasets.media.local.fingerprint import fingerprint, first_released_fingerprint
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Image, Model, Prompt, Reply, Video
from kairos_datasets.models.messages import Part
from kairos_datasets.schema.records import VideoRecord

# Gives for each of a video's questions the ascending times of at most so many frames.
Select = Callable[[VideoRecord, Sequence[QuestionRow], int], Sequence[Sequence[float] | ModelError]]
_QUEUED_A_SLOT = 4
_NATIVE_LONG_SIDE = 768


class Prediction(NamedTuple):
    text: str | None
    status: str = "answered"
    """Or why there is no text: unavailable, failed or missing."""
    reason: str | None = None


def frames_text(duration: float, times: Sequence[float]) -> str:
    listed = ", ".join(f"{round(time, 1):g}" for time in times)
    return f"These frames are from a video of {duration:.0f} s, at {listed} s.\n\n" if times else ""


def question_text(question: QuestionRow, *, is_open: bool) -> str:
    if is_open:
        return f"Question: {question.question}\n\nAnswer in one or two sentences."
    form = 'Reply with the letter of the best option, as "Answer: X".'
    return f"Question: {question.question}\n{lettered(question.options)}\n\n{form}"


def uniform_times(duration: float, budget: int) -> list[float]:
    """The paper's rule, which never takes more than a frame a second."""
    return list(Request(count=max(1, min(budget, math.floor(duration)))).times_within(duration, "").tolist())


@dataclass(frozen=True)
class Answering:
    resolver: VideoResolver
    model: Model
    frames: int | None
    """None sends the video itself, and 0 needs no video."""
    size: Size
    select: Select | None
    subtitles: bool
    is_open: bool
    max_tokens: int
    fetch: bool

    def run(self, questions: Sequence[QuestionRow]) -> dict[Key, Prediction]:
        model, reader, groups = self.model, self.resolver.reader, by_video(questions)
        shard_slices = locate(reader, reader.manifest(), groups)
        videos = [video for shard_slice in shard_slices for video in shard_slice.records()]
        if self.subtitles and not any(entry.layer == "speech" for video in videos for entry in video.layers):
            raise InvalidInput("None of these videos has speech to give as subtitles. See `kairos import subtitles`.")
        found = {question.key: Prediction(None, "unavailable", "It was taken down") for question in questions}
        room, fatal = threading.Semaphore(_QUEUED_A_SLOT * model.concurrency), list[BaseException]()
        report, settled = progress.listener.get(), list[Key]()

        def settle(key: Key, prediction: Prediction) -> None:
            found[key] = prediction
            settled.append(key)
            report(model.name, len(settled), len(questions))

        def on_reply(key: Key, call: Future[Reply]) -> None:
            room.release()
            if call.cancelled():
                return
            if (error := call.exception()) is None:
                settle(key, Prediction(call.result().text))
            elif isinstance(error, VideoUnavailable):
                settle(key, Prediction(None, "unavailable", reason_of(error)))
            elif isinstance(error, ModelError) and not error.is_fatal:
                settle(key, Prediction(None, "failed", str(error)))
            else:
                fatal.append(error)

        pool = ThreadPoolExecutor(model.concurrency)
        try:
            for video in videos:
                for question, ready in self._prepare(video, groups[video.video_id]):
                    if isinstance(ready, Prediction):
                        settle(question.key, ready)
                        continue
                    room.acquire()
                    if fatal:
                        raise fatal[0]
                    pool.submit(model.ask, ready).add_done_callback(functools.partial(on_reply, question.key))
            pool.shutdown()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if fatal:
            raise fatal[0]
        return found

    def _prepare(
        self, video: VideoRecord, questions: Sequence[QuestionRow]
    ) -> Iterator[tuple[QuestionRow, Prompt | Prediction]]:
        """For each question its prompt, or the outcome if that is known without a call."""
        left = {question.key: question for question in questions}
        try:
            for question, ready in self._prompts(video, questions):
                yield left.pop(question.key), ready
        except NO_PICTURES as error:
            yield from ((question, Prediction(None, "unavailable", reason_of(error))) for question in left.values())

    def _prompts(
        self, video: VideoRecord, questions: Sequence[QuestionRow]
    ) -> Iterator[tuple[QuestionRow, Prompt | Prediction]]:
        said = self._speech(video)
        subject = VideoSubject(self.resolver, video, shows_pictures=self.frames != 0)
        if self.frames == 0:
            for question in questions:
                yield (
                    question,
                    Prompt(said + question_text(question, is_open=self.is_open), self.max_tokens, subject=subject),
                )
            return
        served = self.resolver.serve(video, fetch=self.fetch, audio=self.frames is None)
        with FileFrameReader(served.path, Request(size=self.size), served.offset_s, video.duration) as reader:
            times: Sequence[Sequence[float] | ModelError] = [[]] * len(questions)
            if self.frames and self.select:
                times = self.select(video, questions, len(uniform_times(reader.duration, self.frames)))
            elif self.frames:
                times = [uniform_times(reader.duration, self.frames)] * len(questions)
            shown = served.offset_s, reader.duration, self.size
            file = fingerprint(served.path), *shown
            file_as_first_released = first_released_fingerprint(served.path), *shown
            waiting = []
            for question, its_times in zip(questions, times, strict=True):
                if isinstance(its_times, ModelError):
                    yield question, Prediction(None, "failed", str(its_times))
                    continue
                text = frames_text(reader.duration, its_times) + said + question_text(question, is_open=self.is_open)
                prompt = Prompt(text, self.max_tokens, key=repr((file, its_times, text)), subject=subject)
                self.model.adopt(prompt, replace(prompt, key=repr((file_as_first_released, its_times, text))))
                if reply := self.model.recall(prompt):
                    yield question, Prediction(reply.text)
                else:
                    waiting.append((question, prompt, its_times))
            if not waiting:
                return
            union = sorted({time for *_, its_times in waiting for time in its_times})
            jpegs = (Image(jpeg) for _, jpeg in compressed(reader, np.array(union)))
            pictures, whole = dict(zip(union, jpegs, strict=True)), list[Part]()
        if self.frames is None:
            write_excerpt(served, video.duration, buffer := io.BytesIO(), fps=1, long_side=_NATIVE_LONG_SIDE)
            whole.append(Video(buffer.getvalue()))
        for question, prompt, its_times in waiting:
            # The pictures go first, so that a server can reuse its work on them for the video's other questions.
            yield question, replace(prompt, parts=[*whole, *(pictures[time] for time in its_times), *prompt.parts])

    def _speech(self, video: VideoRecord) -> str:
        reader = self.resolver.reader
        shard_slices = locate(reader, reader.manifest(), [video.video_id]) if self.subtitles else []
        rows = [
            row
            for shard_slice in shard_slices
            for row in shard_slice.read("audio").to_pylist()
            if row["kind"] == "speech"
        ]
        lines = "".join(f"[{row['start']:.0f} s] {' '.join(row['text'].split())}\n" for row in rows)
        return f"Subtitles:\n{lines}\n" if lines else ""
