"""What searches return. This module loads no heavy library."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple, TypedDict

if TYPE_CHECKING:
    from kairos_datasets.bench.evaluate.grounding import Grounding
    from kairos_datasets.models.results import Usage, UsedSettings

COST_NAMES: Final = ("frames_decoded", "detector_calls", "flops", "time_s")


class SearchCost(TypedDict):
    """What the search for one question took."""

    frames_decoded: int
    """How many frames were looked at."""
    detector_calls: int
    """How often the object detector ran."""
    flops: int
    """The floating-point operations spent on pictures, as PyTorch counts them."""
    time_s: float
    """The time taken, including work on the video that this question was the first to need."""


def no_cost() -> SearchCost:
    return SearchCost(frames_decoded=0, detector_calls=0, flops=0, time_s=0)


class SearchRound(NamedTuple):
    """One look of T* at some of a video's seconds."""

    distribution: list[float]
    """For each second of the video, its chance of being drawn."""
    seconds: list[int]
    """The seconds that were drawn."""
    scores: list[float]
    """The detector's confidence for each of them."""


@dataclass
class SearchResult:
    """The frames that a search chose for one question, and how it came to them."""

    seconds: list[float]
    """The chosen times, ascending."""
    cost: SearchCost = field(default_factory=no_cost)
    """What the search took."""
    scores: list[float] = field(default_factory=list, repr=False)
    """A score for each second of the video. Empty if the frames are uniform, or from ``oracle``."""
    rounds: list[SearchRound] = field(default_factory=list, repr=False)
    """What ``tstar`` or ``guided`` looked at, round by round."""
    objects: dict[str, float | None] = field(default_factory=dict)
    """Each object that was looked for, and the second at which it was found, or None."""
    span: tuple[float, float] | None = None
    """With ``annotations``, the start and end of the likeliest evidence. It is the whole video if nothing matches."""

    def plot(
        self, path: str | os.PathLike[str], title: str = "Search", marks: Sequence[tuple[float, float]] | None = None
    ) -> None:
        """Draw the rounds of the search, its scores and the chosen frames along the video's time.

        Args:
            path: The file to write, whose name ends in ``.png`` or ``.svg``.
            title: The text above the picture.
            marks: Spans to shade, such as the evidence, each as a start and an end in seconds.

        Raises:
            InvalidInput: The name has another ending.
        """
        from kairos_datasets.search.plot import SearchPlot

        plot = SearchPlot(
            distributions=[search_round.distribution for search_round in self.rounds],
            looked_at=[search_round.seconds for search_round in self.rounds],
            scores=self.scores,
            chosen=self.seconds,
            shaded=marks or [],
        )
        plot.save(Path(path).expanduser(), title)


class Moment(TypedDict):
    """A line of a video's annotations that matches a text."""

    video_id: str
    """The video that it is from."""
    time: float | None
    """Where it starts, in seconds. None for an entity that never appears."""
    table: str
    """The table that holds it: ``frames``, ``audio``, ``captions`` or ``entities``."""
    text: str
    """The whole line."""
    score: float
    """Its BM25 score. Higher is better."""


class SearchRecord(TypedDict, total=False):
    """The models and settings that a search ran with. Those that its method does not use are left out."""

    embedder: str
    """The sentence-embedding model."""
    embedder_weights: str
    """Its commit on the Hub, or a digest of its files."""
    encoder: str
    """The image-text model."""
    encoder_weights: str
    """Its commit on the Hub, or a digest of its files."""
    frame_tolerance: float
    """By how many seconds a scored frame was allowed to differ from its time."""
    step: int
    """The seconds between the frames that it scored."""
    grid: int
    """How many frames lay along each side of the detector's picture."""
    budget: float
    """The share of the seconds that the detector might look at."""
    threshold: float
    """The confidence at which an object counted as found."""
    detector: str
    """The object detector."""
    detector_weights: str
    """Its commit on the Hub, or a digest of its files."""
    grounder: str
    """The model that named the objects."""
    grounder_usage: Usage
    """Its calls and tokens."""
    grounder_settings: UsedSettings
    """The settings that its replies were made with."""


