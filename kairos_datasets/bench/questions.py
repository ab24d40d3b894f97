"""A selection's questions: reading them, choosing those at a stage, and drawing samples."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.options import Benchmarks as Benchmarks
from kairos_datasets.bench.options import Stage as Stage
from kairos_datasets.bench.options import checked_sample, checked_stage
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.schema.records import CRITERIA, VideoRecord
from kairos_datasets.schema.sources import Source

# A question's benchmark and id.
Key = tuple[str, str]
_MOST_ERRORS_SHOWN = 5


class QuestionRow(NamedTuple):
    """A row of ``qa`` with its video's source and fingerprint. It is far quicker to make than a record."""

    benchmark: str
    question_id: str
    video_id: str
    domain: str
    question: str
    options: list[str]
    answer_index: int | None
    answer: str | None
    reasoning: str | None
    evidence: list[dict[str, float]] | None
    keyframes: list[float] | None
    tier: str | None
    capability: str | None
    source_type: str | None
    labels: list[dict[str, str]]
    passed_audit: bool | None
    review: list[dict[str, Any]] | None
    verified: bool | None
    source: str
    fingerprint: str | None

    @property
    def key(self) -> Key:
        return self.benchmark, self.question_id

    @property
    def has_choices(self) -> bool:
        return 0 < len(self.options) <= len(LETTERS)

    @property
    def is_scorable(self) -> bool:
        return self.has_choices and self.answer_index is not None

    @property
    def answer_text(self) -> str | None:
        return self.answer if self.answer_index is None else self.options[self.answer_index]

    @property
    def evidence_spans(self) -> list[tuple[float, float]]:
        return [(span["start"], span["end"]) for span in self.evidence or ()]

    def why_not_in(self, stage: Stage) -> str | None:
        """None if the question has reached the stage."""
        if stage == "all":
            return None
        if self.passed_audit is False:
            return "flagged by the audit"
        if stage == "verified" and self.verified:
            return None
        if not all(verdict[criterion] for verdict in self.review or () for criterion in CRITERIA):
            return "failed in review"
        if stage == "audited" and not self.passed_audit:
            return "not audited"
        if stage == "verified":
            return "not verified"
        return None


_QA_COLUMNS = tuple(name for name in QuestionRow._fields if name not in ("source", "fingerprint"))


def all_items(selection: Selection) -> list[QuestionRow]:
    """All of a selection's questions, sorted by benchmark and id."""

    def read(manifest: Manifest) -> list[QuestionRow]:
        questions = []
        for shard_slice in selection.shard_slices(manifest):
            questions += _questions_of(shard_slice)
        return questions

    return sorted(selection.reader.consistently(read), key=lambda question: question.key)


def _questions_of(shard_slice: ShardSlice) -> list[QuestionRow]:
    columns = shard_slice.read("qa", _QA_COLUMNS).to_pydict().values()
    video_numbers = shard_slice.owners("qa").tolist()
    video_sources = shard_slice.sources
    video_fingerprints = [shard_slice.shard.fingerprint_of(video_id) for video_id in shard_slice.video_ids]
    sources = [video_sources[number] for number in video_numbers]
    fingerprints = [video_fingerprints[number] for number in video_numbers]
    return [QuestionRow._make(row) for row in zip(*columns, sources, fingerprints, strict=True)]


def chosen_items(selection: Selection, benchmark: Benchmarks, stage: Stage) -> tuple[list[QuestionRow], Counter[str]]:
    """The questions of these benchmarks that have reached a stage, and how many have not, by reason."""
    stage = checked_stage(stage)
    questions = all_items(selection)
    if not questions:
        raise InvalidInput("The selection has no questions. See `kairos import` and `kairos questions generate`.")
    if benchmark:
        questions = of_benchmarks(questions, benchmark)
    chosen = []
    left_out = Counter[str]()
    for question in questions:
        if reason := question.why_not_in(stage):
            left_out[reason] += 1
        else:
            chosen.append(question)
    if not chosen:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        raise InvalidInput(f"No question is at the stage {stage!r} ({reasons}). --stage all takes every one.")
    return chosen, left_out


def of_benchmarks(questions: Sequence[QuestionRow], benchmark: str | Sequence[str]) -> list[QuestionRow]:
    """The questions of one or more benchmarks, which may be named in any case."""
    known = list(dict.fromkeys(question.benchmark for question in questions))
    given = [benchmark] if isinstance(benchmark, str) else benchmark
    names = {_stored_spelling(name, known) for name in given}
    return [question for question in questions if question.benchmark in names]


def _stored_spelling(name: str, known: Sequence[str]) -> str:
    if name in known:
        return name
    for other in known:
        if other.casefold() == name.casefold():
            return other
    raise unknown_choice("benchmark", name, known)


def scorable(questions: Sequence[QuestionRow]) -> list[QuestionRow]:
    """Those that have options and an answer."""
    kept = [question for question in questions if question.is_scorable]
    if not kept:
        raise InvalidInput(
            f"None of the selection's {len(questions):,} questions has options and an answer. See `kairos import`."
        )
    return kept


def by_video(questions: Iterable[QuestionRow]) -> dict[str, list[QuestionRow]]:
    groups = defaultdict(list)
    for question in questions:
        groups[question.video_id].append(question)
    return dict(groups)


def subjects_of(resolver: VideoResolver, questions: Iterable[QuestionRow]) -> dict[str, VideoSubject]:
    """The subject of each video id, for prompts that quote the questions and show no pictures."""
    subjects = {}
    for question in questions:
        if question.video_id not in subjects:
            source_columns = Source.from_key(question.source).columns()
            video = VideoRecord(video_id=question.video_id, fingerprint=question.fingerprint, **source_columns)
            subjects[question.video_id] = VideoSubject(resolver, video, shows_pictures=False)
    return subjects


def sample_of(questions: Sequence[QuestionRow], sample: int | str, seed: int) -> list[int]:
    """The indices of a sample in which each capability, tier and sampler has its share, to within one question."""
    count = checked_sample(sample)
    if count == "all" or count >= len(questions):
        return list(range(len(questions)))
    rng = random.Random(seed)
    strata = [
        (question.capability or "", question.tier or "", question.source_type or "", rng.random())
        for question in questions
    ]
    # Even steps through the questions, sorted by stratum, take from each stratum in proportion.
    order = sorted(range(len(questions)), key=lambda index: strata[index])
    offset = rng.random()
    return sorted(order[int((offset + step) * len(questions) / count)] for step in range(count))


def commonest(messages: Iterable[str]) -> dict[str, int]:
    """The few commonest error messages, with their counts."""
    return dict(Counter(messages).most_common(_MOST_ERRORS_SHOWN))
