"""``mlvu``: MLVU, both its multiple-choice and its open tasks, from the authors' JSON or the Hub's Parquet."""

from collections.abc import Sequence

from kairos_datasets.importers.parsing.choices import options_from_list, options_from_question, repeated_in_question
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering, put_question
from kairos_datasets.importers.parsing.rows import Fields, Row, make_labels
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_tables
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun

FIELDS = Fields(
    {
        "video": "video_name",
        "duration": "",
        "question": "",
        "candidates": "",
        "answer": "",
        "question_type": "task_type",
    },
    required=("video", "question"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    numbering = Numbering()
    for row in read_tables(run, run.find_files(paths, TABLE_SUFFIXES), run.fields(FIELDS)):
        with run.checking(row.place, row.values):
            _put_row(run, row, numbering)


def _put_row(run: ImportRun, row: Row, numbering: Numbering) -> None:
    name = without_video_suffix(row.need("video", to_id))
    task = row.get("question_type", to_text)
    # Each task has its own file, and files share videos.
    question_id = numbering.next_id(f"{name}_{task}" if task else name)
    text = row.need("question", to_text)
    options = row.get("candidates", options_from_list) or []
    # The Hub's copy lists the options in the question too, and answers with their letters.
    lettered = repeated_in_question(text, options) if options else options_from_question(text)
    put_question(
        run,
        row,
        video_named(run, name, duration=row.get("duration", to_seconds)),
        benchmark="mlvu",
        question=lettered.stem if lettered else text,
        options=lettered.options if lettered and not options else options,
        answer_format="letter" if lettered else "text",
        expects_unmatched=True,
        question_id=question_id,
        is_numbered=True,
        capability=task,
        labels=make_labels("question_type", task),
    )
