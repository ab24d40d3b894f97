"""The store: a folder for each source, with its status, its files and all that was derived from them.

Every path inside is relative and every change is a rename, so a store can be moved, shared and read without locks.
"""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import filelock

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.views.cache import drop_pictures
from kairos_datasets.errors import FormatTooNew
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home
from kairos_datasets.media.store.status import FORMAT_VERSION, SourceStatus
from kairos_datasets.schema.sources import MOST_PAGES, Source


def store_root() -> Path:
    return kairos_home().absolute() / "store"


def is_writable(folder: Path) -> bool:
    return os.access(_nearest_existing(folder), os.W_OK)


def free_bytes() -> int:
    return shutil.disk_usage(_nearest_existing(store_root())).free


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())


def size_bytes(path: Path) -> int:
    """Of a file, or of all files under a folder."""
    paths = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in paths if file.is_file())


class SourceFolder:
    """One source's folder in the store."""

    def __init__(self, root: Path, source: Source) -> None:
        self.source = source
        # Ids differ by case alone and may start with a dash; the hash and the prefix make safe names of them.
        digest = text_hash(source.key, 12)
        safe_id = re.sub(r"[^A-Za-z0-9_-]", "_", source.id)[:40]
        self.folder = root / source.platform / digest[:2] / f"{source.platform}_{safe_id}-{digest}"
        self.staging = self.folder / "staging"
        """Downloads that are unfinished or have not been verified."""
        self.derived = self.folder / "derived"
        """Caches, which can be made again."""
        self.replies = self.folder / "replies"
        """What models said of the source. Unlike ``derived`` it was paid for, so cleaning leaves it."""

    def read(self) -> SourceStatus:
        """The status. A missing or damaged one reads as that of a source that was never tried."""
        try:
            data = json.loads((self.folder / "status.json").read_bytes())
            if data["format_version"] > FORMAT_VERSION:
                raise FormatTooNew(f"{self.folder} was written by a later release. Upgrade kairos-datasets.")
            return SourceStatus.model_validate(data)
        except FileNotFoundError, ValueError, KeyError, TypeError:
            # Without its record no file counts as held, so the platform is asked again.
            return SourceStatus(source=self.source.key)

    def held(self, status: SourceStatus, stream_type: Literal["video", "audio"] = "video") -> Path | None:
        """The downloaded file, if it is there and has the recorded size."""
        file = status.files.get(stream_type)
        if file is None:
            return None
        path = self.folder / file.name
        try:
            is_intact = path.stat().st_size == file.size_bytes
        except FileNotFoundError:
            return None
        return path if is_intact else None

    def lacks_files(self, status: SourceStatus, *, audio: bool) -> bool:
        """Whether something has to be downloaded for the pictures, and with ``audio`` for the sound."""
        if not self.held(status):
            return True
        if not audio:
            return False
        if not status.sound_is_settled:
            return True
        return "audio" in status.files and not self.held(status, "audio")

    def work_lock(self) -> filelock.BaseFileLock:
        """Held by whoever is asking the platform about this source, or downloading it."""
        return filelock.FileLock(self.folder / "work.lock")

    def status_lock(self) -> filelock.BaseFileLock:
        """Held for moments only, around any change to the status or to what it lists."""
        return filelock.FileLock(self.folder / "status.lock")

    def write(self, status: SourceStatus) -> None:
        with replacing(self.folder / "status.json") as temporary:
            temporary.write_text(status.model_dump_json(indent=1), "utf-8")

    @contextlib.contextmanager
    def editing(self) -> Iterator[SourceStatus]:
        """Change the status. A source that is then due for deletion is deleted."""
        with self.status_lock():
            status = self.read()
            was_gone = status.is_gone
            yield status
            self.write(status)
            if status.is_gone and not was_gone:
                drop_pictures(self.source)
            if status.must_be_deleted:
                self.delete(status)

    def contents(self, status: SourceStatus, *, replies: bool = True) -> list[Path]:
        """All that this package put here, and nothing else."""
        paths = [self.derived, self.staging]
        paths += [self.folder / file.name for file in status.files.values()]
        if replies:
            paths.append(self.replies)
        return [path for path in paths if path.exists()]

    def delete(self, status: SourceStatus, *, replies: bool = True) -> None:
        """Call this with the status lock held."""
        for path in self.contents(status, replies=replies):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink()
        drop_pictures(self.source)
        status.files = {}
        status.sound_is_settled = False
        self.write(status)

    def delete_if_due(self) -> None:
        """Work that was under way may have left something after the source was deleted."""
        if self.read().must_be_deleted:
            with self.status_lock():
                self.delete(self.read())

    def rescue_replies(self) -> None:
        """Move to ``replies`` those that the first release kept among the caches of an unfinished annotation."""
        for path in self.derived.glob("annotating-*/replies-*.jsonl"):
            self.replies.mkdir(exist_ok=True)
            with contextlib.suppress(FileNotFoundError), (self.replies / path.name).open("ab") as file:
                file.write(path.read_bytes())
                path.unlink()


def pages_in_store(upload_id: str) -> list[Source]:
    """The pages of a Bilibili upload that have a folder. Its name tells the page only by a hash."""
    root = store_root()
    folders = set(root.glob(f"bilibili/*/bilibili_{upload_id}-*", case_sensitive=True))
    pages: list[Source] = []
    for page in range(1, MOST_PAGES + 1):
        if len(pages) == len(folders):
            break
        source = Source("bilibili", upload_id, page)
        if SourceFolder(root, source).folder in folders:
            pages.append(source)
    return pages
