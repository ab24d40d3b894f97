"""What writing and validating a corpus return. This module imports nothing heavy."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass
class WriteSummary:
    """What a write did to a corpus."""

    corpus: str
    """The corpus's folder."""
    changed: bool = False
    """False if the corpus already had everything that was given."""
    videos_added: int = 0
    """How many videos are new."""
    videos_updated: int = 0
    """How many stored videos had their record or their rows changed."""
    videos_unchanged: int = 0
    """How many of the videos given were already stored as they are."""
    rows: Counter[str] = field(default_factory=Counter)
    """How many rows were given, by table, not counting those that were skipped."""
    rows_removed: Counter[str] = field(default_factory=Counter)
    """How many stored rows went with none in their place, by table. Takedowns do not count."""
    values_removed: Counter[str] = field(default_factory=Counter)
    """How many values went from rows that stayed, by what they are, such as ``"transition"``."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How much of the input gave way to the corpus's own version, by what it is, such as ``"differing layer"``."""
    notes: Counter[str] = field(default_factory=Counter)
    """How often each documented rule adjusted the input, by a description of the rule."""
    skipped: int = 0
    """How many invalid rows were set aside."""
    invalid_file: str | None = None
    """The file that lists those rows with the reasons, if there are any."""


class Fault(NamedTuple):
    """One thing that is wrong with a corpus."""

    file: str
    """The file's path within the corpus, or ``"qa"`` for a fault across all files of questions."""
    message: str
    """What is wrong."""
    row: int | None = None
    """The row within the file, counted from 0, if the fault is in one row."""
    video_id: str | None = None
    """That row's video."""

    def __str__(self) -> str:
        row = "" if self.row is None else f", row {self.row} (video {self.video_id})"
        return f"{self.file}{row}: {self.message}"


@dataclass(frozen=True)
class Validation:
    """The outcome of checking a corpus. Shards are checked whole, so it may cover more videos than were selected."""

    videos: int
    """How many videos were checked."""
    files: int
    """How many data files were checked."""
    faults: list[Fault]
    """Everything that is wrong."""

    @property
    def ok(self) -> bool:
        """Whether there are no faults."""
        return not self.faults
