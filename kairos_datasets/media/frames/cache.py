"""The frame cache: a JPEG for every second of a source, in one Arrow file a setting.

What cannot be cached is compressed on the way instead, so the pixels never depend on what the cache holds.
"""

import contextlib
import math
import os
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path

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
from kairos_datasets.media.frames.decoders.pyav import Frame
from kairos_datasets.media.frames.reading import FileFrameReader, FrameReader
from kairos_datasets.media.frames.sampling import EPSILON_S, Pixels, Request
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.store.source_folder import SourceFolder

# Raise this whenever a file's pictures change, so that cached ones are made again.
_VERSION = 2
_QUALITY = 90
_SCHEMA = pa.schema([("second", pa.float64()), ("jpeg", pa.binary())])
_JOB_FRAMES = 8


def to_jpeg(pixels: Pixels) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), _QUALITY, colorsubsampling="420", fastdct=False))


class Pack:
    """The cached seconds of one file at one setting."""

    def __init__(self, source_folder: SourceFolder, file: Path, request: Request, offset_s: float) -> None:
        self._slot, self._file, self._request = source_folder, file, request
        # A clip that starts between two seconds of its source has seconds of its own.
        self.first_second = math.floor(offset_s + EPSILON_S)
        self.phase_s = max(0.0, round(offset_s - self.first_second, 6))
        setting = (_VERSION, fingerprint(file), request.size, request.decoder, self.phase_s, _QUALITY)
        self.path = source_folder.derived / f"frames-{text_hash(repr(setting), 16)}.arrow"

    def open(self) -> pa.ipc.RecordBatchFileReader | None:
        try:
            seconds = pa.ipc.open_file(pa.memory_map(str(self.path)))
        except OSError, pa.ArrowException:
            return None
        with contextlib.suppress(OSError):
            os.utime(self.path)
        return seconds

    def build(self) -> None:
        """Write the pack unless it is there. Raises ``StoreError`` if it cannot be kept."""
        source_folder = self._slot
        try:
            cache_limit.check_room()
            with filelock.FileLock(source_folder.folder / "frames.lock"):
                if self.open():
                    return
                for leftover in source_folder.derived.glob(".*.tmp"):
                    leftover.unlink()
                with self.decoder() as reader, replacing(self.path) as temporary:
                    with pa.ipc.new_file(str(temporary), _SCHEMA) as writer:
                        count = max(1, math.ceil(reader.duration - EPSILON_S))
                        for second, jpeg in compressed(reader, np.arange(count, dtype=np.float64)):
                            writer.write_batch(pa.record_batch([[second], [jpeg]], schema=_SCHEMA))
                    cache_limit.admit(temporary.stat().st_size)
                source_folder.delete_if_due()
        except OSError as error:
            raise StoreError(f"The frame cache cannot be written to: {error.strerror or error}.") from None

    def decoder(self) -> FileFrameReader:
        return FileFrameReader(self._file, self._request, self.phase_s)


def compressed(reader: FrameReader, times: Floats) -> Iterator[tuple[float, bytes]]:
    with contextlib.closing(reader.ascending(times)) as frames:
        yield from ((frame.second, to_jpeg(frame.data)) for frame in frames)


class CachedFrameReader(FrameReader):
    """Gives for each time the JPEG of the whole second in which it lies."""

    def __init__(self, pack: Pack, name: str, duration: float | None, threads: int | None) -> None:
        self._pack, self.name, self._threads = pack, name, threads or default_threads()
        if not (seconds := pack.open()):
            try:
                pack.build()
            except StoreError as error:
                warnings.warn(f"{error} Frames are decoded on every read instead.", stacklevel=1)
            except UnreadableVideo:
                pass  # The damage may lie outside the times asked for. If not, reading them reports it.
            seconds = pack.open()
        self._seconds = seconds
        if seconds:
            self.shape = simplejpeg.decode_jpeg_header(self._stored(0)[1])[1::-1]
            self._count = seconds.num_record_batches
        if not seconds or not duration:
            with pack.decoder() as reader:
                self.shape, self._count = reader.shape, max(1, math.ceil(reader.duration - EPSILON_S))
                duration = duration or reader.duration - pack.first_second
        self.duration = duration

    def __exit__(self, *_: object) -> None:
        self._seconds = None

    def ascending(self, times: Floats, *, bounded: bool = True) -> Generator[Frame]:
        numbers = np.minimum(np.floor(times + EPSILON_S) + self._pack.first_second, self._count - 1)
        if not self._seconds:
            with self._pack.decoder() as reader:
                yield from self._expand(compressed(reader, numbers))
            return
        jobs = (
            self._expand(map(self._stored, numbers[first : first + _JOB_FRAMES].astype(int).tolist()))
            for first in range(0, len(numbers), _JOB_FRAMES)
        )
        if self._threads == 1 or len(numbers) <= _JOB_FRAMES:
            yield from (frame for job in jobs for frame in job)
        else:
            yield from in_order(jobs, threads=self._threads, depth=_JOB_FRAMES + 1)

    def _stored(self, number: int) -> tuple[float, bytes]:
        assert self._seconds
        with self._damage():
            row = self._seconds.get_batch(number)
            row.validate(full=True)
            return row[0][0].as_py(), row[1][0].as_py()

    def _expand(self, jpegs: Iterator[tuple[float, bytes]]) -> Generator[Frame]:
        for second, jpeg in jpegs:
            with self._damage():
                pixels = simplejpeg.decode_jpeg(jpeg)
            yield Frame(pixels, round(second - self._pack.first_second, 9))

    @contextlib.contextmanager
    def _damage(self) -> Iterator[None]:
        try:
            yield
        except ValueError, OSError, IndexError:
            raise StoreError(f"The cached frames of {self.name} are damaged. Run `kairos clean --caches`.") from None
