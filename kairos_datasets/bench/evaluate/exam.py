"""The questions that a run is scored on, with their protocols and labels."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from kairos_datasets.bench.evaluate.headlines import check_groups
from kairos_datasets.bench.evaluate.labels import QuestionLabels
from kairos_datasets.bench.evaluate.protocols import OPEN_ENDED, PROTOCOLS, Protocol, checked_protocol, default_protocol
from kairos_datasets.bench.evaluate.results import ProtocolRecord
from kairos_datasets.bench.options import SampleSize, Stage
from kairos_datasets.bench.questions import QuestionRow, chosen_items, sample_of
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import InvalidInput


@dataclass(frozen=True, kw_only=True)
class Exam:
    questions: list[QuestionRow]
    """In the order of their benchmarks and ids."""
    protocols: dict[str, Protocol]
    """By benchmark."""
    labels: QuestionLabels
    extra_breakdowns: list[str]
    durations_s: dict[str, float | None]
    """By video id."""
    stage: Stage
    left_out: Counter[str]

    @classmethod
    def of(
        cls, selection: Selection, *, protocol: str | None, by: str | Sequence[str] | None, stage: Stage, is_open: bool
    ) -> Self:
        selected, left_out = chosen_items(selection, None, stage)
        protocols = _protocols(selected, protocol, is_open=is_open)
        questions = [question for question in selected if _can_be_asked(question, protocols[question.benchmark])]
        if not questions:
            raise InvalidInput("These questions have no options. Name a --judge to have them asked open-ended.")
        left_out += Counter({"without options": len(selected) - len(questions)})
        videos = list(selection.narrow(video_ids={question.video_id for question in questions}).records())
        labels = QuestionLabels(questions, videos)
        return cls(
            questions=questions,
            protocols=protocols,
            labels=labels,
            extra_breakdowns=labels.checked_names([by] if isinstance(by, str) else by or ()),
            durations_s={video.video_id: video.duration for video in videos},
            stage=stage,
            left_out=left_out,
        )._with(questions)

    def sampled(self, sample: SampleSize, seed: int) -> Self:
        return self._with([self.questions[index] for index in sample_of(self.questions, sample, seed)])

    def of_benchmarks_in_files(self, benchmarks: Collection[str]) -> Self:
        """A file for one benchmark has not missed the questions of the corpus's others."""
        kept = [question for question in self.questions if question.benchmark in benchmarks]
        others = Counter({"of benchmarks that have no predictions": len(self.questions) - len(kept)})
        return replace(self._with(kept), left_out=self.left_out + others)

    def _with(self, questions: list[QuestionRow]) -> Self:
        protocols = {question.benchmark: self.protocols[question.benchmark] for question in questions}
        return replace(self, questions=questions, protocols=protocols)

    @property
    def shared_protocol(self) -> Protocol | None:
        first, *others = self.protocols.values()
        return first if all(other == first for other in others) else None

    @property
    def breakdowns(self) -> list[str]:
        """The labels to break scores down by. Different protocols' labels would not mean the same."""
        usual = self.shared_protocol.breakdowns if self.shared_protocol else ()
        present = [name for name in usual if self.labels.has(name)]
        return list(dict.fromkeys([*present, *self.extra_breakdowns]))

    def record(self) -> ProtocolRecord:
        return ProtocolRecord(
            protocol=self.shared_protocol.name if self.shared_protocol else None,
            protocols={benchmark: protocol.name for benchmark, protocol in self.protocols.items()},
            stage=self.stage,
            left_out=dict(self.left_out),
        )


def _protocols(questions: Sequence[QuestionRow], name: str | None, *, is_open: bool) -> dict[str, Protocol]:
    named = PROTOCOLS[checked_protocol(name)] if name else None
    if is_open and named and named.name != OPEN_ENDED.name:
        raise InvalidInput(f"The protocol {named.name} has no open-ended form. Leave out --protocol or --judge.")
    protocols = {}
    for benchmark, group in itertools.groupby(questions, lambda question: question.benchmark):
        members = list(group)
        has_evidence = any(question.evidence for question in members)
        has_answers = any(question.options or question.answer for question in members)
        protocol = named or default_protocol(benchmark, has_evidence=has_evidence, has_answers=has_answers)
        if is_open and protocol.answer_template:
            protocol = OPEN_ENDED
        if protocol.headline == "group_score":
            check_groups(members)
        protocols[benchmark] = protocol
    return protocols


def _can_be_asked(question: QuestionRow, protocol: Protocol) -> bool:
    return question.has_choices or protocol.is_open or protocol.answer_template is None
