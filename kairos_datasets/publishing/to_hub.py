"""Publishing to a Hub repository. Each commit names its parent, so of two publishers only one gets through."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from kairos_datasets.corpus.manifest import MANIFEST_NAME
from kairos_datasets.corpus.read.reader import CARD_NAME
from kairos_datasets.corpus.remote.locations import TIMEOUT_S, HubRemote, retrying
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.publishing.destinations import Change, Destination, DestinationState, is_same_version
from kairos_datasets.publishing.history import HISTORY_NAME, History

# The Hub checks each file of a commit, and gives up after a minute.
_FILES_A_COMMIT = 100
_PARENT_HAS_MOVED = 412
HistoryChoice = Literal["squash", "keep"] | None


class HubDestination(Destination):
    def __init__(self, remote: HubRemote, *, public: bool, history_choice: HistoryChoice) -> None:
        from huggingface_hub import HfApi

        self._place = remote
        self._choice = history_choice
        self._api = HfApi(token=remote.token, library_name="kairos-datasets")
        self._repo: dict[str, Any] = {"repo_id": remote.repo, "repo_type": "dataset"}
        self.location = remote.location
        self.keeps_takedowns = False
        """Whether the publisher chose to leave withdrawn rows in earlier commits."""
        self._retried(self._api.create_repo, **self._repo, private=not public, exist_ok=True)
        info = self._info()
        self._parent = info.sha
        self.is_private = bool(info.private)
        if public and self.is_private:
            raise InvalidInput(
                f"{remote.repo} exists and is private. Make it public in its settings, or leave out --public."
            )

    def snapshot(self) -> DestinationState:
        tree = self._place.call(
            lambda: [*self._api.list_repo_tree(**self._repo, recursive=True, revision=self._parent)]
        )
        sizes = {entry.path: entry.size for entry in tree if hasattr(entry, "size")}
        texts = {name: self._read(name) for name in (MANIFEST_NAME, CARD_NAME) if name in sizes}
        return self._snapshot_of(sizes, texts)

    def apply(self, change: Change, found: DestinationState) -> int:
        recorded = self._history()
        history = recorded.including(found, change)
        if history.may_hold_withdrawn(change.manifest):
            if self._choice is None:
                raise InvalidInput(history.question(self._place.repo))
            self.keeps_takedowns = self._choice == "keep"
        # The note goes up with the manifest, so that no interruption can come between the two.
        note = history.after(change.manifest, is_squash_due=self._choice == "squash")
        texts: dict[str, bytes] = {}
        if not is_same_version(change.manifest, found.manifest) or change.card != found.card:
            texts |= change.manifest_and_card
        if note != recorded:
            texts[HISTORY_NAME] = note.model_dump_json().encode()
        if texts or change.uploads or change.outdated:
            self._send(change, texts)
        if self._choice == "squash":
            self._squash(note)
        return len(change.outdated)

    def _send(self, change: Change, texts: dict[str, bytes]) -> None:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        uploads = list(itertools.batched(change.uploads.items(), _FILES_A_COMMIT, strict=False)) or [()]
        outdated = (CommitOperationDelete(name, is_folder=False) for name in change.outdated)
        deletions = list(itertools.batched(outdated, _FILES_A_COMMIT, strict=False))
        for number, files in enumerate(track(uploads, "Uploading"), 1):
            is_last = number == len(uploads)
            contents: dict[str, Path | bytes] = dict(files)
            if is_last:
                contents |= texts
            elif number == 1 and change.placeholder is not None:
                contents[CARD_NAME] = change.placeholder.encode()
            additions = [CommitOperationAdd(name, content) for name, content in contents.items()]
            # The Hub keeps what was uploaded even without a commit, so a rerun sends only the rest.
            # Left to the repository's own .gitignore, it would drop files without a word.
            where = {**self._repo, "revision": self._place.revision, "gitignore_content": "# nothing"}
            self._place.call(functools.partial(self._api.preupload_lfs_files, **where, additions=additions))
            if is_last:
                removals = deletions.pop() if deletions else ()
                self._commit([*additions, *removals], f"Publish {len(change.manifest.positions):,} videos")
            else:
                self._commit(additions, "Upload files for the next version")
        try:
            for removals in deletions:
                self._commit(removals, "Delete outdated files")
        except ContentConflict:
            raise ContentConflict(
                f"This version was published, but somebody else wrote to {self.location} before its outdated files "
                "were deleted. The next publication deletes them."
            ) from None

    def _squash(self, note: History) -> None:
        from huggingface_hub import CommitOperationDelete

        self._retried(self._api.super_squash_history, **self._repo, branch=self._place.revision)
        self._parent = self._info().sha
        # A note that somebody else has changed or built on stays. At worst it asks for a choice once more.
        if note != History() and self._history() == note:
            with contextlib.suppress(ContentConflict):
                self._commit([CommitOperationDelete(HISTORY_NAME, is_folder=False)], "Note that the history is erased")

    def _history(self) -> History:
        try:
            return History.parse(self._read(HISTORY_NAME))
        except FileNotFoundError:
            return History()

    def _read(self, name: str) -> bytes:
        return HubRemote(self._place.repo, self._parent, self._place.token).get(name)

    def _info(self) -> Any:
        where = {"repo_id": self._place.repo, "revision": self._place.revision}
        return self._retried(self._api.dataset_info, **where, timeout=TIMEOUT_S)

    def _commit(self, operations: Sequence[Any], message: str) -> None:
        from huggingface_hub.errors import HfHubHTTPError

        def commit() -> Any:
            # Naming the parent also makes it safe to send twice.
            where = {**self._repo, "revision": self._place.revision, "parent_commit": self._parent}
            try:
                return self._api.create_commit(**where, operations=operations, commit_message=message)
            except HfHubHTTPError as error:
                if error.response.status_code == _PARENT_HAS_MOVED:
                    return None
                raise

        done = self._retried(commit)
        if done is None:
            raise self.overtaken(f"(The Hub answered {_PARENT_HAS_MOVED}.)")
        self._parent = done.oid

    def _retried(self, method: Callable[..., Any], **arguments: Any) -> Any:
        """The Hub's library retries listings and transfers, but not these calls."""
        return retrying(lambda: self._place.call(lambda: method(**arguments)))
