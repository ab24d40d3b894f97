"""What annotating returns."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TypedDict

from kairos_datasets.models.results import Usage, total_usage


@dataclass
class AnnotationSummary:
    """What a run of the annotator did."""

    corpus: str
    """The folder of the corpus."""
    annotated: list[str] = field(default_factory=list)
    """The ids of the videos that were added or gained something."""
    unchanged: int = 0
    """How many videos lacked nothing that these settings can make."""
    failed: dict[str, str] = field(default_factory=dict)
    """The reason for each video or input that failed. Nothing of those was added to the corpus."""
    layers: Counter[str] = field(default_factory=Counter)
    """How many videos got each layer."""
    left_null: dict[str, str] = field(default_factory=dict)
    """The layers that some videos lack and that these settings cannot make, each with the reason."""
    notes: Counter[str] = field(default_factory=Counter)
    """How often each notable thing happened, such as a reply that was refused or a second that needed no call."""
    usage: Usage = field(default_factory=total_usage)
    """What the calls cost, including those for videos that failed."""


class AnnotationEstimate(TypedDict):
    """What annotating would take, with a model whose replies are of a usual length."""

    videos: int
    """How many videos lack something that these settings can make."""
    hours: float
    """Their total duration."""
    hours_read: float
    """How much of that was read to find its shots and changes. If none, every second is taken to change."""
    unknown_duration: int
    """How many of them have no known duration. Each counts as 17 minutes."""
    calls: int
    """The calls to models."""
    input_tokens: int
    """The tokens that those calls send, with pictures counted as Qwen3-VL counts them."""
    cached_input_tokens: int
    """How many of those a server with a prefix cache need not process again."""
    output_tokens: int
    """The tokens that the models write."""
    left_null: dict[str, str]
    """The layers that some videos lack and that these settings cannot make, each with the reason."""
