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
from kairos_datasets.bench.questions import Item, Key, by_video
from kairos_datasets.corpus.chunk import locate
from kairos_datasets.errors import NO_PICTURES, InvalidInput, ModelError, VideoUnavailable, reason_of
from kairos_datasets.media.excerpt import write_excerpt
from kairos_datasets.media.fingerprint import fingerprint, first_released_fingerprint
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.reading import FileReader
from kairos_datasets.media.frames.sampling import Request, Size
from kairos_datasets.media.library import Library
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Image, Model, Prompt, Reply, Video
from kairos_datasets.models.messages import Part
from kairos_datasets.schema.records import VideoRecord

# Gives for each of a video's questions the ascending times of at most so many frames.
Select = Callable[[VideoRecord, Sequence[Item], int], Sequence[Sequence[float] | ModelError]]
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


def question_text(item: Item, *, is_open: bool) -> str:
    if is_open:
        return f"Question: {item.question}\n\nAnswer in one or two sentences."
    form = 'Reply with the letter of the best option, as "Answer: X".'
    return f"Question: {item.question}\n{lettered(item.options)}\n\n{form}"


def uniform_times(duration: float, budget: int) -> list[float]:
    """The paper's rule, which never takes more than a frame a second."""
    return list(Request(count=max(1, min(budget, math.floor(duration)))).times_within(duration, "").tolist())


@dataclass(frozen=True)
class Answering:
    library: Library
    model: Model
    frames: int | None
    """None sends the video itself, and 0 needs no video."""
    size: Size
    select: Select | None
    subtitles: bool
    is_open: bool
    max_tokens: int
    fetch: bool

    def run(self, items: Sequence[Item]) -> dict[Key, Prediction]:
        model, folder, groups = self.model, self.library.folder, by_video(items)
        chunks = locate(folder, folder.manifest(), groups)
        videos = [video for chunk in chunks for video in chunk.records()]
        if self.subtitles and not any(entry.layer == "speech" for video in videos for entry in video.layers):
            raise InvalidInput("None of these videos has speech to give as subtitles. See `kairos import subtitles`.")
        found = {item.key: Prediction(None, "unavailable", "It was taken down") for item in items}
        room, fatal = threading.Semaphore(_QUEUED_A_SLOT * model.concurrency), list[BaseException]()
        report, settled = progress.listener.get(), list[Key]()

        def settle(key: Key, prediction: Prediction) -> None:
            found[key] = prediction
            settled.append(key)
            report(model.name, len(settled), len(items))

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
                for item, ready in self._prepare(video, groups[video.video_id]):
                    if isinstance(ready, Prediction):
                        settle(item.key, ready)
                        continue
                    room.acquire()
                    if fatal:
                        raise fatal[0]
                    pool.submit(model.ask, ready).add_done_callback(functools.partial(on_reply, item.key))
            pool.shutdown()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if fatal:
            raise fatal[0]
        return found

    def _prepare(self, video: VideoRecord, items: Sequence[Item]) -> Iterator[tuple[Item, Prompt | Prediction]]:
        """For each question its prompt, or the outcome if that is known without a call."""
        left = {item.key: item for item in items}
        try:
            for item, ready in self._prompts(video, items):
                yield left.pop(item.key), ready
        except NO_PICTURES as error:
            yield from ((item, Prediction(None, "unavailable", reason_of(error))) for item in left.values())

    def _prompts(self, video: VideoRecord, items: Sequence[Item]) -> Iterator[tuple[Item, Prompt | Prediction]]:
        said = self._speech(video)
        subject = VideoSubject(self.library, video, shows_pictures=self.frames != 0)
        if self.frames == 0:
            for item in items:
                yield item, Prompt(said + question_text(item, is_open=self.is_open), self.max_tokens, subject=subject)
            return
        served = self.library.serve(video, fetch=self.fetch, audio=self.frames is None)
        with FileReader(served.path, Request(size=self.size), served.offset_s, video.duration) as reader:
            times: Sequence[Sequence[float] | ModelError] = [[]] * len(items)
            if self.frames and self.select:
                times = self.select(video, items, len(uniform_times(reader.duration, self.frames)))
            elif self.frames:
                times = [uniform_times(reader.duration, self.frames)] * len(items)
            shown = served.offset_s, reader.duration, self.size
            file = fingerprint(served.path), *shown
            file_as_first_released = first_released_fingerprint(served.path), *shown
            waiting = []
            for item, its_times in zip(items, times, strict=True):
                if isinstance(its_times, ModelError):
                    yield item, Prediction(None, "failed", str(its_times))
                    continue
                text = frames_text(reader.duration, its_times) + said + question_text(item, is_open=self.is_open)
                prompt = Prompt(text, self.max_tokens, key=repr((file, its_times, text)), subject=subject)
                self.model.adopt(prompt, replace(prompt, key=repr((file_as_first_released, its_times, text))))
                if reply := self.model.recall(prompt):
                    yield item, Prediction(reply.text)
                else:
                    waiting.append((item, prompt, its_times))
            if not waiting:
                return
            union = sorted({time for *_, its_times in waiting for time in its_times})
            jpegs = (Image(jpeg) for _, jpeg in compressed(reader, np.array(union)))
            pictures, whole = dict(zip(union, jpegs, strict=True)), list[Part]()
        if self.frames is None:
            write_excerpt(served, video.duration, buffer := io.BytesIO(), fps=1, long_side=_NATIVE_LONG_SIDE)
            whole.append(Video(buffer.getvalue()))
        for item, prompt, its_times in waiting:
            # The pictures go first, so that a server can reuse its work on them for the video's other questions.
            yield item, replace(prompt, parts=[*whole, *(pictures[time] for time in its_times), *prompt.parts])

    def _speech(self, video: VideoRecord) -> str:
        folder = self.library.folder
        chunks = locate(folder, folder.manifest(), [video.video_id]) if self.subtitles else []
        rows = [row for chunk in chunks for row in chunk.read("audio").to_pylist() if row["kind"] == "speech"]
        lines = "".join(f"[{row['start']:.0f} s] {' '.join(row['text'].split())}\n" for row in rows)
        return f"Subtitles:\n{lines}\n" if lines else ""
