"""Changing small files so that a reader, or a crash, never finds one half written."""

import contextlib
import os
import uuid
from collections.abc import Iterator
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
    with filelock.FileLock(path.with_suffix(".lock")):
        before = (state := read_json(path, model)).model_copy()
        yield state
        if state != before:
            with replacing(path) as temporary:
                temporary.write_text(state.model_dump_json(), "utf-8")


def flush(path: Path) -> None:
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
