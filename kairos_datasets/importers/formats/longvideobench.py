"""``longvideobench``: LongVideoBench."""

from collections.abc import Sequence
from typing import Any

from kairos_datasets.importers.parsing.choices import options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_tables
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source, source_from_id

FIELDS = Fields(
    {"answer": "correct_choice", "offset": "starting_timestamp_for_subtitles"}
    | dict.fromkeys(("video_id", "video_path", "duration", "duration_group", "topic_category"), "")
    | dict.fromkeys(("id", "question", "candidates", "question_category", "level", "position"), ""),
    required=("video_id", "id", "question", "candidates"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    for row in read_tables(run, run.find_files(paths, TABLE_SUFFIXES), run.fields(FIELDS)):
        with run.checking(row.place, row.values):
            name = row.need("video_id", to_id)
            file_name = without_video_suffix(row.get("video_path", to_text) or name)
            source = source_from_id(name) or Source("local", file_name)
            # The benchmark's files are excerpts, and the offset of their subtitles is where they start in the upload.
            is_upload = source.platform != "local"
            video = VideoRecord(
                video_id=name,
                **source.columns(),
                is_clip=is_upload,
                source_start=(row.get("offset", to_seconds) or 0) if is_upload else 0,
                duration=row.get("duration", to_seconds),
                labels=row.labels_of("topic_category", "duration_group"),
            )
            put_question(
                run,
                row,
                video,
                benchmark="longvideobench",
                options=row.need("candidates", _as_published),
                answer_format="index0",
                question_id=row.need("id", to_id),
                capability=row.get("question_category", to_text),
                labels=row.labels_of("level", "position"),
            )
            run.notes["questions on videos that are not YouTube's, kept as local"] += not is_upload
            run.notes["positions kept as a label, for want of a frame rate"] += bool(row.raw("position"))


def _as_published(candidates: Any) -> list[str]:
    """Options are pieces of subtitles, and keep the white space at their ends, which counts in their length."""
    cleaned = options_from_list(candidates)
    given = candidates if isinstance(candidates, list) and len(candidates) == len(cleaned) else cleaned
    return [
        old if isinstance(old, str) and old.strip() == new else new for old, new in zip(given, cleaned, strict=True)
    ]
