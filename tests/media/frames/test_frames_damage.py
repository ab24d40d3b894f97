"""A damaged file gives an error, and never a wrong frame."""

import importlib.util
import random
from pathlib import Path

import av
import pytest

from clips import assert_right, clip, write_clip
from kairos_datasets import UnreadableVideo, read_frames


@pytest.mark.parametrize("kind", ["faststart", "dash", "mkv", "vp9", "closed"])
def test_truncated_files(kind):
    made = clip(kind)
    content = made.path.read_bytes()
    path = Path(f"cut{made.path.suffix}")
    # With its index at the end, the closed clip loses everything, so no time can be named.
    words = r"cut\..* truncated" if kind == "closed" else r"cut\..* truncated.* \d\S* s"
    for share in (0.5, 0.6, 0.7):
        path.write_bytes(content[: int(len(content) * share)])
        for options in ({"times": [5.9]}, {"count": 16}, {"fps": 5}):
            with pytest.raises(UnreadableVideo, match=words):
                read_frames(path, **options)
    if kind != "closed":
        assert_right(made._replace(path=path), [0.5])


@pytest.mark.parametrize("kind", ["closed", "open", "hevc", "av1"])
def test_damage_is_reported_and_other_groups_still_read(kind):
    made = clip(kind)
    with av.open(made.path) as file:
        packet = [packet for packet in file.demux(video=0) if packet.is_keyframe][2]
        time = float(packet.pts * packet.time_base)
    content = bytearray(made.path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = random.Random(1).randbytes(packet.size)
    path = Path("bad.mp4")
    path.write_bytes(content)
    with pytest.raises(UnreadableVideo, match=r"bad.mp4 is corrupt.* at [\d.]+ s"):
        read_frames(path, times=[0, time + 0.3, 5.9])
    assert_right(made._replace(path=path), [0.2, 5.9])
    if kind == "closed" and importlib.util.find_spec("decord"):
        with pytest.raises(UnreadableVideo, match="corrupt"):
            read_frames(path, times=[time + 0.3], decoder="decord")


def test_random_damage_never_hangs_or_escapes():
    rng = random.Random(5)
    refused = 0
    for _ in range(150):
        made = clip(rng.choice(["faststart", "open", "dash", "mkv", "vp9", "hevc", "av1", "ts", "mpeg4"]))
        content = bytearray(made.path.read_bytes())
        start = rng.randrange(len(content))
        length = rng.choice([1, 20, 400])
        content[start : start + length] = rng.choice([bytes(length), rng.randbytes(length)])
        path = Path(f"bad{made.path.suffix}")
        path.write_bytes(content)
        try:
            assert len(read_frames(path, count=12, size=(32, 32))) == 12
        except UnreadableVideo as error:
            refused += 1
            assert path.name in str(error)
    assert refused > 30


@pytest.mark.parametrize("content", [None, b"", b"<html>", b"ffconcat version 1.0\nfile other.mp4\n"])
def test_what_is_not_a_video(content):
    write_clip("other.mp4", count=3)
    if content is not None:
        Path("a.mp4").write_bytes(content)
    with pytest.raises(UnreadableVideo, match=r"a\.mp4"):
        read_frames("a.mp4", count=1)
