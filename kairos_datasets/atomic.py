"""Changing small files so that a reader, or a crash, never finds one half written."""

import contextlib
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock
from pydantic import BaseModel, ValidationError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_json[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """Bookkeeping that starts afresh if its file is missing or damaged."""
    try:
        return model.model_validate_json(path.read_bytes())
    except FileNotFoundError, ValidationError:
        return model()


@contextlib.contextmanager
def editing_json[Model: BaseModel](path: Path, model: type[Model]) -> Iterator[Model]:
    """The file's content, which is written back if the block changes it. Other processes wait meanwhile."""
    with filelock.FileLock(path.with_suffix(".lock")):
        state = read_json(path, model)
        before = state.model_copy()
        yield state
        if state != before:
            with replacing(path) as temporary:
                temporary.write_text(state.model_dump_json(), "utf-8")


def flush(path: Path) -> None:
    """Make a file's content survive a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def flush_folder(folder: Path) -> None:
    """Make renames in a folder survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    flush(path)


class LineSet:
    """A set of lines in a file that many processes add to. Adding costs the same however many there are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: set[str] = set()
        # The file's size and time of change when it was last read.
        self._version: tuple[int, int] | None = None

    def read(self) -> set[str]:
        """The lines. The same set comes back until the file changes."""
        try:
            version = self._stat()
            if version != self._version:
                text = self.path.read_text("utf-8", "surrogateescape")
                self._lines = set(text.split("\n")) - {""}
                self._version = version
        except FileNotFoundError:
            self._lines = set()
            self._version = None
        return self._lines

    def add(self, lines: Iterable[str]) -> None:
        """What others have added since the last ``read`` may be written again, which does no harm."""
        known = self._lines if self._version else self.read()
        new = sorted(set(lines) - known)
        if new:
            with self._lock(), self.path.open("a", encoding="utf-8", errors="surrogateescape") as file:
                file.write("".join(f"\n{line}" for line in new))
            known.update(new)
            # Whatever the file holds by now, the next ``read`` finds out.
            self._version = -1, -1

    def remove(self, lines: Iterable[str]) -> None:
        with self._lock(), replacing(self.path) as temporary:
            remaining = sorted(self.read().difference(lines))
            temporary.write_text("\n".join(remaining), "utf-8", "surrogateescape")
        self._version = None

    def delete(self) -> None:
        for path in (self.path, self.path.with_suffix(".lock")):
            path.unlink(missing_ok=True)

    def _stat(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path.with_suffix(".lock"))
