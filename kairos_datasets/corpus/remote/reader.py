"""A published corpus, read through a cache on this machine.

Data files never change, so whatever was downloaded once stays good, and serves offline too.
"""

import contextlib
import functools
import hashlib
import shutil
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.manifest import MANIFEST_NAME, DataFile, Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.remote.downloads import WHOLE_NAME, Downloads, downloads_of, erase_from_downloads
from kairos_datasets.corpus.remote.locations import TRIES, ByteRange, Remote
from kairos_datasets.errors import CorpusNotFound, CorpusUnreachable
from kairos_datasets.hashing import text_hash

# How long a running program takes to notice a takedown.
_FRESH_S = 300
# Below this, a second request costs more than the bytes that it saves.
_SMALL_BYTES = 64 << 10
_JOINED_GAP_BYTES = 1 << 10
# Enough of a file's end to hold most footers.
_TAIL_BYTES = 16 << 10
_PARALLEL_REQUESTS = 8
_MISMATCH = "what was downloaded does not match the manifest"


class RemoteReader(CorpusReader):
    """Its ``path`` is the folder of the downloads."""

    is_remote = True

    def __init__(self, remote: Remote, *, offline: bool = False, checked_at: float = 0) -> None:
        super().__init__(downloads_of(remote.location) / text_hash(remote.revision or "", 16))
        self.remote = remote
        self._offline = offline
        self._checked_at = checked_at
        self._current: Manifest | None = None
        self._downloads = Downloads(self.path, Manifest())
        # A pinned revision still obeys the takedowns of the newest one.
        self._newest: RemoteReader | None = None
        if remote.revision:
            self._newest = RemoteReader(remote.newest(), offline=offline, checked_at=checked_at)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.remote, self._offline, self._checked_at)

    @property
    def location(self) -> str:
        return self.remote.location

    @property
    def name(self) -> str:
        return self.location + (f"@{self.remote.revision}" if self.remote.revision else "")

    def manifest(self, *, fresh: bool = False) -> Manifest:
        is_due = fresh or abs(time.time() - self._checked_at) > _FRESH_S
        if self._current is None or is_due:
            manifest = self._load_manifest(is_due)
            if self._newest:
                with contextlib.suppress(CorpusUnreachable, CorpusNotFound):
                    manifest = manifest.obeying(self._newest.manifest(fresh=is_due))
            if not self._current or self._current.digest != manifest.digest:
                self._downloads = Downloads(self.path, manifest)
                self._downloads.erase_withheld()
                self._current = manifest
        return self._current

    def _load_manifest(self, is_due: bool) -> Manifest:
        path = self.path / MANIFEST_NAME
        where = f"{self.name}/{MANIFEST_NAME}"
        kept = path.read_bytes() if path.exists() else None
        if kept and not is_due:
            return Manifest.parse(kept, where)
        self._checked_at = time.time()
        content = self._download_manifest(fallback=kept)
        manifest = Manifest.parse(content, where)
        if content != kept:
            # Outdated files go, and with them the rows that were taken down. Pinned revisions lose those rows too.
            Downloads(self.path, manifest).forget_unlisted()
            if manifest.takedowns:
                erase_from_downloads(self.path.parent, manifest)
            with replacing(path) as temporary:
                temporary.write_bytes(content)
        return manifest

    def _download_manifest(self, *, fallback: bytes | None) -> bytes:
        try:
            return self._get(MANIFEST_NAME, tries=2 if fallback else TRIES)
        except CorpusUnreachable as error:
            if not fallback:
                raise
            if not self._is_offline:
                warnings.warn(f"{error} Using what was downloaded before.", stacklevel=1)
            return fallback
        except CorpusNotFound:
            raise
        except FileNotFoundError:
            raise CorpusNotFound(f"There is no corpus at {self.name}: it has no {MANIFEST_NAME}.") from None

    @property
    def _is_offline(self) -> bool:
        return self._offline or self.remote.is_offline

    def card_names(self, manifest: Manifest) -> bool:
        """A pinned or cached corpus has no card to compare; publishing writes the two together."""
        return True

    def prefetch(self, files: Iterable[DataFile]) -> None:
        _download_each(self.checked_path, [file for file in files if not self._whole(file).exists()])

    def read_bytes(self, file: DataFile) -> bytes:
        whole = self._downloads.folder(file) / WHOLE_NAME
        return whole.read_bytes() if whole.exists() else self._get(file.path)

    def _local_path(self, file: DataFile) -> Path:
        path = self._whole(file)
        with _once(path) as is_missing:
            if is_missing:
                content = self._get(file.path)
                if hashlib.sha256(content).hexdigest() != file.sha256:
                    raise ValueError(_MISMATCH)
                self._downloads.keep_whole(file, content)
        return path

    def _download_range(self, file: DataFile, byte_range: ByteRange) -> Path:
        path = self._downloads.folder(file) / f"{byte_range.start}-{byte_range.stop}"
        with _once(path) as is_missing:
            if is_missing:
                content = self._get(file.path, byte_range)
                if len(content) != byte_range.stop - byte_range.start:
                    raise ValueError(_MISMATCH)
                with replacing(path) as temporary:
                    temporary.write_bytes(content)
        return path

    def _metadata(self, file: DataFile) -> pq.FileMetaData:
        if self._is_read_whole(file):
            return super()._metadata(file)
        tail_start = file.size_bytes - _TAIL_BYTES
        tail = self._download_range(file, ByteRange(tail_start, file.size_bytes)).read_bytes()
        # A Parquet file ends with its footer, the footer's length in four bytes, and four more that name the format.
        footer_start = file.size_bytes - 8 - int.from_bytes(tail[-8:-4], "little")
        if 0 < footer_start < tail_start:
            tail = self._download_range(file, ByteRange(footer_start, tail_start)).read_bytes() + tail
        return pq.read_metadata(pa.BufferReader(tail))

    def _source(self, file: DataFile, metadata: pq.FileMetaData, groups: Sequence[int], columns: Sequence[str]) -> Any:
        if self._is_read_whole(file):
            return super()._source(file, metadata, groups, columns)
        # Joining ranges only within a row group gives the same ones however the groups are asked for.
        ranges = [byte_range for group in groups for byte_range in _ranges_of(metadata.row_group(group), columns)]
        paths = _download_each(functools.partial(self._download_range, file), ranges)
        # The file with only these ranges filled in. The rest is never touched, and takes no memory.
        content = np.zeros(file.size_bytes, np.uint8)
        for (start, stop), path in zip(ranges, paths, strict=True):
            content[start:stop] = np.fromfile(path, np.uint8)
        return pa.BufferReader(pa.py_buffer(content))

    def _whole(self, file: DataFile) -> Path:
        return self._downloads.whole(file)

    def _is_read_whole(self, file: DataFile) -> bool:
        return file.size_bytes <= _SMALL_BYTES or self._downloads.is_blanked(file) or self._whole(file).exists()

    def _footer_key(self, file: DataFile) -> Hashable:
        return self._whole(file)

    def _get(self, name: str, byte_range: ByteRange | None = None, tries: int = TRIES) -> bytes:
        if self._is_offline:
            raise CorpusUnreachable(f"Offline mode is on, and {name} of {self.name} has not been downloaded.")
        return self.remote.get(name, byte_range, tries=tries)

    def _discard(self, file: DataFile) -> None:
        super()._discard(file)
        shutil.rmtree(self._whole(file).parent, ignore_errors=True)


def _restore(remote: Remote, offline: bool, checked_at: float) -> RemoteReader:
    return RemoteReader(remote, offline=offline, checked_at=checked_at)


def _ranges_of(group: pq.RowGroupMetaData, columns: Sequence[str]) -> list[ByteRange]:
    """Where these columns of a row group lie. Ranges that nearly touch are joined."""
    ranges: list[ByteRange] = []
    for number in range(group.num_columns):
        chunk = group.column(number)
        column, _, _ = chunk.path_in_schema.partition(".")
        if column not in columns:
            continue
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        stop = start + chunk.total_compressed_size
        if ranges and start - ranges[-1].stop <= _JOINED_GAP_BYTES:
            start = ranges.pop().start
        ranges.append(ByteRange(start, stop))
    return ranges


@contextlib.contextmanager
def _once(path: Path) -> Iterator[bool]:
    """Whether the file is still to be downloaded. Of workers that reach it together, one does so and the rest wait."""
    if path.exists():
        yield False
        return
    with filelock.FileLock(path.with_suffix(".lock")):
        yield not path.exists()


def _download_each(download: Callable[[Any], Path], items: Sequence[Any]) -> list[Path]:
    if len(items) < 2:
        return [download(item) for item in items]
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(download, items))
