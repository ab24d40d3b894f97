"""The names, defaults and result of an export, in a module that loads no library."""

from dataclasses import dataclass
from typing import Final, Literal, get_args

ExportFormat = Literal["kairos", "vtt", "jsonl", "parquet", "webdataset", "sft", "lmms-eval"]
SftTask = Literal["qa", "caption", "grounding"]
SFT_TASKS: Final[tuple[SftTask, ...]] = get_args(SftTask)
# That of the paper's recipe for fine-tuning.
DEFAULT_SFT_SIZE: Final = (420, 420)


@dataclass(frozen=True)
class Export:
    """What an export wrote."""

    destination: str
    """The new folder or file."""
    files: int
    """How many files were written."""
    bytes: int
    """Their total size."""
    rows: dict[str, int]
    """The rows written, by table, view, layer or task."""
    skipped: dict[str, int]
    """The rows left out because their video has no frames, by video id."""
    left_out: dict[str, int]
    """How many questions and videos do not belong in this format, by reason."""
