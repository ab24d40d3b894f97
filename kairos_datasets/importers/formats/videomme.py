"""``videomme``: Video-MME, and its subtitles."""

from collections.abc import Sequence

from kairos_datasets.importers.parsing.choices import options_from_list
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import put_question
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.speech import SubtitledVideo, read_benchmark
from kairos_datasets.importers.parsing.values import to_id, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import source_from_url
from kairos_datasets.schema.taxonomy import resolve_labels

FIELDS = Fields(
    {"videoid": "url"}
    | dict.fromkeys(("video_id", "duration", "domain", "sub_category", "question_id", "task_type"), "")
    | dict.fromkeys(("question", "options", "answer"), ""),
    required=("videoid", "question_id", "question", "options"),
)
_ID_LENGTH = 11
# Only as deep as a whole sub-category fits. Its "Athletics" and "Football" reach beyond ours of the same name.
_TAXONOMY_OF_SUB_CATEGORY = {
    "athletics": {"domain": "sports"},
    "basketball": {"scenario": "Basketball"},
    "football": {"category": "Ball Games"},
    "other sports": {"domain": "sports"},
    "esports": {"category": "Video Games"},
    "animation": {"category": "Animation"},
    "movie & tv show": {"domain": "media"},
    "documentary": {"scenario": "Documentary"},
    "news report": {"scenario": "News Broadcast"},
    "stage play": {"domain": "media"},
    "magic show": {"scenario": "Magic"},
    "variety show": {"category": "Shows & Performance"},
    "acrobatics": {"scenario": "Acrobatics"},
    "handicraft": {"category": "Handcraft"},
    "daily life": {"domain": "vlogs"},
    "travel": {"domain": "vlogs"},
}


def read(run: ImportRun, paths: Sequence[File]) -> None:
    read_benchmark(run, paths, run.fields(FIELDS), _put_row)


def _put_row(run: ImportRun, row: Row) -> SubtitledVideo:
    name = row.need("videoid", to_id)
    # One id has stray letters after its eleven, which YouTube ignores.
    has_stray_letters = "/" not in name and len(name) > _ID_LENGTH
    source = source_from_url(name[:_ID_LENGTH] if has_stray_letters else name)
    run.notes["questions whose YouTube id was cut to 11 characters"] += has_stray_letters
    sub_category = row.get("sub_category", to_text) or ""
    video = VideoRecord(
        video_id=name if has_stray_letters else source.video_id,
        **source.columns(),
        is_clip=False,
        **resolve_labels(**_TAXONOMY_OF_SUB_CATEGORY.get(sub_category.lower(), {})),
        labels=row.labels_of("video_id", "duration", "domain", "sub_category"),
    )
    put_question(
        run,
        row,
        video,
        benchmark="videomme",
        options=row.need("options", options_from_list),
        answer_format="letter",
        question_id=row.need("question_id", to_id),
        capability=row.get("task_type", to_text),
        labels=row.labels_of("task_type"),
    )
    return SubtitledVideo(video, video.video_id)
