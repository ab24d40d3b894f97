"""Videos on their way into a corpus. They wait in corpora of their own, where takedowns and cleaning can find them."""

import contextlib
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.errors import CorpusNotFound
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home

_ROOM_PREFIX = "inputs-"


@contextlib.contextmanager
def waiting_room(destination: CorpusReader) -> Iterator[Path]:
    """The path for such a corpus. It outlasts the block while it has videos that the destination lacks."""
    room = kairos_home().absolute() / f"{_prefix(destination)}{uuid.uuid4().hex}"
    try:
        with filelock.FileLock(room / "lock"):
            yield room / "corpus"
    finally:
        _drop_needless(destination, room)


def waiting_corpora(destination: CorpusReader | None = None) -> list[CorpusReader]:
    """Those for one destination, or else for any."""
    prefix = _prefix(destination) if destination else _ROOM_PREFIX
    rooms = sorted(kairos_home().absolute().glob(f"{prefix}*"))
    return [CorpusReader(room / "corpus") for room in rooms]


def manifest_or_empty(reader: CorpusReader) -> Manifest:
    try:
        return reader.manifest()
    except CorpusNotFound:
        return Manifest()


def drop_waiting(corpora: Iterable[CorpusReader]) -> None:
    """Delete those that no run is using."""
    for reader in corpora:
        room = reader.path.parent
        with contextlib.suppress(filelock.Timeout):
            with filelock.FileLock(room / "lock", blocking=False):
                shutil.rmtree(reader.path, ignore_errors=True)
            shutil.rmtree(room, ignore_errors=True)


def _drop_needless(destination: CorpusReader, newest: Path) -> None:
    """Drop those whose videos have all arrived, or wait in a newer one as well."""
    arrived = set(manifest_or_empty(destination).videos_by_source_name)
    newest_first = sorted(waiting_corpora(destination), key=lambda reader: reader.path.parent != newest)
    for reader in newest_first:
        names = _content_names(manifest_or_empty(reader))
        if names <= arrived:
            drop_waiting([reader])
        elif reader.path.parent == newest:
            arrived |= names


def _content_names(manifest: Manifest) -> set[str]:
    videos = [video for video in manifest.identities() if video.video_id in manifest.positions]
    return {video.fingerprint or manifest.source_of(video.video_id).id for video in videos}


def _prefix(destination: CorpusReader) -> str:
    return f"{_ROOM_PREFIX}{text_hash(destination.location, 12)}-"
