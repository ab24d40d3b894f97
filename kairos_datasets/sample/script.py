"""What happens in the sample's videos: coloured shapes move on a grid, under a counter, to tones and Morse code."""

import functools
import itertools
import math
import random
from dataclasses import dataclass, replace
from typing import Self

from kairos_datasets.schema.sources import PART_LENGTH_S
from kairos_datasets.schema.taxonomy import DOMAINS

SEED = 7
FPS = 5
AMBIENT_WINDOW_S = 30
COLOURS = {"red": (220, 40, 40), "green": (40, 190, 70), "blue": (50, 90, 240), "yellow": (240, 220, 40)}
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


@dataclass(frozen=True)
class Shape:
    colour: str
    form: str

    def __str__(self) -> str:
        return f"{self.colour} {self.form}"


@dataclass(frozen=True)
class Picture:
    background: str
    shapes: tuple[tuple[Shape, int], ...]
    """Each with the number of its cell."""
    counter: int

    def changed(self, rng: random.Random) -> Self:
        roll = rng.random()
        if roll < 0.4:
            moved = rng.choice(self.shapes)[0]
            free = rng.choice(sorted(set(range(len(CELLS))) - {cell for _, cell in self.shapes}))
            return replace(self, shapes=tuple((shape, free if shape == moved else cell) for shape, cell in self.shapes))
        return replace(self, counter=(self.counter + 1) % 10) if roll < 0.55 else self


@dataclass(frozen=True)
class Take:
    """A shot. Its picture changes only on whole seconds."""

    first_frame: int
    stop_frame: int
    pictures: tuple[Picture, ...]
    """One for each of ``seconds``, and at least one."""

    @property
    def seconds(self) -> range:
        return range(math.ceil(self.first_frame / FPS), math.ceil(self.stop_frame / FPS))

    def picture_at(self, frame: int) -> Picture:
        return self.pictures[max(0, frame // FPS - self.seconds.start)]


@dataclass(frozen=True)
class Sentence:
    start_s: float
    text: str

    @property
    def keying(self) -> list[bool]:
        """Whether the key is down, for each unit of time."""
        words = (
            "000".join("0".join("1" if mark == "." else "111" for mark in _MORSE[letter]) for letter in word)
            for word in self.text.lower().removesuffix(".").split()
        )
        return [unit == "1" for unit in "0000000".join(words)]

    @property
    def end_s(self) -> float:
        return round(self.start_s + len(self.keying) * MORSE_UNIT_S, 3)


@dataclass(frozen=True)
class Script:
    source_id: str
    scenario: str
    split: str
    takes: tuple[Take, ...]
    sentences: tuple[Sentence, ...]
    ambient: tuple[str, ...]
    """One for each window."""

    @property
    def duration(self) -> float:
        return self.takes[-1].stop_frame / FPS


@functools.cache
def scripts() -> dict[str, Script]:
    """Two sources in each domain, by source id."""
    found = {}
    for domain, (number, split) in itertools.product(DOMAINS, enumerate(("train", "test"), 1)):
        source_id = f"synthetic-{domain.slug}-{number}"
        rng = random.Random(f"{SEED}:{source_id}")
        lengths = [rng.randint(2 * FPS, 12 * FPS) for _ in range(rng.randint(5, 9))]
        if source_id == "synthetic-sports-1":
            lengths = [6 * FPS + 1, 2, *lengths, *lengths]  # The second shot is too short to hold a second.
        elif source_id == "synthetic-safety-1":
            lengths.insert(1, 320 * FPS)  # Long enough to re-anchor.
        elif source_id == "synthetic-formal-1":
            cuts = [0, *sorted(rng.sample(range(FPS, PART_LENGTH_S * FPS - FPS, 11), 79)), PART_LENGTH_S * FPS]
            lengths = [stop - start for start, stop in itertools.pairwise(cuts)] + lengths
        scenario = rng.choice(rng.choice(domain.categories).scenarios)
        found[source_id] = _write(rng, source_id, scenario, split, lengths)
    return found


def _write(rng: random.Random, source_id: str, scenario: str, split: str, lengths: list[int]) -> Script:
    cast = rng.sample([Shape(colour, form) for colour in COLOURS for form in ("square", "circle", "triangle")], 5)
    takes: list[Take] = []
    for first, stop in itertools.pairwise([0, *itertools.accumulate(lengths)]):
        background = rng.choice([name for name in BACKGROUNDS if not takes or name != takes[-1].pictures[0].background])
        count = rng.randint(1, 3)
        shapes = tuple(zip(rng.sample(cast, count), rng.sample(range(len(CELLS)), count), strict=True))
        pictures = [Picture(background, shapes, rng.randrange(10))]
        for _ in Take(first, stop, ()).seconds[1:]:
            pictures.append(pictures[-1].changed(rng))
        takes.append(Take(first, stop, tuple(pictures)))
    sentences = []
    for take in takes:
        colour = rng.choice(take.pictures[0].shapes)[0].colour
        sentence = Sentence(round(take.first_frame / FPS + 0.3, 1), f"{rng.choice(('Go', 'Look at', 'See'))} {colour}.")
        if sentence.end_s <= take.stop_frame / FPS:
            sentences.append(sentence)
    windows = math.ceil(takes[-1].stop_frame / FPS / AMBIENT_WINDOW_S)
    return Script(
        source_id, scenario, split, tuple(takes), tuple(sentences), tuple(rng.choices(list(TONES_HZ), k=windows))
    )
