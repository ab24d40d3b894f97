"""What to annotate with, checked once."""

from dataclasses import dataclass

from kairos_datasets.annotate.defaults import RedoLayer
from kairos_datasets.annotate.shots.names import transnet_file
from kairos_datasets.defaults import Effort
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.models import ModelLike
from kairos_datasets.models.thinking import checked_effort

_MAKER_OF_LAYER = {
    "shots": "detector",
    "frames": "model",
    "entities": "model",
    "speech": "speech_model",
    "ambient": "ambient_model",
}
_MOST_SECONDS_A_CALL = 16
_LEAST_VALUES = {
    "long_side": 1,
    "temperature": 0,
    "seconds_per_call": 1,
    "max_tokens": 1,
    "reanchor_after": 1,
    "context_entities": 0,
    "context_shots": 0,
    "context_deltas": 0,
    "concurrency": 1,
}


@dataclass(frozen=True, kw_only=True)
class AnnotationSettings:
    """Each field is described under the keyword of the same name in ``annotate_videos``."""

    model: ModelLike | None
    speech_model: str | None
    ambient_model: ModelLike | None
    language: str | None
    detector: str
    classify: bool
    redo: tuple[RedoLayer, ...]
    skip_unchanged: bool
    seconds_per_call: int
    long_side: int
    temperature: float
    max_tokens: int
    effort: Effort | None
    reanchor_after: int
    context_entities: int
    context_shots: int
    context_deltas: int
    concurrency: int

    def __post_init__(self) -> None:
        for name, least in _LEAST_VALUES.items():
            value = getattr(self, name)
            if value < least:
                raise InvalidInput(f"{name}={value} is too small. It must be at least {least}.")
        if self.seconds_per_call > _MOST_SECONDS_A_CALL:
            raise InvalidInput(f"One call can describe at most {_MOST_SECONDS_A_CALL} seconds.")
        checked_effort(self.effort)
        transnet_file(self.detector)
        if self.classify and not self.model:
            raise InvalidInput("Classifying needs a --model.")
        for layer in self.redo:
            if layer not in _MAKER_OF_LAYER:
                raise unknown_choice("layer to redo", layer, _MAKER_OF_LAYER)
            maker = _MAKER_OF_LAYER[layer]
            if not getattr(self, maker):
                raise InvalidInput(f"--redo {layer} needs a --{maker.replace('_', '-')}.")

    @property
    def short_max_tokens(self) -> int:
        """The token limit that every reply but a reference starts with."""
        return max(1, self.max_tokens // 4)
