"""A corpus folder as readers see it: the current manifest, and the files that it lists."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.corpus.arrays import Ints, expand
from kairos_datasets.corpus.manifest import MANIFEST_NAME, DataFile, Manifest
from kairos_datasets.errors import CorpusDamaged, CorpusNotFound, InvalidInput

T = TypeVar("T")
DEFAULT_NAME = "kairos"
SAMPLE_NAME = "kairos-sample"
CARD_NAME = "README.md"
WORK_DIR = ".kairos"
PENDING_NAME = f"{WORK_DIR}/next-manifest.json"

_HOW_TO_GET_ONE = """\
This package ships no Kairos annotations, and the paper's authors name no download. To get a corpus:
  kairos import FORMAT PATH...   builds one from annotation files (see `kairos import --help`)
  kairos demo                    writes a small synthetic sample to ./kairos
Or name one that you have, by its path or in $KAIROS_CORPUS. The name "kairos-sample" always works."""


def corpus_path(name: str | os.PathLike[str]) -> Path:
    """The folder that a corpus name stands for. Only the text ``kairos`` is special, never ``./kairos`` or a Path."""
    if name == DEFAULT_NAME:
        name = os.environ.get("KAIROS_CORPUS") or name
    if isinstance(name, str) and "://" in name:
        raise InvalidInput(f"{name} is a URL, and this release reads local folders only. Download the corpus first.")
    return Path(name).expanduser().absolute()


class Folder:
    """Follows the corpus as it changes: ``manifest()`` is always the latest that was committed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached: tuple[object, Manifest] | None = None

    def __reduce__(self) -> tuple[type["Folder"], tuple[Path]]:
        return Folder, (self.path,)

    @property
    def location(self) -> str:
        """The same text however the corpus was named."""
        return str(self.path.resolve())

    def manifest(self) -> Manifest:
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
        except (FileNotFoundError, NotADirectoryError):
            if (self.path / "data" / "videos").is_dir() and (self.path / CARD_NAME).is_file():
                raise CorpusDamaged(f"{self.path} is damaged: its {MANIFEST_NAME} is missing. Restore it.") from None
            raise CorpusNotFound(f"There is no corpus at {self.path}.\n{_HOW_TO_GET_ONE}") from None

    def consistently(self, read: Callable[[Manifest], T]) -> T:
        """Run ``read`` on one version of the corpus, starting again if a writer removes its files meanwhile."""
        while True:
            manifest = self.manifest()
            try:
                return read(manifest)
            except CorpusDamaged:
                if self.manifest().digest == manifest.digest:
                    raise

    def read_rows(self, file: DataFile, starts: Ints, stops: Ints, columns: Sequence[str]) -> pa.Table:
        """Ascending ranges of a file's rows, read from only the row groups that hold them."""
        with self._reading(file) as path:
            metadata, bounds = _footer(path, file.sha256)
            if bounds[-1] != sum(file.rows):
                raise ValueError(f"it has {bounds[-1]} rows instead of {sum(file.rows)}")
            first, last = (np.searchsorted(bounds, rows, side="right") - 1 for rows in (starts, stops - 1))
            groups = np.unique(expand(first, last + 1)[1])
            with pq.ParquetFile(path, metadata=metadata, page_checksum_verification=True) as parquet:
                table = parquet.read_row_groups(groups.tolist(), columns=list(columns)).select(columns)
        # Where each range starts now that the groups in between are left out.
        sizes = np.diff(bounds)[groups]
        offsets = starts - bounds[first] + (np.cumsum(sizes) - sizes)[np.searchsorted(groups, first)]
        ends = offsets + stops - starts
        if np.array_equal(offsets[1:], ends[:-1]):
            return table.slice(offsets[0], ends[-1] - offsets[0])
        return table.take(expand(offsets, ends)[1])

    def checked_path(self, file: DataFile) -> Path:
        with self._reading(file) as path:
            return path

    @contextlib.contextmanager
    def _reading(self, file: DataFile) -> Iterator[Path]:
        path = self.path / file.path
        try:
            if (size := path.stat().st_size) != file.size_bytes:
                raise ValueError(f"it has {size} bytes instead of {file.size_bytes}")
            yield path
        except (PermissionError, MemoryError):
            raise
        except (OSError, ValueError, KeyError, pa.ArrowException) as error:
            cause = "it is missing" if isinstance(error, FileNotFoundError) else str(error).strip()
            raise CorpusDamaged(
                f"{path} is damaged: {cause}. `kairos validate` lists all damaged files; restore them from a copy."
            ) from error


def _identity(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@functools.lru_cache(maxsize=256)
def _footer(path: Path, sha256: str) -> tuple[pq.FileMetaData, Ints]:
    """A file's metadata, and the row at which each row group starts. The checksum only keys the cache."""
    metadata = pq.read_metadata(path)
    return metadata, np.cumsum([0, *(metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))])
