"""Sentences that describe stretches of a video. Each is a caption, and may also ask when it happens."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import with_stored_id
from kairos_datasets.importers.parsing.spans import TimeSpan, fit_span, why_impossible
from kairos_datasets.importers.run import ImportRun, OddRow
from kairos_datasets.schema.records import Caption, Label, Question, Span, VideoRecord


class Query(NamedTuple):
    """What makes a sentence a grounding question."""

    benchmark: str
    question_id: str
    is_numbered: bool
    labels: Sequence[Label] = ()


def put_moment(
    run: ImportRun, video: VideoRecord, place: str, text: str, spans: Sequence[TimeSpan], query: Query | None
) -> None:
    """Collect a caption for each span and, with ``query``, a question whose evidence they are."""
    captions = []
    for stated in spans:
        span = fit_span(run, stated, video.duration, "captions")
        if reason := why_impossible(span, video.duration):
            note = "captions left out, as their times are impossible"
            run.put_odd(OddRow(video, place, span._asdict() | {"text": text}, reason, note))
        else:
            captions.append(Caption(video_id=video.video_id, start=span.start, end=span.end, text=text))
    if query and (captions or not spans):
        question = Question(
            video_id=video.video_id,
            benchmark=run.options.benchmark or query.benchmark,
            question_id=query.question_id,
            question=text,
            evidence=[Span(start=caption.start, end=caption.end) for caption in captions] or None,
            labels=list(query.labels),
        )
        run.put(video, place, with_stored_id(run, video, question) if query.is_numbered else question)
    run.notes["sentences without times"] += not spans
    for caption in captions:
        run.put(video, place, caption)


def split_of_file(file: File) -> str:
    """For datasets that publish their training sentences in the same layout as the tested ones."""
    return "train" if re.search(r"(^|[\W_])train([\W_]|$)", file.stem.lower()) else "test"
