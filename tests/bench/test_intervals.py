"""Confidence intervals hold the true value about as often as they say."""

import numpy as np
import pytest

from kairos_datasets.bench.intervals import accuracy_interval


@pytest.mark.parametrize("alike", [0, 0.5, 1])
def test_intervals_hold_when_a_videos_questions_are_alike(alike):
    rng, videos = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    covered = 0
    for _ in range(1000):
        draws = np.where(rng.random(300) < alike, rng.random(60)[videos], rng.random(300))
        low, high = accuracy_interval((draws < 0.25).astype(float), videos.tolist())
        covered += low <= 0.25 <= high
    assert 930 <= covered <= 980


def test_intervals_hold_for_a_mean_of_tasks_of_unequal_size():
    rng = np.random.default_rng(0)
    chances = np.repeat([0.7, 0.3], [270, 30])
    weights = np.repeat([150 / 270, 150 / 30], [270, 30])
    covered = 0
    for _ in range(1000):
        low, high = accuracy_interval((rng.random(300) < chances).astype(float), list(range(300)), weights=weights)
        covered += low <= 0.5 <= high
    assert 930 <= covered <= 980
