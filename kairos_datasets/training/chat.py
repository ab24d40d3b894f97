"""A row with frames as a conversation."""

import math
import string
from collections.abc import Mapping
from typing import Any, Final, Literal, NotRequired, TypedDict

import numpy as np
import numpy.typing as npt

from kairos_datasets.errors import InvalidInput

DEFAULT_PROMPT: Final = "Describe what happens in this video."
# Processors compute times from frame numbers and a rate. At this rate a number is a time in milliseconds.
_CLOCK_FPS = 1000


class MessagePart(TypedDict):
    """A text, or the place of the video."""

    type: Literal["text", "video"]
    """Which of the two it is."""
    text: NotRequired[str]
    """The text."""


class Message(TypedDict):
    """One turn of a conversation, as chat templates take it."""

    role: Literal["user", "assistant"]
    """Who speaks."""
    content: list[MessagePart]
    """What they say and show."""


class VideoMetadata(TypedDict):
    """When each frame appears, in the terms of Transformers' video processors."""

    fps: float
    """It is 1,000, whatever the file's rate, so that ``frames_indices`` are exact times in milliseconds."""
    frames_indices: list[int]
    """The time of each frame."""
    total_num_frames: int
    """The length of the row's span in milliseconds."""
    duration: float
    """That length in seconds."""


class Chat(TypedDict):
    """All that a processor needs of one row."""

    messages: list[Message]
    """The user's turn with the video, and the assistant's answer if there is one."""
    video: npt.NDArray[np.uint8]
    """The row's frames. Tell the processor ``do_sample_frames=False``, or it keeps only some of them."""
    video_metadata: VideoMetadata
    """Their times."""


def to_chat(
    row: Mapping[str, Any], *, prompt: str | None = None, answer: str | None = None, relative_times: bool = False
) -> Chat:
    """Turn a row with frames into chat messages, with the video and the metadata that a processor needs.

    Args:
        row: A row of ``load_dataset`` with ``frames=`` or ``fps=``.
        prompt: What the user asks. By default it is the row's question with its options, or else a request to
            describe the video.
        answer: What the assistant says. By default it is the letter or text of the question's answer, or else the
            row's ``text`` or ``reference``. A row without one gives the user's turn alone.
        relative_times: Count the frames' times from the row's first second. Use it as you do in ``load_dataset``.

    Raises:
        InvalidInput: The row has no frames.
    """
    if row.get("frames") is None or row.get("frame_seconds") is None:
        raise InvalidInput(
            "The row lacks `frames` or `frame_seconds`. Load it with frames= or fps=, and give a Trainer "
            "remove_unused_columns=False."
        )
    prompt = _default_prompt(row) if prompt is None else prompt
    answer = _default_answer(row) if answer is None else answer
    messages = [Message(role="user", content=[MessagePart(type="video"), MessagePart(type="text", text=prompt)])]
    if answer:
        messages.append(Message(role="assistant", content=[MessagePart(type="text", text=answer)]))
    return Chat(messages=messages, video=np.asarray(row["frames"]), video_metadata=_metadata(row, relative_times))


def _default_prompt(row: Mapping[str, Any]) -> str:
    if not row.get("question"):
        return DEFAULT_PROMPT
    options = _options(row)
    if not options:
        return str(row["question"])
    lines = [f"{letter}. {option}" for letter, option in zip(string.ascii_uppercase, options, strict=False)]
    return "\n".join([row["question"], *lines, "Answer with the letter of the right option."])


def _default_answer(row: Mapping[str, Any]) -> str | None:
    if not row.get("question"):
        return row.get("text") or row.get("reference")
    index = row.get("answer_index")
    # The torch and numpy formats give a null as NaN.
    if _options(row) and index is not None and not math.isnan(index):
        return string.ascii_uppercase[int(index)]
    return row.get("answer")


def _options(row: Mapping[str, Any]) -> list[str]:
    options = row.get("options")
    return [] if options is None else list(options)


def _metadata(row: Mapping[str, Any], relative_times: bool) -> VideoMetadata:
    seconds = np.asarray(row["frame_seconds"], np.float64)
    duration_s = _duration_s(row, seconds)
    if relative_times:
        seconds = seconds - _first_second(row)
    # The frame that is on screen when a clip starts may have appeared just before it.
    milliseconds = np.round(np.maximum(seconds, 0) * _CLOCK_FPS).astype(int)
    return VideoMetadata(
        fps=_CLOCK_FPS,
        frames_indices=milliseconds.tolist(),
        total_num_frames=max(1, round(duration_s * _CLOCK_FPS)),
        duration=duration_s,
    )


def _duration_s(row: Mapping[str, Any], seconds: npt.NDArray[np.float64]) -> float:
    if row.get("start") is not None and row.get("end") is not None:
        return float(row["end"] - row["start"])
    if len(seconds) == 1:
        return 1
    # The frames are evenly spread, and each stands for as long as lies between two of them.
    return float(seconds[-1] - seconds[0]) * len(seconds) / (len(seconds) - 1)


def _first_second(row: Mapping[str, Any]) -> int:
    for column in ("start", "second"):
        if row.get(column) is not None:
            return math.ceil(float(row[column]))
    raise InvalidInput("relative_times=True needs the row's `start` or `second`.")
