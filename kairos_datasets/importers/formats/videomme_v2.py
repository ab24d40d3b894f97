"""``videomme-v2``: Video-MME-v2, whose questions are scored in groups of four, and its subtitles by the word."""

import contextlib
from collections.abc import Sequence

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.choices import options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.speech import SubtitledVideo, read_benchmark
from kairos_datasets.importers.parsing.values import means_unknown, to_id, to_text
from kairos_datasets.importers.parsing.video_fields import without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source, source_from_url

_BREAKDOWNS = ("group_type", "group_structure", "level", "second_head", "third_head")
FIELDS = Fields(
    dict.fromkeys(("video_id", "url", "question_id", "question", "options", "answer", *_BREAKDOWNS), ""),
    required=("video_id", "question_id", "question", "options", "group_type"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    read_benchmark(run, paths, run.fields(FIELDS), _put_row, is_by_word=True)


def _put_row(run: ImportRun, row: Row) -> SubtitledVideo:
    name = without_video_suffix(row.need("video_id", to_id))
    source = Source("local", name)
    with contextlib.suppress(InvalidInput):
        source = source_from_url(row.need("url", to_text))
    video = VideoRecord(video_id=name, **source.columns())
    # Only a group's last question need have a level and heads. The others may say "None".
    stated = [field for field in _BREAKDOWNS if not means_unknown(row.raw(field))]
    put_question(
        run,
        row,
        video,
        benchmark="videomme-v2",
        options=row.need("options", options_from_list),
        answer_format="letter",
        question_id=row.need("question_id", to_id),
        capability=row.get("third_head", to_text),
        labels=row.labels_of(*stated),
    )
    return SubtitledVideo(video, name)
