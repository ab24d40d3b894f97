"""The few things that publishing does to a Hub repository or a file system."""

import contextlib
import functools
import itertools
import posixpath
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from kairos_datasets.corpus.places import TIMEOUT_S, HubPlace, UrlPlace, retrying
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track

_FILES_A_STEP = 32
_PARALLEL_UPLOADS = 4
# The Hub checks each file of a commit, and gives up after a minute.
_FILES_A_COMMIT = 100


class Change(NamedTuple):
    """The steps of a publication, in the order that keeps every moment a whole version."""

    placeholder: Mapping[str, bytes]
    """Before the first version, a card that lists nothing, or stock `datasets` would read whichever files arrive."""
    uploads: Mapping[str, Path]
    manifest_and_card: Mapping[str, bytes]
    outdated: Sequence[str]


class Destination(ABC):
    is_private: bool | None = None
    """None where the storage decides."""

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The size of each file there, by its path from the corpus's root."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def apply(self, change: Change, message: str) -> None: ...


class HubDestination(Destination):
    def __init__(self, place: HubPlace, *, public: bool) -> None:
        from huggingface_hub import HfApi

        self._place, self._api = place, HfApi(token=place.token, library_name="kairos-datasets")
        self._repo: dict[str, Any] = {"repo_id": place.repo, "repo_type": "dataset"}
        self._retried(self._api.create_repo, **self._repo, private=not public, exist_ok=True)
        info = self._retried(self._api.dataset_info, repo_id=place.repo, revision=place.revision, timeout=TIMEOUT_S)
        self._parent, self.is_private = info.sha, bool(info.private)
        if public and self.is_private:
            raise InvalidInput(
                f"{place.repo} exists and is private. Make it public in its settings, or leave out --public."
            )

    def sizes(self) -> dict[str, int]:
        tree = self._place.call(
            lambda: [*self._api.list_repo_tree(**self._repo, recursive=True, revision=self._parent)]
        )
        return {entry.path: entry.size for entry in tree if hasattr(entry, "size")}

    def read(self, name: str) -> bytes:
        return HubPlace(self._place.repo, self._parent, self._place.token).get(name)

    def apply(self, change: Change, message: str) -> None:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        uploads = list(itertools.batched(change.uploads.items(), _FILES_A_COMMIT, strict=False))
        outdated = (CommitOperationDelete(name, is_folder=False) for name in change.outdated)
        deletions = list(itertools.batched(outdated, _FILES_A_COMMIT, strict=False))
        for number, files in enumerate(track(uploads or [()], "Uploading"), 1):
            is_last = number >= len(uploads)
            texts = change.manifest_and_card if is_last else change.placeholder if number == 1 else {}
            contents: dict[str, Path | bytes] = {**dict(files), **texts}
            additions = [CommitOperationAdd(name, content) for name, content in contents.items()]
            # The Hub keeps what was uploaded even without a commit, so a rerun sends only the rest.
            # Left to the repository's own .gitignore, it would drop files without a word.
            where = {**self._repo, "revision": self._place.revision, "gitignore_content": "# nothing"}
            self._place.call(functools.partial(self._api.preupload_lfs_files, **where, additions=additions))
            removals = deletions.pop() if is_last and deletions else ()
            self._commit([*additions, *removals], message if is_last else "Upload files for the next version")
        for removals in deletions:
            self._commit(removals, "Delete outdated files")

    def squash(self) -> None:
        self._retried(self._api.super_squash_history, **self._repo, branch=self._place.revision)

    def _commit(self, operations: Sequence[Any], message: str) -> None:
        # Naming the parent makes it fail if someone else has published meanwhile, and safe to send twice.
        where = {**self._repo, "revision": self._place.revision, "parent_commit": self._parent}
        self._parent = self._retried(
            self._api.create_commit, **where, operations=operations, commit_message=message
        ).oid

    def _retried(self, method: Callable[..., Any], **arguments: Any) -> Any:
        """The Hub's library retries listings and transfers, but not these calls."""
        return retrying(lambda: self._place.call(lambda: method(**arguments)))


class UrlDestination(Destination):
    def __init__(self, place: UrlPlace) -> None:
        self._place = place

    def sizes(self) -> dict[str, int]:
        found = self._place.call(
            lambda system, root: {
                name.removeprefix(root).lstrip("/"): info["size"]
                for name, info in system.find(root, detail=True).items()
            }
        )
        return dict(found)

    def read(self, name: str) -> bytes:
        return self._place.get(name)

    def apply(self, change: Change, message: str) -> None:
        for name, content in change.placeholder.items():
            self._replace(name, content)
        with ThreadPoolExecutor(_PARALLEL_UPLOADS) as pool:
            for names in track(list(itertools.batched(change.uploads, _FILES_A_STEP, strict=False)), "Uploading"):
                list(pool.map(lambda name: self._write(name, change.uploads[name].read_bytes()), names))
        for name, content in change.manifest_and_card.items():
            self._replace(name, content)
        for name in change.outdated:
            with contextlib.suppress(FileNotFoundError):
                self._do(lambda system, path: system.rm_file(path), name)

    def _replace(self, name: str, content: bytes) -> None:
        def through_temporary(system: Any, path: str) -> None:
            system.makedirs(folder := posixpath.dirname(path), exist_ok=True)
            system.pipe_file(temporary := f"{folder}/.kairos-{uuid.uuid4().hex}.tmp", content)
            system.mv(temporary, path)

        self._do(through_temporary, name)

    def _write(self, name: str, content: bytes) -> None:
        """Nothing lists the file yet, and one that is cut short has the wrong size, so it is sent again."""

        def write(system: Any, path: str) -> None:
            system.makedirs(posixpath.dirname(path), exist_ok=True)
            system.pipe_file(path, content)

        self._do(write, name)

    def _do(self, action: Callable[[Any, str], object], name: str) -> None:
        self._place.call(lambda system, root: action(system, f"{root}/{name}"))
