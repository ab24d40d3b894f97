"""PySceneDetect's adaptive detector for cuts, and its threshold detector for fades through black."""

from collections import deque
from typing import NamedTuple

import numpy as np

from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.schema.records import Technique

# Levels out of 255.
_DARK_LEVEL = 12
_VISIBLE_CHANGE = 10
_LEAST_SHARE_CHANGED_BY_A_CUT = 0.15
# A wider window and a lower ratio than the library's own, since a missed cut is worse than a spare one.
_WINDOW_FRAMES = 3
_CUT_RATIO = 2.5
# The library wants a frame rate with each frame number, but these detectors use only the number.
_ANY_FPS = 30.0


class _DarkStretch(NamedTuple):
    middle: int
    half_length: int

    def reaches(self, frame: int, margin: int = 0) -> bool:
        return abs(frame - self.middle) <= self.half_length + margin


class AdaptiveDetector:
    shape = (96, 54)
    interpolation = "POINT"

    def __init__(self) -> None:
        self._scenedetect = import_extra("scenedetect", "annotate")
        self.name = f"PySceneDetect {self._scenedetect.__version__}, adaptive and threshold"
        self._cut_detector = self._scenedetect.AdaptiveDetector(
            adaptive_threshold=_CUT_RATIO, min_scene_len=1, window_width=_WINDOW_FRAMES
        )
        self._fade_detector = self._scenedetect.ThresholdDetector(_DARK_LEVEL, min_scene_len=1)
        self._cuts: list[int] = []
        self._dark_stretches: list[_DarkStretch] = []
        self._brightness: list[float] = []
        # A cut is reported a window late. By then the frames on both sides of it are the oldest two here.
        self._recent: deque[Pixels] = deque(maxlen=_WINDOW_FRAMES + 2)
        self._frames_fed = 0

    def push(self, pixels: Pixels) -> None:
        bgr = np.ascontiguousarray(pixels[..., ::-1])
        self._brightness.append(bgr[::4].mean())
        if not self._frames_fed:
            self._pad_with(bgr)
        self._feed(bgr)

    def boundaries(self) -> dict[int, Technique | None]:
        self._pad_with(self._recent[-1])
        boundaries: dict[int, Technique | None] = {cut: None for cut in self._cuts if not self._is_in_the_dark(cut)}
        cuts = list(boundaries)
        for stretch in self._dark_stretches:
            # A dark stretch that begins or ends with a cut is a shot of its own, not a fade.
            if not any(stretch.reaches(cut, margin=1) for cut in cuts):
                boundaries[stretch.middle] = "fade"
        return boundaries

    def _pad_with(self, bgr: Pixels) -> None:
        """A frame is judged by those on both sides of it, so the first and the last are repeated."""
        for _ in range(_WINDOW_FRAMES):
            self._feed(bgr)

    def _feed(self, bgr: Pixels) -> None:
        time = self._scenedetect.FrameTimecode(self._frames_fed, _ANY_FPS)
        self._recent.append(bgr)
        for cut in self._cut_detector.process_frame(time, bgr):
            if _differ_visibly(self._recent[0], self._recent[1]):
                self._cuts.append(cut.frame_num - _WINDOW_FRAMES)
        for fade in self._fade_detector.process_frame(time, bgr):
            middle = fade.frame_num - _WINDOW_FRAMES
            half_length = self._frames_fed - fade.frame_num
            # A video that opens in the dark has no shot before that.
            if middle > half_length:
                self._dark_stretches.append(_DarkStretch(middle, half_length))
        self._frames_fed += 1

    def _is_in_the_dark(self, cut: int) -> bool:
        """Hue jumps about in a picture that is almost black, which looks like a cut."""
        if not any(stretch.reaches(cut) for stretch in self._dark_stretches):
            return False
        return max(self._brightness[cut - 1 : cut + 1]) < _DARK_LEVEL


def _differ_visibly(before: Pixels, after: Pixels) -> bool:
    """On grey, white or black, mere noise changes the hue of everything. A true cut changes much to the eye too."""
    change = np.abs(before.astype(np.int16) - after).max(axis=2)
    return bool((change >= _VISIBLE_CHANGE).mean() >= _LEAST_SHARE_CHANGED_BY_A_CUT)
