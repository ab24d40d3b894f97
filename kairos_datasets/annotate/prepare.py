"""One pass over a video: its shots, a JPEG of every second, and where each second has changed."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import orjson
import pyarrow as pa

from kairos_datasets.ahead import default_threads
from kairos_datasets.annotate.changes import ChangeDetector, Region
from kairos_datasets.annotate.shots.detectors import ShotDetector, make_detector, spaced_out
from kairos_datasets.atomic import replacing
from kairos_datasets.media.frames.cache import to_jpeg
from kairos_datasets.media.frames.decoders.pyav import Converter, every_picture
from kairos_datasets.media.frames.reading import read_frames
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.media.packets.container import tick_of
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.models import Image
from kairos_datasets.schema.records import Technique

# Raise this whenever what is prepared from a file changes, so that unfinished work is prepared again.
PREPARATION_VERSION = 3
_PICTURES_NAME = "seconds.arrow"
_PICTURES_SCHEMA = pa.schema([("jpeg", pa.binary())])
# Written last, so it shows that the folder is complete.
_FINDINGS_NAME = "prepared.json"
_USUAL_FPS = 30


class DetectedShot(TypedDict):
    """The fields of a ``Shot`` that a detector gives."""

    shot_id: int
    start: float
    end: float
    first_frame: int
    last_frame: int
    technique: Technique | None


class PreparedVideo:
    """What ``prepare`` left in a folder."""

    def __init__(self, folder: Path, path: Path, offset_s: float) -> None:
        findings = orjson.loads((folder / _FINDINGS_NAME).read_bytes())
        self.shots: list[DetectedShot] = findings["shots"]
        self.detector_name: str = findings["detector"]
        self.changes = [Region(*region) if region else None for region in findings["changes"]]
        """For each second, where its picture has changed, if it has."""
        self._pictures = pa.memory_map(str(folder / _PICTURES_NAME))
        self._path = path
        self._offset_s = offset_s

    def picture(self, second: int) -> Image:
        batch = pa.ipc.open_file(self._pictures).get_batch(second)
        return Image(batch["jpeg"][0].as_py())

    def pictures_at(self, times_s: Sequence[float], long_side: int) -> list[Image]:
        """The frames at any times, from the video itself."""
        frames = read_frames(self._path, times=[self._offset_s + time_s for time_s in times_s], size=long_side)
        return [Image(to_jpeg(pixels)) for pixels in frames.data]


def prepare(
    path: Path, offset_s: float, duration_s: float, folder: Path, *, detector: str, long_side: int
) -> PreparedVideo:
    """Prepare the part of the file that starts at ``offset_s``, unless ``folder`` has it already."""
    if (folder / _FINDINGS_NAME).exists():
        return PreparedVideo(folder, path, offset_s)
    with (
        VideoTrack(path) as track,
        replacing(folder / _PICTURES_NAME) as temporary,
        pa.ipc.new_file(str(temporary), _PICTURES_SCHEMA) as pictures,
    ):
        shot_detector = make_detector(detector)
        change_detector = ChangeDetector()
        scan = _Scan(track, offset_s, duration_s, shot_detector)
        changes = []
        for pixels in scan.pictures_of_seconds(long_side):
            pictures.write_batch(pa.record_batch([[to_jpeg(pixels)]], schema=_PICTURES_SCHEMA))
            changes.append(change_detector.changed_region(pixels))
        findings = {"shots": scan.shots(), "changes": changes, "detector": shot_detector.name}
    with replacing(folder / _FINDINGS_NAME) as temporary:
        temporary.write_bytes(orjson.dumps(findings, default=tuple))
    return PreparedVideo(folder, path, offset_s)


class _Scan:
    """Decodes each frame once, for both the pictures and the shots. A tick is a time in the track's own unit."""

    def __init__(self, track: VideoTrack, offset_s: float, duration_s: float, detector: ShotDetector) -> None:
        self._track = track
        self._offset_s = offset_s
        self._duration_s = duration_s
        self._detector = detector
        self._frame_ticks: list[int] = []
        """When each frame that the detector got comes on screen."""

    def pictures_of_seconds(self, long_side: int) -> Iterator[Pixels]:
        """The picture on screen at each whole second. On the way, every frame goes to the detector."""
        track = self._track
        track.check_intact(self._offset_s + self._duration_s - 0.001)
        times_s = np.append(np.arange(math.ceil(self._duration_s)), self._duration_s - 1e-4)
        *second_ticks, last_tick = track.ticks(self._offset_s + times_s)
        first_tick = second_ticks[0]
        own_long_side = max(track.geometry.shape(None))
        for_model = Converter(track, track.geometry.shape(min(long_side, own_long_side)))
        for_detector = Converter(track, self._detector.shape, self._detector.interpolation)
        second = 0
        on_screen = None
        with contextlib.closing(every_picture(track, first_tick, default_threads())) as frames:
            for frame, tick in frames:
                while on_screen is not None and second < len(second_ticks) and second_ticks[second] < tick:
                    yield for_model(on_screen)
                    second += 1
                if tick > last_tick:
                    break
                if tick > first_tick:
                    # Only now is it known which frame was on screen at the very start.
                    if not self._frame_ticks and on_screen is not None:
                        self._detect(for_detector(on_screen), first_tick)
                    self._detect(for_detector(frame), tick)
                on_screen = frame
        assert on_screen is not None
        yield from itertools.repeat(for_model(on_screen), len(second_ticks) - second)

    def shots(self) -> list[DetectedShot]:
        """Call this after the last picture."""
        frame_count = len(self._frame_ticks)
        techniques: dict[int, Technique | None] = {}
        if frame_count:
            fps = float(self._track.stream.average_rate or _USUAL_FPS)
            techniques = spaced_out(self._detector.boundaries(fps), frame_count, fps)
        edges = [0, *techniques, max(1, frame_count)]
        frames_before = self._frames_before_start()
        return [
            DetectedShot(
                shot_id=shot_id,
                start=self._time_of(first),
                end=self._time_of(stop),
                first_frame=frames_before + first,
                last_frame=frames_before + stop - 1,
                technique=techniques.get(first),
            )
            for shot_id, (first, stop) in enumerate(itertools.pairwise(edges))
        ]

    def _detect(self, pixels: Pixels, tick: int) -> None:
        self._detector.push(pixels)
        self._frame_ticks.append(tick)

    def _time_of(self, frame: int) -> float:
        if frame == 0:
            return 0.0
        if frame >= len(self._frame_ticks):
            return self._duration_s
        return round(self._track.seconds(self._frame_ticks[frame]) - self._offset_s, 6)

    def _frames_before_start(self) -> int:
        """Frame numbers count in the source, so a part or a clip does not start at 0."""
        if not self._offset_s:
            return 0
        track = self._track
        first_tick = track.ticks(np.array([self._offset_s]))[0]
        ticks = {tick_of(packet) for packet in track.packets() if track.is_shown(packet)}
        return sum(track.origin <= tick <= first_tick for tick in ticks) - 1
