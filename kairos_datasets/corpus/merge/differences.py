"""What a write has found to differ over all its shards: what it refuses, removes and leaves out."""

from collections import Counter
from collections.abc import Callable

from kairos_datasets.corpus.merge.losses import Losses, in_words
from kairos_datasets.corpus.merge.policy import Policy
from kairos_datasets.corpus.merge.rows import Merged
from kairos_datasets.errors import ContentConflict

_LINES_SHOWN = 10


class Differences:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.losses = Losses()
        """Where differences are refused, what replacing would remove."""
        self.left_out: Counter[str] = Counter()
        self._voided_verdicts: Counter[str] = Counter()
        # A line of the error for each.
        self._between_inputs: list[str] = []
        self._with_stored: list[str] = []
        self._reworded: list[str] = []

    def contradicts_stored(self, merged: Merged) -> bool:
        """Whether the write will be refused for content that the corpus has in another version."""
        is_found = any(found.with_stored and found.combined.is_conflict for found in merged.differences)
        return is_found and self.policy.on_difference == "refuse"

    def add(self, merged: Merged, remote_of: Callable[[str, int], str]) -> None:
        """Take note of one shard. ``place_of`` names the input of a table's incoming row."""
        if self.policy.is_merge:
            self.left_out += merged.left_out
        for found in merged.differences:
            combined = found.combined
            video = f"{remote_of(found.table, found.origin)}: video {merged.videos[found.video].video_id}"
            self.left_out += combined.left_out
            if found.with_stored:
                self.losses.add(combined.losses)
            if combined.is_conflict and not found.with_stored:
                self._between_inputs.append(f"{video} is given twice with different content for {found.unit}")
            elif combined.is_conflict and self.policy.on_difference == "refuse":
                self._with_stored.append(f"{video} already has different content for {found.unit}")
            if combined.voided_verdicts:
                self._voided_verdicts += combined.voided_verdicts
                self.losses.values += combined.voided_verdicts
                lost = in_words(combined.voided_verdicts)
                self._reworded.append(f"{video} has {lost} on another wording or answer of {found.unit}")

    @property
    def has_conflicts(self) -> bool:
        return bool(self._between_inputs or self._with_stored)

    @property
    def stops_the_write(self) -> bool:
        return self.has_conflicts or (bool(self._reworded) and not self.policy.discard_verdicts)

    def raise_refusals(self) -> None:
        if self._between_inputs:
            hint = "Nothing was written. Bring in one version at a time."
            raise ContentConflict(report(self._between_inputs, hint))
        if self._with_stored:
            raise ContentConflict(report(self._with_stored, self.policy.ways_forward(str(self.losses) or "no rows")))
        if self.stops_the_write:
            hint = (
                f"Nothing was written, as this would discard {in_words(self._voided_verdicts)}. Give the changed "
                "questions new ids, or pass --discard-verdicts (discard_verdicts=True) to accept the loss."
            )
            raise ContentConflict(report(self._reworded, hint))


def report(lines: list[str], hint: str) -> str:
    """The text of an error: its first lines, and what to do."""
    more = [f"... and at least {len(lines) - _LINES_SHOWN} more"] if len(lines) > _LINES_SHOWN else []
    return "\n".join([*lines[:_LINES_SHOWN], *more, hint])