class KeyframeScores(TypedDict):
    """How well the chosen frames match the keyframes, averaged over questions. A score is None without any."""

    precision: float | None
    """How well each chosen frame matches its best keyframe."""
    recall: float | None
    """How well each keyframe is matched by its best chosen frame."""
    f1: float | None
    """The harmonic mean of the two, taken for each question."""
    questions: int
    """How many questions were scored."""


class TemporalScores(KeyframeScores):
    """``KeyframeScores`` in which two frames match if they are close in time."""

    threshold_s: float
    """How close they must be."""
    whole_seconds: bool
    """Whether times were truncated first."""


class MeanCost(TypedDict):
    """The mean ``SearchCost`` of a question. A value is None if a file of predictions does not give it."""

    frames_decoded: float | None
    """Frames looked at."""
    detector_calls: float | None
    """Calls of the object detector."""
    flops: float | None
    """Floating-point operations."""
    time_s: float | None
    """Seconds taken."""


class SearchScores(TypedDict):
    """How well a method, or a file of predictions, finds the frames of a selection's questions."""

    method: str | None
    """None for a file."""
    k: int | None
    """The frames that were asked for. None for a file."""
    total: int
    """How many questions were selected."""
    searched: int
    """How many of them got frames. Only these are scored."""
    reasons: dict[str, int]
    """The five commonest reasons for a question to lack frames or a visual score, with their counts."""
    left_out: dict[str, int]
    """How many questions had not reached the stage, by reason."""
    unmatched_rows: int
    """How many rows of the file name no selected question."""
    temporal: TemporalScores
    """The match with the keyframes by time."""
    visual: KeyframeScores
    """The match with the keyframes by SSIM, if it was asked for."""
    evidence_hit_rate: float | None
    """The share of questions with a chosen frame inside an evidence span."""
    evidence_interval: list[float] | None
    """The 95% interval of that share."""
    evidence_questions: int
    """How many of the searched questions have evidence."""
    grounding: Grounding | None
    """How well the predicted spans match the evidence. None if there are no spans, or no evidence."""
    cost: MeanCost
    """What a question took."""
    search: SearchRecord | None
    """The method's models and settings. None for a file."""


class PairedScore(TypedDict):
    """One method's mean score, and how it differs from the baseline's on the same questions."""

    value: float
    """The mean, as a fraction."""
    interval: list[float]
    """Its 95% interval."""
    difference: float | None
    """This value less the baseline's. None for the baseline itself."""
    difference_interval: list[float] | None
    """The 95% interval of the difference. If it holds 0, the difference may be chance."""


class PairedScores(TypedDict):
    """One measure, on the questions that every method has a score for."""

    questions: int
    """How many those are."""
    methods: dict[str, PairedScore]
    """By method."""


class MethodRun(TypedDict):
    """How one of the compared methods ran."""

    reasons: dict[str, int]
    """How many questions got no frames, or no answer, by reason."""
    cost: MeanCost
    """What the search for a question took."""
    search: SearchRecord
    """The method's models and settings."""


class SearchComparison(TypedDict):
    """Several methods at an equal number of frames. A measure is None if no question has it for all of them."""

    k: int
    """The frames for each question."""
    baseline: str
    """The first method, from which the differences are taken."""
    model: str | None
    """The model that answered, if there was one."""
    total: int
    """How many questions were selected."""
    left_out: dict[str, int]
    """How many questions had not reached the stage, by reason."""
    accuracy: PairedScores | None
    """The share of questions that the model answered rightly from each method's frames."""
    evidence_hit_rate: PairedScores | None
    """The share of questions with a chosen frame inside an evidence span."""
    temporal_f1: PairedScores | None
    """The match with the keyframes by time."""
    methods: dict[str, MethodRun]
    """By method."""
