"""One pass over a video: its shots, a JPEG of every second, and which seconds differ from the one before."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from kairos_datasets.ahead import default_threads
from kairos_datasets.annotate.detectors import make_detector
from kairos_datasets.atomic import replacing
from kairos_datasets.errors import import_extra
from kairos_datasets.media.frames.cache import to_jpeg
from kairos_datasets.media.frames.decoders.pyav import Converter, every_picture
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.media.packets.container import tick_of
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.models import Image

_SCHEMA = pa.schema([("jpeg", pa.binary())])
# Compression noise cancels out over a block this size, and a single letter does not.
_BLOCK_PIXELS = 4
_LEAST_CHANGE = 20


class Prepared:
    def __init__(self, folder: Path) -> None:
        facts = orjson.loads((folder / "prepared.json").read_bytes())
        self.shots: list[dict[str, Any]] = facts["shots"]
        self.changed: list[bool] = facts["changed"]
        self.detector: str = facts["detector"]
        self._pictures = pa.memory_map(str(folder / "seconds.arrow"))

    def picture(self, second: int) -> Image:
        return Image(pa.ipc.open_file(self._pictures).get_batch(second)[0][0].as_py())


def prepare(path: Path, offset_s: float, duration: float, folder: Path, *, detector: str, long_side: int) -> Prepared:
    """Prepare the window on ``path`` in ``folder``, unless that was done before."""
    if not (folder / "prepared.json").exists():
        with (
            VideoTrack(path) as track,
            replacing(folder / "seconds.arrow") as temporary,
            pa.ipc.new_file(str(temporary), _SCHEMA) as file,
        ):
            scan, changes = _Scan(track, offset_s, duration, detector), _Changes()
            for pixels in scan.seconds(long_side):
                file.write_batch(pa.record_batch([[to_jpeg(pixels)]], schema=_SCHEMA))
                changes.see(pixels)
            facts = {"shots": scan.shots(), "changed": changes.flags, "detector": scan.detector.name}
        with replacing(folder / "prepared.json") as temporary:
            temporary.write_bytes(orjson.dumps(facts))
    return Prepared(folder)


class _Scan:
    def __init__(self, track: VideoTrack, offset_s: float, duration: float, detector: str) -> None:
        self._track, self._offset_s, self._duration = track, offset_s, duration
        self.detector = make_detector(detector, float(track.stream.average_rate or 30))
        self._ticks: list[int] = []

    def seconds(self, long_side: int) -> Iterator[Pixels]:
        """The picture on screen at each whole second. On the way, every frame goes to the detector."""
        track = self._track
        track.check_intact(self._offset_s + self._duration - 0.001)
        *due, end = track.ticks(self._offset_s + np.append(np.arange(math.ceil(self._duration)), self._duration - 1e-4))
        shape = track.geometry.shape(min(long_side, max(track.geometry.shape(None))))
        large, small = Converter(track, shape), Converter(track, self.detector.shape, self.detector.interpolation)
        place, shown = 0, None
        with contextlib.closing(every_picture(track, due[0], default_threads())) as pictures:
            for picture, tick in pictures:
                while shown is not None and place < len(due) and due[place] < tick:
                    yield large(shown)
                    place += 1
                if tick > end:
                    break
                if tick > due[0] and not self._ticks and shown is not None:
                    self._see(small(shown), due[0])
                if tick > due[0]:
                    self._see(small(picture), tick)
                shown = picture
        assert shown is not None
        yield from [large(shown)] * (len(due) - place)

    def _see(self, pixels: Pixels, tick: int) -> None:
        self.detector.push(pixels)
        self._ticks.append(tick)

    def shots(self) -> list[dict[str, Any]]:
        track = self._track
        cuts = {0: None, **(self.detector.cuts() if self._ticks else {})}
        starts = [0.0, *(round(track.seconds(self._ticks[cut]) - self._offset_s, 6) for cut in list(cuts)[1:])]
        # Frame numbers count in the source.
        first = track.ticks(np.array([self._offset_s]))[0]
        before = self._frames_before(first) if self._offset_s else 0
        ends = zip([*starts[1:], self._duration], [*list(cuts)[1:], max(1, len(self._ticks))], strict=True)
        return [
            {
                "shot_id": n,
                "start": start,
                "end": end,
                "first_frame": before + cut,
                "last_frame": before + stop - 1,
                "technique": cuts[cut],
            }
            for n, (cut, start, (end, stop)) in enumerate(zip(cuts, starts, ends, strict=True))
        ]

    def _frames_before(self, tick: int) -> int:
        """The number of the frame that is on screen at a tick."""
        track = self._track
        shown = {tick_of(packet) for packet in track.packets() if track.is_shown(packet)}
        return sum(track.origin <= start <= tick for start in shown) - 1


class _Changes:
    """Each second is compared with the last that differed, so that a slow change adds up."""

    def __init__(self) -> None:
        self._cv2, self._last = import_extra("cv2", "annotate"), None
        self.flags: list[bool] = []

    def see(self, pixels: Pixels) -> None:
        cv2, shape = self._cv2, [max(1, side // _BLOCK_PIXELS) for side in pixels.shape[1::-1]]
        blocks = cv2.resize(np.ascontiguousarray(pixels), shape, interpolation=cv2.INTER_AREA)
        self.flags.append(self._last is None or bool(cv2.absdiff(blocks, self._last).max() >= _LEAST_CHANGE))
        self._last = blocks if self.flags[-1] else self._last
