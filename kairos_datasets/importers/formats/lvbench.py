"""``lvbench``: LVBench, from the authors' file with a line for each video, or from a table of its questions."""

import contextlib
from collections.abc import Sequence

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.choices import options_from_question
from kairos_datasets.importers.parsing.nesting import Nesting
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, Row, make_labels
from kairos_datasets.importers.parsing.spans import TimeSpan, to_spans, why_impossible
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES
from kairos_datasets.importers.parsing.values import means_unknown, to_id, to_text
from kairos_datasets.importers.parsing.video_fields import upload_or_local
from kairos_datasets.importers.run import ImportRun

FIELDS = Fields(
    {
        "video_id": "key video_key video_path video",
        "uid": "",
        "question": "",
        "answer": "",
        "question_type": "",
        "type": "",
        "time_reference": "",
    },
    required=("video_id", "uid", "question"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    nesting = Nesting(run, run.fields(FIELDS), ("question",), key_field="uid")
    for file in run.find_files(paths, TABLE_SUFFIXES):
        for row in nesting.read(file):
            with run.checking(row.place, row.values):
                _put_row(run, row)


def _put_row(run: ImportRun, row: Row) -> None:
    lettered = options_from_question(row.need("question", to_text))
    if lettered is None:
        raise InvalidInput("its question lists no options, as in (A) ... (B) ...")
    types = make_labels("question_type", row.raw("question_type"))
    labels = [*types, *make_labels("type", row.raw("type"))]
    spans = _time_reference(row)
    if spans is None and not means_unknown(row.raw("time_reference")):
        run.notes["time references that are no span, kept as a label"] += 1
        labels += row.labels_of("time_reference")
    put_question(
        run,
        row,
        upload_or_local(row.need("video_id", to_id)),
        benchmark="lvbench",
        question=lettered.stem,
        options=lettered.options,
        answer_format="letter",
        spans=spans,
        question_id=row.need("uid", to_id),
        capability=types[0].value if types else None,
        labels=labels,
    )


def _time_reference(row: Row) -> list[TimeSpan] | None:
    """People typed these, and the benchmark's own scoring never reads them."""
    with contextlib.suppress(InvalidInput):
        spans = row.need("time_reference", to_spans)
        if not any(why_impossible(span, None) for span in spans):
            return spans
    return None
