"""Replies kept on disk, a line each. Prompts are kept only as digests."""

import contextlib
import errno
import functools
import threading
from pathlib import Path
from typing import NamedTuple

import orjson

from kairos_datasets.home import kairos_home
from kairos_datasets.models.messages import Prompt, Reply

_MOST_FILES_IN_MEMORY = 256


class _Line(NamedTuple):
    reply: Reply
    offset: int
    size_bytes: int


class ReplyFile:
    """Several processes may append to it at once. Each reads it when it first needs a reply."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._lines: dict[str, _Line] | None = None

    def get(self, digest: str) -> Reply | None:
        with self._lock:
            line = self._loaded().get(digest)
        return line.reply if line else None

    def put(self, digest: str, reply: Reply) -> None:
        content = orjson.dumps([digest, *reply])
        with self._lock:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                # The line break comes first, in case a process that was killed has left half a line.
                file.write(b"\n" + content)
                offset = file.tell() - len(content)
            if self._lines is not None:
                self._lines[digest] = _Line(reply, offset, len(content))

    def erase(self, digest: str) -> None:
        """Write spaces over the line, which moves no other and so disturbs no process that is appending."""
        with self._lock, contextlib.suppress(KeyError, OSError), self._path.open("r+b") as file:
            line = self._loaded().pop(digest)
            file.seek(line.offset)
            file.write(b" " * line.size_bytes)

    def _loaded(self) -> dict[str, _Line]:
        if self._lines is None:
            self._lines = _read_lines(self._path) if self._path.exists() else {}
        return self._lines


def _read_lines(path: Path) -> dict[str, _Line]:
    lines = {}
    offset = 0
    for content in path.read_bytes().split(b"\n"):
        # A line may be erased, or only half written.
        with contextlib.suppress(ValueError, TypeError):
            digest, *fields = orjson.loads(content)
            lines[digest] = _Line(Reply(*fields), offset, len(content))
        offset += len(content) + 1
    return lines


class ReplyCache:
    """One model's replies. Each is kept with the video that it is about, or else in a general file."""

    def __init__(self, model_identity: str) -> None:
        name = f"replies-{model_identity}.jsonl"
        self._general = ReplyFile(kairos_home() / "replies" / name)
        self._file_in = functools.lru_cache(_MOST_FILES_IN_MEMORY)(lambda folder: ReplyFile(folder / name))

    def get(self, prompt: Prompt) -> Reply | None:
        if prompt.subject is None:
            return self._general.get(prompt.digest)
        prompt.subject.check()
        for folder in prompt.subject.reply_folders:
            reply = self._file_in(folder).get(prompt.digest)
            if reply is not None:
                return reply
        return self.adopt(prompt, prompt.digest)

    def put(self, prompt: Prompt, reply: Reply) -> None:
        if prompt.subject is None:
            self._general.put(prompt.digest, reply)
            return
        try:
            self._file_in(prompt.subject.reply_folders[0]).put(prompt.digest, reply)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            # With a store that is read-only, what was paid for is kept all the same.
            self._general.put(prompt.digest, reply)
        finally:
            # This deletes the reply again if the video was taken down during the call.
            prompt.subject.check()

    def adopt(self, prompt: Prompt, earlier_digest: str) -> Reply | None:
        """Move a reply from the general file to the prompt's video, as the reply to this prompt."""
        reply = self._general.get(earlier_digest)
        if reply is not None:
            self._general.erase(earlier_digest)
            self.put(prompt, reply)
        return reply
