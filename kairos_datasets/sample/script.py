"""What happens in the sample's videos: coloured shapes move on a grid, under a counter, to tones and Morse code."""

import functools
import itertools
import math
import random
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from kairos_datasets.schema.sources import PART_LENGTH_S
from kairos_datasets.schema.taxonomy import DOMAINS, Domain

SEED = 7
FPS = 5
AMBIENT_WINDOW_S = 30
COLOURS = {"red": (220, 40, 40), "green": (40, 190, 70), "blue": (50, 90, 240), "yellow": (240, 220, 40)}
FORMS = ("square", "circle", "triangle")
BACKGROUNDS = {"black": (10, 10, 10), "grey": (120, 120, 120), "brown": (100, 60, 25), "purple": (85, 25, 110)}
CELLS = (
    *("top left", "top centre", "top right"),
    *("middle left", "centre", "middle right"),
    *("bottom left", "bottom centre", "bottom right"),
)
TONES_HZ = {
    "A low tone sounds steadily.": 150,
    "A high tone sounds steadily.": 2400,
    "There is no background sound.": 0,
}
# Speech is keyed in Morse code, which a script can produce exactly.
MORSE_UNIT_S = 0.03
_MORSE_CODES = ".- -... -.. . --. .. -.- .-.. -. --- .-. ... - ..- .-- -.--"
_MORSE = dict(zip("abdegiklnorstuwy", _MORSE_CODES.split(), strict=True))
_CHANCE_OF_A_MOVE = 0.4
_CHANCE_OF_ANY_CHANGE = 0.55


@dataclass(frozen=True)
class Shape:
    colour: str
    form: str

    def __str__(self) -> str:
        return f"{self.colour} {self.form}"


class PlacedShape(NamedTuple):
    shape: Shape
    cell: int
    """An index into ``CELLS``."""


@dataclass(frozen=True)
class Picture:
    background: str
    shapes: tuple[PlacedShape, ...]
    counter: int

    def a_second_later(self, rng: random.Random) -> Self:
        """A shape may have moved, or the counter gone up."""
        roll = rng.random()
        if roll < _CHANCE_OF_A_MOVE:
            return self._with_a_shape_moved(rng)
        if roll < _CHANCE_OF_ANY_CHANGE:
            return replace(self, counter=(self.counter + 1) % 10)
        return self

    def _with_a_shape_moved(self, rng: random.Random) -> Self:
        moving = rng.choice(self.shapes)
        taken_cells = {placed.cell for placed in self.shapes}
        free_cells = [cell for cell in range(len(CELLS)) if cell not in taken_cells]
        moved = PlacedShape(moving.shape, rng.choice(free_cells))
        return replace(self, shapes=tuple(moved if placed == moving else placed for placed in self.shapes))


