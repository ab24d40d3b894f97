"""Taking the frames that are quickest to decode."""

import shutil

import numpy as np
import pytest

from clips import SHORT_KINDS, clip, numbers, write_clip
from kairos_datasets import InvalidInput, iter_frames, load_dataset, open_corpus, read_frames, write_corpus

EVERY_SECOND = {"g": "25", "sc_threshold": "0", "bf": "2"}


@pytest.mark.parametrize("kind", SHORT_KINDS)
def test_each_frame_is_in_reach_has_its_true_time_and_comes_once(kind):
    made = clip(kind)
    rng = np.random.default_rng(0)
    for tolerance, count in ((0.3, 5), (2, 12)):
        times = rng.uniform(0, made.duration - 0.05, count)
        frames = read_frames(made.path, times=times, tolerance=tolerance)
        expected_numbers, starts = made.expected(frames.seconds)
        assert numbers(frames) == expected_numbers
        np.testing.assert_allclose(frames.seconds, starts, atol=1e-6)
        assert (np.diff(frames.seconds[np.argsort(times)]) >= 0).all()
        # Where no frame starts within reach, the one on screen is given.
        is_exact = np.isclose(frames.seconds, made.expected(times)[1])
        assert (is_exact | (np.abs(frames.seconds - times) <= tolerance + 1e-6)).all()
        assert kind == "variable" or len(set(expected_numbers)) == count


def test_a_keyframe_is_taken_or_else_the_first_frame_in_reach():
    path = write_clip("a.mp4", options=EVERY_SECOND).path

    def taken(tolerance, **wanted):
        return numbers(read_frames(path, tolerance=tolerance, **wanted))

    assert taken(0.5, times=[3.3, 0.7, 4.8, 3.3]) == [75, 25, 125, 75]
    assert taken(0.2, times=[1.6]) == [35]
    assert taken(0.5, times=[1.9, 2.1]) == [50, 51]
    assert taken(5, count=2, start=2.4, end=2.8) == [60, 61]
    assert taken(0.1, fps=25) == list(range(150))
    assert [frame.second for frame in iter_frames(path, times=[3.3], tolerance=0.5)] == [3]
    with pytest.raises(InvalidInput, match="tolerance"):
        taken(-1, count=1)


def test_a_clip_and_a_row_get_only_their_own_frames(monkeypatch):
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    shutil.copy(write_clip("mine/a.mp4", options=EVERY_SECOND).path, "mine/abcdefghijk.mp4")
    listed = {"video_id": "clip", "url": "abcdefghijk", "source_start": 1.2, "duration": 4, "is_clip": True}
    write_corpus([{"source_id": listed.pop("url"), "platform": "youtube", **listed}])
    frames = open_corpus().video("clip").frames(times=[0.1, 1.6], tolerance=0.5)
    assert (numbers(frames), frames.seconds.tolist()) == ([30, 75], [0, 1.8])
    for streaming in (False, True):
        rows = load_dataset("kairos", "seconds", split="train", streaming=streaming, frames=1, tolerance=3)
        assert [numbers(row["frames"]) for row in rows] == [[50], [75], [100], [125]]
