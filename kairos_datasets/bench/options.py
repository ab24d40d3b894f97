"""The choices and defaults that the methods and commands for questions share."""

from collections.abc import Sequence
from typing import Final, Literal, cast, get_args

from kairos_datasets.checks import one_of
from kairos_datasets.errors import InvalidInput

Stage = Literal["all", "kept", "audited", "verified"]
Benchmarks = str | Sequence[str] | None
SampleSize = int | Literal["all"]

DEFAULT_LEAKAGE_SAMPLE: Final = 500
DEFAULT_GENERATED_BENCHMARK: Final = "generated"
DEFAULT_QUESTIONS_PER_VIDEO: Final = 10
DEFAULT_FRAMES: Final = 32
DEFAULT_LONG_SIDE: Final = 512


def checked_stage(stage: str) -> Stage:
    return cast(Stage, one_of("stage", stage, get_args(Stage)))


def checked_sample(sample: int | str) -> SampleSize:
    """Check a sample's size, which a command gives as text."""
    text = str(sample).lower()
    if text == "all":
        return "all"
    if not text.isdecimal() or int(text) == 0:
        raise InvalidInput(f"The sample must be a number of questions or 'all', not {sample!r}.")
    return int(text)
