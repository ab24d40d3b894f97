"""``lv-haystack``: LV-Haystack, whose videos are clips of Ego4D recordings."""

from collections.abc import Sequence

from kairos_datasets.importers.parsing.choices import options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering, put_question
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.spans import fit_span, to_fps, to_span
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_tables
from kairos_datasets.importers.parsing.values import to_id, to_int, to_list, to_object, to_seconds
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord

FIELDS = Fields(
    {
        "frame_indexes": "frame_indexes_vclip",
        **dict.fromkeys(("video_id", "vclip_id", "question", "options", "answer", "video_metadata"), ""),
    },
    required=("video_id", "vclip_id", "question", "frame_indexes", "video_metadata"),
)
_METADATA = Fields(dict.fromkeys(("frame_rate", "vclip_interval_in_video", "video_duration"), ""))


def read(run: ImportRun, paths: Sequence[File]) -> None:
    numbering = Numbering()
    asked = set()
    for row in read_tables(run, run.find_files(paths, TABLE_SUFFIXES), run.fields(FIELDS)):
        with run.checking(row.place, row.values):
            clip_id = row.need("vclip_id", to_id)
            _put_row(run, row, clip_id, numbering.next_id(clip_id))
            asking = (clip_id, str(row.raw("question")))
            run.notes["questions that a clip repeats, all kept"] += asking in asked
            asked.add(asking)


def _put_row(run: ImportRun, row: Row, clip_id: str, question_id: str) -> None:
    metadata = Row(row.place, row.need("video_metadata", to_object), _METADATA)
    fps = metadata.need("frame_rate", to_fps)
    interval = fit_span(run, metadata.need("vclip_interval_in_video", to_span), None, "clips of questions")
    video = VideoRecord(
        video_id=clip_id,
        source_id=row.need("video_id", to_id),
        is_clip=True,
        source_start=interval.start,
        # The stated vclip_duration falls short of the interval, and of some keyframes.
        duration=interval.end - interval.start,
        source_duration=metadata.get("video_duration", to_seconds),
    )
    times_s = [to_int(index) / fps for index in row.get("frame_indexes", to_list) or []]
    put_question(
        run,
        row,
        video,
        benchmark="lv-haystack",
        options=row.get("options", options_from_list) or [],
        answer_format="letter",
        question_id=question_id,
        is_numbered=True,
        keyframes=sorted(times_s),
    )
    run.notes["questions without keyframes"] += not times_s
    run.notes["questions whose keyframes were put in order"] += times_s != sorted(times_s)
