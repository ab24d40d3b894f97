"""decord gives the frames that the default decoder does, or is refused."""

import random
import sys

import pytest

from clips import SHORT_KINDS, assert_right, clip
from kairos_datasets import MissingExtra, UnreadableVideo, read_frames


@pytest.mark.parametrize("kind", SHORT_KINDS)
def test_decord_gives_the_same_frames_or_refuses(kind):
    pytest.importorskip("decord")
    made = clip(kind)
    rng = random.Random(kind)
    if kind in ("av1", "edit list", "mirrored", "ts"):
        with pytest.raises(UnreadableVideo, match="default decoder"):
            read_frames(made.path, count=3, decoder="decord")
        return
    # Seeks go wrong around keyframes, which come every 22 or 24 frames.
    requests = [[made.starts[position]] for position in (21, 23, 24, 43, 47)]
    requests.append([rng.uniform(0, made.duration) for _ in range(20)])
    for times in requests:
        assert assert_right(made, times, decoder="decord", size=(128, 40)).data.shape[1:] == (40, 128, 3)


def test_a_missing_decord_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(MissingExtra, match=r"pip install .*\[decord\]"):
        read_frames(clip("closed").path, count=1, decoder="decord")
