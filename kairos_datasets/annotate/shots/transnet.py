"""TransNetV2, the paper's shot detector, from an ONNX file."""

import itertools

import numpy as np
from scipy.special import expit

from kairos_datasets.errors import InvalidInput, import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.schema.records import Technique

_THRESHOLD = 0.5
# The network sees 100 frames at a time, and only its scores for the middle 50 are used.
_SCORED_FRAMES = 50
_MARGIN_FRAMES = 25
# A runtime's sigmoid may come out a hair below 0.
_LEAST_PROBABILITY = -1e-3


class TransNetDetector:
    name = "TransNetV2"
    shape = (48, 27)
    interpolation = "AREA"

    def __init__(self, file: str) -> None:
        onnxruntime = import_extra("onnxruntime", "annotate")
        try:
            self._session = onnxruntime.InferenceSession(file)
        except Exception as error:
            raise InvalidInput(f"{file} is not an ONNX model: {error}") from None
        self._frame_count = 0
        self._window: list[Pixels] = []
        self._scores: list[float] = []

    def push(self, pixels: Pixels) -> None:
        frame = pixels.copy()
        if not self._frame_count:
            self._window = [frame] * _MARGIN_FRAMES
        self._frame_count += 1
        self._add_to_window(frame)

    def boundaries(self, fps: float) -> dict[int, Technique | None]:
        while len(self._scores) < self._frame_count:
            self._add_to_window(self._window[-1])
        scores = np.array(self._scores)
        # The network itself gives logits, which are negative inside a shot. Only some exports add the sigmoid.
        if scores.min() < _LEAST_PROBABILITY:
            scores = expit(scores)
        boundaries: dict[int, Technique | None] = {}
        for is_marked, group in itertools.groupby(range(self._frame_count), lambda frame: scores[frame] > _THRESHOLD):
            if is_marked:
                # It marks the last frame of a shot, or all frames of a gradual change, which is divided in the middle.
                marked = list(group)
                middle = marked[len(marked) // 2]
                boundaries[middle + 1] = None
        return boundaries

    def _add_to_window(self, frame: Pixels) -> None:
        self._window.append(frame)
        if len(self._window) < _SCORED_FRAMES + 2 * _MARGIN_FRAMES:
            return
        network_input = self._session.get_inputs()[0]
        batch = np.array([self._window], np.uint8 if "uint8" in network_input.type else np.float32)
        outputs = self._session.run(None, {network_input.name: batch})
        scores = outputs[0].reshape(-1)
        self._scores += scores[_MARGIN_FRAMES:-_MARGIN_FRAMES].tolist()
        del self._window[:_SCORED_FRAMES]
