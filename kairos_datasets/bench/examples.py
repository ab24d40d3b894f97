"""Chat examples for fine-tuning, from one video's questions and annotations."""

import bisect
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kairos_datasets.bench.answering import frames_text, question_text, uniform_times
from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.questions import Item
from kairos_datasets.corpus.notes import Notes

TASKS = ("qa", "caption", "grounding")
_EXAMPLES_A_TASK = 4


class Example(NamedTuple):
    task: str
    seconds: list[int]
    """The frames to show."""
    prompt: str
    reply: str


def examples(
    notes: Notes, items: Sequence[Item], duration: float, frames: int, tasks: Sequence[str]
) -> Iterator[Example]:
    """An example for each question, and a few seeded ones of each other task."""
    whole = [math.floor(time) for time in uniform_times(duration, frames)]
    opening = frames_text(duration, whole)
    for item in items if "qa" in tasks else ():
        answer = f"{LETTERS[item.answer_index or 0]}. " * item.is_scorable + (item.answer_text or "")
        reply = "\n\n".join(filter(None, [item.reasoning, f"Answer: {answer}"]))
        yield Example("qa", whole, opening + question_text(item, is_open=not item.is_scorable), reply)
    for task, found in (
        ("caption", _captions(notes, duration, frames, whole, opening)),
        ("grounding", _groundings(notes, items, whole, opening)),
    ):
        offered = list(found) if task in tasks else []
        yield from random.Random(notes.video.video_id).sample(offered, min(len(offered), _EXAMPLES_A_TASK))


def _captions(notes: Notes, duration: float, frames: int, whole: list[int], opening: str) -> Iterator[Example]:
    """Speech and sound are left out, as a model that only sees would learn to invent them."""
    if captions := notes.of("caption"):
        reply = "\n".join(f"[{line.start:.0f}-{line.end:.0f} s] {line.text}" for line in captions)
        yield Example("caption", whole, f"{opening}Describe the events of the video, each with its times.", reply)
    lines, end = notes.of("scene", "change"), 0.0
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


def _groundings(notes: Notes, items: Sequence[Item], whole: list[int], opening: str) -> Iterator[Example]:
    spans = [(f"this happen? {line.text}", line.start, line.end) for line in notes.of("caption")]
    spans += [(f"this shot start and end? {line.text}", *span) for line, span in notes.openings()]
    spans += [
        (f"the video show the answer to this? {item.question}", item.evidence[0]["start"], item.evidence[0]["end"])
        for item in items
        if item.evidence and len(item.evidence) == 1
    ]
    uses = Counter(text for text, *_ in spans)
    for text, start, end in spans:
        # It can be learnt only if it has one answer, and a frame shows it.
        if uses[text] == 1 and any(start <= second < end for second in whole):
            yield Example("grounding", whole, f"{opening}When does {text}", f"From {start:.1f} s to {end:.1f} s.")
