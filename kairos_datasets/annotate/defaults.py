"""The annotator's defaults. The limits are the paper's."""

from typing import Final, Literal

RedoLayer = Literal["shots", "frames", "entities", "speech", "ambient"]
"""A layer that the annotator can make again."""

DEFAULT_SHOT_DETECTOR: Final = "adaptive"
DEFAULT_DESCRIBED_LONG_SIDE: Final = 1024
DEFAULT_TEMPERATURE: Final = 0.2
DEFAULT_REFERENCE_TOKENS: Final = 1024
DEFAULT_REANCHOR_AFTER: Final = 300
DEFAULT_CONTEXT_ENTITIES: Final = 400
DEFAULT_CONTEXT_SHOTS: Final = 20
DEFAULT_CONTEXT_DELTAS: Final = 50
