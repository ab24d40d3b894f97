"""The ten samplers. Each finds, in a video's annotations alone, evidence that a question could rest on."""

import itertools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kairos_datasets.bench.terms import words
from kairos_datasets.corpus.views.timed_text import Line, TimedText
from kairos_datasets.schema.records import TIER_LIMITS_S

Span = tuple[float, float]
_MOST_CHARACTERS = 12_000
_MATERIAL_LINES = 4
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
    "D2": "the order of the video's main parts",
    "D3": "how the end of the video differs from its start",
}


class _Pick(NamedTuple):
    lines: Sequence[Line]
    spans: Sequence[Span]
    subject: str = ""


class Evidence(NamedTuple):
    sampler: str
    capability: str
    lines: list[Line]
    spans: list[Span]
    subject: str
    neighbours: list[Line]
    """The references just before and after, which help to point at the moment in words."""
    material: list[Line]
    """Lines from other times, for distractors."""
    window: list[str]
    """All that is annotated within the spans."""

    @property
    def tier(self) -> str:
        length_s = round(self.spans[-1][1] - self.spans[0][0], 6)
        return next(tier for tier, limit in TIER_LIMITS_S.items() if length_s <= limit)


def _whole(lines: Sequence[Line]) -> list[Span]:
    return [(lines[0].start, max(line.end for line in lines))]


