"""The frame cache: a JPEG for every second of a source, in one Arrow file for each size and decoder.

What cannot be cached is compressed on the way instead, so the pixels never depend on what the cache holds.
"""

import contextlib
import itertools
import math
import os
import warnings
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np
import pyarrow as pa
import simplejpeg

from kairos_datasets.ahead import default_threads, in_order
from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import StoreError, UnreadableVideo
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.frames import cache_limit
from kairos_datasets.media.frames.reading import FileFrameReader, FrameReader
from kairos_datasets.media.frames.sampling import EPSILON_S, FrameRequest, Pixels
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.results import Frame
from kairos_datasets.media.store.source_folder import SourceFolder

# Raise this whenever a file's pictures change, so that cached ones are made again.
_VERSION = 2
_JPEG_QUALITY = 90
_SCHEMA = pa.schema([("second", pa.float64()), ("jpeg", pa.binary())])
_FRAMES_PER_JOB = 8


class JpegFrame(NamedTuple):
    second: float
    jpeg: bytes


def to_jpeg(pixels: Pixels) -> bytes:
    pixels = np.ascontiguousarray(pixels)
    return bytes(simplejpeg.encode_jpeg(pixels, _JPEG_QUALITY, colorsubsampling="420", fastdct=False))


def compressed(reader: FrameReader, times: Floats) -> Iterator[JpegFrame]:
    """The frames at these ascending times, as JPEGs."""
    with contextlib.closing(reader.ascending(times)) as frames:
        for frame in frames:
            yield JpegFrame(frame.second, to_jpeg(frame.data))


def _count_seconds(duration_s: float) -> int:
    """A last second that is not whole counts too."""
    return max(1, math.ceil(duration_s - EPSILON_S))


class CacheFile:
    """The cached seconds of one video file, at one size and from one decoder. Each is a record batch of one row."""

    def __init__(self, source_folder: SourceFolder, video_path: Path, request: FrameRequest, offset_s: float) -> None:
        """The video starts at ``offset_s`` in its file."""
        self._source_folder = source_folder
        self._video_path = video_path
        self._request = request
        self.first_second = math.floor(offset_s + EPSILON_S)
        # A clip that starts between two seconds of its source has seconds of its own.
        self._phase_s = max(0.0, round(offset_s - self.first_second, 6))
        setting = (_VERSION, fingerprint(video_path), request.size, request.decoder, self._phase_s, _JPEG_QUALITY)
        self.path = source_folder.derived / f"frames-{text_hash(repr(setting), 16)}.arrow"

    def open(self) -> pa.ipc.RecordBatchFileReader | None:
        """None if it is missing or damaged."""
        try:
            batches = pa.ipc.open_file(pa.memory_map(str(self.path)))
        except OSError, pa.ArrowException:
            return None
        # The time of last use decides which files give way when the cache is full.
        with contextlib.suppress(OSError):
            os.utime(self.path)
        return batches

    def open_video(self) -> FileFrameReader:
        """A reader of the video file, in which the whole seconds are those that are cached."""
        return FileFrameReader(self._video_path, self._request, self._phase_s)

    def build(self) -> None:
        """Write the file unless it is there. Raises ``StoreError`` if it cannot be kept."""
        try:
            cache_limit.check_room()
            with filelock.FileLock(self._source_folder.folder / "frames.lock"):
                if not self.open():
                    self._write()
        except OSError as error:
            raise StoreError(f"The frame cache cannot be written to: {error.strerror or error}.") from None

    def _write(self) -> None:
        for leftover in self._source_folder.derived.glob(".*.tmp"):
            leftover.unlink()
        with self.open_video() as reader, replacing(self.path) as temporary:
            times = np.arange(_count_seconds(reader.duration), dtype=np.float64)
            with pa.ipc.new_file(str(temporary), _SCHEMA) as writer:
                for frame in compressed(reader, times):
                    writer.write_batch(pa.record_batch([[frame.second], [frame.jpeg]], schema=_SCHEMA))
            cache_limit.admit(temporary.stat().st_size)
        self._source_folder.delete_if_due()


class CachedFrameReader(FrameReader):
    """Gives for each time the JPEG of the whole second in which it lies."""

    def __init__(self, cache_file: CacheFile, *, name: str, duration_s: float | None, threads: int | None) -> None:
        self.name = name
        self._cache_file = cache_file
        self._threads = threads or default_threads()
        self._batches = cache_file.open() or _build_and_open(cache_file)
        if self._batches:
            height, width, *_ = simplejpeg.decode_jpeg_header(self._read_cached(0).jpeg)
            self.shape = (width, height)
            self._second_count = self._batches.num_record_batches
        if not self._batches or not duration_s:
            with cache_file.open_video() as reader:
                self.shape = reader.shape
                self._second_count = _count_seconds(reader.duration)
                duration_s = duration_s or reader.duration - cache_file.first_second
        self.duration = duration_s

    def __exit__(self, *_: object) -> None:
        self._batches = None

    def ascending(self, times: Floats, *, bounded: bool = True) -> Generator[Frame]:
        seconds = np.floor(times + EPSILON_S) + self._cache_file.first_second
        seconds = np.minimum(seconds, self._second_count - 1)
        if not self._batches:
            with self._cache_file.open_video() as reader:
                yield from self._decompressed(compressed(reader, seconds))
            return

        numbers = seconds.astype(int).tolist()
        if self._threads == 1 or len(numbers) <= _FRAMES_PER_JOB:
            yield from self._cached_frames(numbers)
        else:
            shares = itertools.batched(numbers, _FRAMES_PER_JOB, strict=False)
            jobs = (self._cached_frames(share) for share in shares)
            yield from in_order(jobs, threads=self._threads, depth=_FRAMES_PER_JOB + 1)

    def _cached_frames(self, seconds: Iterable[int]) -> Generator[Frame]:
        return self._decompressed(self._read_cached(second) for second in seconds)

    def _read_cached(self, second: int) -> JpegFrame:
        assert self._batches
        with self._reporting_damage():
            batch = self._batches.get_batch(second)
            batch.validate(full=True)
            seconds, jpegs = batch.columns
            return JpegFrame(seconds[0].as_py(), jpegs[0].as_py())

    def _decompressed(self, frames: Iterable[JpegFrame]) -> Generator[Frame]:
        for frame in frames:
            with self._reporting_damage():
                pixels = simplejpeg.decode_jpeg(frame.jpeg)
            yield Frame(pixels, round(frame.second - self._cache_file.first_second, 9))

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except ValueError, OSError, IndexError:
            raise StoreError(f"The cached frames of {self.name} are damaged. Run `kairos clean --caches`.") from None


def _build_and_open(cache_file: CacheFile) -> pa.ipc.RecordBatchFileReader | None:
    try:
        cache_file.build()
    except StoreError as error:
        warnings.warn(f"{error} Frames are decoded on every read instead.", stacklevel=1)
    except UnreadableVideo:
        pass  # The damage may lie outside the times asked for. If not, reading them reports it.
    return cache_file.open()
