"""What ``Corpus.evaluate`` and ``Corpus.leaderboard`` return. Scores are fractions."""

from typing import NotRequired, TypedDict

from kairos_datasets.bench.axes import Axes
from kairos_datasets.bench.evaluate.grounding import Grounding
from kairos_datasets.bench.evaluate.protocols import Metric, ProtocolName, SubtitleRule
from kairos_datasets.bench.options import SampleSize, Stage
from kairos_datasets.models.results import Usage, UsedSettings


class Headline(TypedDict):
    """The figure that papers report. A question that failed or was not answered counts as wrong in it."""

    name: Metric
    """The metric."""
    value: float | None
    """None if no question could be scored."""
    interval: list[float] | None
    """The two ends of its 95% interval."""
    questions: int
    """How many questions it is over: all but those whose video is unavailable or whose answer is withheld."""


class Breakdown(TypedDict):
    """The scores of the questions that share a label's value, counted as in the headline."""

    questions: int
    """How many questions they are over."""
    accuracy: float | None
    """None where there are only spans to score."""
    interval: list[float] | None
    """The two ends of the accuracy's 95% interval."""
    group_score: NotRequired[float]
    """Video-MME-v2: the mean score of the groups whose last question has this value."""
    grounding: NotRequired[Grounding]
    """The scores of the spans, if there are any."""


class AnsweredAccuracy(TypedDict):
    """Accuracy on only the questions that were answered. Unlike the headline, it forgives failures."""

    total: int
    """How many questions were selected."""
    answered: int
    """How many of them got a prediction that could be scored."""
    accuracy: float | None
    """The fraction of those that is right. None if there are none, or only spans."""
    interval: list[float] | None
    """The two ends of its 95% interval."""
    chance: float | None
    """The fraction that guessing would get right. None for open-ended questions."""


class QuestionCoverage(TypedDict):
    """How many questions ended in each way."""

    answered: int
    """They have a prediction."""
    unavailable: int
    """Their video cannot be read. They are left out of every score."""
    failed: int
    """The call failed, the judge gave no grade, or the file's prediction is null. They count as wrong."""
    missing: int
    """The file has no row for them. They count as wrong."""
    withheld: int
    """Their true answer is not known. They are left out of every score."""


class ClueScores(TypedDict):
    """CG-Bench's measures of what a model loses by having to find the clues itself."""

    accuracy: float
    """Its accuracy when it is shown only the evidence: clue-acc."""
    crr: float
    """The clue recovery rate: the share of that accuracy that it keeps on the whole video."""


class Scores(AnsweredAccuracy, Axes[AnsweredAccuracy]):
    """A run's scores. Report ``headline`` and ``by``; ``accuracy`` and the five axes leave out what failed."""

    headline: Headline
    """The protocol's own metric. Over several benchmarks, the accuracy on all their questions."""
    headlines: dict[str, Headline]
    """The same for each benchmark."""
    accuracy_with_failed: float | None
    """The accuracy over questions, counted as in the headline, whichever metric that is. None with only spans."""
    by: dict[str, dict[str, Breakdown]]
    """The protocol's breakdowns and those asked for, by label and then by value."""
    grounding: Grounding | None
    """The scores of the predicted spans. None if there are none."""
    unscored_spans: int
    """How many predictions have spans for a question that has no labelled ones."""
    clue: NotRequired[ClueScores]
    """Only if the questions were also asked on their evidence alone."""
    coverage: QuestionCoverage
    """How many questions ended in each way."""
    reasons: dict[str, int]
    """The commonest reasons for a failure or an unavailable video, with their counts."""
    unparsed: NotRequired[int]
    """How many replies chose no option clearly. They count as wrong."""
    mean_score: NotRequired[float | None]
    """With a judge, its mean grade, from 0 to 3."""


class JudgeRecord(TypedDict):
    """Who graded open-ended answers."""

    judge: str | None
    """The model's name. None if the questions were multiple choice."""
    judge_usage: NotRequired[Usage]
    """What its calls cost."""
    judge_settings: NotRequired[UsedSettings]
    """The settings that they were really made with."""


class PromptRecord(TypedDict):
    """How a benchmark's questions were put."""

    template: str | None
    """The prompt for the answer, with its placeholders."""
    span_template: str | None
    """The prompt for the span."""
    is_custom: bool
    """Whether a template was the user's."""
    option_form: str
    """How each option was written."""
    subtitle_rule: SubtitleRule | None
    """How subtitles were chosen and placed. None if none were given."""


class SourceRecord(TypedDict, total=False):
    """Where the predictions came from: a file, which has only ``unmatched_rows``, or a model."""

    unmatched_rows: int
    """How many of the file's rows name no selected question."""
    model: str
    """The model's name."""
    prompts: dict[str, PromptRecord]
    """How each benchmark's questions were put."""
    frames: int | None
    """The most frames that it was shown. None if it was sent the video itself."""
    size: int | tuple[int, int] | None
    """The frames' long side, or their width and height."""
    tolerance: float
    """By how many seconds a frame was allowed to differ from its time, for quicker decoding."""
    subtitles: bool
    """Whether subtitles were asked for."""
    without_subtitles: int
    """How many questions then had none, because their video has no speech in the corpus."""
    incomplete: int
    """How many answered questions lack the reply to a second prompt. A rerun asks for it again."""
    usage: Usage
    """What the model's calls cost, with those of a grounder."""
    settings: UsedSettings
    """The settings that its calls were really made with."""


class ProtocolRecord(TypedDict):
    """Which questions were scored, and by which rules."""

    protocol: ProtocolName | None
    """The protocol. None if the benchmarks have different ones."""
    protocols: dict[str, ProtocolName]
    """That of each benchmark."""
    stage: Stage
    """The stage that the questions had reached."""
    left_out: dict[str, int]
    """How many of the selection's questions were not taken, by reason."""


class ScoredRun(Scores, ProtocolRecord, JudgeRecord, SourceRecord):
    """A run's scores, with how they were made."""

    sample: SampleSize
    """The most questions that were drawn."""
    seed: int
    """The seed of the sample."""


class Difference(TypedDict):
    """One run's headline minus another's, on the same questions."""

    difference: float
    """Above 0 if this run is ahead."""
    interval: list[float]
    """The two ends of its paired 95% interval."""


class RankedRun(Scores):
    """A run's scores on the questions that all the runs attempted."""

    run: str
    """The name of its file."""
    answered_alone: int
    """How many questions it answered, whatever the others did."""
    against: dict[str, Difference]
    """Its lead over each other run."""


class Leaderboard(ProtocolRecord, JudgeRecord):
    """Runs ranked by their headline."""

    common: int
    """How many questions every run attempted. One that a run failed counts, as wrong."""
    total: int
    """How many questions were selected."""
    runs: list[RankedRun]
    """Best first."""
