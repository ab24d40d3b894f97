import numpy as np
import pytest

from kairos_datasets import InvalidInput, load_dataset, to_chat

FRAMES = {"frames": np.zeros((2, 4, 4, 3), np.uint8), "frame_seconds": np.array([32.5, 37.48])}


def texts(chat):
    return [message["content"][-1]["text"] for message in chat["messages"]]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"text": "A dog runs."}, ["Describe what happens in this video.", "A dog runs."]),
        ({"question": "Who?", "options": [], "answer": "A dog"}, ["Who?", "A dog"]),
        ({"question": "Who?", "options": [], "answer": None}, ["Who?"]),
        (
            {"question": "Who?", "options": ["Cat", "Dog"], "answer_index": 0, "answer": "Cat"},
            ["Who?\nA. Cat\nB. Dog\nAnswer with the letter of the right option.", "A"],
        ),
    ],
)
def test_each_kind_of_row_has_its_prompt_and_answer(row, expected):
    assert texts(to_chat(row | FRAMES)) == expected


def test_times_are_the_videos_own_or_count_from_the_row():
    row = {"start": 30, "end": 40, "text": "x"} | FRAMES
    assert to_chat(row)["video_metadata"] == {
        "fps": 1000,
        "frames_indices": [32500, 37480],
        "total_num_frames": 10_000,
        "duration": 10,
    }
    assert to_chat(row, relative_times=True)["video_metadata"]["frames_indices"] == [2500, 7480]


def test_a_row_without_frames_is_refused(sample):
    with pytest.raises(InvalidInput, match="remove_unused_columns"):
        to_chat(load_dataset(sample, "windows", split="test")[0])
