"""Finding a dataset's files among those that the user has already downloaded."""

import filecmp
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.catalogue.checksums import has_checksum_of
from kairos_datasets.importers.catalogue.entry import FileSet, Part, PublishedFile
from kairos_datasets.importers.catalogue.suppliers import MissingFile, SuppliedFile, Supplier

# A file is compared in memory, and no entry names a single one that is larger.
_LARGEST_FILE_BYTES = 1 << 30


class FolderSupplier(Supplier):
    knows_all_files = False

    def __init__(self, folder: Path) -> None:
        if not folder.exists():
            raise InvalidInput(f"{folder} does not exist. --from takes a folder of files that you have downloaded.")
        self._folder = folder.absolute()
        self._sizes = {path: path.stat().st_size for path in _files_under(self._folder)}
        self._set_files: dict[str, Path] = {}

    def parts_of(self, file_set: FileSet) -> list[Part]:
        """A part has the name of its file, as at the publisher, so that it is not downloaded later."""
        pattern = PurePosixPath(file_set.url).name
        # Without columns to know them by, any other dataset's files would pass for this one's.
        candidates = list(self._sizes) if file_set.columns else self._files_of_repository(file_set)
        for path in candidates:
            if not path.match(pattern) or not _has_columns(path, file_set.columns):
                continue
            namesake = self._set_files.setdefault(path.name, path)
            if namesake != path:
                _check_same(namesake, path)
        if not self._set_files:
            if file_set.columns:
                condition = f"with the columns {', '.join(file_set.columns)}"
            else:
                condition = f"itself, or in a folder named {_repository_name(file_set)}"
            raise InvalidInput(f"{self._folder} holds no file like {pattern} {condition}.")
        return [file_set.part(name, str(self._set_files[name])) for name in sorted(self._set_files)]

    def files_of(self, part: Part) -> list[SuppliedFile]:
        if part.name in self._set_files:
            return [SuppliedFile(self._set_files[part.name], part.name)]
        supplied = []
        for file in part.files:
            if file.has_checksum:
                supplied.append(SuppliedFile(self._by_checksum(file), file.url))
            else:
                path = self._by_name(file)
                supplied.append(SuppliedFile(path, path.name))
        return supplied

    def _files_of_repository(self, file_set: FileSet) -> list[Path]:
        """Those in a clone of it or in the Hub's cache of it, or else those that lie in the folder itself."""
        name = _repository_name(file_set)
        in_copy = []
        for path in self._sizes:
            folder_names = path.relative_to(self._folder.parent).parent.parts
            if any(folder == name or folder.endswith(f"--{name}") for folder in folder_names):
                in_copy.append(path)
        return in_copy or [path for path in self._sizes if self._folder in (path, path.parent)]

    def _by_checksum(self, file: PublishedFile) -> Path:
        """The copy may have been renamed, as long as its ending still tells the importer what it is."""
        namesakes = [path for path in self._sizes if path.name == file.name]
        suffix = PurePosixPath(file.name).suffix
        same_size = [path for path, size in self._sizes.items() if size == file.size_bytes and path.suffix == suffix]
        for path in [*namesakes, *same_size]:
            if self._sizes[path] > _LARGEST_FILE_BYTES:
                continue
            content = path.read_bytes()
            # Git on Windows changes the line endings of a clone.
            if has_checksum_of(content, file) or has_checksum_of(content.replace(b"\r\n", b"\n"), file):
                return path
        if namesakes:
            raise MissingFile(f"{namesakes[0]} has another checksum than {file.url}")
        raise MissingFile(f"no copy of {file.url}")

    def _by_name(self, file: PublishedFile) -> Path:
        for pattern in file.found_as or [file.name]:
            matches = [path for path in self._sizes if path.match(pattern)]
            if matches:
                first, *others = matches
                for other in others:
                    _check_same(first, other)
                return first
        raise MissingFile(f"no copy of {file.url}")


def _repository_name(file_set: FileSet) -> str:
    _, name, *_ = file_set.url.removeprefix("hf://datasets/").split("/")
    return name.partition("@")[0]


def _files_under(folder: Path) -> Iterator[Path]:
    """In a fixed order. Links are followed, since data often lies on another disk, but never in a circle."""
    if folder.is_file():
        yield folder
    visited = set()
    for parent, folder_names, file_names in folder.walk(follow_symlinks=True):
        if parent.resolve() in visited:
            folder_names.clear()
            continue
        visited.add(parent.resolve())
        folder_names[:] = sorted(name for name in folder_names if name not in (".git", "__MACOSX"))
        for name in sorted(file_names):
            path = parent / name
            if not name.startswith(".") and path.is_file() and os.access(path, os.R_OK):
                yield path


def _has_columns(path: Path, columns: list[str]) -> bool:
    if not columns:
        return True
    try:
        return set(columns) <= set(pq.read_schema(path).names)
    except pa.ArrowException as error:
        raise InvalidInput(f"{path} is not a whole Parquet file. Download it again, or delete it: {error}") from None


def _check_same(one: Path, other: Path) -> None:
    if not filecmp.cmp(one, other, shallow=False):
        raise InvalidInput(f"{one} and {other} differ, and either could be meant. Give --from the folder of one.")
