"""The defaults that several functions and commands share. One that a single package uses is defined there."""

from typing import Final

DEFAULT_SEED: Final = 42
# Requests to one model that are in flight at once.
DEFAULT_CONCURRENCY: Final = 8
# For a question's answer or draft. It leaves room for a model that thinks first.
DEFAULT_MAX_TOKENS: Final = 2048
DEFAULT_STAGE: Final = "kept"
