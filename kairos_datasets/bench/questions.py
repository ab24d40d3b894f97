"""A selection's questions: which of them count, stratified samples, and changing them in the corpus."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast, get_args

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.checks import one_of
from kairos_datasets.corpus.merge.verdicts import WORDING
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import CRITERIA, Provenance, Question, VideoRecord
from kairos_datasets.schema.sources import Source

Stage = Literal["all", "kept", "audited", "verified"]
Benchmarks = str | Sequence[str] | None
Key = tuple[str, str]
# How results are broken down, and by which column.
AXES = {
    "benchmarks": "benchmark",
    "tiers": "tier",
    "capabilities": "capability",
    "samplers": "source_type",
    "domains": "domain",
}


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

    def why_not_in(self, stage: Stage) -> str | None:
        if stage == "all" or (stage == "verified" and self.verified and self.passed_audit is not False):
            return None
        if self.passed_audit is False:
            return "flagged by the audit"
        if not all(verdict[name] for verdict in self.review or () for name in CRITERIA):
            return "failed in review"
        if stage == "audited" and not self.passed_audit:
            return "not audited"
        return "not verified" if stage == "verified" else None


def all_items(selection: Selection) -> list[QuestionRow]:
    """By benchmark and id."""

    def read(manifest: Any) -> list[QuestionRow]:
        questions: list[QuestionRow] = []
        for shard_slice in selection.shard_slices(manifest):
            columns = shard_slice.read("qa", QuestionRow._fields[:-2]).to_pydict().values()
            owners = shard_slice.owners("qa").tolist()
            sources, fingerprints = (
                shard_slice.sources,
                list(map(shard_slice.shard.fingerprint_of, shard_slice.video_ids)),
            )
            of_videos = [sources[owner] for owner in owners], [fingerprints[owner] for owner in owners]
            questions += map(QuestionRow._make, zip(*columns, *of_videos, strict=True))
        return questions

    return sorted(selection.reader.consistently(read), key=lambda question: question.key)


def chosen_items(selection: Selection, benchmark: Benchmarks, stage: Stage) -> tuple[list[QuestionRow], Counter[str]]:
    """The questions of these benchmarks that have reached a stage, and how many have not, by reason."""
    stage = cast(Stage, one_of("stage", stage, get_args(Stage)))
    if not (questions := all_items(selection)):
        raise InvalidInput("The selection has no questions. See `kairos import` and `kairos questions generate`.")
    questions = of_benchmarks(questions, benchmark) if benchmark else questions
    reasons = [question.why_not_in(stage) for question in questions]
    left_out = Counter(filter(None, reasons))
    if all(reasons):
        why = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        raise InvalidInput(f"No question is at the stage {stage!r} ({why}). --stage all takes every one.")
    return [question for question, reason in zip(questions, reasons, strict=True) if not reason], left_out


def of_benchmarks(questions: Sequence[QuestionRow], benchmark: str | Sequence[str]) -> list[QuestionRow]:
    known = dict.fromkeys(question.benchmark for question in questions)
    names = {_spelled(name, known) for name in ([benchmark] if isinstance(benchmark, str) else benchmark)}
    return [question for question in questions if question.benchmark in names]


def _spelled(name: str, known: Iterable[str]) -> str:
    matches = [other for other in known if other.casefold() == name.casefold()]
    if not matches:
        raise unknown_choice("benchmark", name, known)
    return name if name in matches else matches[0]


def scorable(questions: Sequence[QuestionRow]) -> list[QuestionRow]:
    if not (found := [question for question in questions if question.is_scorable]):
        raise InvalidInput(
            f"None of the selection's {len(questions):,} questions has options and an answer. See `kairos import`."
        )
    return found


def by_video(items: Iterable[QuestionRow]) -> dict[str, list[QuestionRow]]:
    groups = defaultdict(list)
    for question in items:
        groups[question.video_id].append(question)
    return dict(groups)


def subjects_of(resolver: VideoResolver, items: Iterable[QuestionRow]) -> dict[str, VideoSubject]:
    """By video id, for prompts that quote the questions and show no pictures."""
    subjects = {}
    for video_id, (question, *_) in by_video(items).items():
        video = VideoRecord(
            video_id=video_id, fingerprint=question.fingerprint, **Source.from_key(question.source).columns()
        )
        subjects[video_id] = VideoSubject(resolver, video, shows_pictures=False)
    return subjects


def by_axis[T](
    questions: Sequence[QuestionRow], values: Sequence[T], summary: Callable[[list[T]], Any]
) -> dict[str, Any]:
    """For each axis, a summary of the values of each group of questions."""
    figures = {}
    for axis, field in AXES.items():
        groups = defaultdict(list)
        for question, value in zip(questions, values, strict=True):
            groups[getattr(question, field) or "unknown"].append(value)
        figures[axis] = {name: summary(groups[name]) for name in sorted(groups)}
    return figures


def sample_of(questions: Sequence[QuestionRow], sample: int | str, seed: int) -> list[int]:
    """The places of a sample in which each capability, tier and sampler has its share, to within one question."""
    if str(sample).lower() != "all" and not (str(sample).isdecimal() and int(sample) > 0):
        raise InvalidInput(f"The sample must be a number of questions or 'all', not {sample!r}.")
    if (count := int(sample) if str(sample).isdecimal() else len(questions)) >= len(questions):
        return list(range(len(questions)))
    rng = random.Random(seed)
    keys = [
        (question.capability or "", question.tier or "", question.source_type or "", rng.random())
        for question in questions
    ]
    order, offset = sorted(range(len(questions)), key=keys.__getitem__), rng.random()
    return sorted(order[int((offset + step) * len(questions) / count)] for step in range(count))


def store(
    corpus: CorpusName,
    *,
    new: Sequence[Question] = (),
    made_by: Provenance | None = None,
    edits: Sequence[tuple[QuestionRow, Callable[[Question], Mapping[str, Any]]]] = (),
) -> int:
    """Add questions, and set fields of others, in one commit. Returns how many were still there to take it.

    An edit sees the question as it stands under the lock, and is dropped if its wording or answer has changed
    meanwhile. A new question is dropped if another run has stored one under its id.
    """
    from kairos_datasets.corpus.write.writer import InputRows, writing

    wanted = {item.key: (item, edit) for item, edit in edits}
    video_ids = {item.video_id for item, _ in edits} | {question.video_id for question in new}
    with writing(corpus, replace=True, discard_verdicts=True) as writer:
        changed = defaultdict(list)
        taken = set()
        for shard_slice in locate(writer.reader, writer.base, video_ids):
            for row in shard_slice.read("qa").to_pylist():
                key = row["benchmark"], row["question_id"]
                taken.add(key)
                item, edit = wanted.get(key, (None, None))
                if item and edit and all(getattr(item, name) == row[name] for name in WORDING):
                    question = Question.model_validate(row)
                    changed[item.video_id].append(Question.model_validate(row | dict(edit(question))))
        for question in new:
            if (question.benchmark, question.question_id) not in taken:
                changed[question.video_id].append(question)
        for video_id, questions in changed.items():
            if video := writer.stored.get(video_id):
                video = video.model_copy(update={"layers": [made_by]}) if made_by else video
                writer.add(video, {"qa": InputRows(to_arrow("qa", questions), "question {}".format)}, place=video_id)
    return writer.summary.rows["qa"]
