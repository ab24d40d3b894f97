"""A selection's questions: which of them count, stratified samples, and changing them in the corpus."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast, get_args

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.checks import one_of
from kairos_datasets.corpus.chunk import locate
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.verdicts import WORDING
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.library import Library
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


class Item(NamedTuple):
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


def all_items(selection: Selection) -> list[Item]:
    """By benchmark and id."""

    def read(manifest: Any) -> list[Item]:
        items: list[Item] = []
        for chunk in selection.chunks(manifest):
            columns = chunk.read("qa", Item._fields[:-2]).to_pydict().values()
            owners = chunk.owners("qa").tolist()
            sources, fingerprints = chunk.sources, list(map(chunk.shard.fingerprint_of, chunk.video_ids))
            of_videos = [sources[owner] for owner in owners], [fingerprints[owner] for owner in owners]
            items += map(Item._make, zip(*columns, *of_videos, strict=True))
        return items

    return sorted(selection.folder.consistently(read), key=lambda item: item.key)


def chosen_items(selection: Selection, benchmark: Benchmarks, stage: Stage) -> tuple[list[Item], Counter[str]]:
    """The questions of these benchmarks that have reached a stage, and how many have not, by reason."""
    stage = cast(Stage, one_of("stage", stage, get_args(Stage)))
    if not (items := all_items(selection)):
        raise InvalidInput("The selection has no questions. See `kairos import` and `kairos questions generate`.")
    items = of_benchmarks(items, benchmark) if benchmark else items
    reasons = [item.why_not_in(stage) for item in items]
    left_out = Counter(filter(None, reasons))
    if all(reasons):
        why = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        raise InvalidInput(f"No question is at the stage {stage!r} ({why}). --stage all takes every one.")
    return [item for item, reason in zip(items, reasons, strict=True) if not reason], left_out


def of_benchmarks(items: Sequence[Item], benchmark: str | Sequence[str]) -> list[Item]:
    known = dict.fromkeys(item.benchmark for item in items)
    names = {_spelled(name, known) for name in ([benchmark] if isinstance(benchmark, str) else benchmark)}
    return [item for item in items if item.benchmark in names]


def _spelled(name: str, known: Iterable[str]) -> str:
    matches = [other for other in known if other.casefold() == name.casefold()]
    if not matches:
        raise unknown_choice("benchmark", name, known)
    return name if name in matches else matches[0]


def scorable(items: Sequence[Item]) -> list[Item]:
    if not (found := [item for item in items if item.is_scorable]):
        raise InvalidInput(
            f"None of the selection's {len(items):,} questions has options and an answer. See `kairos import`."
        )
    return found


def by_video(items: Iterable[Item]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.video_id].append(item)
    return dict(groups)


def subjects_of(library: Library, items: Iterable[Item]) -> dict[str, VideoSubject]:
    """By video id, for prompts that quote the questions and show no pictures."""
    subjects = {}
    for video_id, (item, *_) in by_video(items).items():
        video = VideoRecord(video_id=video_id, fingerprint=item.fingerprint, **Source.from_key(item.source).columns())
        subjects[video_id] = VideoSubject(library, video, shows_pictures=False)
    return subjects


def by_axis[T](items: Sequence[Item], values: Sequence[T], summary: Callable[[list[T]], Any]) -> dict[str, Any]:
    """For each axis, a summary of the values of each group of questions."""
    figures = {}
    for axis, field in AXES.items():
        groups = defaultdict(list)
        for item, value in zip(items, values, strict=True):
            groups[getattr(item, field) or "unknown"].append(value)
        figures[axis] = {name: summary(groups[name]) for name in sorted(groups)}
    return figures


def sample_of(items: Sequence[Item], sample: int | str, seed: int) -> list[int]:
    """The places of a sample in which each capability, tier and sampler has its share, to within one question."""
    if str(sample).lower() != "all" and not (str(sample).isdecimal() and int(sample) > 0):
        raise InvalidInput(f"The sample must be a number of questions or 'all', not {sample!r}.")
    if (count := int(sample) if str(sample).isdecimal() else len(items)) >= len(items):
        return list(range(len(items)))
    rng = random.Random(seed)
    keys = [(item.capability or "", item.tier or "", item.source_type or "", rng.random()) for item in items]
    order, offset = sorted(range(len(items)), key=keys.__getitem__), rng.random()
    return sorted(order[int((offset + step) * len(items) / count)] for step in range(count))


def store(
    corpus: CorpusName,
    *,
    new: Sequence[Question] = (),
    made_by: Provenance | None = None,
    edits: Sequence[tuple[Item, Callable[[Question], Mapping[str, Any]]]] = (),
) -> int:
    """Add questions, and set fields of others, in one commit. Returns how many were still there to take it.

    An edit sees the question as it stands under the lock, and is dropped if its wording or answer has changed
    meanwhile. A new question is dropped if another run has stored one under its id.
    """
    from kairos_datasets.corpus.writer import Rows, writing

    wanted = {item.key: (item, edit) for item, edit in edits}
    video_ids = {item.video_id for item, _ in edits} | {question.video_id for question in new}
    with writing(corpus, replace=True, discard_verdicts=True) as writer:
        changed = defaultdict(list)
        taken = set()
        for chunk in locate(writer.folder, writer.base, video_ids):
            for row in chunk.read("qa").to_pylist():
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
                writer.add(video, {"qa": Rows(to_arrow("qa", questions), "question {}".format)}, place=video_id)
    return writer.summary.rows["qa"]
