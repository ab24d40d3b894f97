"""The statistics as types. What is unknown, or was annotated in none of the videos, is None."""

from typing import Final, TypedDict

# The group of the videos or questions that lack a label.
UNKNOWN: Final = "unknown"

Bin = TypedDict("Bin", {"from": float, "to": float | None, "count": int})
"""The ``count`` of values from ``from`` up to but not including ``to``. The last bin has no upper end."""


class Distribution(TypedDict):
    """A summary of many numbers. Without any, only the two counts are given."""

    count: int
    """How many are known."""
    unknown: int
    """How many are not."""
    mean: float | None
    """Their mean."""
    median: float | None
    """Their median."""
    min: float | None
    """The least."""
    max: float | None
    """The greatest."""
    percentiles: dict[str, float] | None
    """By the keys ``p5``, ``p25``, ``p50``, ``p75``, ``p90``, ``p95`` and ``p99``."""
    histogram: list[Bin] | None
    """The bins, in rising order."""


class DurationStats(Distribution):
    """The videos' durations, in seconds."""

    inferred: int
    """How many were not stated, but follow from the annotated seconds."""


class VideoTotals(TypedDict):
    """The size of a group of videos."""

    videos: int
    """How many videos it has."""
    hours: float | None
    """The sum of the known durations."""
    unknown_duration: int
    """How many videos count in no hours."""


class CategoryStats(VideoTotals):
    """The videos of one category."""

    scenarios: dict[str, VideoTotals]
    """By name, the largest first."""


class DomainStats(VideoTotals):
    """The videos of one domain."""

    categories: dict[str, CategoryStats]
    """By name, the largest first."""


class Count(TypedDict):
    """The rows of a layer."""

    count: int | None
    """How many there are."""


class ShotStats(Count):
    """The shots."""

    per_video: Distribution
    """How many shots a video has."""
    length: Distribution
    """How long a shot is, in seconds."""


class FrameStats(Count):
    """The described seconds."""

    references: int | None
    """Those that describe the whole picture."""
    deltas: int | None
    """Those that describe what changed."""
    empty_deltas: int | None
    """The deltas in which nothing changed."""


class WordStats(TypedDict):
    """Counts of words. White space separates words, and a Chinese character is one."""

    references: int | None
    """In all references."""
    deltas: int | None
    """In all deltas."""
    speech: int | None
    """In all spoken sentences."""
    captions: int | None
    """In all captions."""
    per_reference: float | None
    """The mean of a reference."""
    per_delta: float | None
    """The mean of a delta."""


class EntityStats(Count):
    """The entries of the entity banks."""

    types: dict[str, int]
    """How many there are of each type that occurs."""


class SpeechStats(TypedDict):
    """What is said. Overlapping sentences count once in the times."""

    sentences: int | None
    """How many sentences there are."""
    hours: float | None
    """How long somebody speaks."""
    coverage: float | None
    """The share of time with speech, in the transcribed videos of known duration."""
    unknown: int
    """How many videos the coverage leaves out."""


class QuestionTotals(TypedDict):
    """A group of questions."""

    count: int
    """How many questions it has."""
    multiple_choice: int
    """How many of them have options."""
    chance: float | None
    """The accuracy of guessing: the mean of 1 / options."""
    mean_words: float | None
    """The mean length of a question with its options."""
    mean_stem_words: float | None
    """The mean length of a question without them."""


class Agreement(TypedDict):
    """How well reviewers agree on one criterion, over the questions that several have judged."""

    pairwise: float
    """The fraction of pairs of verdicts on one question that agree."""
    alpha: float | None
    """Krippendorff's alpha: 1 is full agreement, and 0 that of chance. None if all the marks are the same."""


class ReviewStats(TypedDict):
    """How many questions have come how far through audit and review."""

    audited: int
    """How many have an audit's verdict."""
    passed_audit: int
    """How many of those passed."""
    reviewed: int
    """How many at least one person has judged."""
    reviewed_by_several: int
    """How many at least two have judged."""
    verified: int
    """How many are verified."""
    reviewers: int
    """How many people have judged any."""
    agreement: dict[str, Agreement]
    """By criterion. Empty unless several people have judged one question."""


class QuestionStats(QuestionTotals):
    """All questions, and four ways to group them."""

    benchmarks: dict[str, QuestionTotals]
    """By benchmark."""
    tiers: dict[str, QuestionTotals]
    """By tier."""
    samplers: dict[str, QuestionTotals]
    """By the sampler that chose the evidence."""
    capabilities: dict[str, QuestionTotals]
    """By capability."""
    review: ReviewStats
    """Their audit and review."""


class Stats(VideoTotals):
    """The statistics of a selection, as ``kairos stats --json`` prints them. What is unknown is None."""

    sources: int
    """How many uploads and files the videos come from."""
    synthetic_videos: int
    """How many videos a script drew."""
    domains: dict[str, DomainStats]
    """By slug, the largest first."""
    platforms: dict[str, VideoTotals]
    """By platform, the largest first."""
    splits: dict[str, VideoTotals]
    """By split, the largest first."""
    layers: dict[str, int]
    """How many videos have each layer."""
    duration: DurationStats
    """The videos' durations."""
    shots: ShotStats
    """The shots."""
    frames: FrameStats
    """The described seconds."""
    words: WordStats
    """The amount of text."""
    entities: EntityStats
    """The entity banks."""
    speech: SpeechStats
    """What is said."""
    ambient: Count
    """The summaries of other sound."""
    captions: Count
    """The timed captions."""
    questions: QuestionStats
    """The questions."""
