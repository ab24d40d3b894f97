"""The labels by which scores can be broken down: a question's own, its video's, and some columns of both."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kairos_datasets.bench.questions import Key, QuestionRow
from kairos_datasets.errors import unknown_choice
from kairos_datasets.importers.parsing.rows import fold_key
from kairos_datasets.schema.records import VideoRecord

_QUESTION_COLUMNS = ("benchmark", "tier", "capability", "source_type")
_VIDEO_COLUMNS = ("video_id", "domain", "category", "scenario", "platform", "split")
# A table's type of question may be stored only as the capability.
_TYPE_LABELS = ("task_type", "question_type", "question_category", "type")
UNKNOWN = "unknown"


class QuestionLabels:
    """A question's label comes before its video's of the same name, and a label before a column."""

    def __init__(self, questions: Iterable[QuestionRow], videos: Iterable[VideoRecord]) -> None:
        of_video = {video.video_id: _video_labels(video) for video in videos}
        self._labels: dict[Key, dict[str, list[str]]] = {}
        for question in questions:
            columns = _grouped((name, getattr(question, name)) for name in _QUESTION_COLUMNS)
            own = _grouped((label["name"], label["value"]) for label in question.labels)
            labels = columns | of_video.get(question.video_id, {}) | own
            if question.source_type:
                labels.setdefault("sampler", [question.source_type])
            self._labels[question.key] = labels
        self._names = {name for labels in self._labels.values() for name in labels}

    def has(self, name: str) -> bool:
        return name in self._names or (name in _TYPE_LABELS and "capability" in self._names)

    def checked_names(self, names: Sequence[str]) -> list[str]:
        folded = [fold_key(name) for name in names]
        for name in folded:
            if not self.has(name):
                raise unknown_choice("label", name, sorted(self._names))
        return folded

    def values(self, question: QuestionRow, name: str) -> list[str]:
        """A label can have several, as LVBench's types do."""
        if name not in self._names:
            name = "capability"
        return self._labels[question.key].get(name, [UNKNOWN])


def _video_labels(video: VideoRecord) -> dict[str, list[str]]:
    columns = _grouped((name, getattr(video, name)) for name in _VIDEO_COLUMNS)
    return columns | _grouped((label.name, label.value) for label in video.labels)


def _grouped(pairs: Iterable[tuple[str, str | None]]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in pairs:
        if value and value not in values[fold_key(name)]:
            values[fold_key(name)].append(value)
    return dict(values)
