"""What a model or a file gave for one question."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kairos_datasets.bench.evaluate.grounding import Interval

Status = Literal["answered", "unavailable", "failed", "missing", "withheld"]


class Prediction(NamedTuple):
    status: Status = "answered"
    text: str | None = None
    """The reply to the protocol's first prompt."""
    reason: str | None = None
    """What went wrong."""
    spans: Sequence[Interval] | None = None
    """Best first. None if none was asked for or given, and empty if none could be read."""
    span_text: str | None = None
    """The reply to a second prompt, from which the spans were read."""
    clue_text: str | None = None
    """The reply when only the evidence was shown. Empty if that call failed."""
