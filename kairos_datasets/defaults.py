"""The defaults and choices that several packages share. One that a single package uses is defined there."""

from typing import Final, Literal

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
"""How hard a model is asked to think."""

DEFAULT_SEED: Final = 42
# Requests to one model that are in flight at once.
DEFAULT_CONCURRENCY: Final = 8
# For a question's answer or draft. It leaves room for a model that thinks first.
DEFAULT_MAX_TOKENS: Final = 2048
DEFAULT_STAGE: Final = "kept"
