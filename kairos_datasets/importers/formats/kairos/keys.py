"""The files of a video's folder, and the names that their keys may have. The paper prints only a few of them."""

from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.video_fields import VIDEO_ALIASES

DESCRIPTIONS_FILE = "descriptions.jsonl"
ENTITIES_FILE = "entities_final.json"
AUDIO_FILE = "audio_segments.json"
PREPARATION_FILES = ("prep_cache.json", "prep-cache.json", "prep-cache", "prep_cache")
VIDEO_FILE = "video.json"
# For some columns of a shot, the key under which each line that we export repeats it.
EXPORTED_SHOT_KEYS = {
    "start": "shot_start",
    "end": "shot_end",
    "first_frame": "shot_start_frame",
    "last_frame": "shot_end_frame",
}

_TIME = "time timestamp_s timestamp_sec time_sec absolute_timestamp abs_timestamp second sec t"
_SHOT = {
    "shot_id": "shot shot_index shot_idx",
    "shot_start": "shot_start_time shot_start_sec start_time start_sec start",
    "shot_end": "shot_end_time shot_end_sec end_time end_sec end",
    "first_frame": "shot_start_frame shot_first_frame start_frame",
    "last_frame": "shot_end_frame shot_last_frame end_frame",
    "transition": "",
}
DESCRIPTION = Fields(
    {"timestamp": _TIME, "is_reference": "is_ref", "description": "text caption", **_SHOT},
    required=("timestamp", "shot_id", "is_reference", "description"),
    is_one_table=False,
)
PREPARED_SHOT = Fields({**_SHOT, "shot_id": _SHOT["shot_id"] + " id index"}, required=("shot_start", "shot_end"))
ENTITY = Fields(
    {
        "label": "canonical_label canonical_name canonical name",
        "type": "entity_type",
        "visual_details": "",
        "first_appearance": "first_seen first_timestamp first_time first_appearance_time first_seen_time",
        "first_shot": "first_shot_id first_seen_shot",
        "appearances": "mentions",
    },
    required=("label",),
    is_one_table=False,
)
APPEARANCE = Fields({"timestamp": _TIME, "shot_id": _SHOT["shot_id"], "phrase": "mention text"})
AUDIO = Fields(
    {
        "start": "start_time start_sec",
        "end": "end_time end_sec",
        "text": "transcript sentence",
        "kind": "type",
        "summary": "description caption",
    },
    required=("start", "end", "text|summary"),
    is_one_table=False,
)
AUDIO_LISTS = Fields(
    {
        "speech": "speech_segments asr asr_segments transcript transcripts sentences",
        "ambient": "ambient_summaries ambient_segments environment environment_segments sounds summaries",
        "segments": "audio_segments audio",
    },
    required=("speech|ambient|segments",),
    is_one_table=False,
)
VIDEO = Fields(VIDEO_ALIASES)
FIELDS = Fields({**DESCRIPTION.aliases, **ENTITY.aliases, **APPEARANCE.aliases, **AUDIO.aliases, **AUDIO_LISTS.aliases})
