"""The search methods, their options and their defaults. This module loads no heavy library."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Final, Literal, Self, TypedDict, cast, get_args

from kairos_datasets.checks import check_names, one_of, whole_number
from kairos_datasets.defaults import DEFAULT_SEED
from kairos_datasets.errors import InvalidInput

if TYPE_CHECKING:
    from kairos_datasets.models import Effort, ModelLike

SearchMethod = Literal["uniform", "annotations", "similarity", "tstar", "guided", "oracle"]
ObjectNames = str | Sequence[str] | None
"""A list of names, or one text with commas between them."""

SEARCH_METHODS: Final[tuple[SearchMethod, ...]] = get_args(SearchMethod)
DETECTOR_METHODS: Final = ("tstar", "guided")
ANNOTATION_METHODS: Final = ("annotations", "guided")

DEFAULT_METHOD: Final = "annotations"
DEFAULT_K: Final = 8
DEFAULT_MOMENTS: Final = 10
DEFAULT_TOLERANCE_S: Final = 5
DEFAULT_ENCODER: Final = "google/siglip2-base-patch16-224"
DEFAULT_STEP_S: Final = 1
DEFAULT_DETECTOR: Final = "google/owlvit-base-patch32"
DEFAULT_GRID: Final = 4
DEFAULT_BUDGET: Final = 0.5
# OWL-ViT's confidences run far lower than those of YOLO-World, for which T* was published with 0.7.
DEFAULT_THRESHOLD: Final = 0.15

_LARGEST_GRID = 16
_LONGEST_STEP_S = 3600
# The options that only some methods use.
_METHODS_OF_OPTION: dict[str, Sequence[str]] = {
    "embedder": ANNOTATION_METHODS,
    "encoder": ["similarity"],
    "step": ["similarity"],
    "frame_tolerance": ["similarity"],
    "objects": DETECTOR_METHODS,
    "cues": DETECTOR_METHODS,
    "grounder": DETECTOR_METHODS,
    "effort": DETECTOR_METHODS,
    "detector": DETECTOR_METHODS,
    "grid": DETECTOR_METHODS,
    "budget": DETECTOR_METHODS,
    "threshold": DETECTOR_METHODS,
}


class SearchOptions(TypedDict, total=False):
    """The options of a search method. One that is left out, or None, has the default of ``Video.search``."""

    embedder: str | None
    """``annotations`` and ``guided``: a sentence-embedding model, to match meaning too."""
    encoder: str | None
    """``similarity``: the name or folder of a SigLIP or CLIP model."""
    step: int | None
    """``similarity``: the seconds between the frames that are scored."""
    frame_tolerance: float | None
    """``similarity``: score the frames within this many seconds of those that are quickest to decode."""
    objects: ObjectNames
    """``tstar`` and ``guided``: what to look for, where a question has no label named ``objects``."""
    cues: ObjectNames
    """Things that are probably near the objects."""
    grounder: ModelLike | None
    """A vision-language model that names the objects and cues where none are given."""
    effort: Effort | None
    """How hard the grounder thinks."""
    detector: str | None
    """The name or folder of an OWL-ViT or OWLv2 model."""
    grid: int | None
    """How many frames lie along each side of the picture that the detector is given."""
    budget: float | None
    """The share of a video's seconds that the detector may look at."""
    threshold: float | None
    """The detector's confidence at which an object counts as found."""
    seed: int | None
    """Fixes which seconds are drawn."""
    cache: bool | None
    """Whether to read frames through the frame cache."""
    fetch: bool | None
    """Whether to download a video that is missing."""


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """A method and its ``SearchOptions``, checked and with the defaults filled in."""

    method: SearchMethod
    embedder: str | None = None
    encoder: str = DEFAULT_ENCODER
    step: int = DEFAULT_STEP_S
    frame_tolerance: float = 0
    objects: ObjectNames = None
    cues: ObjectNames = None
    grounder: ModelLike | None = None
    effort: Effort | None = None
    detector: str = DEFAULT_DETECTOR
    grid: int = DEFAULT_GRID
    budget: float = DEFAULT_BUDGET
    threshold: float = DEFAULT_THRESHOLD
    seed: int = DEFAULT_SEED
    cache: bool = False
    fetch: bool = True

    @classmethod
    def parse(cls, method: str, options: SearchOptions) -> Self:
        check_names("option", options, sorted(SearchOptions.__optional_keys__))
        given = {name: value for name, value in options.items() if value is not None}
        settings = cls(method=search_method(method), **given)  # type: ignore[arg-type]
        settings._check()
        return settings

    def _check(self) -> None:
        for option in fields(self):
            is_set = getattr(self, option.name) != option.default
            if is_set and not applies_to(option.name, self.method):
                raise InvalidInput(f"{option.name} does not apply to the method {self.method}.")
        whole_number("step", self.step, _LONGEST_STEP_S)
        whole_number("grid", self.grid, _LARGEST_GRID)
        if not (0 < self.budget <= 1 and 0 < self.threshold <= 1):
            raise InvalidInput("The budget and the threshold must each be above 0 and at most 1.")


def search_method(name: str) -> SearchMethod:
    """The method that a name means, in any case."""
    return cast(SearchMethod, one_of("method", name, SEARCH_METHODS))


def applies_to(option: str, method: SearchMethod) -> bool:
    return method in _METHODS_OF_OPTION.get(option, SEARCH_METHODS)
