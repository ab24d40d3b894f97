"""Publishing to a Hub repository. Each commit names its parent, so of two publishers only one gets through."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError

from kairos_datasets.corpus.manifest import MANIFEST_NAME
from kairos_datasets.corpus.read.reader import CARD_NAME
from kairos_datasets.corpus.remote.locations import TIMEOUT_S, HubRemote, retrying
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.publishing.destinations import Change, Destination, DestinationState
from kairos_datasets.publishing.history import HISTORY_NAME, History

# The Hub checks each file of a commit, and gives up after a minute.
_FILES_A_COMMIT = 100
_PARENT_HAS_MOVED = 412
HistoryChoice = Literal["squash", "keep"] | None


class HubDestination(Destination):
    def __init__(self, remote: HubRemote, *, public: bool, history_choice: HistoryChoice) -> None:
        self._remote = remote
        self._history_choice = history_choice
        self._api = hub.HfApi(token=remote.token, library_name="kairos-datasets")
        self.location = remote.location
        self._retried(
            lambda: self._api.create_repo(remote.repo, repo_type="dataset", private=not public, exist_ok=True)
        )
        info = self._info()
        self._parent_commit = info.sha
        self.is_private = bool(info.private)
        if public and self.is_private:
            raise InvalidInput(
                f"{remote.repo} exists and is private. Make it public in its settings, or leave out --public."
            )

    def state(self) -> DestinationState:
        def list_sizes() -> dict[str, int]:
            tree = self._api.list_repo_tree(
                self._remote.repo, repo_type="dataset", recursive=True, revision=self._parent_commit
            )
            return {entry.path: entry.size for entry in tree if isinstance(entry, hub.RepoFile)}

        return DestinationState.read(self.location, self._remote.call(list_sizes), self._read)

    def apply(self, change: Change, before: DestinationState) -> int:
        old_note = self._history_note()
        history = old_note.including(before, change)
        if history.may_hold_withdrawn(change.manifest):
            if self._history_choice is None:
                raise InvalidInput(history.request_for_choice(self._remote.repo))
            self.history_keeps_takedowns = self._history_choice == "keep"
        squashes = self._history_choice == "squash"
        new_note = history.after(change.manifest, is_squash_due=squashes)

        # The note goes up with the manifest, so that no interruption can come between the two.
        texts: dict[str, bytes] = {}
        if change.is_new_version(before):
            texts[MANIFEST_NAME] = change.manifest.model_dump_json().encode()
            texts[CARD_NAME] = change.card.encode()
        if new_note != old_note:
            texts[HISTORY_NAME] = new_note.model_dump_json().encode()
        if texts or change.uploads or change.outdated:
            self._send(change, texts)
        if squashes:
            self._squash(new_note)
        return len(change.outdated)

    def _send(self, change: Change, texts: Mapping[str, bytes]) -> None:
        """Commit the new files in batches. The last switches to the new version, and starts deleting the old."""
        uploads: list[dict[str, Path | bytes]] = [dict(batch) for batch in _batches(change.uploads.items())] or [{}]
        if change.placeholder_card is not None and len(uploads) > 1:
            uploads[0][CARD_NAME] = change.placeholder_card.encode()
        deletions = _batches(hub.CommitOperationDelete(name, is_folder=False) for name in change.outdated)

        for number, files in enumerate(track(uploads, "Uploading"), start=1):
            if number < len(uploads):
                self._commit(self._upload(files), "Upload files for the next version")
                continue
            first_deletions = deletions.pop() if deletions else ()
            operations: list[hub.CommitOperation] = [*self._upload({**files, **texts}), *first_deletions]
            self._commit(operations, f"Publish {len(change.manifest.positions):,} videos")
        try:
            for batch in deletions:
                self._commit(batch, "Delete outdated files")
        except ContentConflict:
            raise ContentConflict(
                f"This version was published, but somebody else wrote to {self.location} before its outdated files "
                "were deleted. The next publication deletes them."
            ) from None

    def _upload(self, files: Mapping[str, Path | bytes]) -> list[hub.CommitOperationAdd]:
        """The Hub keeps what was uploaded even without a commit, so a rerun sends only the rest."""
        additions = [hub.CommitOperationAdd(name, content) for name, content in files.items()]
        self._remote.call(
            lambda: self._api.preupload_lfs_files(
                self._remote.repo,
                additions,
                repo_type="dataset",
                revision=self._remote.revision,
                # Left to the repository's own .gitignore, it would drop files without a word.
                gitignore_content="# nothing",
            )
        )
        return additions

    def _commit(self, operations: Sequence[hub.CommitOperation], message: str) -> None:
        def commit_unless_overtaken() -> str | None:
            try:
                commit = self._api.create_commit(
                    self._remote.repo,
                    operations,
                    commit_message=message,
                    repo_type="dataset",
                    revision=self._remote.revision,
                    # Naming the parent also makes it safe to send twice.
                    parent_commit=self._parent_commit,
                )
            except HfHubHTTPError as error:
                if error.response.status_code == _PARENT_HAS_MOVED:
                    return None
                raise
            return commit.oid

        commit_id = self._retried(commit_unless_overtaken)
        if commit_id is None:
            raise self.overtaken(f"(The Hub answered {_PARENT_HAS_MOVED}.)")
        self._parent_commit = commit_id

    def _squash(self, note: History) -> None:
        remote = self._remote
        self._retried(lambda: self._api.super_squash_history(remote.repo, repo_type="dataset", branch=remote.revision))
        self._parent_commit = self._info().sha
        # A note that somebody else has changed or built on stays. At worst it asks for a choice once more.
        if note != History() and self._history_note() == note:
            deletion = hub.CommitOperationDelete(HISTORY_NAME, is_folder=False)
            with contextlib.suppress(ContentConflict):
                self._commit([deletion], "Note that the history is erased")

    def _history_note(self) -> History:
        try:
            return History.parse(self._read(HISTORY_NAME))
        except FileNotFoundError:
            return History()

    def _read(self, name: str) -> bytes:
        return HubRemote(self._remote.repo, self._parent_commit, self._remote.token).get(name)

    def _info(self) -> hub.DatasetInfo:
        remote = self._remote
        return self._retried(lambda: self._api.dataset_info(remote.repo, revision=remote.revision, timeout=TIMEOUT_S))

    def _retried[T](self, request: Callable[[], T]) -> T:
        """The Hub's library retries listings and transfers, but not its other calls."""
        return retrying(lambda: self._remote.call(request))


def _batches[T](files: Iterable[T]) -> list[tuple[T, ...]]:
    return list(itertools.batched(files, _FILES_A_COMMIT, strict=False))
