"""The paths that an import is given: local ones, fsspec URLs, and patterns of either."""

import contextlib
import glob
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, cast
from urllib.parse import unquote, urlsplit

from kairos_datasets.errors import CorpusUnreachable, InvalidInput, KairosError, without_secrets
from kairos_datasets.schema.sources import source_from_url

_URL = re.compile(r"[A-Za-z][\w+.-]+(://|::)")


@dataclass(frozen=True)
class VirtualPath:
    """A file or folder behind a URL or inside an archive, with those methods of ``Path`` that importers use."""

    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    """As the fsspec file system knows it. A URL may hold credentials."""
    shown: str
    """How messages name it."""

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> VirtualPath:
        path = f"{self.path.rstrip('/')}/{name}" if self.path else name
        return VirtualPath(self.filesystem, path, f"{self.shown.rstrip('/')}/{name}")

    @property
    def parent(self) -> VirtualPath:
        return VirtualPath(self.filesystem, self.path.rpartition("/")[0], self.shown.rpartition("/")[0])

    @property
    def name(self) -> str:
        path = unquote(urlsplit(self.path).path) if self.is_on_web else self.path
        return PurePosixPath(path).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def is_on_web(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    @property
    def size_bytes(self) -> int | None:
        """A web server need not state it."""
        return cast(int | None, self._details().get("size"))

    def exists(self) -> bool:
        return bool(self._details())

    def is_dir(self) -> bool:
        if self.is_on_web:
            # A web server shows a folder as a page of links, which only its address tells from a file.
            return self.path.endswith("/")
        return self._details().get("type") == "directory"

    def is_file(self) -> bool:
        return self._details().get("type") == "file"

    def open(self, mode: Literal["rb"] = "rb") -> IO[bytes]:
        """A stream that can seek, and fetches only the bytes that are read."""
        with self.explaining_failures():
            return cast(IO[bytes], self.filesystem.open(self.path, mode, cache_type="none"))

    def open_in_order(self) -> IO[bytes]:
        """A stream to read from start to end. It also works where a web server cannot send ranges."""
        options = {"block_size": 0} if self.is_on_web else {}
        with self.explaining_failures():
            return cast(IO[bytes], self.filesystem.open(self.path, "rb", **options))

    def files_inside(self) -> Iterator[tuple[str, VirtualPath]]:
        """The files at any depth, each with its path from this folder."""
        with self.explaining_failures():
            paths = self.filesystem.find(self.path)
        for path in paths:
            relative = path.removeprefix(self.path).lstrip("/")
            yield relative, VirtualPath(self.filesystem, path, f"{self.shown.rstrip('/')}/{relative}")

    @contextlib.contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Each file system has errors of its own, and their messages may hold credentials."""
        try:
            yield
        except KairosError:
            raise
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise InvalidInput(f"{self} cannot be unpacked: {without_secrets(str(error))}.") from None
        except Exception as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> KairosError:
        cause = error.__cause__ or error
        if _is_missing(error):
            return InvalidInput(f"{self} does not exist.")
        if isinstance(error, PermissionError) or _http_status(cause) in (401, 403):
            return InvalidInput(f"{self} refuses access. Log in to that service, or give storage_options.")
        return CorpusUnreachable(f"{self} cannot be read: {without_secrets(str(cause)) or type(cause).__name__}")

    def _details(self) -> dict[str, Any]:
        """What the file system says of it, or nothing if it does not exist."""
        with self.explaining_failures():
            try:
                return dict(self.filesystem.info(self.path))
            except FileNotFoundError as error:
                if not _is_missing(error):
                    raise
                return {}


File = Path | VirtualPath


def _http_status(error: BaseException) -> object:
    return getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)


def _is_missing(error: Exception) -> bool:
    """fsspec raises ``FileNotFoundError`` for a refused connection too, and keeps the real error as its cause."""
    if not isinstance(error, FileNotFoundError):
        return False
    cause = error.__cause__
    if cause is None or isinstance(cause, FileNotFoundError | KeyError):
        return True
    if status := _http_status(cause):
        return status in (404, 410)
    return not isinstance(cause, OSError) and not type(cause).__module__.startswith("aiohttp")


def resolve_paths(paths: Iterable[str | os.PathLike[str]], storage_options: Mapping[str, object]) -> list[File]:
    """The files and folders that the paths name, with patterns expanded."""
    resolved: list[File] = []
    for path in paths:
        if isinstance(path, str) and _URL.match(path):
            resolved += _resolve_url(path, storage_options)
        else:
            resolved += _resolve_local(Path(path).expanduser())
    return resolved


def _resolve_local(path: Path) -> list[Path]:
    # A name such as "Title [ID].srt" looks like a pattern too.
    if path.exists() or not re.search(r"[*?]", str(path)):
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if not matches:
        raise InvalidInput(f"No file matches {path}.")
    return [Path(match) for match in matches]


def _resolve_url(url: str, storage_options: Mapping[str, object]) -> list[File]:
    import fsspec
    from fsspec.implementations.local import LocalFileSystem

    shown = without_secrets(url)
    if _names_a_video(url):
        raise InvalidInput(f"{url} is the address of a video. Write it in a text file, and import that as `videos`.")
    try:
        filesystem, path = fsspec.url_to_fs(url, **{"skip_instance_cache": True, **storage_options})
    except (ImportError, ValueError, TypeError, OSError, zipfile.BadZipFile) as error:
        raise InvalidInput(f"{shown} cannot be opened: {without_secrets(str(error))}") from None
    if isinstance(filesystem, LocalFileSystem):
        return [*_resolve_local(Path(path))]

    named = VirtualPath(filesystem, path, shown)
    is_pattern = "*" in path.partition("?")[0] if named.is_on_web else re.search(r"[*?]", path)
    if not is_pattern:
        return [named]
    with named.explaining_failures():
        matches = sorted(filesystem.glob(path))
    if not matches:
        raise InvalidInput(f"No file matches {shown}.")
    return [VirtualPath(filesystem, match, without_secrets(filesystem.unstrip_protocol(match))) for match in matches]


def _names_a_video(url: str) -> bool:
    try:
        source_from_url(url)
    except InvalidInput:
        return False
    return True