def _thinned[T](items: Sequence[T], count: int) -> list[T]:
    """Evenly, keeping both ends."""
    return list(items) if len(items) <= count else [items[n * (len(items) - 1) // (count - 1)] for n in range(count)]


def _chains(timed_text: TimedText) -> list[list[Line]]:
    """Each shot's references and changes. Where there are no shots, each reference opens a chain."""
    chains: list[list[Line]] = []
    for line in timed_text.of("scene", "change"):
        if not chains or (line.kind == "scene" and (line.shot_id is None or line.shot_id != chains[-1][0].shot_id)):
            chains.append([])
        chains[-1].append(line)
    return chains


def _perception(timed_text: TimedText) -> Iterator[_Pick]:
    return (_Pick([scene], _whole([scene])) for scene in timed_text.of("scene"))


def _ocr(timed_text: TimedText) -> Iterator[_Pick]:
    seconds = {
        seen["second"] for entity in timed_text.entities if entity["type"] == "text" for seen in entity["appearances"]
    }
    return (
        pick
        for pick in _perception(timed_text)
        if pick.lines[0].start in seconds or _SHOWS_TEXT.search(pick.lines[0].text)
    )


def _audio(timed_text: TimedText) -> Iterator[_Pick]:
    scene = None
    for line in timed_text.of("scene", "speech", "sound"):
        if line.kind == "scene":
            scene = line
        elif scene and line.end > line.start and line.text != "Silence.":
            yield _Pick([scene, line], _whole([line]))


def _change(timed_text: TimedText) -> Iterator[_Pick]:
    for chain in _chains(timed_text):
        scene = chain[0]
        for is_scene, run in itertools.groupby(chain, lambda line: line.kind == "scene"):
            lines = list(run)
            scene = lines[-1] if is_scene else scene
            for first in () if is_scene else range(0, len(lines), 3):
                # A change is seen between its second and the one before.
                few = [line for line in lines[first : first + 3] if line.end - lines[first].start < TIER_LIMITS_S["T2"]]
                yield _Pick([scene, *few], [(max(scene.start, few[0].start - 1), few[-1].end)])


def _sequence(timed_text: TimedText) -> Iterator[_Pick]:
    return (_Pick(chain, _whole(chain)) for chain in _chains(timed_text) if sum(x.kind == "change" for x in chain) >= 2)


def _tracking(timed_text: TimedText) -> Iterator[_Pick]:
    described = {line.start: line for line in timed_text.of("scene", "change")}
    places = {shot["shot_id"]: place for place, shot in enumerate(timed_text.shots)}
    for entity in timed_text.entities:
        seen = [described[a["second"]] for a in entity["appearances"] if a["second"] in described]
        firsts = {places[line.shot_id]: line for line in sorted(seen, key=lambda x: -x.start) if line.shot_id in places}
        # To come back, it must have been away for a shot.
        if firsts and max(firsts) - min(firsts) >= len(firsts):
            lines = _thinned([firsts[place] for place in sorted(firsts)], 5)
            yield _Pick(lines, [(line.start, line.end) for line in lines], entity["label"])


def _transition(timed_text: TimedText) -> Iterator[_Pick]:
    transitions = {line.shot_id: line for line in timed_text.of("transition")}
    for (before, (start, left)), (after, (entered, end)) in itertools.pairwise(timed_text.openings()):
        if after.shot_id in transitions and entered - left < 1:
            yield _Pick([before, transitions[after.shot_id], after], [(start, end)])


def _cross_shot(timed_text: TimedText) -> Iterator[_Pick]:
    openings, first = timed_text.openings(), 0
    while len(rest := openings[first : first + 12]) >= 3:
        # Enough shots to pass a minute, where a dozen do.
        count = next(
            (n for n in range(3, len(rest)) if rest[n - 1][1][1] - rest[0][1][0] > TIER_LIMITS_S["T2"]), len(rest)
        )
        yield _Pick([line for line, _ in rest[:count]], [(rest[0][1][0], rest[count - 1][1][1])])
        first += count


def _story(timed_text: TimedText) -> list[Line]:
    return timed_text.of("scene") or timed_text.of("caption")


def _long_range(timed_text: TimedText) -> Iterator[_Pick]:
    story = _story(timed_text)
    for length_s in (400, 700, 1100):
        for start in range(0, int(timed_text.duration - length_s * 0.8), 150):
            lines = [line for line in story if start <= line.start < start + length_s]
            if len(lines) >= 3 and lines[-1].end - lines[0].start > TIER_LIMITS_S["T3"]:
                yield _Pick(_thinned(lines, 16), _whole(lines))


def _full_video(timed_text: TimedText) -> Iterator[_Pick]:
    if len(story := _story(timed_text)) >= 3:
        yield _Pick(_thinned(story, 32), [(0, timed_text.duration)])


class _Sampler(NamedTuple):
    picks: Callable[[TimedText], Iterator[_Pick]]
    capabilities: tuple[str, ...]
    needs_material: bool = True


_WITHIN, _ACROSS = ("B1", "B2", "B3", "B4"), ("C3", "C4", "C5")
SAMPLERS = {
    "ref_perception": _Sampler(_perception, ("A1", "A2", "A3")),
    "ref_ocr": _Sampler(_ocr, ("A4",)),
    "ref_audio": _Sampler(_audio, ("A5",)),
    "diff_change": _Sampler(_change, _WITHIN),
    "diff_sequence": _Sampler(_sequence, _WITHIN),
    "entity_tracking": _Sampler(_tracking, ("C1",)),
    "transition": _Sampler(_transition, ("C2",)),
    "cross_shot": _Sampler(_cross_shot, _ACROSS, needs_material=False),
    "long_range": _Sampler(_long_range, _ACROSS, needs_material=False),
    "full_video": _Sampler(_full_video, ("D1", "D2", "D3"), needs_material=False),
}


def finds_any(sampler: str, timed_text: TimedText) -> bool:
    """Far quicker than ``draw``, which may still find nothing to make distractors from."""
    return next(SAMPLERS[sampler].picks(timed_text), None) is not None


def draw(sampler: str, timed_text: TimedText, seed: int) -> Iterator[Evidence]:
    """All that a sampler finds in a video, in a seeded order."""
    rng, chosen = random.Random(f"{seed} {timed_text.video.video_id} {sampler}"), SAMPLERS[sampler]
    picks, (starts, ends) = list(chosen.picks(timed_text)), timed_text.times
    for pick in rng.sample(picks, len(picks)):
        lines, spans = list(pick.lines), list(pick.spans)
        while len(lines) > 3 and sum(len(line.text) for line in lines) > _MOST_CHARACTERS:
            lines = _thinned(lines, max(3, len(lines) * 4 // 5))
        within = np.any([(starts < end) & ((ends > start) | (starts >= start)) for start, end in spans], 0)
        inside, outside = (list(itertools.compress(timed_text.lines, flags.tolist())) for flags in (within, ~within))
        material = _material(lines, outside, rng)
        if material or not chosen.needs_material:
            scenes = [line for line in outside if line.kind == "scene" and line not in lines]
            neighbours = [line for line in scenes if line.start < spans[0][0]][-1:]
            neighbours += [line for line in scenes if line.start >= spans[-1][1]][:1]
            window = [line.text for line in dict.fromkeys([*lines, *inside])]
            capability = rng.choice(chosen.capabilities)
            yield Evidence(sampler, capability, lines, spans, pick.subject, neighbours, material, window)


def _material(lines: Sequence[Line], outside: Sequence[Line], rng: random.Random) -> list[Line]:
    """Lines of the evidence's kind, from other shots where there are any, and not too like it."""
    kind, shots, told = lines[-1].kind, {line.shot_id for line in lines} - {None}, {line.text for line in lines}
    others = [line for line in outside if line.kind == kind and line.text not in told]
    others = [line for line in others if line.shot_id not in shots] or others
    others = list({line.text: line for line in rng.sample(others, min(len(others), 4 * _MATERIAL_LINES))}.values())
    said = set(words(" ".join(told)))
    others.sort(key=lambda line: len((own := set(words(line.text))) & said) / (len(own) or 1))
    return others[:_MATERIAL_LINES]
