"""``qvhighlights``: QVHighlights, whose videos are clips of YouTube uploads."""

import re
from collections.abc import Sequence

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.moments import Query, put_moment, split_of_file
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.spans import to_spans
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, open_table
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord

FIELDS = Fields(
    dict.fromkeys(("vid", "qid", "query", "duration", "relevant_windows", "relevant_clip_ids", "saliency_scores"), ""),
    required=("vid", "qid", "query"),
)
_CLIP_NAME = re.compile(r"(?P<id>[\w-]{11})_(?P<start>\d+(\.\d+)?)_(?P<end>\d+(\.\d+)?)", re.ASCII)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    for file in run.find_files(paths, TABLE_SUFFIXES):
        split = split_of_file(file)
        for row in open_table(run, file, run.fields(FIELDS)):
            with run.checking(row.place, row.values):
                labels = row.labels_of("relevant_clip_ids", "saliency_scores")
                query = Query("qvhighlights", row.need("qid", to_id), is_numbered=False, labels=labels)
                # The windows count from the clip's start, and the test split withholds them.
                spans = row.get("relevant_windows", to_spans) or []
                put_moment(run, _clip(row, split), row.place, row.need("query", to_text), spans, query)
        run.flush()


def _clip(row: Row, split: str) -> VideoRecord:
    name = without_video_suffix(row.need("vid", to_id))
    match = _CLIP_NAME.fullmatch(name)
    if not match:
        raise InvalidInput(f"{name!r} is not a YouTube id with a start and an end, as in ID_60.0_210.0")
    start_s = float(match["start"])
    return VideoRecord(
        video_id=name,
        platform="youtube",
        source_id=match["id"],
        is_clip=True,
        source_start=start_s,
        # A clip at the end of its upload is shorter than its name says.
        duration=row.get("duration", to_seconds) or float(match["end"]) - start_s,
        split=split,
    )
