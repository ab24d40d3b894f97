"""A corpus folder as readers see it: the current manifest, and the files that it lists."""

import contextlib
import errno
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.corpus.arrays import Ints, members, offsets_of
from kairos_datasets.corpus.manifest import MANIFEST_NAME, DataFile, Manifest
from kairos_datasets.corpus.read.row_filter import NO_FILTER
from kairos_datasets.errors import CorpusDamaged, CorpusNotFound, KairosError

CARD_NAME = "README.md"
WORK_DIR = ".kairos"
PENDING_NAME = f"{WORK_DIR}/next-manifest.json"
RETIRED_DIR = f"{WORK_DIR}/retired"
_MOST_CACHED_FOOTERS = 2048

_HOW_TO_GET_ONE = """\
This package ships no Kairos annotations, and the paper's authors name no download. To get a corpus:
  kairos get --list              lists public datasets, each of which loads by a name such as "kairos-nextgqa"
  kairos annotate VIDEOS...      makes one by running models on your own videos
  kairos import FORMAT PATH...   builds one from annotation files (see `kairos import --help`)
  kairos link ORG/NAME           points ./kairos at one that someone has published
  kairos demo                    writes a small synthetic sample to ./kairos
Or name one that you have in $KAIROS_CORPUS. The name "kairos-sample" always works."""


class _Footer(NamedTuple):
    metadata: pq.FileMetaData
    group_bounds: Ints
    """The row at which each row group starts, and last the number of rows."""


_cached_footers: dict[Hashable, _Footer] = {}


class CorpusReader:
    """Follows the corpus as it changes: ``manifest()`` is always the latest that was committed."""

    is_remote = False
    row_filter = NO_FILTER
    """Which questions it shows. Only the snapshot of a selection hides any, so writers always see them all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The manifest as last read, with the stamps that its files had then.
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
        """The same object comes back until the corpus changes. ``fresh`` makes a remote corpus ask again at once."""
        stamps = [_stamp(self.path / name) for name in (CARD_NAME, "data", MANIFEST_NAME)]
        cached_stamps, manifest = self._cached or (None, None)
        if manifest is None or cached_stamps != stamps:
            manifest = self.committed_pending_manifest() or self._read_manifest()
            self._cached = stamps, manifest
        return manifest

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
        """Whether the card is that of this version."""
        card = self.path / CARD_NAME
        return card.is_file() and manifest.digest.encode() in card.read_bytes()

    def _read_manifest(self) -> Manifest:
        path = self.path / MANIFEST_NAME
        try:
            return Manifest.parse(path.read_bytes(), str(path))
        except FileNotFoundError, NotADirectoryError:
            pass
        # A first publication that is under way, or was interrupted, has a card that lists nothing.
        has_card = (self.path / CARD_NAME).is_file() and not self.card_names(Manifest())
        if not has_card or not (self.path / "data" / "videos").is_dir():
            raise CorpusNotFound(f"There is no corpus at {self.path}.\n{_HOW_TO_GET_ONE}")
        # A first write may have been committed between the two looks.
        pending = self.committed_pending_manifest()
        if pending:
            return pending
        if path.exists():
            return self._read_manifest()
        raise CorpusDamaged(f"{self.path} is damaged: its {MANIFEST_NAME} is missing. Restore it.")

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
            if metadata.num_rows != sum(file.rows):
                raise ValueError(f"it has {metadata.num_rows} rows instead of {sum(file.rows)}")
            first_groups = np.searchsorted(bounds, starts, side="right") - 1
            last_groups = np.searchsorted(bounds, stops - 1, side="right") - 1
            groups = np.unique(members(first_groups, last_groups - first_groups + 1))
            source = self._source(file, metadata, groups.tolist(), columns)
            with pq.ParquetFile(
                source, metadata=metadata, pre_buffer=False, page_checksum_verification=True
            ) as parquet:
                table = parquet.read_row_groups(groups.tolist(), columns=list(columns), use_threads=False)
            table = table.select(columns)
        # Where each range starts now that the groups in between are left out.
        group_offsets = offsets_of(np.diff(bounds)[groups])
        offsets = group_offsets[np.searchsorted(groups, first_groups)] + starts - bounds[first_groups]
        lengths = stops - starts
        is_contiguous = np.array_equal(offsets[1:], (offsets + lengths)[:-1])
        if is_contiguous:
            return table.slice(offsets[0], lengths.sum())
        return table.take(members(offsets, lengths))

    def prefetch(self, files: Iterable[DataFile]) -> None:
        """Prepare for reading most of these files. A local corpus has nothing to do."""

    def read_bytes(self, file: DataFile) -> bytes:
        """A file as it is, unchecked."""
        return self._path_of(file).read_bytes()

    def checked_path(self, file: DataFile) -> Path:
        """Where the whole file lies on this machine. Its size is checked."""
        with self._reading(file):
            return self._local_path(file)

    def _path_of(self, file: DataFile) -> Path:
        path = self.path / file.path
        return path if path.exists() else self.path / RETIRED_DIR / file.path

    def _local_path(self, file: DataFile) -> Path:
        path = self._path_of(file)
        size_bytes = path.stat().st_size
        if size_bytes != file.size_bytes:
            raise ValueError(f"it has {size_bytes} bytes instead of {file.size_bytes}")
        return path

    def _footer(self, file: DataFile) -> _Footer:
        key = self._footer_key(file)
        footer = _cached_footers.get(key)
        if footer is None:
            metadata = self._metadata(file)
            group_sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
            footer = _Footer(metadata, np.cumsum([0, *group_sizes]))
            if len(_cached_footers) >= _MOST_CACHED_FOOTERS:
                _cached_footers.clear()
            _cached_footers[key] = footer
        return footer

    def _footer_key(self, file: DataFile) -> Hashable:
        return self.path, file.sha256

    def _metadata(self, file: DataFile) -> pq.FileMetaData:
        return pq.read_metadata(self._local_path(file))

    def _source(self, file: DataFile, metadata: pq.FileMetaData, groups: Sequence[int], columns: Sequence[str]) -> Any:
        """Something from which Parquet can read at least these columns of these row groups."""
        return self._local_path(file)

    def _discard(self, file: DataFile) -> None:
        """Forget what was kept of a file that proved damaged."""
        _cached_footers.pop(self._footer_key(file), None)

    @contextlib.contextmanager
    def _reading(self, file: DataFile) -> Iterator[None]:
        """Report a failure to read the file as damage, unless the fault lies with this machine."""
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


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
