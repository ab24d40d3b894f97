"""``mlvu``: MLVU, both its multiple-choice and its open tasks."""

from collections.abc import Sequence

from kairos_datasets.importers.parsing.choices import options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering, put_question
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_tables
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun

FIELDS = Fields(
    {"video": "video_name"} | dict.fromkeys(("duration", "question", "candidates", "answer", "question_type"), ""),
    required=("video", "question"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    numbering = Numbering()
    for row in read_tables(run, run.find_files(paths, TABLE_SUFFIXES), run.fields(FIELDS)):
        with run.checking(row.place, row.values):
            name, task = without_video_suffix(row.need("video", to_id)), row.get("question_type", to_text)
            # Each task has its own file, and files share videos.
            question_id = numbering.next_id(f"{name}_{task}" if task else name)
            put_question(
                run,
                row,
                video_named(run, name, duration=row.get("duration", to_seconds)),
                benchmark="mlvu",
                options=row.get("candidates", options_from_list) or [],
                answer_format="text",
                question_id=question_id,
                is_numbered=True,
                capability=task,
            )
