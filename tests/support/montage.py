"""Filmed takes, edited together with known transitions, flashes and quick pans."""

import random
from typing import NamedTuple

import cv2
import numpy as np

from footage import film
from kairos_datasets import read_frames
from kairos_datasets.media.packets.probe import probe

FPS = 25
SIZE = (320, 180)
TECHNIQUES = ("cut", "dissolve", "wipe", "fade")
_LONGEST_TAKE_S = 10
# Of a found boundary from the transition's own frames.
_TOLERANCE_FRAMES = {"cut": 0, "dissolve": 2, "wipe": 2, "fade": 2}


class Edit(NamedTuple):
    technique: str
    first: int
    last: int
    """The frames of the transition. For a cut, both are the first frame of the new shot."""

    def holds(self, frame):
        tolerance = _TOLERANCE_FRAMES[self.technique]
        return self.first - tolerance <= frame <= self.last + tolerance


def film_montage(name, clips, *, edit_count, seed):
    """Returns the edits. A third of the shots have a flash, and a third a quick pan."""
    rng = random.Random(seed)
    takes = [
        read_frames(clip, fps=FPS, end=min(probe(clip).duration, _LONGEST_TAKE_S), size=SIZE).data for clip in clips
    ]
    lengths = [0 if number % 4 == 0 else rng.randint(10, 50) for number in range(edit_count)]
    edits = []

    def pictures():
        frame = 0
        take = None
        outgoing = []
        for number, (opening, closing) in enumerate(zip([0, *lengths], [*lengths, 0], strict=True)):
            take = rng.choice([other for other in takes if other is not take])
            steady = rng.randint(2 * FPS, 4 * FPS)
            shot = _played(take, opening + steady + closing, rng)
            disturb = rng.choice([None, _with_flash, _with_quick_pan])
            if disturb:
                shot = disturb(shot, opening + steady // 2 - 5, rng)
            if number:
                technique = TECHNIQUES[(number - 1) % 4]
                edits.append(Edit(technique, frame, frame + opening))
                yield from _transition(technique, outgoing, shot[:opening], rng)
            yield from shot[opening : opening + steady]
            outgoing = shot[opening + steady :]
            frame += opening + steady

    film(name, pictures(), FPS)
    return edits


def _played(take, length, rng):
    """A take that is too short runs back and forth."""
    there_and_back = np.concatenate([take, take[-2:0:-1]])
    return there_and_back[(rng.randrange(len(take)) + np.arange(length)) % len(there_and_back)]


def _with_flash(shot, at, rng):
    for frame, strength in enumerate([1.0, 0.7, 0.3][: rng.randint(1, 3)], at):
        shot[frame] = np.clip(shot[frame] * (1 + strength) + 90 * strength, 0, 255)
    return shot


def _with_quick_pan(shot, at, rng):
    """The camera sees half of the take's width, and swings to the other half in under half a second."""
    width, height = SIZE
    length = rng.randint(5, 12)
    lefts = width * (1 - np.cos(np.pi * np.clip((np.arange(len(shot)) - at) / length, 0, 1))) / 2
    for frame, (left, speed) in enumerate(zip(lefts, np.gradient(lefts), strict=True)):
        enlarged = cv2.resize(shot[frame], (2 * width, 2 * height))[height // 2 : -height // 2]
        blurred = cv2.blur(enlarged, (1 + int(speed / 2), 1))
        shot[frame] = blurred[:, int(left) : int(left) + width]
    return shot


def _transition(technique, outgoing, incoming, rng):
    y, x = np.mgrid[0 : 1 : SIZE[1] * 1j, 0 : 1 : SIZE[0] * 1j]
    # When a wipe reaches each pixel.
    turn = rng.choice([x, 1 - x, y, (x + y) / 2, np.hypot(x - 0.5, y - 0.5) / 0.71])[..., None]
    softness = rng.choice([0.001, 0.1])
    blank = rng.choice([0, 0, 255])
    for number, (old, new) in enumerate(zip(outgoing, incoming, strict=True), 1):
        progress = number / (len(outgoing) + 1)
        if technique == "fade":
            strength = abs(2 * progress - 1)
            mixed = (old if progress < 0.5 else new) * strength + blank * (1 - strength)
        else:
            share = np.clip((progress - turn) / softness + 0.5, 0, 1) if technique == "wipe" else progress
            mixed = old * (1 - share) + new * share
        yield mixed.astype(np.uint8)


def score(edits, boundaries):
    """The edits that hold a boundary, and the boundaries that are spare."""
    found = {}
    spare = []
    for frame in boundaries:
        edit = next((edit for edit in edits if edit.holds(frame) and edit not in found), None)
        if edit:
            found[edit] = frame
        else:
            spare.append(frame)
    return found, spare
