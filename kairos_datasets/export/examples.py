"""Chat examples for fine-tuning, from one video's questions and annotations."""

import bisect
import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.evaluate.prompts import frames_text, question_text, uniform_times
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.corpus.views.timed_text import TimedText
from kairos_datasets.export.results import SftTask

_MOST_EXAMPLES_A_TASK = 4
_CLIP_PROMPT = "These frames are one second apart. Describe each new scene in full and then what changes, with times."


class Example(NamedTuple):
    task: SftTask
    seconds: list[int]
    """The frames to show."""
    prompt: str
    reply: str


class _Moment(NamedTuple):
    """A span of the video, and the question that it answers."""

    question: str
    start: float
    end: float


class VideoExamples:
    def __init__(
        self, timed_text: TimedText, questions: Sequence[QuestionRow], duration_s: float, frame_count: int
    ) -> None:
        self._timed_text = timed_text
        self._questions = questions
        self._duration_s = duration_s
        self._frame_count = frame_count
        # All examples but those of clips show these frames, which are spread over the whole video.
        self._overview_seconds = [math.floor(time) for time in uniform_times(duration_s, frame_count)]
        self._overview_text = frames_text(duration_s, self._overview_seconds)

    def of_tasks(self, tasks: Collection[str]) -> list[Example]:
        """An example for each question, and a few of each other task, which are the same each time."""
        examples = []
        if "qa" in tasks:
            examples += [self._answering(question) for question in self._questions]
        if "caption" in tasks:
            examples += self._a_few([*self._video_captioning(), *self._clip_captioning()])
        if "grounding" in tasks:
            examples += self._a_few(self._grounding())
        return examples

    def _a_few(self, examples: Iterable[Example]) -> list[Example]:
        offered = list(examples)
        seeded = random.Random(self._timed_text.video.video_id)
        return seeded.sample(offered, min(len(offered), _MOST_EXAMPLES_A_TASK))

    def _on_overview(self, task: SftTask, prompt: str, reply: str) -> Example:
        return Example(task, self._overview_seconds, self._overview_text + prompt, reply)

    def _answering(self, question: QuestionRow) -> Example:
        answer = question.answer_text or ""
        if question.is_scorable:
            answer = f"{LETTERS[question.answer_index or 0]}. {answer}"
        reply = f"Answer: {answer}"
        if question.reasoning:
            reply = f"{question.reasoning}\n\n{reply}"
        return self._on_overview("qa", question_text(question, is_open=not question.is_scorable), reply)

    def _video_captioning(self) -> Iterator[Example]:
        """Speech and sound are left out, as a model that only sees would learn to invent them."""
        captions = self._timed_text.of("caption")
        if captions:
            reply = "\n".join(f"[{line.start:.0f}-{line.end:.0f} s] {line.text}" for line in captions)
            yield self._on_overview("caption", "Describe the events of the video, each with its times.", reply)

    def _clip_captioning(self) -> Iterator[Example]:
        """A clip opens on a reference, shows every second that it describes, and overlaps no other."""
        lines = self._timed_text.of("scene", "change")
        line_starts = [line.start for line in lines]
        clip_end = 0.0
        for index, opening in enumerate(lines):
            if opening.kind != "scene" or not clip_end <= opening.start < self._duration_s:
                continue
            clip_start = int(opening.start)
            clip_end = min(opening.start + self._frame_count, math.ceil(self._duration_s))
            clip_lines = lines[index : bisect.bisect_left(line_starts, clip_end)]
            reply = "\n".join(f"[{line.start - clip_start:.0f} s] {line.text}" for line in clip_lines)
            yield Example("caption", list(range(clip_start, int(clip_end))), _CLIP_PROMPT, reply)

    def _grounding(self) -> Iterator[Example]:
        moments = list(self._moments())
        times_asked = Counter(moment.question for moment in moments)
        for moment in moments:
            # It can be learnt only if it has one answer, and a frame shows it.
            is_shown = any(moment.start <= second < moment.end for second in self._overview_seconds)
            if times_asked[moment.question] == 1 and is_shown:
                reply = f"From {moment.start:.1f} s to {moment.end:.1f} s."
                yield self._on_overview("grounding", moment.question, reply)

    def _moments(self) -> Iterator[_Moment]:
        for caption in self._timed_text.of("caption"):
            yield _Moment(f"When does this happen? {caption.text}", caption.start, caption.end)
        for opening, (start, end) in self._timed_text.openings():
            yield _Moment(f"When does this shot start and end? {opening.text}", start, end)
        for question in self._questions:
            if question.evidence and len(question.evidence) == 1:
                span = question.evidence[0]
                text = f"When does the video show the answer to this? {question.question}"
                yield _Moment(text, span["start"], span["end"])
