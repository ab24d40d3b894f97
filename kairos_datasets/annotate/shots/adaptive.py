"""The default detector. PySceneDetect proposes the cuts, and thumbnails tell them from flashes, pans and fades."""

import itertools

import numpy as np

from kairos_datasets.annotate.shots.gradual import Gradual, find_blends, find_fades
from kairos_datasets.annotate.shots.likeness import (
    OTHER_CONTENT,
    THUMBNAIL_SHAPE,
    THUMBNAILS_AT_ONCE,
    content_distance,
    pixel_distance,
    share_changed,
)
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.schema.records import Technique

# Out of 255.
_LEAST_JUMP = 30
_LEAST_SHARE_CHANGED_BY_A_CUT = 0.15
# A wider window and a lower ratio than the library's own, since a missed cut is worse than a spare one.
_WINDOW_FRAMES = 3
_CUT_RATIO = 2.5
_LONGEST_FLASH_S = 0.2
# Of the change at a proposed cut.
_SHARE_THAT_RIVALS_A_CUT = 0.6
_SHARE_LEFT_AFTER_A_FLASH = 0.5


class AdaptiveDetector:
    shape = (96, 54)
    interpolation = "POINT"

    def __init__(self) -> None:
        self._cv2 = import_extra("cv2", "annotate")
        self._scenedetect = import_extra("scenedetect", "annotate")
        self.name = f"kairos-datasets, with the adaptive detector of PySceneDetect {self._scenedetect.__version__}"
        self._cut_detector = self._scenedetect.AdaptiveDetector(
            adaptive_threshold=_CUT_RATIO, min_scene_len=1, window_width=_WINDOW_FRAMES
        )
        self._proposed_cuts: list[int] = []
        self._thumbnail_bytes = bytearray()
        self._latest: Pixels | None = None
        self._frames_fed = 0

    def push(self, pixels: Pixels) -> None:
        bgr = self._cv2.cvtColor(np.ascontiguousarray(pixels), self._cv2.COLOR_RGB2BGR)
        if self._latest is None:
            self._pad_with(bgr)
        self._latest = bgr
        self._feed(bgr)
        self._thumbnail_bytes += self._cv2.resize(pixels, THUMBNAIL_SHAPE, interpolation=self._cv2.INTER_AREA).tobytes()

    def boundaries(self, fps: float) -> dict[int, Technique | None]:
        assert self._latest is not None
        self._pad_with(self._latest)
        width, height = THUMBNAIL_SHAPE
        thumbnails = np.frombuffer(self._thumbnail_bytes, np.uint8).reshape(-1, height, width, 3)
        fades = find_fades(thumbnails, fps)
        cuts = [
            Gradual(frame, frame, frame, "cut")
            for frame in sorted({*self._proposed_cuts, *_jumps(thumbnails)})
            if _is_cut(thumbnails, frame, fps) and not any(fade.first < frame < fade.last for fade in fades)
        ]
        gradual = fades + find_blends(thumbnails, fps, known=fades + cuts)
        # A model may yet see that an abrupt change is a very quick wipe.
        boundaries: dict[int, Technique | None] = {cut.middle: None for cut in cuts}
        return boundaries | {change.middle: change.technique for change in gradual}

    def _pad_with(self, bgr: Pixels) -> None:
        """A frame is judged by those on both sides of it, so the first and the last are repeated."""
        for _ in range(_WINDOW_FRAMES):
            self._feed(bgr)

    def _feed(self, bgr: Pixels) -> None:
        # The library wants a frame rate with each frame number, but this detector uses only the number.
        time = self._scenedetect.FrameTimecode(self._frames_fed, 30.0)
        for cut in self._cut_detector.process_frame(time, bgr):
            self._proposed_cuts.append(cut.frame_num - _WINDOW_FRAMES)
        self._frames_fed += 1


def _jumps(thumbnails: Pixels) -> list[int]:
    """The frames that bring other content. The library misses some where hue is mere noise, as on grey."""
    blocks = range(0, len(thumbnails) - 1, THUMBNAILS_AT_ONCE)
    steps = [_steps(thumbnails[start : start + THUMBNAILS_AT_ONCE + 1]) for start in blocks]
    frames = 1 + np.flatnonzero(np.concatenate([[], *steps]) > _LEAST_JUMP)
    return [frame for frame in frames.tolist() if content_distance(*thumbnails[frame - 1 : frame + 1]) > OTHER_CONTENT]


def _steps(thumbnails: Pixels) -> Floats:
    return pixel_distance(thumbnails[:-1], thumbnails[1:])


def _is_cut(thumbnails: Pixels, frame: int, fps: float) -> bool:
    before, after = thumbnails[frame - 1 : frame + 1]
    # On grey, white or black, mere noise changes the hue of everything. A true cut changes much to the eye too.
    if share_changed(before, after) < _LEAST_SHARE_CHANGED_BY_A_CUT:
        return False
    change = float(pixel_distance(before, after))
    return not _is_quick_movement(thumbnails, frame, change, fps) and not _is_flash(thumbnails, frame, change, fps)


def _is_quick_movement(thumbnails: Pixels, frame: int, change: float, fps: float) -> bool:
    """Whether frames nearby change as much. If the content is new, one may, as with a blank frame between shots."""
    reach = int(_LONGEST_FLASH_S * fps)
    around = thumbnails[max(0, frame - 1 - reach) : frame + 1 + reach]
    rivals = np.flatnonzero(_steps(around) > _SHARE_THAT_RIVALS_A_CUT * change)
    novelty = content_distance(thumbnails[frame - 1], thumbnails[frame])
    # The proposed cut is among its own rivals.
    if novelty < OTHER_CONTENT:
        return len(rivals) > 1
    novelties = np.array([content_distance(around[rival], around[rival + 1]) for rival in rivals])
    return int((novelties > _SHARE_THAT_RIVALS_A_CUT * novelty).sum()) > 2


def _is_flash(thumbnails: Pixels, frame: int, change: float, fps: float) -> bool:
    """Whether the picture from just before comes back just after."""
    reach = 1 + int(_LONGEST_FLASH_S * fps)
    pairs = itertools.product(thumbnails[max(0, frame - reach) : frame], thumbnails[frame : frame + reach])
    nearest = min(pairs, key=lambda pair: float(pixel_distance(*pair)))
    is_near = pixel_distance(*nearest) < _SHARE_LEFT_AFTER_A_FLASH * change
    return bool(is_near and content_distance(*nearest) < OTHER_CONTENT)
