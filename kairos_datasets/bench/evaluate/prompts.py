"""What a model is shown for a question: which frames, which subtitles, and the words around them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.evaluate.grounding import Interval, merged
from kairos_datasets.bench.evaluate.protocols import OPEN_ENDED, PLACEHOLDER, PROTOCOLS, Protocol
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.media.frames.sampling import FrameRequest

# LongVideoBench widens shorter cues to this, before it looks for a frame within them.
_SHORTEST_INTERLEAVED_CUE_S = 1


class Cue(NamedTuple):
    """One subtitle."""

    start: float
    end: float
    text: str


class Layout(NamedTuple):
    """A prompt before its pictures are made."""

    times: Sequence[float]
    """Those of its frames, in seconds."""
    text: str
    """What follows the frames."""
    between: Sequence[Cue] = ()
    """Subtitles that go between the frames."""

    def in_order(self) -> list[float | str]:
        """Its parts, with each frame as its time. A cue follows the frames up to its middle."""
        timed: list[tuple[float, float | str]] = [(time, time) for time in self.times]
        timed += [((cue.start + cue.end) / 2, cue.text) for cue in self.between]
        timed.sort(key=lambda pair: pair[0])
        return [*(part for _, part in timed), self.text]


def uniform_times(duration_s: float, budget: int) -> list[float]:
    """The centres of equal spans. As in the Kairos paper, there is never more than a frame a second."""
    count = max(1, min(budget, math.floor(duration_s)))
    return list(FrameRequest(count=count).times_within(duration_s, "").tolist())


def clue_times(evidence: Sequence[Interval], duration_s: float, budget: int) -> list[float]:
    """Uniform times in the evidence, as if its spans were joined end to end."""
    spans = merged(evidence)
    total_s = sum(end - start for start, end in spans)
    last_s = math.nextafter(duration_s, 0)
    if not total_s:
        return [min(start, last_s) for start, _ in spans[:budget]]
    times = []
    for offset_s in uniform_times(total_s, budget):
        for start, end in spans:
            if offset_s < end - start:
                times.append(min(start + offset_s, last_s))
                break
            offset_s -= end - start
    return times


def frames_text(duration_s: float, times: Sequence[float]) -> str:
    if not times:
        return ""
    listed = ", ".join(f"{round(time, 1):g}" for time in times)
    return f"These frames are from a video of {duration_s:.0f} s, at {listed} s.\n\n"


def question_text(question: QuestionRow, *, is_open: bool) -> str:
    """The Kairos protocol's prompt, without frames or subtitles."""
    protocol = OPEN_ENDED if is_open else PROTOCOLS["kairos"]
    return lay_out(protocol, protocol.answer_template or "", question, times=[], duration_s=0, cues=[]).text


def lay_out(
    protocol: Protocol,
    template: str,
    question: QuestionRow,
    *,
    times: Sequence[float],
    duration_s: float,
    cues: Sequence[Cue],
) -> Layout:
    """Fill in a template. Without frames to choose them by, all the cues are given."""
    between = []
    if protocol.subtitle_rule == "interleaved" and times:
        between = [cue for cue in cues if _is_near_a_frame(cue, times)]
        cues = []
    subtitles = _subtitle_text(protocol, cues, times)
    options = [
        protocol.option_form.format(letter=letter, text=option)
        for letter, option in zip(LETTERS, question.options, strict=False)
    ]
    values = {
        "question": question.question,
        "options": "\n".join(options),
        "subtitles": f"Subtitles:\n{subtitles}\n\n" if subtitles else "",
        "subtitle_text": subtitles,
        "frames": frames_text(duration_s, times),
    }
    # One pass, so that braces in a question or a subtitle stay text.
    text = PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], template)
    return Layout(times, text, between)


def _subtitle_text(protocol: Protocol, cues: Sequence[Cue], times: Sequence[float]) -> str:
    if protocol.subtitle_rule == "timed":
        return "\n".join(f"[{cue.start:.0f} s] {cue.text}" for cue in cues)
    if protocol.subtitle_rule == "joined":
        return " ".join(cue.text for cue in cues)
    if times:
        cues = [cue for cue in cues if any(cue.start <= time < cue.end for time in times)]
    return "\n".join(cue.text for cue in cues)


def _is_near_a_frame(cue: Cue, times: Sequence[float]) -> bool:
    middle_s = (cue.start + cue.end) / 2
    reach_s = max(cue.end - cue.start, _SHORTEST_INTERLEAVED_CUE_S) / 2
    return any(abs(time - middle_s) < reach_s for time in times)
