"""What ``Corpus.leakage`` and ``Corpus.audit_questions`` return."""

from typing import NotRequired, TypedDict

from kairos_datasets.bench.axes import Axes
from kairos_datasets.bench.options import SampleSize, Stage
from kairos_datasets.models.results import Usage, UsedSettings


class GroupLeakage(TypedDict):
    """How one solver did on a group of questions."""

    questions: int
    """How many were scored."""
    accuracy: float
    """The fraction answered rightly without the video."""
    chance: float
    """The fraction that guessing would get right."""
    leakage_pp: float
    """Accuracy minus chance, in percentage points."""
    interval_pp: list[float]
    """The two ends of the 95% interval of the leakage."""
    mean_words: float
    """The mean length of a question with its options."""


class LengthFit(TypedDict):
    """The least-squares line of the benchmarks' leakage against the length of their questions."""

    pp_per_word: float
    """Its slope."""
    intercept_pp: float
    """Its leakage at no words."""
    r: float | None
    """Pearson's correlation. None if the leakage does not vary."""
    benchmarks: int
    """How many benchmarks it was fitted to."""


class LeakingQuestion(TypedDict):
    """A question that was answered rightly without its video, perhaps by luck."""

    benchmark: str
    """Its benchmark."""
    question_id: str
    """Its id."""
    video_id: str
    """Its video."""


class ModelReplies(TypedDict, total=False):
    """What is known only of a solver that is a model."""

    unparsed: float
    """The fraction of replies that chose no option. They count as wrong."""
    letters: dict[str, float]
    """The fraction of replies that chose each letter."""
    failed: int
    """How many questions are not scored because a call failed."""
    errors: dict[str, int]
    """The commonest errors, with their counts."""
    right_in_all_rotations: float
    """With rotations, the fraction of questions that were right in every order."""
    usage: Usage
    """What the calls cost."""
    settings: UsedSettings
    """The settings that were really used."""


class SolverLeakage(GroupLeakage, Axes[GroupLeakage], ModelReplies):
    """How one solver did, on all the questions and by group."""

    fit: LengthFit | None
    """None with fewer than three benchmarks."""
    leaking: list[LeakingQuestion]
    """The questions that it got right."""


class QuotedBenchmark(TypedDict):
    """A benchmark's leakage as the Kairos paper gives it."""

    accuracy: float
    """The fraction answered rightly without the video."""
    chance: float
    """The fraction that guessing would get right."""
    leakage_pp: float
    """Accuracy minus chance, in percentage points."""
    mean_words: float
    """The mean length of a question with its options."""


class QuotedLeakage(TypedDict):
    """The Kairos paper's results, which were not measured here."""

    source: str
    """Where they come from."""
    benchmarks: dict[str, QuotedBenchmark]
    """By benchmark."""
    fit: LengthFit | None
    """Their leakage against length."""


class Leakage(SolverLeakage):
    """How well questions can be answered without their videos. The figures at the top are the first solver's."""

    solver: str
    """The first solver's name."""
    solvers: dict[str, SolverLeakage]
    """Every solver's figures, by name."""
    sample: SampleSize
    """The most questions that were drawn from each benchmark."""
    seed: int
    """The seed of the sample and of the options' order."""
    options_only: bool
    """Whether the question was withheld too."""
    rotations: bool
    """Whether models were asked with each option in each position."""
    stage: Stage
    """The stage that the questions had reached."""
    left_out: dict[str, int]
    """How many had not reached it, by reason."""
    not_multiple_choice: int
    """How many were left out because they lack options or an answer."""
    quoted: NotRequired[QuotedLeakage]
    """The paper's results, if they were asked for."""


class AuditMember(TypedDict):
    """How one model of the committee did without the videos."""

    accuracy: float
    """The fraction that it answered rightly."""
    unparsed: float
    """The fraction of its replies that chose no option."""
    failed: int
    """How many of its calls failed."""
    usage: Usage
    """What its calls cost."""
    settings: UsedSettings
    """The settings that were really used."""


class Audit(TypedDict):
    """What an audit decided."""

    questions: int
    """How many were audited."""
    passed: int
    """How many seem to need their video."""
    flagged: int
    """How many were answered without it."""
    undecided: int
    """How many have no verdict, because failed calls could have changed it."""
    threshold: int
    """How many right answers flag a question."""
    chance: float
    """The fraction that a committee of guessers would flag."""
    not_multiple_choice: int
    """How many were left out because they lack options or an answer."""
    models: dict[str, AuditMember]
    """The members of the committee, by name."""
    errors: dict[str, int]
    """The commonest errors, with their counts."""
