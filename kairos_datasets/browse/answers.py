"""A model's answers, as ``kairos eval --output`` wrote them."""

from pathlib import Path

import pydantic

from kairos_datasets.bench.questions import Key
from kairos_datasets.errors import InvalidInput

_LEAST_OVERLAP = 0.5


class Answer(pydantic.BaseModel):
    benchmark: str
    question_id: str
    video_id: str
    status: str
    correct: bool | None
    prediction: str | None = None
    reason: str | None = None
    choice: int | None = None
    spans: list[list[float]] | None = None
    iou: float | None = None

    @property
    def is_mistake(self) -> bool:
        if self.status != "answered":
            return False
        if self.correct is None:
            return self.iou is not None and self.iou < _LEAST_OVERLAP
        return not self.correct


def read_answers(path: Path) -> dict[Key, Answer]:
    try:
        answers = [Answer.model_validate_json(line) for line in path.read_bytes().splitlines() if line.strip()]
    except pydantic.ValidationError:
        raise InvalidInput(
            f"{path} was not written by `kairos eval --output`. To show other predictions, first score them with "
            "`kairos eval --predictions FILE --output marked.jsonl`."
        ) from None
    return {(answer.benchmark, answer.question_id): answer for answer in answers}
