"""A corpus folder as readers see it: the current manifest, and the files that it lists."""

import contextlib
import errno
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.corpus.arrays import Ints, expand
from kairos_datasets.corpus.manifest import MANIFEST_NAME, DataFile, Manifest
from kairos_datasets.corpus.read.label_filter import NO_FILTER
from kairos_datasets.errors import CorpusDamaged, CorpusNotFound, KairosError

CARD_NAME = "README.md"
WORK_DIR = ".kairos"
PENDING_NAME = f"{WORK_DIR}/next-manifest.json"
RETIRED_DIR = f"{WORK_DIR}/retired"
_MOST_FOOTERS = 2048
_FOOTERS: dict[Hashable, tuple[pq.FileMetaData, Ints]] = {}

_HOW_TO_GET_ONE = """\
This package ships no Kairos annotations, and the paper's authors name no download. To get a corpus:
  kairos import FORMAT PATH...   builds one from annotation files (see `kairos import --help`)
  kairos link ORG/NAME           points ./kairos at one that someone has published
  kairos demo                    writes a small synthetic sample to ./kairos
Or name one that you have in $KAIROS_CORPUS. The name "kairos-sample" always works."""


class CorpusReader:
    """Follows the corpus as it changes: ``manifest()`` is always the latest that was committed."""

    is_remote = False
    label_filter = NO_FILTER
    """Which questions it shows. Only the snapshot of a selection hides any, so writers always see them all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached: tuple[object, Manifest] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CorpusReader, (self.path,)

    @property
    def location(self) -> str:
        """The same text however the corpus was named."""
        return str(self.path.resolve())

    @property
    def name(self) -> str:
        return str(self.path)

    def manifest(self, *, fresh: bool = False) -> Manifest:
        version = [_identity(self.path / name) for name in (CARD_NAME, "data", MANIFEST_NAME)]
        if self._cached is None or self._cached[0] != version:
            self._cached = version, self.committed_pending_manifest() or self._read_manifest()
        return self._cached[1]

    def committed_pending_manifest(self) -> Manifest | None:
        """The manifest of a write that has replaced the card but not yet the manifest.

        Stock `datasets` reads only the card, so following it here makes both readers switch at the same instant.
        """
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            pending = Manifest.parse((self.path / PENDING_NAME).read_bytes(), str(self.path / PENDING_NAME))
            if self.card_names(pending) and (self.path / "data").is_dir():
                return pending
        return None

    def card_names(self, manifest: Manifest) -> bool:
        card = self.path / CARD_NAME
        return card.is_file() and manifest.digest.encode() in card.read_bytes()

    def _read_manifest(self) -> Manifest:
        path = self.path / MANIFEST_NAME
        try:
            return Manifest.parse(path.read_bytes(), str(path))
        except FileNotFoundError, NotADirectoryError:
            # A first publication that is under way, or was interrupted, has a card that lists nothing.
            has_card = (self.path / CARD_NAME).is_file() and not self.card_names(Manifest())
            if has_card and (self.path / "data" / "videos").is_dir():
                # A first write may have been committed between the two looks.
                if pending := self.committed_pending_manifest():
                    return pending
                if path.exists():
                    return self._read_manifest()
                raise CorpusDamaged(f"{self.path} is damaged: its {MANIFEST_NAME} is missing. Restore it.") from None
            raise CorpusNotFound(f"There is no corpus at {self.path}.\n{_HOW_TO_GET_ONE}") from None

    def consistently[T](self, read: Callable[[Manifest], T]) -> T:
        """Run ``read`` on one version of the corpus, starting again if a writer removes its files meanwhile."""
        while True:
            manifest = self.manifest()
            try:
                return read(manifest)
            except CorpusDamaged:
                if self.manifest(fresh=True).digest == manifest.digest:
                    raise

    def read_rows(self, file: DataFile, starts: Ints, stops: Ints, columns: Sequence[str]) -> pa.Table:
        """Ascending ranges of a file's rows, read from only the row groups that hold them."""
        with self._reading(file):
            metadata, bounds = self._footer(file)
            if bounds[-1] != sum(file.rows):
                raise ValueError(f"it has {bounds[-1]} rows instead of {sum(file.rows)}")
            first, last = (np.searchsorted(bounds, rows, side="right") - 1 for rows in (starts, stops - 1))
            groups = np.unique(expand(first, last + 1)[1])
            source = self._source(file, metadata, groups.tolist(), columns)
            with pq.ParquetFile(source, metadata=metadata, page_checksum_verification=True) as parquet:
                table = parquet.read_row_groups(groups.tolist(), columns=list(columns), use_threads=False).select(
                    columns
                )
        # Where each range starts now that the groups in between are left out.
        sizes = np.diff(bounds)[groups]
        offsets = starts - bounds[first] + (np.cumsum(sizes) - sizes)[np.searchsorted(groups, first)]
        ends = offsets + stops - starts
        if np.array_equal(offsets[1:], ends[:-1]):
            return table.slice(offsets[0], ends[-1] - offsets[0])
        return table.take(expand(offsets, ends)[1])

    def prefetch(self, files: Iterable[DataFile]) -> None:
        """Be told that most of these files is about to be read."""

    def read_bytes(self, file: DataFile) -> bytes:
        """A file as it is, unchecked."""
        return self._path_of(file).read_bytes()

    def checked_path(self, file: DataFile) -> Path:
        with self._reading(file):
            return self._local_path(file)

    def _path_of(self, file: DataFile) -> Path:
        path = self.path / file.path
        return path if path.exists() else self.path / RETIRED_DIR / file.path

    def _local_path(self, file: DataFile) -> Path:
        path = self._path_of(file)
        if (size := path.stat().st_size) != file.size_bytes:
            raise ValueError(f"it has {size} bytes instead of {file.size_bytes}")
        return path

    def _footer(self, file: DataFile) -> tuple[pq.FileMetaData, Ints]:
        """A file's metadata, and the row at which each row group starts."""
        if (found := _FOOTERS.get(key := self._footer_key(file))) is None:
            metadata = self._metadata(file)
            if len(_FOOTERS) >= _MOST_FOOTERS:
                _FOOTERS.clear()
            sizes = (metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))
            _FOOTERS[key] = found = metadata, np.cumsum([0, *sizes])
        return found

    def _footer_key(self, file: DataFile) -> Hashable:
        return self.path, file.sha256

    def _metadata(self, file: DataFile) -> pq.FileMetaData:
        return pq.read_metadata(self._local_path(file))

    def _source(self, file: DataFile, metadata: pq.FileMetaData, groups: Sequence[int], columns: Sequence[str]) -> Any:
        """Something from which Parquet can read at least these columns of these row groups."""
        return self._local_path(file)

    def _discard(self, file: DataFile) -> None:
        """Forget what was kept of a file that proved damaged."""
        _FOOTERS.pop(self._footer_key(file), None)

    @contextlib.contextmanager
    def _reading(self, file: DataFile) -> Iterator[None]:
        try:
            yield
        except PermissionError, MemoryError, KairosError:
            raise
        except (OSError, ValueError, KeyError, pa.ArrowException) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EROFS):
                raise
            self._discard(file)
            cause = "it is missing" if isinstance(error, FileNotFoundError) else str(error).strip()
            raise CorpusDamaged(
                f"{self.name}/{file.path} is damaged: {cause}. "
                "`kairos validate` lists all damaged files; restore them from a copy."
            ) from error


def _identity(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
