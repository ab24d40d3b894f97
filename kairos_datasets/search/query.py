"""What a search may know of a question."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.search.options import ObjectNames


class Query(NamedTuple):
    """A question without its answer, its evidence and its keyframes."""

    question: str
    options: Sequence[str] = ()
    objects: ObjectNames = None
    cues: ObjectNames = None

    @classmethod
    def of(cls, question: QuestionRow) -> Self:
        labels = {label["name"]: label["value"] for label in question.labels}
        return cls(question.question, question.options, labels.get("objects"), labels.get("cues"))
