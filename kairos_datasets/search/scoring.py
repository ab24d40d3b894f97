"""Scoring each question's chosen frames, and summing the scores up."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from kairos_datasets.bench.evaluate.grounding import Grounding, GroundingCase, score_grounding
from kairos_datasets.bench.intervals import accuracy_interval
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.search.metrics import KeyframeMatch, hits_evidence, temporal_match, visual_match
from kairos_datasets.search.predictions import ChosenFrames, NoFrames
from kairos_datasets.search.results import KeyframeScores, MeanCost

_BEFORE_THE_END_S = 1e-4


@dataclass
class ScoredQuestion:
    """A score is None if the question lacks frames, or lacks the labels for that score."""

    question: QuestionRow
    outcome: ChosenFrames | NoFrames
    temporal: KeyframeMatch | None = None
    hits_evidence: bool | None = None
    visual: KeyframeMatch | None = None

    @property
    def seconds(self) -> list[float] | None:
        return self.outcome.seconds if isinstance(self.outcome, ChosenFrames) else None

    def add_visual_score(self, reader: FrameReader) -> None:
        """This needs both chosen frames and keyframes."""
        assert self.seconds and self.question.keyframes
        times = np.minimum([*self.seconds, *self.question.keyframes], reader.duration - _BEFORE_THE_END_S)
        chosen, keyframes = np.split(reader.array(times).data, [len(self.seconds)])
        self.visual = visual_match(chosen, keyframes)

    def row(self) -> dict[str, Any]:
        """Its line in the output file."""
        question = self.question
        row = {"benchmark": question.benchmark, "question_id": question.question_id, "video_id": question.video_id}
        if isinstance(self.outcome, NoFrames):
            return {**row, "seconds": None, "reason": self.outcome.reason}
        scores = {"temporal": self.temporal, "hits_evidence": self.hits_evidence, "visual": self.visual}
        known_scores = {name: score for name, score in scores.items() if score is not None}
        span = dict(zip(("start", "end"), self.outcome.span or (), strict=False))
        return {**row, "seconds": self.outcome.seconds, **span, **self.outcome.cost, **known_scores}


def score_question(
    question: QuestionRow, outcome: ChosenFrames | NoFrames, *, tolerance_s: float, whole_seconds: bool
) -> ScoredQuestion:
    """The scores that need no pictures."""
    scored = ScoredQuestion(question, outcome)
    if isinstance(outcome, NoFrames):
        return scored
    if question.keyframes:
        scored.temporal = temporal_match(outcome.seconds, question.keyframes, tolerance_s, whole_seconds=whole_seconds)
    if question.evidence:
        scored.hits_evidence = hits_evidence(outcome.seconds, question.evidence)
    return scored


def mean_match(matches: Sequence[KeyframeMatch | None]) -> KeyframeScores:
    known = [match for match in matches if match]
    return KeyframeScores(
        precision=mean_or_none([match["precision"] for match in known]),
        recall=mean_or_none([match["recall"] for match in known]),
        f1=mean_or_none([match["f1"] for match in known]),
        questions=len(known),
    )


def mean_cost(scored_questions: Sequence[ScoredQuestion]) -> MeanCost:
    costs = [scored.outcome.cost for scored in scored_questions if isinstance(scored.outcome, ChosenFrames)]

    def mean_of(name: str) -> float | None:
        return mean_or_none([cost[name] for cost in costs if name in cost])

    return MeanCost(
        frames_decoded=mean_of("frames_decoded"),
        detector_calls=mean_of("detector_calls"),
        flops=mean_of("flops"),
        time_s=mean_of("time_s"),
    )


def hit_rate_interval(with_evidence: Sequence[ScoredQuestion]) -> list[float] | None:
    if not with_evidence:
        return None
    hits = np.array([scored.hits_evidence for scored in with_evidence], float)
    return list(accuracy_interval(hits, [scored.question.source for scored in with_evidence]))


def span_scores(with_evidence: Sequence[ScoredQuestion]) -> Grounding | None:
    """None unless some question has a span. Those that lack one then score 0."""
    cases = []
    for scored in with_evidence:
        span = scored.outcome.span if isinstance(scored.outcome, ChosenFrames) else None
        cases.append(GroundingCase(predicted=[span] if span else [], labelled=scored.question.evidence_spans))
    return score_grounding(cases) if any(case.predicted for case in cases) else None


def mean_or_none(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
