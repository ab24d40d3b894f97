"""The choices and defaults of the options for reading and writing a corpus. This module imports nothing heavy."""

from typing import Final, Literal

Stratify = Literal["domain", "category", "scenario", "platform", "none"]
"""Within which groups of videos each split gets its share."""
DEFAULT_STRATIFY: Final = "domain"

DEFAULT_WINDOW_S: Final = 30
