"""The names that the columns of a table of questions may have."""

from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.spans import END_ALIASES, RATE_ALIASES, START_ALIASES
from kairos_datasets.importers.parsing.video_fields import VIDEO_OF_ROW_ALIASES

FIELDS = Fields(
    {
        **VIDEO_OF_ROW_ALIASES,
        # EgoSchema has one id for a question and its video.
        "video_id": VIDEO_OF_ROW_ALIASES["video_id"] + " q_uid",
        "start": START_ALIASES,
        "end": END_ALIASES,
        **RATE_ALIASES,
        "question_id": "qid q_uid id uid",
        "question": "query stem question_text prompt",
        "options": "choices candidates",
        "answer": (
            "answer_index correct_answer right_answer gt_answer correct correct_choice correct_option "
            "answer_idx answer_id gt ground_truth label"
        ),
        "reasoning": "rationale explanation",
        "evidence": "clue_intervals",
        "keyframes": "",
        "tier": "",
        "capability": "question_type task_type type task category",
        "source_type": "sampler",
        "benchmark": "",
    },
    required=("url|video_id", "question", "answer"),
)
