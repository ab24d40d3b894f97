"""``longvideobench``: LongVideoBench, from the authors' JSON or the Hub's Parquet, and its subtitles."""

from collections.abc import Sequence
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.choices import option_columns, options_from_columns, options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.speech import SubtitledVideo, read_benchmark
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source, source_from_id

FIELDS = Fields(
    {
        "answer": "correct_choice",
        "offset": "starting_timestamp_for_subtitles",
        **dict.fromkeys(("video_id", "video_path", "duration", "duration_group", "topic_category"), ""),
        **dict.fromkeys(("id", "question", "candidates", "question_category", "level", "position"), ""),
    },
    required=("video_id", "id", "question"),
)
_WITHHELD = -1


def read(run: ImportRun, paths: Sequence[File]) -> None:
    read_benchmark(run, paths, run.fields(FIELDS), _put_row)


def _put_row(run: ImportRun, row: Row) -> SubtitledVideo:
    video = video_of(row)
    put_question_of(run, row, video)
    run.notes["questions on videos that are not YouTube's, kept as local"] += video.platform == "local"
    run.notes["positions kept as a label, for want of a frame rate"] += bool(row.raw("position"))
    return SubtitledVideo(video, file_name_of(row), row.get("offset", to_seconds) or 0)


def file_name_of(row: Row) -> str:
    """The name of the video file that the benchmark ships, without its extension."""
    return without_video_suffix(row.get("video_path", to_text) or row.need("video_id", to_id))


def video_of(row: Row) -> VideoRecord:
    name = row.need("video_id", to_id)
    source = source_from_id(name) or Source("local", file_name_of(row))
    # The benchmark's files are excerpts, and the offset of their subtitles is where they start in the upload.
    is_upload = source.platform != "local"
    offset_s = row.get("offset", to_seconds) or 0
    return VideoRecord(
        video_id=name,
        **source.columns(),
        is_clip=is_upload,
        source_start=offset_s if is_upload else 0,
        duration=row.get("duration", to_seconds),
        labels=row.labels_of("topic_category", "duration_group"),
    )


def put_question_of(
    run: ImportRun, row: Row, video: VideoRecord, *, benchmark: str = "longvideobench", **fields: Any
) -> None:
    """``fields`` are further fields of the ``Question``."""
    put_question(
        run,
        row,
        video,
        benchmark=benchmark,
        options=_options(row),
        answer_format="index0",
        answer_field=None if row.raw("answer") == _WITHHELD else "answer",
        question_id=row.need("id", to_id),
        capability=row.get("question_category", to_text),
        labels=row.labels_of("level", "position", "question_category"),
        **fields,
    )


def _options(row: Row) -> list[str]:
    """Options are pieces of subtitles, and keep the white space at their ends, which counts in their length."""
    if "candidates" in row.keys:
        cleaned = row.need("candidates", options_from_list)
        given = row.raw("candidates")
    else:
        cleaned = options_from_columns(row, padding="N/A")
        given = [row.values[key] for key in option_columns(row)]
    if not cleaned:
        raise InvalidInput("it has no options, in candidates or in option0, option1 and so on")
    if not isinstance(given, list):
        return cleaned
    pairs = zip(given, cleaned, strict=False)
    return [stated if isinstance(stated, str) and stated.strip() == clean else clean for stated, clean in pairs]
