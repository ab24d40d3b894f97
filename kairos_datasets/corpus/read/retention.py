"""Keeping a version's files for as long as somebody reads it.

A reader holds a shared lock on the manifest's file, which needs no right to write and ends with its process. A writer
keeps a hard link to each manifest that it replaces, and so can tell which versions are still held. Where the system has
no such locks or links, nothing is kept, and a reader goes on only with videos that have not changed.
"""

import contextlib
import os
import re
import sys
import uuid
from pathlib import Path

from kairos_datasets.corpus.manifest import DATA_PATH_PATTERN, MANIFEST_NAME, Manifest
from kairos_datasets.corpus.read.reader import PENDING_NAME, RETIRED_DIR
from kairos_datasets.errors import KairosError

if sys.platform != "win32":
    import fcntl


def hold_manifest(root: Path) -> contextlib.ExitStack:
    """Hold the corpus's present version until the result is closed."""
    stack = contextlib.ExitStack()
    # On Windows, an open manifest could not be replaced.
    if sys.platform != "win32":
        for name in (PENDING_NAME, MANIFEST_NAME):
            with contextlib.suppress(OSError):
                descriptor = os.open(root / name, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH)
    return stack


def retire_manifest(root: Path) -> None:
    """Keep a link to the manifest that is about to be replaced, by which its readers' locks can be seen."""
    with contextlib.suppress(OSError):
        if (root / MANIFEST_NAME).exists():
            (root / RETIRED_DIR).mkdir(exist_ok=True)
            (root / RETIRED_DIR / f"{uuid.uuid4().hex}.json").hardlink_to(root / MANIFEST_NAME)


def remove_outdated(root: Path, manifest: Manifest) -> None:
    """Delete the files that ``manifest`` does not list, or set them aside if a reader holds a version that does."""
    retired = root / RETIRED_DIR
    held = _held_files(root, manifest)
    listed = {file.path for file in manifest.files}
    for name in _data_files(root) - listed:
        # Windows keeps a file that a reader has open; the next write tries again.
        with contextlib.suppress(OSError):
            if name in held:
                (retired / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).replace(retired / name)
            _remove(root, name)
    for name in _data_files(retired) - held:
        with contextlib.suppress(OSError):
            _remove(retired, name)
    for folder in (retired / "data", retired):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _held_files(root: Path, manifest: Manifest) -> set[str]:
    """The files of the versions that are held, less those with rows that have been taken down."""
    held = set()
    for path in (root / RETIRED_DIR).glob("*.json"):
        if not _is_held(path):
            path.unlink()
            continue
        with contextlib.suppress(KairosError):
            version = Manifest.parse(path.read_bytes(), str(path)).obeying(manifest)
            shards = [shard for shard in version.shards if version.withheld.isdisjoint(shard.video_ids)]
            held |= {file.path for shard in shards for file in shard.files.values()}
    return held


def _is_held(path: Path) -> bool:
    if sys.platform != "win32":
        try:
            # NFS grants an exclusive lock only on a file that is open for writing.
            with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def _data_files(root: Path) -> set[str]:
    names = (path.relative_to(root).as_posix() for path in root.glob("data/*/*/*.parquet"))
    return {name for name in names if re.match(DATA_PATH_PATTERN, name)}


def _remove(root: Path, name: str) -> None:
    """Delete a file, and its domain's and its table's folders once they are empty."""
    path = root / name
    path.unlink(missing_ok=True)
    path.parent.rmdir()
    path.parent.parent.rmdir()
