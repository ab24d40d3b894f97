"""Replies kept on disk, a line each. Prompts are kept only as digests."""

import contextlib
import errno
import functools
import threading
from pathlib import Path

import orjson

from kairos_datasets.home import kairos_home
from kairos_datasets.models.messages import Prompt, Reply

_MOST_OPEN_FILES = 256


class ReplyFile:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._lines: dict[str, tuple[Reply, slice]] | None = None

    def get(self, digest: str) -> Reply | None:
        with self._lock:
            found = self._loaded().get(digest)
        return found[0] if found else None

    def put(self, digest: str, reply: Reply) -> None:
        line = orjson.dumps([digest, *reply])
        with self._lock:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                file.write(b"\n" + line)
                end = file.tell()
            if self._lines is not None:
                self._lines[digest] = reply, slice(end - len(line), end)

    def erase(self, digest: str) -> None:
        """Write spaces over the line, which moves no other and so disturbs no process that is appending."""
        with self._lock, contextlib.suppress(KeyError, OSError), self._path.open("r+b") as file:
            _, place = self._loaded().pop(digest)
            file.seek(place.start)
            file.write(b" " * (place.stop - place.start))

    def _loaded(self) -> dict[str, tuple[Reply, slice]]:
        if self._lines is None:
            self._lines, start = {}, 0
            for line in self._path.read_bytes().split(b"\n") if self._path.exists() else ():
                # A process that was killed may have left half a line.
                with contextlib.suppress(ValueError, TypeError):
                    digest, *values = orjson.loads(line)
                    self._lines[digest] = Reply(*values), slice(start, start + len(line))
                start += len(line) + 1
        return self._lines


class ReplyCache:
    """One model's replies: with the video that they are about, or else in a file for all."""

    def __init__(self, model_identity: str) -> None:
        self._name = f"replies-{model_identity}.jsonl"
        self._unfiled = ReplyFile(kairos_home() / "replies" / self._name)
        self._file_in = functools.lru_cache(_MOST_OPEN_FILES)(lambda folder: ReplyFile(folder / self._name))

    def get(self, prompt: Prompt) -> Reply | None:
        if prompt.subject is None:
            return self._unfiled.get(prompt.digest)
        prompt.subject.check()
        for folder in prompt.subject.reply_folders:
            if reply := self._file_in(folder).get(prompt.digest):
                return reply
        return self.adopt(prompt, prompt.digest)

    def put(self, prompt: Prompt, reply: Reply) -> None:
        if prompt.subject is None:
            self._unfiled.put(prompt.digest, reply)
            return
        try:
            self._file_in(prompt.subject.reply_folders[0]).put(prompt.digest, reply)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            # With a store that is read-only, what was paid for is kept all the same.
            self._unfiled.put(prompt.digest, reply)
        finally:
            # This deletes it again if the video was taken down during the call.
            prompt.subject.check()

    def adopt(self, prompt: Prompt, earlier_digest: str) -> Reply | None:
        """Move a reply that was kept without its video to that video, as the reply to this prompt."""
        if reply := self._unfiled.get(earlier_digest):
            self._unfiled.erase(earlier_digest)
            self.put(prompt, reply)
        return reply
