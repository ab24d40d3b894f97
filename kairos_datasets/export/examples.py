"""Chat examples for fine-tuning, from one video's questions and annotations."""

import bisect
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.evaluate.answering import frames_text, question_text, uniform_times
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.corpus.views.timed_text import TimedText

TASKS = ("qa", "caption", "grounding")
_EXAMPLES_A_TASK = 4


class Example(NamedTuple):
    task: str
    seconds: list[int]
    """The frames to show."""
    prompt: str
    reply: str


def examples(
    timed_text: TimedText, questions: Sequence[QuestionRow], duration: float, frames: int, tasks: Sequence[str]
) -> Iterator[Example]:
    """An example for each question, and a few seeded ones of each other task."""
    whole = [math.floor(time) for time in uniform_times(duration, frames)]
    opening = frames_text(duration, whole)
    for question in questions if "qa" in tasks else ():
        answer = f"{LETTERS[question.answer_index or 0]}. " * question.is_scorable + (question.answer_text or "")
        reply = "\n\n".join(filter(None, [question.reasoning, f"Answer: {answer}"]))
        yield Example("qa", whole, opening + question_text(question, is_open=not question.is_scorable), reply)
    for task, found in (
        ("caption", _captions(timed_text, duration, frames, whole, opening)),
        ("grounding", _groundings(timed_text, questions, whole, opening)),
    ):
        offered = list(found) if task in tasks else []
        yield from random.Random(timed_text.video.video_id).sample(offered, min(len(offered), _EXAMPLES_A_TASK))


def _captions(timed_text: TimedText, duration: float, frames: int, whole: list[int], opening: str) -> Iterator[Example]:
    """Speech and sound are left out, as a model that only sees would learn to invent them."""
    if captions := timed_text.of("caption"):
        reply = "\n".join(f"[{line.start:.0f}-{line.end:.0f} s] {line.text}" for line in captions)
        yield Example("caption", whole, f"{opening}Describe the events of the video, each with its times.", reply)
    lines, end = timed_text.of("scene", "change"), 0.0
    starts = [line.start for line in lines]
    for first, opener in enumerate(lines):
        # A clip opens on a reference, and shows every second that it describes.
        if opener.kind == "scene" and end <= opener.start < duration:
            start, end = int(opener.start), min(opener.start + frames, math.ceil(duration))
            told = lines[first : bisect.bisect_left(starts, end)]
            reply = "\n".join(f"[{line.start - start:.0f} s] {line.text}" for line in told)
            prompt = (
                "These frames are one second apart. Describe each new scene in full and then what changes, with times."
            )
            yield Example("caption", list(range(start, int(end))), prompt, reply)


def _groundings(
    timed_text: TimedText, questions: Sequence[QuestionRow], whole: list[int], opening: str
) -> Iterator[Example]:
    spans = [(f"this happen? {line.text}", line.start, line.end) for line in timed_text.of("caption")]
    spans += [(f"this shot start and end? {line.text}", *span) for line, span in timed_text.openings()]
    spans += [
        (
            f"the video show the answer to this? {question.question}",
            question.evidence[0]["start"],
            question.evidence[0]["end"],
        )
        for question in questions
        if question.evidence and len(question.evidence) == 1
    ]
    uses = Counter(text for text, *_ in spans)
    for text, start, end in spans:
        # It can be learnt only if it has one answer, and a frame shows it.
        if uses[text] == 1 and any(start <= second < end for second in whole):
            yield Example("grounding", whole, f"{opening}When does {text}", f"From {start:.1f} s to {end:.1f} s.")
