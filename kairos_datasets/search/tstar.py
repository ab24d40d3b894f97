"""T* (Ye et al., arXiv:2504.02259): looking at grids of frames, each drawn where the last showed promise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import av
import numpy as np
from scipy.ndimage import distance_transform_edt

from kairos_datasets.corpus.arrays import Floats, Ints
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.search.detector import Detections, Detector
from kairos_datasets.search.picking import pick_peaks
from kairos_datasets.search.results import SearchResult, SearchRound, no_cost

PICTURE_SIDE = 768
_MOST_FRAMES = 1000
_CUE_WEIGHT = 0.5
_SPREAD_S = 5
# An object scores less in a small cell than alone, so a cell gets a closer look at this share of the threshold.
_CLOSER_LOOK_SHARE = 0.5
_CLOSER_LOOKS_PER_ROUND = 3
# The least share of each draw that ignores all scores, so that no second is ruled out.
_EXPLORING_SHARE = 0.2
# In standard deviations. It keeps one second from taking all the chances.
_HIGHEST_PRIOR = 4
_WIDEST_BOX_CELLS = 1.5
_FEWEST_SPLINE_POINTS = 5


@dataclass(frozen=True)
class TStarSettings:
    grid: int
    """How many frames lie along each side of a grid."""
    budget: float
    """The share of the seconds that may be looked at."""
    threshold: float
    """The confidence at which a target counts as found."""


class TStarSearch:
    """One search of one video for some objects, the targets. Cues are objects that are probably near them."""

    def __init__(
        self,
        settings: TStarSettings,
        detector: Detector,
        read_frames: Callable[[Floats], Pixels],
        *,
        second_count: int,
        targets: Sequence[str],
        cues: Sequence[str],
        prior: Floats | None,
        rng: np.random.Generator,
    ) -> None:
        """``prior`` scores each second beforehand, in standard deviations."""
        self._settings = settings
        self._detector = detector
        self._read_frames = read_frames
        self._second_count = second_count
        self._targets = targets
        self._cues = cues
        self._prior = prior
        self._rng = rng

        self._prior_weights = np.ones(second_count)
        if prior is not None:
            self._prior_weights = np.exp(np.minimum(prior - np.median(prior), _HIGHEST_PRIOR))
        # Each second's chance of being drawn in the next round.
        self._distribution = self._prior_weights / self._prior_weights.sum()
        # NaN for a second that has not been looked at.
        self._confidences = np.full(second_count, np.nan)
        # What each second gets from promising seconds near it.
        self._from_neighbours = np.zeros(second_count)
        self._found_at: dict[str, float | None] = dict.fromkeys(targets)
        self._rounds: list[SearchRound] = []
        self._cost = no_cost()

    def run(self, count: int) -> SearchResult:
        """Look until every target is found or the budget is spent, and give the ``count`` best seconds."""
        cell_count = self._settings.grid**2
        budget_frames = max(cell_count, round(self._settings.budget * self._second_count))
        budget_frames = min(budget_frames, self._second_count, _MOST_FRAMES)
        if self._prior is not None:
            # The best guess is often right, and then no grid is needed.
            self._look_at_guess(int(self._prior.argmax()))
        choose_seconds = self._first_seconds
        while None in self._found_at.values() and self._cost["frames_decoded"] < budget_frames:
            frames_left = budget_frames - self._cost["frames_decoded"]
            self._look_at_grid(choose_seconds(min(cell_count, frames_left)))
            choose_seconds = self._draw_seconds
        return self._result(count)

    def _first_seconds(self, count: int) -> Ints:
        if self._prior is None:
            return ((np.arange(count) + 0.5) * self._second_count / count).astype(np.int64)
        _guess, *next_best = pick_peaks(self._prior, count + 1)
        return np.sort(next_best)

    def _draw_seconds(self, count: int) -> Ints:
        return np.sort(self._rng.choice(self._second_count, count, replace=False, p=self._distribution))

    def _look_at_guess(self, second: int) -> None:
        seconds = np.array([second])
        (frame,) = self._decode(seconds)
        self._look_closer(frame, second)
        self._record_round(seconds)

    def _look_at_grid(self, seconds: Ints) -> None:
        frames = self._decode(seconds)
        detections = self._detect(_tile(frames, self._settings.grid), [*self._targets, *self._cues])
        confidences = _confidences_by_cell(detections, self._settings.grid)[: len(seconds)]
        weights = np.array([1.0] * len(self._targets) + [_CUE_WEIGHT] * len(self._cues))
        self._confidences[seconds] = (confidences * weights).max(axis=1)
        self._check_best_cells(frames, seconds, confidences[:, : len(self._targets)])
        self._record_round(seconds)
        self._spread_to_neighbours(seconds)
        if np.isnan(self._confidences).any():
            self._distribution = self._next_distribution()

    def _check_best_cells(self, frames: Pixels, seconds: Ints, target_confidences: Floats) -> None:
        """Look closer at the best cells that may show a target which is still sought."""
        unchecked = target_confidences.copy()
        for _ in range(_CLOSER_LOOKS_PER_ROUND):
            is_found = [second is not None for second in self._found_at.values()]
            unchecked[:, is_found] = 0
            cell = int(unchecked.max(axis=1).argmax())
            if unchecked[cell].max() < _CLOSER_LOOK_SHARE * self._settings.threshold:
                return
            unchecked[cell] = 0
            self._look_closer(frames[cell], int(seconds[cell]))

    def _look_closer(self, frame: Pixels, second: int) -> None:
        """Give the detector one frame at full size. Only this can mark a target as found."""
        confidences = self._detect(frame, self._targets).confidences.max(axis=0)
        self._confidences[second] = confidences.max()
        for target, confidence in zip(self._targets, confidences, strict=True):
            if confidence >= self._settings.threshold and self._found_at[target] is None:
                self._found_at[target] = float(second)

    def _decode(self, seconds: Ints) -> Pixels:
        self._cost["frames_decoded"] += len(seconds)
        return self._read_frames(seconds.astype(np.float64))

    def _detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        detections = self._detector.detect(picture, names)
        self._cost["detector_calls"] += 1
        self._cost["flops"] += self._detector.flops_per_call
        return detections

    def _record_round(self, seconds: Ints) -> None:
        scores = self._confidences[seconds]
        self._rounds.append(SearchRound(self._distribution.tolist(), seconds.tolist(), scores.tolist()))

    def _spread_to_neighbours(self, seconds: Ints) -> None:
        """The best quarter of a round share their confidence with the seconds around them."""
        best_first = seconds[np.argsort(-self._confidences[seconds], kind="stable")]
        for second in best_first[: max(1, len(seconds) // 4)].tolist():
            near = np.arange(max(0, second - _SPREAD_S), min(self._second_count, second + _SPREAD_S + 1))
            shares = self._confidences[second] / (np.abs(near - second) + 1)
            self._from_neighbours[near] = np.maximum(self._from_neighbours[near], shares)

    def _next_distribution(self) -> Floats:
        """Favour promising stretches as far as they stand above the detector's noise, and otherwise the widest gaps."""
        is_unseen = np.isnan(self._confidences)
        promise = np.maximum(_interpolate(self._confidences), self._from_neighbours) * is_unseen
        strength = min(1.0, float(promise.max()) / self._settings.threshold)
        promise_share = (1 - _EXPLORING_SHARE) * strength**2

        promise = promise * self._prior_weights
        gaps = distance_transform_edt(is_unseen) * self._prior_weights
        exploring = (1 - promise_share) * gaps / gaps.sum()
        following = promise_share * promise / (promise.sum() or 1)
        return np.asarray(exploring + following)

    def _result(self, count: int) -> SearchResult:
        scores = np.fmax(self._confidences, self._from_neighbours)
        for second in self._found_at.values():
            if second is not None:
                scores[int(second)] += 1
        # Where the detector saw nothing, the prior decides, and then chance.
        by_prior = 1e-3 * self._prior_weights / self._prior_weights.max()
        by_chance = 1e-9 * self._rng.random(self._second_count)
        chosen = pick_peaks(scores + (by_prior + by_chance), count)
        return SearchResult(
            seconds=[float(second) for second in sorted(chosen)],
            cost=self._cost,
            scores=scores.tolist(),
            rounds=self._rounds,
            objects=self._found_at,
        )


