"""Publishing to a file system that fsspec reaches, such as S3.

There is no lock to be left behind. A publisher uploads its files, and then claims the right to follow the version that
it saw, by creating a file that only one can create. The claim holds the new manifest and card, so whoever comes next
can finish the work of a publisher that was killed.
"""

import contextlib
import itertools
import posixpath
import re
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import BaseModel, ValidationError

from kairos_datasets.corpus.manifest import MANIFEST_NAME, Manifest
from kairos_datasets.corpus.read.reader import CARD_NAME
from kairos_datasets.corpus.remote.locations import UrlRemote
from kairos_datasets.hashing import text_hash
from kairos_datasets.progress import track
from kairos_datasets.publishing.destinations import Change, Destination, DestinationState, is_same_version

_FILES_A_STEP = 32
_PARALLEL_UPLOADS = 4
_CLAIM = re.compile(r"\.kairos-after-[0-9a-f]{32}\.json")
_TEMPORARY = re.compile(r"\.kairos-[0-9a-f]{32}\.tmp")


class _Claim(BaseModel):
    manifest: Manifest
    card: str


def _claim_name(parent: Manifest | None) -> str:
    """The same for everybody who wants to follow this version."""
    version = parent.model_dump_json() if parent else ""
    return f".kairos-after-{text_hash(version, 32)}.json"


class UrlDestination(Destination):
    def __init__(self, remote: UrlRemote) -> None:
        self._remote = remote
        self.location = remote.location

    def state(self) -> DestinationState:
        sizes = self._sizes()
        claim_names = [name for name in sizes if _CLAIM.fullmatch(name)]
        for name in claim_names:
            self._finish_claim(name)
        if claim_names:
            sizes = self._sizes()
        return DestinationState.read(self.location, sizes, self._remote.get)

    def apply(self, change: Change, before: DestinationState) -> int:
        temporary_files = [name for name in before.sizes if _TEMPORARY.fullmatch(name)]
        leftovers = [*change.outdated, *temporary_files]
        if not change.is_new_version(before) and not change.uploads and not leftovers:
            return 0
        if change.placeholder_card is not None:
            self._put_placeholder(change.placeholder_card.encode(), before)
        self._upload(change)
        claim = _Claim(manifest=change.manifest, card=change.card)
        claim_name = _claim_name(before.manifest)
        self._stake(claim_name, claim)
        self._switch_to(claim)
        deleted = 0
        for leftover in leftovers:
            # The next publisher removes the claim first, and may then need these files again.
            if not self._exists(claim_name):
                break
            self._delete(leftover)
            deleted += 1
        self._delete(claim_name)
        return deleted

    def _stake(self, name: str, claim: _Claim) -> None:
        """Win the right to publish the next version, or raise."""
        if not self._has_files_of(claim.manifest):
            raise self.overtaken()
        if not self._create(name, claim.model_dump_json().encode()):
            raise self.overtaken()
        if not self._may_follow(name, claim):
            # The winner has finished, and removed its own claim.
            self._delete(name)
            raise self.overtaken()

    def _finish_claim(self, name: str) -> None:
        """Carry out another publisher's claim, unless it came too late or was cut short."""
        with contextlib.suppress(FileNotFoundError, ValidationError):
            claim = _Claim.model_validate_json(self._remote.get(name))
            if self._has_files_of(claim.manifest) and self._may_follow(name, claim):
                self._switch_to(claim)
        self._delete(name)

    def _may_follow(self, name: str, claim: _Claim) -> bool:
        current = self._manifest()
        return name == _claim_name(current) or is_same_version(claim.manifest, current)

    def _switch_to(self, claim: _Claim) -> None:
        self._replace(MANIFEST_NAME, claim.manifest.model_dump_json().encode())
        self._replace(CARD_NAME, claim.card.encode())

    def _put_placeholder(self, card: bytes, before: DestinationState) -> None:
        """It must not land on the card of somebody who has published meanwhile."""
        if self._manifest() is not None:
            raise self.overtaken()
        if CARD_NAME not in before.sizes:
            self._create(CARD_NAME, card)
        elif card != before.card.encode():
            self._replace(CARD_NAME, card)

    def _upload(self, change: Change) -> None:
        """Nothing lists the files yet, and one that is cut short has the wrong size, so it is sent again."""

        def send(name: str) -> None:
            self._write(name, change.uploads[name].read_bytes())

        steps = list(itertools.batched(change.uploads, _FILES_A_STEP, strict=False))
        with ThreadPoolExecutor(_PARALLEL_UPLOADS) as pool:
            for names in track(steps, "Uploading"):
                list(pool.map(send, names))

    def _has_files_of(self, manifest: Manifest) -> bool:
        sizes = self._sizes()
        return all(sizes.get(file.path) == file.size_bytes for file in manifest.files)

    def _manifest(self) -> Manifest | None:
        try:
            return Manifest.parse(self._remote.get(MANIFEST_NAME), f"{self.location}/{MANIFEST_NAME}")
        except FileNotFoundError:
            return None

    def _sizes(self) -> dict[str, int]:
        def list_all(system: Any, root: str) -> dict[str, int]:
            files = system.find(root, detail=True)
            return {path.removeprefix(root).lstrip("/"): details["size"] for path, details in files.items()}

        return self._remote.call(list_all)

    def _create(self, name: str, content: bytes) -> bool:
        """Write a file unless it exists. Returns whether it now has this content."""

        def create(system: Any, path: str) -> bool:
            system.makedirs(posixpath.dirname(path), exist_ok=True)
            try:
                system.pipe_file(path, content, mode="create")
            except FileExistsError:
                # It may be this very request, repeated because its answer was lost.
                return bool(system.cat_file(path) == content)
            return True

        try:
            return self._on_file(create, name)
        except FileNotFoundError:
            return False

    def _replace(self, name: str, content: bytes) -> None:
        def through_temporary(system: Any, path: str) -> None:
            temporary = f"{posixpath.dirname(path)}/.kairos-{uuid.uuid4().hex}.tmp"
            system.pipe_file(temporary, content)
            try:
                system.mv(temporary, path)
            except FileNotFoundError:
                # The next publisher has finished this one's work, and cleared up.
                if system.exists(temporary):
                    raise

        self._on_file(through_temporary, name)

    def _write(self, name: str, content: bytes) -> None:
        def write(system: Any, path: str) -> None:
            system.makedirs(posixpath.dirname(path), exist_ok=True)
            system.pipe_file(path, content)

        self._on_file(write, name)

    def _exists(self, name: str) -> bool:
        return bool(self._on_file(lambda system, path: system.exists(path), name))

    def _delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._on_file(lambda system, path: system.rm_file(path), name)

    def _on_file[T](self, action: Callable[[Any, str], T], name: str) -> T:
        """Call ``action`` with the file system and the file's full path, again if the connection fails."""
        return self._remote.call(lambda system, root: action(system, f"{root}/{name}"))
