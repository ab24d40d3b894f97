"""What a shot detector does, and the rule that holds for all of them."""

from typing import Protocol

from kairos_datasets.annotate.shots.adaptive import AdaptiveDetector
from kairos_datasets.annotate.shots.names import transnet_file
from kairos_datasets.annotate.shots.transnet import TransNetDetector
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.models.weights import weights_id
from kairos_datasets.schema.records import Technique

# The paper's shortest shot has 15 frames, at the usual 30 a second. Slower videos get fewer.
_SHORTEST_SHOT_S = 0.5
_SHORTEST_SHOT_FRAMES = 15


class ShotDetector(Protocol):
    name: str
    """What the shots are credited to."""
    shape: tuple[int, int]
    """The width and height at which it wants the frames."""
    interpolation: str
    """How FFmpeg should scale them."""

    def push(self, pixels: Pixels) -> None:
        """Take the next frame."""

    def boundaries(self, fps: float) -> dict[int, Technique | None]:
        """After the last frame: the number of each frame that opens a shot, with the technique if that is known."""


def make_detector(name: str) -> ShotDetector:
    file = transnet_file(name)
    return TransNetDetector(file) if file else AdaptiveDetector()


def detector_weights(name: str) -> str | None:
    """Tells apart the files that were ever given under one name."""
    file = transnet_file(name)
    return weights_id(file) if file else None


def spaced_out(boundaries: dict[int, Technique | None], frame_count: int, fps: float) -> dict[int, Technique | None]:
    """The boundaries in order, without those that come too soon after the one before."""
    shortest = max(1, min(_SHORTEST_SHOT_FRAMES, int(_SHORTEST_SHOT_S * fps)))
    kept = {}
    previous = 0
    for frame in sorted(boundaries):
        if frame - previous >= shortest and frame < frame_count:
            kept[frame] = boundaries[frame]
            previous = frame
    return kept
