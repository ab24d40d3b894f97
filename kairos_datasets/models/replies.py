"""Replies kept on disk, a line each. Prompts are kept only as digests."""

import contextlib
import threading
from pathlib import Path

import orjson

from kairos_datasets.models.messages import Reply


class ReplyCache:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._replies: dict[str, Reply] | None = None

    def get(self, digest: str) -> Reply | None:
        with self._lock:
            if self._replies is None:
                self._replies = {}
                for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
                    # A process that was killed may have left half a line.
                    with contextlib.suppress(ValueError, TypeError):
                        key, *values = orjson.loads(line)
                        self._replies[key] = Reply(*values)
            return self._replies.get(digest)

    def put(self, digest: str, reply: Reply) -> None:
        with self._lock:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab", buffering=0) as file:
                file.write(b"\n" + orjson.dumps([digest, *reply]))
            if self._replies is not None:
                self._replies[digest] = reply
