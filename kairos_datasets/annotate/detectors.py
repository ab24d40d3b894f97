"""Finding where shots begin, from a small copy of every frame."""

import itertools
from collections import deque
from typing import Protocol

import numpy as np
from scipy.special import expit

from kairos_datasets.errors import InvalidInput, import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.models.weights import weights_id

# The paper's 15 frames, at the usual 30 a second. Slower videos get fewer.
_SHORTEST_S = 0.5
_SHORTEST_FRAMES = 15
_DARK = 12
_VISIBLE = 10
_LEAST_SHARE_CUT = 0.15
# A runtime's sigmoid may come out a hair below 0.
_LEAST_PROBABILITY = -1e-3


class Detector(Protocol):
    name: str
    shape: tuple[int, int]
    interpolation: str

    def push(self, pixels: Pixels) -> None: ...

    def cuts(self) -> dict[int, str | None]:
        """The number of each frame that opens a shot, with the technique if the detector knows it."""


def make_detector(spec: str, fps: float) -> Detector:
    shortest = max(1, min(_SHORTEST_FRAMES, int(_SHORTEST_S * fps)))
    return _Adaptive(shortest) if spec == "adaptive" else _TransNet(spec.partition(":")[2], shortest)


def detector_weights(spec: str) -> str | None:
    """Tells apart the files that were ever given under one name."""
    return None if spec == "adaptive" else weights_id(spec.partition(":")[2])


def _spaced(cuts: dict[int, str | None], shortest: int, count: int) -> dict[int, str | None]:
    kept = [0]
    for cut in sorted(cuts):
        if cut - kept[-1] >= shortest and cut < count:
            kept.append(cut)
    return {cut: cuts[cut] for cut in kept[1:]}


class _Adaptive:
    """PySceneDetect's adaptive detector for cuts, and its threshold detector for fades through black."""

    shape, interpolation = (96, 54), "POINT"

    def __init__(self, shortest: int) -> None:
        self._resolver = resolver = import_extra("scenedetect", "annotate")
        self.name, self._shortest = f"PySceneDetect {resolver.__version__}, adaptive and threshold", shortest
        # A wider window and a lower ratio than its own, since a missed cut is worse than a spare one.
        self._cuts = resolver.AdaptiveDetector(adaptive_threshold=2.5, min_scene_len=1, window_width=3)
        self._fades = resolver.ThresholdDetector(_DARK, min_scene_len=1)
        self._found: dict[int, str | None] = {}
        self._recent: deque[Pixels] = deque(maxlen=self._cuts.window_width + 2)
        self._means: list[float] = []
        self._dark: list[tuple[int, int]] = []
        self._count, self._last = 0, np.zeros(0, np.uint8)

    def push(self, pixels: Pixels) -> None:
        self._last = np.ascontiguousarray(pixels[..., ::-1])
        self._means.append(self._last[::4].mean())
        # It judges a frame by those on both sides, so the ends are padded.
        for _ in range(1 if self._count else 1 + self._cuts.window_width):
            self._step()

    def _step(self) -> None:
        time, padding = self._resolver.FrameTimecode(self._count, 30.0), self._cuts.window_width
        self._recent.append(self._last)
        for cut in self._cuts.process_frame(time, self._last):
            # On grey, white or black, mere noise changes the hue of everything. In a cut much changes to the eye too.
            before, after = self._recent[0].astype(np.int16), self._recent[1]
            if (np.abs(before - after).max(2) >= _VISIBLE).mean() >= _LEAST_SHARE_CUT:
                self._found[cut.frame_num - padding] = None
        for middle in self._fades.process_frame(time, self._last):
            self._dark.append((middle.frame_num - padding, self._count - middle.frame_num))
        self._count += 1

    def cuts(self) -> dict[int, str | None]:
        count = self._count - self._cuts.window_width
        for _ in range(self._cuts.window_width):
            self._step()
        # Hue jumps about in a picture that is almost black.
        dark = {cut for middle, half in self._dark for cut in range(middle - half, middle + half + 1) if middle > half}
        self._found = {
            cut: None for cut in self._found if cut not in dark or max(self._means[cut - 1 : cut + 1]) >= _DARK
        }
        # A dark stretch that begins or ends with a cut is a shot of its own, not a fade.
        fades = [
            middle
            for middle, half in self._dark
            if middle > half and not any(abs(cut - middle) <= half + 1 for cut in self._found)
        ]
        return _spaced(self._found | dict.fromkeys(fades, "fade"), self._shortest, count)


class _TransNet:
    name, shape, interpolation = "TransNetV2", (48, 27), "AREA"
    _THRESHOLD, _STEP, _MARGIN = 0.5, 50, 25

    def __init__(self, file: str, shortest: int) -> None:
        try:
            self._session = import_extra("onnxruntime", "annotate").InferenceSession(file)
        except ImportError:
            raise
        except Exception as error:
            raise InvalidInput(f"{file} is not an ONNX model: {error}") from None
        self._shortest, self._count = shortest, 0
        self._window: list[Pixels] = []
        self._scores: list[float] = []

    def push(self, pixels: Pixels) -> None:
        self._count += 1
        self._add([pixels.copy()] * (1 if self._count > 1 else 1 + self._MARGIN))

    def _add(self, frames: list[Pixels]) -> None:
        self._window += frames
        if len(self._window) == self._STEP + 2 * self._MARGIN:
            entry = self._session.get_inputs()[0]
            batch = np.array([self._window], np.uint8 if "uint8" in entry.type else np.float32)
            self._scores += (
                self._session.run(None, {entry.name: batch})[0].reshape(-1)[self._MARGIN : -self._MARGIN].tolist()
            )
            del self._window[: self._STEP]

    def cuts(self) -> dict[int, str | None]:
        while len(self._scores) < self._count:
            self._add(self._window[-1:])
        scores = np.array(self._scores)
        # The network itself gives logits, which are negative inside a shot. Only some exports add the sigmoid.
        if scores.min() < _LEAST_PROBABILITY:
            scores = expit(scores)
        runs = itertools.groupby(range(self._count), lambda number: scores[number] > self._THRESHOLD)
        # It marks the last frame of a shot, or all frames of a gradual change, which is divided in the middle.
        middles = [(numbers := list(run))[len(numbers) // 2] + 1 for is_change, run in runs if is_change]
        return _spaced(dict.fromkeys(middles), self._shortest, self._count)
