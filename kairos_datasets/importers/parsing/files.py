"""Finding input files, in folders and archives too, and reading them as bytes, text or JSON."""

import codecs
import contextlib
import io
import json
import re
import shutil
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import chardet

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.paths import File as File
from kairos_datasets.importers.parsing.paths import VirtualPath

MAX_FILE_BYTES = 1 << 30
MAX_ARCHIVE_BYTES = 32 << 30
MAX_ARCHIVE_FILES = 1_000_000
_CHUNK_BYTES = 1 << 20
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
# Among fewer candidates a short file is recognised far more reliably. Any other encoding can be named.
_USUAL_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "mac-roman", "gb18030", "big5", "cp932", "cp949"),
)


class EmptyFile(InvalidInput):
    """Among many subtitle files, an empty one only means that nobody speaks."""


def find_files(paths: Iterable[File], suffixes: Collection[str], *, in_archives: bool = True) -> list[File]:
    """The files named, and those with one of ``suffixes`` inside the folders and archives named."""
    files: list[File] = []
    for path in paths:
        if not path.exists():
            raise InvalidInput(f"{path} does not exist.")
        if path.is_dir():
            inside = files_in(path)
        elif in_archives and path.name.lower().endswith((".zip", *_TAR_SUFFIXES)):
            inside = _files_in_archive(path)
        else:
            files.append(path)
            continue
        wanted = [file for file in inside if file.suffix.lower() in suffixes]
        if not wanted:
            raise InvalidInput(f"{path} holds no file that ends in {', '.join(suffixes)}.")
        files += sorted(wanted, key=str)
    return list(dict.fromkeys(files))


def files_in(folder: File) -> Iterator[File]:
    """Those at any depth that are not hidden."""
    if isinstance(folder, VirtualPath):
        for relative, member in folder.files_inside():
            if not _is_hidden(relative):
                yield member
        return
    for path in folder.rglob("*"):
        if not _is_hidden(path.relative_to(folder).as_posix()) and path.is_file():
            yield path


def _is_hidden(relative_path: str) -> bool:
    names = [name for name in relative_path.split("/") if name != "."]
    return any(name.startswith(".") or name == "__MACOSX" for name in names)


def _files_in_archive(archive: File) -> Iterator[File]:
    from fsspec.implementations.zip import ZipFileSystem

    stream = _local_copy(archive)
    if archive.suffix.lower() != ".zip":
        with stream as tar_stream:
            stream = _repacked_as_zip(archive, tar_stream)
    try:
        filesystem = ZipFileSystem(stream, skip_instance_cache=True)
    except zipfile.BadZipFile as error:
        stream.close()
        raise InvalidInput(f"{archive} is not a whole zip archive: {error}.") from None
    weakref.finalize(filesystem, stream.close)
    members = filesystem.zip.infolist()
    _check_archive_size(archive, len(members), sum(member.file_size for member in members))
    for member in members:
        if not member.is_dir() and not _is_hidden(member.filename):
            yield VirtualPath(filesystem, member.filename, f"{archive}/{member.filename}")


def _local_copy(file: File) -> IO[bytes]:
    if isinstance(file, Path):
        return file.open("rb")
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    _copy(file, copy, MAX_ARCHIVE_BYTES)
    copy.seek(0)
    return copy


def _repacked_as_zip(archive: File, stream: IO[bytes]) -> IO[bytes]:
    """A tar archive can be read only in order, whereas importers pick files by name."""
    repacked = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    size_bytes = 0
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as tar, zipfile.ZipFile(repacked, "w") as target:
            for count, member in enumerate(tar, 1):
                size_bytes += member.size
                _check_archive_size(archive, count, size_bytes)
                content = tar.extractfile(member) if member.isfile() else None
                if content:
                    with target.open(member.name.removeprefix("./").lstrip("/"), "w", force_zip64=True) as copy:
                        shutil.copyfileobj(content, copy)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        repacked.close()
        raise InvalidInput(f"{archive} is not a whole tar archive: {error}.") from None
    return repacked


def _check_archive_size(archive: File, file_count: int, size_bytes: int) -> None:
    if file_count > MAX_ARCHIVE_FILES or size_bytes > MAX_ARCHIVE_BYTES:
        raise InvalidInput(
            f"{archive} unpacks to over {MAX_ARCHIVE_BYTES >> 30} GiB or {MAX_ARCHIVE_FILES:,} files. Divide it."
        )


def stated_size_bytes(file: File) -> int:
    """0 if none is stated."""
    return file.stat().st_size if isinstance(file, Path) else file.size_bytes or 0


def read_bytes(file: File) -> bytes:
    if isinstance(file, Path) and 0 < file.stat().st_size <= MAX_FILE_BYTES:
        return file.read_bytes()
    content = io.BytesIO()
    _copy(file, content, MAX_FILE_BYTES)
    return content.getvalue()


def _copy(file: File, target: IO[bytes], limit_bytes: int) -> None:
    too_large = f"{file} is over the limit for one file, which is {limit_bytes >> 30} GiB. Divide it."
    if stated_size_bytes(file) > limit_bytes:
        raise InvalidInput(too_large)
    with _reading(file) as stream:
        # A pipe or a web server may state no size.
        while chunk := stream.read(_CHUNK_BYTES):
            target.write(chunk)
            if target.tell() > limit_bytes:
                raise InvalidInput(too_large)


@contextlib.contextmanager
def _reading(file: File) -> Iterator[IO[bytes]]:
    if isinstance(file, Path):
        with file.open("rb") as local_stream:
            yield local_stream
    else:
        with file.explaining_failures(), file.open_in_order() as stream:
            yield stream


def read_text(file: File, encoding: str | None) -> str:
    """The file's text, with ``\\n`` for every line break."""
    content = read_bytes(file)
    if not content.strip():
        raise EmptyFile(f"{file} is empty.")
    if not encoding:
        guess = chardet.detect(
            content, max_bytes=len(content), include_encodings=_USUAL_ENCODINGS, prefer_superset=True
        )
        encoding = guess["encoding"]
    if encoding is None:
        raise InvalidInput(
            f"{file} is not text. Unpack it, or save it as CSV or JSON in UTF-8. An import also takes --encoding."
        )
    try:
        text = io.TextIOWrapper(io.BytesIO(content), codecs.lookup(encoding).name).read()
    except (UnicodeError, LookupError) as error:
        raise InvalidInput(
            f"{file} cannot be read as {encoding}: {error}. Save it as UTF-8, or give an import its --encoding."
        ) from None
    return text.removeprefix("\ufeff")


def lines_of(text: str) -> Iterator[str]:
    """Each line with its line break, without a copy of the whole text."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {repeated!r} is repeated, and one of its values would be lost")
    return values


_DECODER = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)


def parse_json(text: str, place: object) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise InvalidInput(f"{place} is nested too deeply to be annotations.") from None
    except ValueError as error:
        raise InvalidInput(f"{place} is not valid JSON: {error}.") from None
