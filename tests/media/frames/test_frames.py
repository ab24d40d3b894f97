"""The right frames, for any times and any way of encoding."""

import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import av
import numpy as np
import pytest

from clips import SHORT_KINDS, assert_right, clip, numbers, write_clip
from kairos_datasets import InvalidInput, iter_frames, read_frames


@pytest.mark.parametrize("kind", SHORT_KINDS)
def test_frames_are_right_alone_and_together(kind):
    made = clip(kind)
    rng = random.Random(kind)
    everything = assert_right(made, made.starts).data
    assert everything.shape == (len(made.starts), *made.shape[::-1], 3)
    # Alone, a frame is reached by a seek and past skipped frames; together, nothing is skipped.
    # These are the first and the last, all around two keyframes, and some from inside the groups.
    count = len(made.starts)
    inside_groups = [*range(26, 43, 3), *range(50, count - 2, 23)]
    for position in [0, 1, count - 2, count - 1, *range(21, 26), *range(43, 49), *inside_groups]:
        alone = read_frames(made.path, times=[made.starts[position]], threads=1 + position % 2)
        assert np.array_equal(alone.data[0], everything[position])
    for _ in range(5):
        times = [rng.uniform(0, made.duration) for _ in range(rng.randint(1, 9))] * rng.randint(1, 2)
        frames = assert_right(made, times, threads=rng.randint(1, 3))
        assert np.array_equal(frames.data, everything[np.searchsorted(made.starts, times, side="right") - 1])
    assert numbers(read_frames(made.path, fps=1)) == made.expected(np.arange(made.duration - 1e-6))[0]


@pytest.mark.slow
def test_no_drift_in_30_minutes_at_29_97():
    made = clip("long")
    assert numbers(read_frames(made.path, fps=1)) == [second * 30000 // 1001 for second in range(1800)]
    assert numbers(read_frames(made.path, count=32)) == made.expected((np.arange(32) + 0.5) / 32 * made.duration)[0]
    assert_right(made, [number * 1001 / 30000 for number in range(53_945, 0, -499)])


@pytest.mark.parametrize("name", ["bikes.mp4", "nasa_13013.mp4"])
def test_real_footage_equals_plain_decoding(real, name):
    with av.open(real / "video" / name) as file:
        plain = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in file.decode(file.streams.best("video"))]
    for step in (7, 25, 61):
        frames = read_frames(real / "video" / name, times=[time - plain[0][0] for time, _ in plain[::step]])
        assert np.array_equal(frames.data, [pixels for _, pixels in plain[::step]])


def test_spans_sizes_and_iteration():
    path = clip("closed").path
    assert numbers(read_frames(path, fps=2, start=1, end=2.5)) == [25, 37, 50]
    assert numbers(read_frames(path, count=2, start=4, end=99)) == [112, 137]
    assert read_frames(path, times=[], size=(30, 20)).data.shape == (0, 20, 30, 3)
    for kind, size, shape in [
        ("portrait", 56, (56, 32)),
        ("turned 90", 48, (32, 48)),
        ("turned 90", (50, 33), (33, 50)),
    ]:
        assert assert_right(clip(kind), [3.3], size=size).data.shape == (1, *shape, 3)
    for times in ([0, 0, 1, 5], [5, 1, 1, 3]):
        frames = list(iter_frames(path, times=times))
        assert [(numbers([frame.data])[0], frame.second) for frame in frames] == [(25 * time, time) for time in times]
        assert not any(np.shares_memory(a.data, b.data) for a in frames for b in frames if a is not b)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "exactly one"),
        ({"fps": 1, "count": 2}, "exactly one"),
        ({"times": [6]}, "6 s is outside .* lasts 6 s"),
        ({"times": [-1]}, "outside"),
        ({"times": [float("nan")]}, "outside"),
        ({"times": ["soon"]}, "list of seconds"),
        ({"fps": 0}, "above 0"),
        ({"fps": 1e300}, "10,000,000"),
        ({"count": 2.5}, "whole number"),
        ({"count": 10**6, "size": 2000}, "iter_frames"),
        ({"count": 1, "size": (0, 3)}, "width"),
        ({"count": 1, "start": 7}, "holds nothing"),
        ({"count": 1, "decoder": "cv2"}, "pyav, decord"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(InvalidInput, match=words):
        read_frames(clip("closed").path, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc")
@pytest.mark.slow
def test_nothing_grows_over_1000_reads():
    def read(count):
        for number in range(count):
            if number % 8 == 0:
                next(iter_frames(path, fps=5))
            else:
                read_frames(path, times=[0.1, 1 + number % 5 / 25])

    def resident_bytes():
        _, pages, *_ = Path("/proc/self/statm").read_text().split()
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def open_files():
        return len(list(Path("/proc/self/fd").iterdir()))

    path = write_clip("a.mp4", count=60, shape=(320, 192)).path
    threads = threading.active_count()
    read(200)
    bytes_before = resident_bytes()
    files_before = open_files()
    read(1000)
    assert resident_bytes() - bytes_before < 25e6
    assert open_files() <= files_before
    assert threading.active_count() <= threads


def test_a_program_ends_with_an_iterator_half_read():
    program = "import sys, kairos_datasets as k; it = k.iter_frames(sys.argv[1], fps=25, size=2000); print(next(it))"
    done = subprocess.run([sys.executable, "-c", program, clip("closed").path], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout[:6], done.stderr) == (0, b"Frame(", b"")


def test_a_misspelt_keyword_is_named():
    with pytest.raises(TypeError, match="cuont"):
        read_frames(clip("closed").path, cuont=1)
