"""Changing a corpus folder so that a crash at any point leaves the old corpus or the new one."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from kairos_datasets.atomic import flush_folder, write_durably
from kairos_datasets.corpus.card import render_card
from kairos_datasets.corpus.manifest import MANIFEST_NAME, Manifest
from kairos_datasets.corpus.naming import SAMPLE_NAME, CorpusName, corpus_path
from kairos_datasets.corpus.read.reader import CARD_NAME, PENDING_NAME, RETIRED_DIR, WORK_DIR, CorpusReader
from kairos_datasets.corpus.read.retention import remove_outdated, retire_manifest
from kairos_datasets.errors import CorpusLocked, CorpusNotFound, InvalidInput

_LOCK_WAIT_S = 10


class Transaction:
    """Exclusive access to a corpus. New files go to ``staging``; nothing shows until ``commit``."""

    def __init__(self, path: Path) -> None:
        self.reader = CorpusReader(path)
        self.staging = path / WORK_DIR / "staging"
        self._recover()
        self.is_new = not (path / MANIFEST_NAME).exists()
        if self.is_new:
            _refuse_foreign(self.reader)
        self.base = Manifest() if self.is_new else self.reader.manifest()
        (self.staging / "data").mkdir(parents=True)

    def commit(self, manifest: Manifest, *, card: str | None = None) -> None:
        """Make this the corpus's version. Without a ``card``, the usual one is written."""
        is_up_to_date = not self.is_new and manifest == self.base and self.reader.card_names(manifest)
        if card is not None:
            self._switch_to(manifest, card)
        elif not is_up_to_date:
            path = self.reader.path / CARD_NAME
            previous_card = path.read_text("utf-8", "replace") if path.exists() else ""
            self._switch_to(manifest, render_card(manifest, previous_card))
        remove_outdated(self.reader.path, manifest)

    def _switch_to(self, manifest: Manifest, card: str) -> None:
        if not self.is_new:
            self._move_in(manifest)
        self._replace(PENDING_NAME, manifest.model_dump_json().encode())
        # Both kinds of reader switch here; see CorpusReader.committed_pending_manifest.
        self._replace(CARD_NAME, card.encode())
        if self.is_new:
            # Before there is a card, stock `datasets` would read any Parquet file it found, so these come last.
            (self.staging / "data").replace(self.reader.path / "data")
        self._put_pending_in_place()
        flush_folder(self.reader.path)

    def _move_in(self, manifest: Manifest) -> None:
        moved = [file.path for file in manifest.files if (self.staging / file.path).exists()]
        for name in moved:
            (self.reader.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(self.reader.path / name)
        for parent in {parent for name in moved for parent in Path(name).parents}:
            flush_folder(self.reader.path / parent)

    def _replace(self, name: str, content: bytes) -> None:
        write_durably(self.staging / "next", content)
        (self.staging / "next").replace(self.reader.path / name)
        flush_folder((self.reader.path / name).parent)

    def _put_pending_in_place(self) -> None:
        root = self.reader.path
        retire_manifest(root)
        (root / PENDING_NAME).replace(root / MANIFEST_NAME)

    def _recover(self) -> None:
        """Finish or undo the commit of a writer that was killed."""
        root = self.reader.path
        pending = root / PENDING_NAME
        if self.reader.committed_pending_manifest():
            self._put_pending_in_place()
        elif pending.exists():
            if not (root / MANIFEST_NAME).exists():
                (root / CARD_NAME).unlink(missing_ok=True)
            pending.unlink()
        shutil.rmtree(self.staging, ignore_errors=True)


def check_writable(corpus: CorpusName) -> None:
    """Refuse what cannot take a write, before any work is done or its folder is touched."""
    if corpus == SAMPLE_NAME:
        raise InvalidInput(
            f"The built-in sample is read-only. Copy it with `kairos subset DEST --corpus {SAMPLE_NAME}`."
        )
    path = corpus_path(corpus)
    if path.exists() and not path.is_dir():
        raise InvalidInput(f"{path} is a file, and a corpus is a folder. Choose another place.")
    if (path / MANIFEST_NAME).exists():
        # This raises if the manifest is damaged or too new.
        CorpusReader(path).manifest()
    elif path.exists() and not (path / WORK_DIR).exists():
        _refuse_foreign(CorpusReader(path))


def _lock_of(path: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(path / WORK_DIR / "lock")


def _acquire(path: Path) -> filelock.BaseFileLock:
    lock = _lock_of(path)
    try:
        lock.acquire(timeout=_LOCK_WAIT_S)
    except filelock.Timeout:
        raise CorpusLocked(f"Another process is writing to {path}. Try again when it has finished.") from None
    return lock


@contextlib.contextmanager
def writer_lock(path: Path) -> Iterator[None]:
    """Keep writers out of a corpus. One that is read-only has none."""
    with contextlib.ExitStack() as stack:
        if os.access(path, os.W_OK):
            stack.callback(_acquire(path).release)
        yield


def remove_unheld(path: Path) -> None:
    """Delete the files that were kept for readers who have since finished. A writer at work will do that itself."""
    if (path / RETIRED_DIR).exists():
        with contextlib.suppress(filelock.Timeout, PermissionError), _lock_of(path).acquire(blocking=False):
            remove_outdated(path, CorpusReader(path).manifest())


@contextlib.contextmanager
def transaction(path: Path) -> Iterator[Transaction]:
    """Lock a corpus for the block, creating its folder if need be."""
    created = [folder for folder in (path / WORK_DIR, path, *path.parents) if not folder.exists()]
    lock = _acquire(path)
    try:
        yield Transaction(path)
    finally:
        shutil.rmtree(path / WORK_DIR / "staging", ignore_errors=True)
        lock.release()
        if not (path / CARD_NAME).exists() or not (path / "data").exists():
            # A first write that failed leaves nothing behind.
            with contextlib.suppress(OSError):
                (path / WORK_DIR / "lock").unlink(missing_ok=True)
                for folder in created:
                    folder.rmdir()


def _refuse_foreign(reader: CorpusReader) -> None:
    """A new corpus takes over README.md and data/, so it starts only in an empty folder."""
    with contextlib.suppress(CorpusNotFound):
        reader.manifest()  # Tells a corpus that has lost its manifest from somebody's files.
    others = [entry.name for entry in reader.path.iterdir() if not entry.name.startswith(".")]
    if others:
        raise InvalidInput(
            f"{reader.path} is not a corpus and is not empty (it holds {min(others)!r}). Choose a new or empty folder."
        )
