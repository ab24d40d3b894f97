"""T* (Ye et al., arXiv:2504.02259): looking at grids of frames, each drawn where the last showed promise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import av
import numpy as np
from scipy.ndimage import distance_transform_edt

from kairos_datasets.corpus.arrays import Floats, Ints
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.search.detector import Boxes
from kairos_datasets.search.found import Found, Round, best_moments

Detect = Callable[[Pixels, Sequence[str]], Boxes]
PICTURE_SIDE = 768
_MOST_FRAMES = 1000
_CUE_WEIGHT = 0.5
_SPREAD_S = 5
# A thing in a cell is small, and scores less than it does alone.
_WORTH_A_LOOK = 0.5
_LOOKS_A_ROUND = 3
# The least share of each draw that ignores all scores, so that no second is ruled out.
_EXPLORING = 0.2


@dataclass(frozen=True)
class TStar:
    grid: int = 4
    budget: float = 0.5
    """The share of the seconds that may be looked at."""
    threshold: float = 0.15
    """The confidence at which a target counts as found. OWL-ViT's run far lower than YOLO-World's."""

    def run(
        self,
        pictures: Callable[[Floats], Pixels],
        detect: Detect,
        *,
        length_s: int,
        targets: Sequence[str],
        cues: Sequence[str],
        count: int,
        prior: Floats | None,
        rng: np.random.Generator,
    ) -> Found:
        """``prior`` scores each second in standard deviations."""
        names, weights = [*targets, *cues], np.array([1.0] * len(targets) + [_CUE_WEIGHT] * len(cues))
        found, cells = Found([], objects=dict.fromkeys(targets)), self.grid**2
        seen, spread = np.full(length_s, np.nan), np.zeros(length_s)
        expected = np.ones(length_s) if prior is None else np.exp(np.minimum(prior - np.median(prior), 4))
        distribution = expected / expected.sum()
        budget = min(length_s, _MOST_FRAMES, max(cells, round(self.budget * length_s)))
        if prior is not None:
            # The best guess is often right, and then no grid is needed.
            guess = np.array([prior.argmax()])
            for second, confidence in self._verify(
                found, detect, pictures(1.0 * guess), guess, np.ones((1, len(targets)))
            ):
                seen[second] = confidence
            found.cost["frames_decoded"] += 1
            found.rounds.append(Round(distribution.tolist(), guess.tolist(), seen[guess].tolist()))
        is_first_grid = True
        while (size := min(cells, budget - int(found.cost["frames_decoded"]))) > 0 and None in found.objects.values():
            if not is_first_grid:
                seconds = np.sort(rng.choice(length_s, size, replace=False, p=distribution))
            elif prior is None:
                seconds = ((np.arange(size) + 0.5) * length_s / size).astype(np.int64)
            else:
                seconds = np.sort(best_moments(prior, size + 1)[1:])
            frames, is_first_grid = pictures(seconds.astype(np.float64)), False
            confidences = self._by_cell(detect(self._tiled(frames), names))[:size]
            seen[seconds] = (confidences * weights).max(1)
            found.cost["frames_decoded"] += size
            found.cost["detector_calls"] += 1
            for second, confidence in self._verify(found, detect, frames, seconds, confidences[:, : len(targets)]):
                seen[second] = confidence
            found.rounds.append(Round(distribution.tolist(), seconds.tolist(), seen[seconds].tolist()))
            for second in seconds[np.argsort(-seen[seconds], kind="stable")[: max(1, size // 4)]].tolist():
                near = np.arange(max(0, second - _SPREAD_S), min(length_s, second + _SPREAD_S + 1))
                spread[near] = np.maximum(spread[near], seen[second] / (np.abs(near - second) + 1))
            if np.isnan(seen).any():
                distribution = _next_distribution(seen, np.maximum(_curve(seen), spread), expected, self.threshold)
        scores = np.fmax(seen, spread)
        for verified in found.objects.values():
            if verified is not None:
                scores[int(verified)] += 1
        # Where the detector saw nothing, the prior decides, and then chance.
        tie_breaks = 1e-3 * expected / expected.max() + 1e-9 * rng.random(length_s)
        found.seconds, found.scores = sorted(map(float, best_moments(scores + tie_breaks, count))), scores.tolist()
        return found

    def _verify(
        self, found: Found, detect: Detect, frames: Pixels, seconds: Ints, confidences: Floats
    ) -> Iterator[tuple[int, float]]:
        """Look again, at full size, at the best cells that may show a target still sought. Gives their new scores."""
        targets, left = list(found.objects), confidences.copy()
        for _ in range(_LOOKS_A_ROUND):
            left[:, [second is not None for second in found.objects.values()]] = 0
            if left[cell := int(left.max(1).argmax())].max() < _WORTH_A_LOOK * self.threshold:
                return
            left[cell], alone = 0, detect(frames[cell], targets).confidences.max(0)
            found.cost["detector_calls"] += 1
            for name, confidence in zip(targets, alone, strict=True):
                if confidence >= self.threshold and found.objects[name] is None:
                    found.objects[name] = float(seconds[cell])
            yield seconds[cell], alone.max()

    def _tiled(self, frames: Pixels) -> Pixels:
        side = PICTURE_SIDE // self.grid
        tiles = np.zeros((self.grid**2, side, side, 3), np.uint8)
        for tile, frame in zip(tiles, frames, strict=False):
            tile[:] = av.VideoFrame.from_ndarray(frame, "rgb24").to_ndarray(
                width=side, height=side, interpolation="AREA"
            )
        return tiles.reshape(self.grid, self.grid, side, side, 3).swapaxes(1, 2).reshape(self.grid * side, -1, 3)

    def _by_cell(self, boxes: Boxes) -> Floats:
        """For each cell and name, the best confidence. A box across several cells shows nothing of one."""
        fits = (boxes.places[:, 2:] < 1.5 / self.grid).all(1)
        column, row = np.clip((boxes.places[fits, :2] * self.grid).astype(int), 0, self.grid - 1).T
        best = np.zeros((self.grid**2, boxes.confidences.shape[1]))
        np.maximum.at(best, row * self.grid + column, boxes.confidences[fits])
        return best


def _curve(seen: Floats) -> Floats:
    # It takes longer to import than the other methods take to run.
    from scipy.interpolate import make_smoothing_spline

    visited, seconds = np.flatnonzero(~np.isnan(seen)), np.arange(len(seen))
    if len(visited) < 5:
        return np.asarray(np.interp(seconds, visited, seen[visited]))
    spline = make_smoothing_spline(visited, seen[visited], lam=2)
    return np.asarray(np.clip(spline(np.clip(seconds, visited[0], visited[-1])), 0, seen[visited].max()))


def _next_distribution(seen: Floats, promise: Floats, expected: Floats, threshold: float) -> Floats:
    """Promising stretches, in so far as they stand above the detector's noise, and otherwise the widest gaps."""
    gaps, promise = distance_transform_edt(np.isnan(seen)) * expected, promise * np.isnan(seen) * expected
    share = (1 - _EXPLORING) * min(1.0, float((promise / expected).max()) / threshold) ** 2
    return np.asarray((1 - share) * gaps / gaps.sum() + share * promise / (promise.sum() or 1))
