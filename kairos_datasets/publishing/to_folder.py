"""Publishing to a folder on this machine, under the lock that its writers take."""

import contextlib
from pathlib import Path

from kairos_datasets.atomic import flush_folder, write_durably
from kairos_datasets.corpus.manifest import MANIFEST_NAME, Manifest
from kairos_datasets.corpus.read.reader import CARD_NAME, PENDING_NAME, WORK_DIR, CorpusReader
from kairos_datasets.corpus.write.transaction import transaction, writer_lock
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.publishing.destinations import Change, Destination, DestinationState, is_same_version


class FolderDestination(Destination):
    def __init__(self, path: Path) -> None:
        if path.is_file():
            raise InvalidInput(f"{path} is a file, and a corpus is a folder. Choose another place.")
        self._path = path
        self.location = str(path)

    def state(self) -> DestinationState:
        sizes = {}
        for folder, _, names in self._path.walk():
            for name in names:
                file = folder / name
                # Another publisher may be moving it.
                with contextlib.suppress(FileNotFoundError):
                    sizes[file.relative_to(self._path).as_posix()] = file.stat().st_size
        card = (self._path / CARD_NAME).read_bytes() if CARD_NAME in sizes else b""
        return DestinationState(sizes, self._manifest(), card.decode(errors="replace"))

    def apply(self, change: Change, before: DestinationState) -> int:
        if change.placeholder_card is None:
            self._publish_next(change, before)
        else:
            self._publish_first(change, change.placeholder_card)
        return sum(not (self._path / name).exists() for name in change.outdated)

    def _publish_next(self, change: Change, before: DestinationState) -> None:
        with transaction(self._path) as writing:
            if not is_same_version(writing.base, before.manifest):
                raise self.overtaken()
            self._copy_uploads(change, writing.staging)
            # A write that changed nothing may have cleared away unlisted files that this version counts on.
            for file in change.manifest.files:
                if file.path not in change.uploads and not (self._path / file.path).exists():
                    raise self.overtaken()
            writing.commit(change.manifest, card=change.card)

    def _publish_first(self, change: Change, placeholder_card: str) -> None:
        """A transaction starts a corpus only in an empty folder, and here the owner's card or licence may be."""
        self._path.mkdir(parents=True, exist_ok=True)
        with writer_lock(self._path):
            if self._manifest() is not None:
                raise self.overtaken()
            self._replace(CARD_NAME, placeholder_card.encode())
            (self._path / "data").mkdir(exist_ok=True)
            self._copy_uploads(change, self._path)
            self._replace(PENDING_NAME, change.manifest.model_dump_json().encode())
            # Readers switch here; see CorpusReader.committed_pending_manifest.
            self._replace(CARD_NAME, change.card.encode())
            (self._path / PENDING_NAME).replace(self._path / MANIFEST_NAME)
            flush_folder(self._path)
            for name in change.outdated:
                (self._path / name).unlink(missing_ok=True)

    def _manifest(self) -> Manifest | None:
        reader = CorpusReader(self._path)
        if reader.committed_pending_manifest() or (self._path / MANIFEST_NAME).exists():
            return reader.manifest()
        return None

    def _copy_uploads(self, change: Change, root: Path) -> None:
        for name, source in track(list(change.uploads.items()), "Copying"):
            write_durably(root / name, source.read_bytes())

    def _replace(self, name: str, content: bytes) -> None:
        temporary = self._path / WORK_DIR / "next"
        write_durably(temporary, content)
        temporary.replace(self._path / name)
        flush_folder((self._path / name).parent)
