"""Marking each prediction as right or wrong."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kairos_datasets.bench.answers import parse_answer
from kairos_datasets.bench.evaluate.grounding import GroundingCase, case_overlap
from kairos_datasets.bench.evaluate.prediction import Prediction
from kairos_datasets.bench.evaluate.protocols import Protocol
from kairos_datasets.bench.evaluate.spans import parse_spans
from kairos_datasets.bench.questions import Key, QuestionRow


class Mark(NamedTuple):
    question: QuestionRow
    protocol: Protocol
    prediction: Prediction
    scores_answer: bool
    """Whether the run has answers for this benchmark, and not only spans."""
    scores_span: bool
    """Whether the run has spans for this benchmark, and the question has labelled ones."""
    correct: bool | None = None
    """None unless it was answered and could be scored."""
    choice: int | None = None
    """The index of the option that the reply chose."""
    score: int | None = None
    """The judge's grade."""

    @property
    def counts(self) -> bool:
        """Whether it is in the headline, where all but a right answer is wrong."""
        return self.prediction.status in ("answered", "failed", "missing")

    @property
    def grounding_case(self) -> GroundingCase:
        is_right = bool(self.correct) if self.scores_answer else None
        return GroundingCase(self.prediction.spans or (), self.question.evidence_spans, is_right)

    def row(self) -> dict[str, Any]:
        """A line of ``--output``, which can be read again as a prediction."""
        question = self.question
        prediction = self.prediction
        row: dict[str, Any] = {
            "benchmark": question.benchmark,
            "question_id": question.question_id,
            "video_id": question.video_id,
            "protocol": self.protocol.name,
            "prediction": prediction.text,
            "status": prediction.status,
            "reason": prediction.reason,
            "correct": self.correct,
            "choice": self.choice,
            "score": self.score,
        }
        if prediction.spans is not None:
            row["spans"] = list(prediction.spans)
        if prediction.span_text is not None:
            row["span_reply"] = prediction.span_text
        if self.scores_span and self.counts:
            row |= case_overlap(self.grounding_case, self.protocol.span_rule)._asdict()
        if prediction.clue_text is not None:
            row["clue_prediction"] = prediction.clue_text
        return row


def mark_all(
    questions: Sequence[QuestionRow], protocols: Mapping[str, Protocol], predictions: Mapping[Key, Prediction]
) -> list[Mark]:
    """A mark for each question. Open-ended answers are left for a judge."""
    with_texts = {benchmark for (benchmark, _), each in predictions.items() if each.text is not None}
    with_spans = {benchmark for (benchmark, _), each in predictions.items() if each.spans is not None}
    marks = []
    for question in questions:
        protocol = protocols[question.benchmark]
        prediction = predictions.get(question.key, Prediction("missing"))
        has_spans = question.benchmark in with_spans
        if protocol.answer_template is None or (has_spans and question.benchmark not in with_texts):
            marks.append(_mark_span(question, protocol, prediction))
        else:
            marks.append(
                _mark_answer(question, protocol, prediction, scores_span=has_spans and bool(question.evidence))
            )
    return marks


def _mark_span(question: QuestionRow, protocol: Protocol, prediction: Prediction) -> Mark:
    if prediction.spans is None and prediction.text is not None:
        prediction = prediction._replace(spans=parse_spans(prediction.text))
    if not question.evidence:
        prediction = _withheld(prediction)
    return Mark(question, protocol, prediction, scores_answer=False, scores_span=bool(question.evidence))


def _mark_answer(question: QuestionRow, protocol: Protocol, prediction: Prediction, *, scores_span: bool) -> Mark:
    is_known = question.answer_text is not None if protocol.is_open else question.answer_index is not None
    if not is_known:
        prediction = _withheld(prediction)
    elif prediction.status == "answered" and prediction.text is None:
        prediction = prediction._replace(status="failed", reason="The file has a span for it, but no answer")
    mark = Mark(question, protocol, prediction, scores_answer=True, scores_span=scores_span)
    if prediction.text is None or protocol.is_open:
        return mark
    choice = parse_answer(prediction.text, question.options)
    return mark._replace(choice=choice, correct=choice == question.answer_index if is_known else None)


def _withheld(prediction: Prediction) -> Prediction:
    """Whatever was predicted, a question without a true answer is neither right nor wrong."""
    return prediction if prediction.status == "unavailable" else prediction._replace(status="withheld")
