"""What a Hub repository's earlier commits hold, so that no takedown leaves rows there without somebody choosing so.

It is noted in the repository, where every publisher finds it.
"""

from typing import Self

from pydantic import BaseModel, ValidationError

from kairos_datasets.corpus.manifest import Manifest, SourceKey
from kairos_datasets.publishing.destinations import Change, DestinationState

HISTORY_NAME = ".kairos-history.json"
# A video's source key and fingerprint.
_Identity = tuple[SourceKey, str | None]


class History(BaseModel):
    videos: list[_Identity] = []
    """Those in earlier commits, less the present ones and those whose rows were chosen to be kept."""
    has_unknown_videos: bool = False
    """Earlier commits may hold others too."""
    kept_takedowns: list[str] = []
    """The sources whose rows were chosen to be kept, if they are among the unknown ones."""
    is_squash_due: bool = False
    """A publisher chose to erase the earlier commits, and has not yet done so."""

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError:
            return cls(has_unknown_videos=True)

    def including(self, state: DestinationState, change: Change) -> Self:
        """With what the repository holds now, which is about to become history too."""
        published = state.manifest or Manifest()
        listed = {file.path for file in published.files}
        # An interrupted publication leaves files of which no manifest tells, and format 1 kept no note.
        has_unlisted_files = not listed.issuperset(change.outdated)
        has_unknown_videos = self.has_unknown_videos or has_unlisted_files or published.format_version == 1
        videos = list(dict.fromkeys([*self.videos, *_identities(published)]))
        return self.model_copy(update={"videos": videos, "has_unknown_videos": has_unknown_videos})

    def may_hold_withdrawn(self, manifest: Manifest) -> bool:
        if self.is_squash_due:
            return True
        if any(manifest.takedown_of(source, fingerprint) for source, fingerprint in self.videos):
            return True
        undecided = {entry.source for entry in manifest.takedowns}.difference(self.kept_takedowns)
        return self.has_unknown_videos and bool(undecided)

    def request_for_choice(self, repo: str) -> str:
        if self.is_squash_due:
            cause = f"An earlier --squash-history of {repo} did not finish, so its earlier commits"
        else:
            cause = f"Earlier commits of {repo}"
        return (
            f"Nothing was published. {cause} may still hold rows of videos that are taken down. Pass --squash-history "
            "(squash_history=True) to erase those commits, which ends all pinned revisions, or --keep-history "
            "(keep_history=True) to leave the rows readable there."
        )

    def after(self, manifest: Manifest, *, is_squash_due: bool) -> History:
        """The note to publish with ``manifest``, once any choice that it needs has been made."""
        present = set(_identities(manifest))
        absent = [video for video in self.videos if video not in present]
        return History(
            videos=[video for video in absent if not manifest.takedown_of(*video)],
            has_unknown_videos=self.has_unknown_videos,
            kept_takedowns=[entry.source for entry in manifest.takedowns] if self.has_unknown_videos else [],
            is_squash_due=is_squash_due and self.may_hold_withdrawn(manifest),
        )


def _identities(manifest: Manifest) -> list[_Identity]:
    identities = []
    for shard in manifest.shards:
        identities += [(source, fingerprint) for _, source, fingerprint in shard.identities()]
    return identities
