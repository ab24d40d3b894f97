"""The ten samplers. Each picks, from a video's annotations alone, lines that a question could rest on."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kairos_datasets.corpus.views.timed_text import Line, TimedText
from kairos_datasets.schema.records import TIER_LIMITS_S

type Interval = tuple[float, float]

_CHANGES_A_PICK = 3
_MOST_APPEARANCES = 5
_MOST_COUNTS = 2
_FEWEST_SHOTS = 3
_MOST_SHOTS = 12
_FEWEST_STORY_LINES = 3
_LONG_RANGE_LENGTHS_S = (400, 700, 1100)
_LONG_RANGE_STEP_S = 150
_MOST_LONG_RANGE_LINES = 16
_MOST_FULL_VIDEO_LINES = 32
_SHOWS_TEXT = re.compile(
    r"[\"\u201c\u300c]\w[^\"\u201d\u300d]*[\"\u201d\u300d]|\b(reads|reading '|written|labell?ed|inscribed)\b|写着|字样",
    re.I,
)
# What each capability asks about. The paper's names are legible only for A5, C2 and D1, so the others are provisional.
CAPABILITIES = {
    "A1": "the setting of this moment",
    "A2": "the look of one person or thing at this moment",
    "A3": "where things are in relation to each other at this moment",
    "A4": "text or numbers shown on the screen",
    "A5": "what is said or heard",
    "B1": "how the state or place of something changes",
    "B2": "what someone or something does",
    "B3": "the order in which things happen",
    "B4": "what brings a change about, or follows from it",
    "C1": "how one person or thing is different when it comes back",
    "C2": "how the video moves from the one shot to the other",
    "C3": "the order of events in different shots",
    "C4": "how an earlier event leads to a later one",
    "C5": "what would not have happened without an earlier event",
    "D1": "what the video as a whole shows",
    "D2": "where in the video one event falls, by what comes before and after it",
    "D3": "how many separate times one person or thing comes into the video; the part to ask about has a line for each",
}


class Pick(NamedTuple):
    lines: Sequence[Line]
    spans: Sequence[Interval]
    subject: str = ""
    capability: str | None = None
    """If it suits only one of the sampler's."""