@dataclass(frozen=True)
class ScriptedShot:
    """Its picture changes only on whole seconds."""

    first_frame: int
    stop_frame: int
    pictures: tuple[Picture, ...]
    """One for each of ``seconds``, and at least one."""

    @property
    def seconds(self) -> range:
        return _whole_seconds(self.first_frame, self.stop_frame)

    @property
    def background(self) -> str:
        return self.pictures[0].background

    def picture_at(self, frame: int) -> Picture:
        return self.pictures[max(0, frame // FPS - self.seconds.start)]


@dataclass(frozen=True)
class Sentence:
    start_s: float
    text: str

    @property
    def keying(self) -> list[bool]:
        """Whether the Morse key is down, for each unit of time."""
        words = self.text.lower().removesuffix(".").split()
        units = "0000000".join(_keying_of(word) for word in words)
        return [unit == "1" for unit in units]

    @property
    def end_s(self) -> float:
        return round(self.start_s + len(self.keying) * MORSE_UNIT_S, 3)


@dataclass(frozen=True)
class Script:
    """All that happens in one source."""

    source_id: str
    scenario: str
    split: str
    shots: tuple[ScriptedShot, ...]
    sentences: tuple[Sentence, ...]
    ambient: tuple[str, ...]
    """A description of the sound in each window."""

    @property
    def duration_s(self) -> float:
        return self.shots[-1].stop_frame / FPS


@functools.cache
def scripts() -> dict[str, Script]:
    """Two sources in each domain, by source id."""
    by_source_id = {}
    for domain in DOMAINS:
        for number, split in enumerate(("train", "test"), 1):
            source_id = f"synthetic-{domain.slug}-{number}"
            by_source_id[source_id] = _write_script(source_id, domain, split)
    return by_source_id


def _write_script(source_id: str, domain: Domain, split: str) -> Script:
    # Any change to the order of the random draws gives another sample.
    rng = random.Random(f"{SEED}:{source_id}")
    frame_counts = _shot_frame_counts(rng, source_id)
    category = rng.choice(domain.categories)
    scenario = rng.choice(category.scenarios)
    shots = _write_shots(rng, frame_counts)
    sentences = _write_sentences(rng, shots)
    window_count = math.ceil(sum(frame_counts) / FPS / AMBIENT_WINDOW_S)
    ambient = rng.choices(list(TONES_HZ), k=window_count)
    return Script(source_id, scenario, split, tuple(shots), tuple(sentences), tuple(ambient))


def _shot_frame_counts(rng: random.Random, source_id: str) -> list[int]:
    """A few shots of 2 to 12 seconds. Three sources also have a special case each."""
    shot_count = rng.randint(5, 9)
    usual = [rng.randint(2 * FPS, 12 * FPS) for _ in range(shot_count)]
    if source_id == "synthetic-sports-1":
        # The second shot is too short to hold a whole second.
        return [6 * FPS + 1, 2, *usual, *usual]
    if source_id == "synthetic-safety-1":
        # The second shot is long enough for a second reference.
        return [usual[0], 320 * FPS, *usual[1:]]
    if source_id == "synthetic-formal-1":
        # 80 shots fill a whole part, so that the source is divided.
        part_frames = PART_LENGTH_S * FPS
        cuts = sorted(rng.sample(range(FPS, part_frames - FPS, 11), 79))
        first_part = [stop - start for start, stop in itertools.pairwise([0, *cuts, part_frames])]
        return first_part + usual
    return usual


def _write_shots(rng: random.Random, frame_counts: list[int]) -> list[ScriptedShot]:
    cast = rng.sample([Shape(colour, form) for colour in COLOURS for form in FORMS], 5)
    shots: list[ScriptedShot] = []
    for first_frame, stop_frame in itertools.pairwise([0, *itertools.accumulate(frame_counts)]):
        previous_background = shots[-1].background if shots else None
        pictures = [_opening_picture(rng, cast, previous_background)]
        for _ in _whole_seconds(first_frame, stop_frame)[1:]:
            pictures.append(pictures[-1].a_second_later(rng))
        shots.append(ScriptedShot(first_frame, stop_frame, tuple(pictures)))
    return shots


def _opening_picture(rng: random.Random, cast: list[Shape], previous_background: str | None) -> Picture:
    background = rng.choice([name for name in BACKGROUNDS if name != previous_background])
    count = rng.randint(1, 3)
    shapes = rng.sample(cast, count)
    cells = rng.sample(range(len(CELLS)), count)
    placed = tuple(PlacedShape(shape, cell) for shape, cell in zip(shapes, cells, strict=True))
    return Picture(background, placed, counter=rng.randrange(10))


def _write_sentences(rng: random.Random, shots: list[ScriptedShot]) -> list[Sentence]:
    """One at the start of each shot that is long enough for it."""
    sentences = []
    for shot in shots:
        colour = rng.choice(shot.pictures[0].shapes).shape.colour
        verb = rng.choice(("Go", "Look at", "See"))
        sentence = Sentence(round(shot.first_frame / FPS + 0.3, 1), f"{verb} {colour}.")
        if sentence.end_s <= shot.stop_frame / FPS:
            sentences.append(sentence)
    return sentences


def _whole_seconds(first_frame: int, stop_frame: int) -> range:
    return range(math.ceil(first_frame / FPS), math.ceil(stop_frame / FPS))


def _keying_of(word: str) -> str:
    """A 1 for each unit of time in which the key is down, and a 0 for the others."""
    letters = []
    for letter in word:
        marks = ["1" if mark == "." else "111" for mark in _MORSE[letter]]
        letters.append("0".join(marks))
    return "000".join(letters)
