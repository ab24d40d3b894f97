"""What a write has found to differ over all its shards: what it refuses, removes and leaves out."""

from collections import Counter
from collections.abc import Callable

from kairos_datasets.corpus.merge.losses import Losses, in_words
from kairos_datasets.corpus.merge.policy import Policy
from kairos_datasets.corpus.merge.rows import Merged
from kairos_datasets.errors import ContentConflict

_LINES_SHOWN = 10


class Differences:
    """Collects them shard by shard, so that an error or a warning can count them all."""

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
        if self.policy.on_difference != "refuse":
            return False
        return any(difference.with_stored and difference.combined.is_conflict for difference in merged.differences)

    def add(self, merged: Merged, place_of: Callable[[str, int], str]) -> None:
        """Take note of one shard. ``place_of`` names the input of a table's incoming row."""
        if self.policy.is_merge:
            self.left_out += merged.left_out
        for difference in merged.differences:
            combined = difference.combined
            place = place_of(difference.table, difference.origin)
            video = f"{place}: video {merged.videos[difference.video].video_id}"
            self.left_out += combined.left_out
            if difference.with_stored:
                self.losses.add(combined.losses)
            if combined.is_conflict and not difference.with_stored:
                self._between_inputs.append(f"{video} is given twice with different content for {difference.what}")
            elif combined.is_conflict and self.policy.on_difference == "refuse":
                self._with_stored.append(f"{video} already has different content for {difference.what}")
            if combined.voided_verdicts:
                self._voided_verdicts += combined.voided_verdicts
                self.losses.values += combined.voided_verdicts
                lost = in_words(combined.voided_verdicts)
                self._reworded.append(f"{video} has {lost} on another wording or answer of {difference.what}")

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
            hint = self.policy.ways_forward(replacing_removes=str(self.losses) or "no rows")
            raise ContentConflict(report(self._with_stored, hint))
        if self.stops_the_write:
            hint = (
                f"Nothing was written, as this would discard {in_words(self._voided_verdicts)}. Give the changed "
                "questions new ids, or pass --discard-verdicts (discard_verdicts=True) to accept the loss."
            )
            raise ContentConflict(report(self._reworded, hint))


def report(lines: list[str], hint: str) -> str:
    """The text of an error: its first lines, and what to do."""
    shown = lines[:_LINES_SHOWN]
    if len(lines) > _LINES_SHOWN:
        shown.append(f"... and at least {len(lines) - _LINES_SHOWN} more")
    return "\n".join([*shown, hint])