def _tile(frames: Pixels, grid: int) -> Pixels:
    """One square picture of the frames, row by row. Cells that are left over stay black."""
    side = PICTURE_SIDE // grid
    picture = np.zeros((grid * side, grid * side, 3), np.uint8)
    for cell, frame in enumerate(frames):
        row, column = divmod(cell, grid)
        small = av.VideoFrame.from_ndarray(frame, "rgb24").to_ndarray(width=side, height=side, interpolation="AREA")
        picture[row * side : (row + 1) * side, column * side : (column + 1) * side] = small
    return picture


def _confidences_by_cell(detections: Detections, grid: int) -> Floats:
    """The best confidence for each cell and name. A box across several cells shows nothing of any one."""
    centres, sizes = np.hsplit(detections.boxes, 2)
    fits = (sizes < _WIDEST_BOX_CELLS / grid).all(axis=1)
    columns, rows = np.clip((centres[fits] * grid).astype(int), 0, grid - 1).T
    best = np.zeros((grid**2, detections.confidences.shape[1]))
    np.maximum.at(best, rows * grid + columns, detections.confidences[fits])
    return best


def _interpolate(confidences: Floats) -> Floats:
    """A smooth curve through the confidences that are not NaN."""
    # This takes longer to import than the other methods take to run.
    from scipy.interpolate import make_smoothing_spline

    seconds = np.arange(len(confidences))
    seen = np.flatnonzero(~np.isnan(confidences))
    if len(seen) < _FEWEST_SPLINE_POINTS:
        return np.asarray(np.interp(seconds, seen, confidences[seen]))
    spline = make_smoothing_spline(seen, confidences[seen], lam=2)
    curve = spline(np.clip(seconds, seen.min(), seen.max()))
    return np.asarray(np.clip(curve, 0, confidences[seen].max()))
