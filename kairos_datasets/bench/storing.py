"""Adding questions to a corpus, and changing the ones that it has."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kairos_datasets.bench.questions import Key, QuestionRow
from kairos_datasets.corpus.merge.verdicts import WORDING
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import Provenance, Question

# Gives the fields to set in a stored question.
type Edit = Callable[[Question], Mapping[str, Any]]


def store(
    corpus: CorpusName,
    *,
    new: Sequence[Question] = (),
    made_by: Provenance | None = None,
    edits: Sequence[tuple[QuestionRow, Edit]] = (),
) -> int:
    """Add questions, and set fields of others, in one commit. Returns how many were written.

    An edit sees the question as it stands under the lock, and is dropped if its wording or answer has changed
    meanwhile. A new question is dropped if another run has stored one under its id.
    """
    edit_of = {question.key: (question, edit) for question, edit in edits}
    video_ids = {question.video_id for question, _ in edits}
    video_ids |= {question.video_id for question in new}
    with writing(corpus, replace=True, discard_verdicts=True) as writer:
        stored: dict[Key, dict[str, Any]] = {}
        for shard_slice in locate(writer.reader, writer.base, video_ids):
            for row in shard_slice.read("qa").to_pylist():
                stored[row["benchmark"], row["question_id"]] = row

        to_write = defaultdict(list)
        for key, row in stored.items():
            if key not in edit_of:
                continue
            as_read, edit = edit_of[key]
            if all(getattr(as_read, name) == row[name] for name in WORDING):
                changes = edit(Question.model_validate(row))
                to_write[as_read.video_id].append(Question.model_validate(row | dict(changes)))
        for question in new:
            if (question.benchmark, question.question_id) not in stored:
                to_write[question.video_id].append(question)

        for video_id, questions in to_write.items():
            video = writer.stored.get(video_id)
            if video is None:
                continue
            if made_by:
                video = video.model_copy(update={"layers": [made_by]})
            rows = InputRows(to_arrow("qa", questions), "question {}".format)
            writer.add(video, {"qa": rows}, place=video_id)
    return writer.summary.rows["qa"]