def thinned[T](values: Sequence[T], count: int) -> list[T]:
    """At most ``count`` values, evenly spread, with the first and the last."""
    if len(values) <= count:
        return list(values)
    return [values[step * (len(values) - 1) // (count - 1)] for step in range(count)]


def _extent(lines: Sequence[Line]) -> list[Interval]:
    """The one span that covers the lines."""
    return [(lines[0].start, max(line.end for line in lines))]


def _chains(timed_text: TimedText) -> list[list[Line]]:
    """Each shot's references and changes. Where there are no shots, each reference opens a chain."""
    chains: list[list[Line]] = []
    for line in timed_text.of("scene", "change"):
        if not chains:
            chains.append([line])
            continue
        chain = chains[-1]
        is_same_shot = line.shot_id is not None and line.shot_id == chain[0].shot_id
        if line.kind == "scene" and not is_same_shot:
            chains.append([line])
        else:
            chain.append(line)
    return chains


def _perception(timed_text: TimedText) -> Iterator[Pick]:
    for scene in timed_text.of("scene"):
        yield Pick([scene], _extent([scene]))


def _ocr(timed_text: TimedText) -> Iterator[Pick]:
    seconds_with_text: set[int] = set()
    for entity in timed_text.entities:
        if entity["type"] == "text":
            seconds_with_text.update(appearance["second"] for appearance in entity["appearances"])
    for scene in timed_text.of("scene"):
        if scene.start in seconds_with_text or _SHOWS_TEXT.search(scene.text):
            yield Pick([scene], _extent([scene]))


def _audio(timed_text: TimedText) -> Iterator[Pick]:
    scene = None
    for line in timed_text.of("scene", "speech", "sound"):
        if line.kind == "scene":
            scene = line
        elif scene and line.end > line.start and line.text != "Silence.":
            # As in the paper, a sound belongs to the one moment at which it begins.
            yield Pick([scene, line], [(line.start, min(line.end, line.start + TIER_LIMITS_S["T1"]))])


def _change(timed_text: TimedText) -> Iterator[Pick]:
    for chain in _chains(timed_text):
        scene = chain[0]
        for kind, lines in itertools.groupby(chain, lambda line: line.kind):
            if kind == "scene":
                *_, scene = lines
                continue
            for batch in itertools.batched(lines, _CHANGES_A_PICK, strict=False):
                changes = [line for line in batch if line.end - batch[0].start < TIER_LIMITS_S["T2"]]
                # A change is seen between its second and the one before.
                start = max(scene.start, changes[0].start - 1)
                yield Pick([scene, *changes], [(start, changes[-1].end)])


def _sequence(timed_text: TimedText) -> Iterator[Pick]:
    for chain in _chains(timed_text):
        if sum(line.kind == "change" for line in chain) >= 2:
            yield Pick(chain, _extent(chain))


def _sightings(timed_text: TimedText) -> Iterator[tuple[str, dict[int, Line]]]:
    """Each entity's label, and by the number of each shot in which it is seen, the first line that has it."""
    line_at = {line.start: line for line in timed_text.of("scene", "change")}
    shot_numbers = {shot["shot_id"]: number for number, shot in enumerate(timed_text.shots)}
    for entity in timed_text.entities:
        first_lines: dict[int, Line] = {}
        for second in sorted(appearance["second"] for appearance in entity["appearances"]):
            line = line_at.get(second)
            if line and line.shot_id in shot_numbers:
                first_lines.setdefault(shot_numbers[line.shot_id], line)
        yield entity["label"], first_lines


def _tracking(timed_text: TimedText) -> Iterator[Pick]:
    for label, first_lines in _sightings(timed_text):
        # To come back, it must have been away for a shot.
        if first_lines and max(first_lines) - min(first_lines) >= len(first_lines):
            lines = thinned([first_lines[number] for number in sorted(first_lines)], _MOST_APPEARANCES)
            yield Pick(lines, [(line.start, line.end) for line in lines], label)


class _Shot(NamedTuple):
    opening: Line
    start: float
    end: float


def _described_shots(timed_text: TimedText) -> list[_Shot]:
    return [_Shot(opening, start, end) for opening, (start, end) in timed_text.openings()]


def _transition(timed_text: TimedText) -> Iterator[Pick]:
    transitions = {line.shot_id: line for line in timed_text.of("transition")}
    for before, after in itertools.pairwise(_described_shots(timed_text)):
        transition = transitions.get(after.opening.shot_id)
        if transition and after.start - before.end < 1:
            yield Pick([before.opening, transition, after.opening], [(before.start, after.end)])


def _cross_shot(timed_text: TimedText) -> Iterator[Pick]:
    """Runs of neighbouring shots, each long enough to pass a minute where a dozen shots do."""
    run: list[_Shot] = []
    shots = _described_shots(timed_text)
    for shot in shots:
        run.append(shot)
        passes_a_minute = shot.end - run[0].start > TIER_LIMITS_S["T2"]
        is_complete = passes_a_minute or len(run) == _MOST_SHOTS or shot is shots[-1]
        if is_complete and len(run) >= _FEWEST_SHOTS:
            yield Pick([each.opening for each in run], [(run[0].start, shot.end)])
            run = []


def _story(timed_text: TimedText) -> list[Line]:
    return timed_text.of("scene") or timed_text.of("caption")


def _long_range(timed_text: TimedText) -> Iterator[Pick]:
    story = _story(timed_text)
    for length_s in _LONG_RANGE_LENGTHS_S:
        for start in range(0, int(timed_text.duration - length_s * 0.8), _LONG_RANGE_STEP_S):
            lines = [line for line in story if start <= line.start < start + length_s]
            if len(lines) >= _FEWEST_STORY_LINES and lines[-1].end - lines[0].start > TIER_LIMITS_S["T3"]:
                yield Pick(thinned(lines, _MOST_LONG_RANGE_LINES), _extent(lines))


def _full_video(timed_text: TimedText) -> Iterator[Pick]:
    story = _story(timed_text)
    if len(story) >= _FEWEST_STORY_LINES:
        yield Pick(thinned(story, _MOST_FULL_VIDEO_LINES), [(0, timed_text.duration)])
    yield from itertools.islice(_counts(timed_text), _MOST_COUNTS)


def _counts(timed_text: TimedText) -> Iterator[Pick]:
    """The thinned story may leave out a return, so counting has lines of its own."""
    for label, first_lines in _sightings(timed_text):
        returns = [line for number, line in first_lines.items() if number - 1 not in first_lines]
        if 2 <= len(returns) <= _MOST_APPEARANCES:
            yield Pick(returns, [(0, timed_text.duration)], label, "D3")


class Sampler(NamedTuple):
    picks: Callable[[TimedText], Iterator[Pick]]
    capabilities: tuple[str, ...]
    needs_material: bool = True
    """False if wrong answers may be made by changing the evidence itself."""


_WITHIN_A_SHOT = ("B1", "B2", "B3", "B4")
_ACROSS_SHOTS = ("C3", "C4", "C5")
SAMPLERS = {
    "ref_perception": Sampler(_perception, ("A1", "A2", "A3")),
    "ref_ocr": Sampler(_ocr, ("A4",)),
    "ref_audio": Sampler(_audio, ("A5",)),
    "diff_change": Sampler(_change, _WITHIN_A_SHOT),
    "diff_sequence": Sampler(_sequence, _WITHIN_A_SHOT),
    "entity_tracking": Sampler(_tracking, ("C1",)),
    "transition": Sampler(_transition, ("C2",)),
    "cross_shot": Sampler(_cross_shot, _ACROSS_SHOTS, needs_material=False),
    "long_range": Sampler(_long_range, _ACROSS_SHOTS, needs_material=False),
    "full_video": Sampler(_full_video, ("D1", "D2"), needs_material=False),
}
