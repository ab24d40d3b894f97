"""The requests for the deltas of some consecutive seconds, made so that each repeats the start of the one before."""

from collections.abc import Mapping, Sequence

from kairos_datasets.annotate.changes import Region, enclosing
from kairos_datasets.annotate.descriptions import prompts
from kairos_datasets.annotate.descriptions.pictures import Pictures, close_ups, scaled, size_of, with_margin
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.models import Prompt
from kairos_datasets.models.messages import Part

# Two close-ups of a larger share would cost about as much as a whole frame.
_LARGEST_CLOSE_UP_SHARE = 0.3
# Anthropic looks for a cached beginning only twenty parts back.
_MOST_DELTAS_AFTER_A_BASE = 16
_SCALE_FOR_SEVERAL_SECONDS = 5 / 8


class DeltaPrompts:
    """A request opens with the shot's text so far and one whole frame, the *base*. Later ones repeat that opening.

    They show the part of the picture that has changed since the base. If that is most of it, they show whole frames,
    and every second request takes a new base.
    """

    def __init__(self, video: Pictures, reference: str, settings: AnnotationSettings) -> None:
        self._video = video
        self._reference = reference
        self._settings = settings
        self._scale = 1 if settings.seconds_per_call == 1 else _SCALE_FOR_SEVERAL_SECONDS
        self._size = size_of(video.picture(0))
        self._deltas: list[str] = []
        self._base = 0
        self._opening: list[Part] = []
        self._deltas_in_opening = 0
        self._follower: int | None = None
        """The second whose whole frame came right after the opening in the last request."""

    def add(self, delta: str) -> None:
        if delta:
            self._deltas.append(prompts.earlier_delta(delta))

    def prompt(self, last_described: int, speech_by_second: Mapping[int, Sequence[str]]) -> Prompt:
        """The request for the seconds that are the keys."""
        seconds = list(speech_by_second)
        follows_on = self._follower == last_described and self._settings.seconds_per_call == 1
        has_usable_base = self._opening and len(self._deltas) - self._deltas_in_opening < _MOST_DELTAS_AFTER_A_BASE
        if not has_usable_base or not (follows_on or self._small_region(seconds)):
            self._take_base(last_described)
            follows_on = False
        later_deltas = self._deltas[self._deltas_in_opening :] if self._settings.context_deltas else []
        # The text before the base, and the whole opening.
        shared = [len(self._opening) - 2, len(self._opening)]
        self._follower = None
        new_parts: list[Part]
        if region := self._small_region(seconds):
            sheet = close_ups(self._video, [last_described, *seconds], region)
            new_parts = [*later_deltas, prompts.close_up_title(region, self._size), sheet]
        elif follows_on:
            new_parts = [*self._frames([last_described]), *later_deltas, *self._frames(seconds)]
            shared = [len(self._opening) - 2, len(self._opening) + 2]
        else:
            new_parts = self._frames(seconds)
            self._follower = seconds[0]
            shared += [len(self._opening) + 2] if len(seconds) == 1 else []
        parts = [*self._opening, *new_parts, prompts.delta_request(last_described, speech_by_second)]
        max_tokens = self._settings.short_max_tokens * len(seconds)
        return Prompt(parts, max_tokens, self._settings.temperature, shared_prefixes=shared)

    def _take_base(self, second: int) -> None:
        first = prompts.first_shown(len(self._deltas), self._settings.context_deltas)
        self._base = second
        self._opening = [prompts.shot_opening(self._reference), *self._deltas[first:], *self._frames([second])]
        self._deltas_in_opening = len(self._deltas)

    def _small_region(self, seconds: Sequence[int]) -> Region | None:
        """All that has changed since the base, if that is little."""
        changes = self._video.changes
        # A second without a change is asked about for the model to find one, wherever it may be.
        if not all(changes[second] for second in seconds):
            return None
        changed = enclosing(changes[self._base + 1 : seconds[-1] + 1])
        assert changed is not None
        region = with_margin(changed, self._size)
        width, height = self._size
        return region if region.area <= _LARGEST_CLOSE_UP_SHARE * width * height else None

    def _frames(self, seconds: Sequence[int]) -> list[Part]:
        parts: list[Part] = []
        for second in seconds:
            parts += [prompts.frame_title(second), scaled(self._video.picture(second), self._scale)]
        return parts
