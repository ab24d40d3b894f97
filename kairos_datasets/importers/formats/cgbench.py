"""``cgbench``: CG-Bench, with its clue intervals as evidence, and its subtitles."""

import math
from collections.abc import Sequence

from kairos_datasets.importers.parsing.answers import find_answer, loose_text
from kairos_datasets.importers.parsing.choices import options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, Row, make_labels
from kairos_datasets.importers.parsing.spans import to_spans
from kairos_datasets.importers.parsing.speech import SubtitledVideo, read_benchmark
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import upload_or_local
from kairos_datasets.importers.run import ImportRun

FIELDS = Fields(
    {
        **dict.fromkeys(("qid", "video_uid", "duration", "question", "choices", "answer", "right_answer"), ""),
        **dict.fromkeys(("clue_intervals", "domain", "sub_category"), ""),
    },
    required=("qid", "video_uid", "question"),
)
_BIN_MINUTES = 10
_LAST_BIN_MINUTES = 60


def read(run: ImportRun, paths: Sequence[File]) -> None:
    read_benchmark(run, paths, run.fields(FIELDS), _put_row)


def _put_row(run: ImportRun, row: Row) -> SubtitledVideo:
    video = upload_or_local(row.need("video_uid", to_id), duration=row.get("duration", to_seconds))
    options = row.get("choices", options_from_list) or []
    letter = row.get("right_answer", to_text) if options else None
    labels = row.labels_of("domain", "sub_category")
    if video.duration:
        labels += make_labels("duration_range", _duration_range(video.duration))
    put_question(
        run,
        row,
        video,
        benchmark="cgbench",
        options=options,
        # The benchmark scores by the letter.
        answer_field="right_answer" if letter else "answer",
        answer_format="letter" if letter else "text",
        spans=row.get("clue_intervals", to_spans),
        question_id=row.need("qid", to_id),
        capability=row.get("sub_category", to_text),
        labels=labels,
    )
    index = find_answer(letter, options, "letter") if letter else None
    words = row.get("answer", to_text)
    if words and index is not None and loose_text(words) != loose_text(options[index]):
        run.notes["answers whose words differ from the option that right_answer names, which is taken"] += 1
    return SubtitledVideo(video, video.video_id)


def _duration_range(duration_s: float) -> str:
    """The benchmark's bins of ten minutes. A bin includes its upper end."""
    upper = math.ceil(duration_s / 60 / _BIN_MINUTES) * _BIN_MINUTES
    return f"{_LAST_BIN_MINUTES}+" if upper > _LAST_BIN_MINUTES else f"{upper - _BIN_MINUTES}-{upper}"
