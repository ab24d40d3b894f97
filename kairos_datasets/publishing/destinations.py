"""The few things that publishing does to a Hub repository or a file system."""

import contextlib
import posixpath
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kairos_datasets.corpus.places import HubPlace, UrlPlace
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track

_FILES_A_STEP = 32
_PARALLEL_UPLOADS = 4


class Destination(ABC):
    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The size of each file there, by its path from the corpus's root."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def switch(
        self, uploads: Mapping[str, Path], index: Mapping[str, bytes], outdated: Sequence[str], message: str
    ) -> None:
        """Upload data files, then replace the files that list them, and only then delete what is outdated."""


def _steps(names: Sequence[str]) -> list[Sequence[str]]:
    return [names[first : first + _FILES_A_STEP] for first in range(0, len(names), _FILES_A_STEP)]


class HubDestination(Destination):
    def __init__(self, place: HubPlace, *, public: bool) -> None:
        from huggingface_hub import HfApi

        self._place, self._api = place, HfApi(token=place.token, library_name="kairos-datasets")
        self._repo: dict[str, Any] = {"repo_id": place.repo, "repo_type": "dataset"}
        place.call(lambda: self._api.create_repo(**self._repo, private=not public, exist_ok=True))
        info = place.call(lambda: self._api.dataset_info(place.repo, revision=place.revision))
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

    def switch(
        self, uploads: Mapping[str, Path], index: Mapping[str, bytes], outdated: Sequence[str], message: str
    ) -> None:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        place, api = self._place, self._api
        where: dict[str, Any] = {**self._repo, "revision": place.revision}
        operations: list[Any] = []
        # The Hub keeps what was uploaded even without a commit, so a rerun sends only the rest.
        for names in track(_steps(list(uploads)), "Uploading"):
            additions = [CommitOperationAdd(name, uploads[name]) for name in names]
            place.call(lambda additions=additions: api.preupload_lfs_files(**where, additions=additions))  # type: ignore[misc]
            operations += additions
        operations += [CommitOperationAdd(name, content) for name, content in index.items()]
        operations += [CommitOperationDelete(name, is_folder=False) for name in outdated]
        # Naming the parent makes it fail if someone else has published meanwhile.
        place.call(
            lambda: api.create_commit(
                **where, operations=operations, commit_message=message, parent_commit=self._parent
            )
        )

    def squash(self) -> None:
        self._place.call(lambda: self._api.super_squash_history(**self._repo, branch=self._place.revision))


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

    def switch(
        self, uploads: Mapping[str, Path], index: Mapping[str, bytes], outdated: Sequence[str], message: str
    ) -> None:
        with ThreadPoolExecutor(_PARALLEL_UPLOADS) as pool:
            for names in track(_steps(list(uploads)), "Uploading"):
                list(pool.map(lambda name: self._write(name, uploads[name].read_bytes()), names))
        for name, content in index.items():
            self.replace(name, content)
        for name in outdated:
            with contextlib.suppress(FileNotFoundError):
                self._do(lambda system, path: system.rm_file(path), name)

    def replace(self, name: str, content: bytes) -> None:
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
