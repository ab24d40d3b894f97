"""What to annotate with. The limits are the paper's."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.errors import InvalidInput
from kairos_datasets.models.thinking import checked_effort

PROMPT_VERSION = 1
SAMPLE_RATE = 16_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | None = None
    """A vision-language model, for descriptions, entities and transitions."""
    speech_model: str | None = None
    """A Whisper model's name on the Hub, or its folder."""
    ambient_model: str | None = None
    """A model that takes sound."""
    language: str | None = None
    """Of the speech; by default Whisper finds it."""
    detector: str = "adaptive"
    """Or ``transnetv2:FILE.onnx``."""
    classify: bool = False
    skip_unchanged: bool = True
    long_side: int = 1024
    temperature: float = 0.2
    max_tokens: int = 1024
    """The room that a reference starts with. Other replies start with a quarter."""
    effort: str | None = None
    """How hard the models think, from none to max. By default they decide."""
    reanchor_after: int = 300
    context_entities: int = 400
    context_shots: int = 20
    context_deltas: int = 50
    concurrency: int = DEFAULT_CONCURRENCY

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if type(value) in (int, float) and value < (0 if name.startswith(("context", "temperature")) else 1):
                raise InvalidInput(f"{name}={value} is too small.")
        checked_effort(self.effort)
        kind, _, file = self.detector.partition(":")
        if self.detector != "adaptive" and not (kind == "transnetv2" and Path(file).is_file()):
            raise InvalidInput(
                f"The detector must be adaptive, or transnetv2:FILE.onnx with an existing file, not {self.detector!r}."
            )
        if self.classify and not self.model:
            raise InvalidInput("Classifying needs a --model.")

    @property
    def short_max_tokens(self) -> int:
        return max(1, self.max_tokens // 4)

    def record(self, *names: str, **facts: Any) -> str:
        """Some settings, and facts of the run, as a layer's provenance holds them."""
        named = {name: getattr(self, name) for name in names}
        return json.dumps({"prompt_version": PROMPT_VERSION, **named, **facts})
