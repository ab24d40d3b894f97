"""A published corpus, read through a cache on this machine.

Data files never change, so whatever was downloaded once stays good, and serves offline too.
"""

import contextlib
import hashlib
import shutil
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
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
from kairos_datasets.corpus.remote.locations import TRIES, Remote
from kairos_datasets.errors import CorpusNotFound, CorpusUnreachable
from kairos_datasets.hashing import text_hash

# How long a running program takes to notice a takedown.
_FRESH_S = 300
# Below this, a second request costs more than the bytes that it saves.
_SMALL_BYTES = 64 << 10
_JOINED_GAP_BYTES = 1 << 10
_PARALLEL_REQUESTS = 8


class RemoteReader(CorpusReader):
    is_remote = True

    def __init__(self, remote: Remote, *, offline: bool = False, checked_at: float = 0) -> None:
        super().__init__(downloads_of(remote.location) / text_hash(remote.revision or "", 16))
        self.remote, self._offline, self._checked_at = remote, offline, checked_at
        self._current: Manifest | None = None
        self._downloads = Downloads(self.path, Manifest())
        self._newest = (
            RemoteReader(remote.newest(), offline=offline, checked_at=checked_at) if remote.revision else None
        )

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
            with contextlib.suppress(CorpusUnreachable, CorpusNotFound):
                manifest = manifest.obeying(self._newest.manifest(fresh=is_due)) if self._newest else manifest
            if not self._current or self._current.digest != manifest.digest:
                self._downloads = Downloads(self.path, manifest)
                self._downloads.erase_withheld()
                self._current = manifest
        return self._current

    def _load_manifest(self, is_due: bool) -> Manifest:
        path, where = self.path / MANIFEST_NAME, f"{self.name}/{MANIFEST_NAME}"
        kept = path.read_bytes() if path.exists() else None
        if kept and not is_due:
            return Manifest.parse(kept, where)
        self._checked_at = time.time()
        try:
            content = self._get(MANIFEST_NAME, tries=2 if kept else TRIES)
        except CorpusUnreachable as error:
            if not kept:
                raise
            if not (self._offline or self.remote.is_offline):
                warnings.warn(f"{error} Using what was downloaded before.", stacklevel=1)
            content = kept
        except CorpusNotFound:
            raise
        except FileNotFoundError:
            raise CorpusNotFound(f"There is no corpus at {self.name}: it has no {MANIFEST_NAME}.") from None
        manifest = Manifest.parse(content, where)
        if content != kept:
            # Outdated files go, and with them the rows that were taken down. Pinned revisions lose those rows too.
            Downloads(self.path, manifest).forget_unlisted()
            if manifest.takedowns:
                erase_from_downloads(self.path.parent, manifest)
            with replacing(path) as temporary:
                temporary.write_bytes(content)
        return manifest

    def card_names(self, manifest: Manifest) -> bool:
        """A pinned or cached corpus has no card to compare; publishing writes the two together."""
        return True

    def prefetch(self, files: Iterable[DataFile]) -> None:
        _each(self.checked_path, [file for file in files if not self._whole(file).exists()])

    def read_bytes(self, file: DataFile) -> bytes:
        whole = self._downloads.folder(file) / WHOLE_NAME
        return whole.read_bytes() if whole.exists() else self._get(file.path)

    def _local_path(self, file: DataFile) -> Path:
        return self._download(file, None)

    def _metadata(self, file: DataFile) -> pq.FileMetaData:
        if self._is_read_whole(file):
            return super()._metadata(file)
        tail = self._download(file, (file.size_bytes - _SMALL_BYTES // 4, file.size_bytes)).read_bytes()
        if len(tail) < (length := int.from_bytes(tail[-8:-4], "little") + 8) < file.size_bytes:
            tail = self._download(file, (file.size_bytes - length, file.size_bytes - len(tail))).read_bytes() + tail
        return pq.read_metadata(pa.BufferReader(tail))

    def _source(self, file: DataFile, metadata: pq.FileMetaData, groups: Sequence[int], columns: Sequence[str]) -> Any:
        if self._is_read_whole(file):
            return super()._source(file, metadata, groups, columns)
        spans: list[tuple[int, int]] = []
        for group in map(metadata.row_group, groups):
            # Joining only within a row group gives the same pieces however the groups are asked for.
            first = len(spans)
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema.partition(".")[0] in columns:
                    start = chunk.dictionary_page_offset or chunk.data_page_offset
                    is_near = spans[first:] and start - spans[-1][1] <= _JOINED_GAP_BYTES
                    spans.append((spans.pop()[0] if is_near else start, start + chunk.total_compressed_size))
        # The file with only these pieces filled in. The rest is never touched, and takes no memory.
        content = np.zeros(file.size_bytes, np.uint8)
        for (start, stop), path in zip(spans, _each(lambda span: self._download(file, span), spans), strict=True):
            content[start:stop] = np.fromfile(path, np.uint8)
        return pa.BufferReader(pa.py_buffer(content))

    def _whole(self, file: DataFile) -> Path:
        return self._downloads.whole(file)

    def _is_read_whole(self, file: DataFile) -> bool:
        return file.size_bytes <= _SMALL_BYTES or self._downloads.is_blanked(file) or self._whole(file).exists()

    def _footer_key(self, file: DataFile) -> Hashable:
        return self._whole(file)

    def _download(self, file: DataFile, span: tuple[int, int] | None) -> Path:
        path = self._whole(file).with_name(f"{span[0]}-{span[1]}") if span else self._whole(file)
        if not path.exists():
            # Workers that reach one file together download it once.
            with filelock.FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    content = self._get(file.path, span)
                    is_right = (
                        len(content) == span[1] - span[0]
                        if span
                        else hashlib.sha256(content).hexdigest() == file.sha256
                    )
                    if not is_right:
                        raise ValueError("what was downloaded does not match the manifest")
                    if span:
                        with replacing(path) as temporary:
                            temporary.write_bytes(content)
                    else:
                        self._downloads.keep_whole(file, content)
        return path

    def _get(self, name: str, span: tuple[int, int] | None = None, tries: int = TRIES) -> bytes:
        if self._offline or self.remote.is_offline:
            raise CorpusUnreachable(f"Offline mode is on, and {name} of {self.name} has not been downloaded.")
        return self.remote.get(name, span, tries=tries)

    def _discard(self, file: DataFile) -> None:
        super()._discard(file)
        shutil.rmtree(self._whole(file).parent, ignore_errors=True)


def _restore(remote: Remote, offline: bool, checked_at: float) -> RemoteReader:
    return RemoteReader(remote, offline=offline, checked_at=checked_at)


def _each(function: Callable[[Any], Path], items: Sequence[Any]) -> list[Path]:
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(function, items))
