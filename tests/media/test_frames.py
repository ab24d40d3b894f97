import importlib.util
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import av
import numpy as np
import pytest

from clips import KINDS, clip, numbers, write_clip
from kairos_datasets import InvalidInput, MissingExtra, UnreadableVideo, iter_frames, read_frames, read_sound

SHORT = [kind for kind in KINDS if kind != "long"]


def assert_right(made, times, **options):
    found = read_frames(made.path, times=times, **options)
    expected, seconds = made.expected(times)
    assert numbers(found) == expected
    np.testing.assert_allclose(found.seconds, seconds, atol=1e-6)
    return found


@pytest.mark.parametrize("kind", SHORT)
def test_every_frame_is_right_alone_and_together(kind):
    made, rng = clip(kind), random.Random(kind)
    everything = assert_right(made, made.starts).data
    assert everything.shape == (len(made.starts), *made.shape[::-1], 3)
    # Alone, a frame is reached by a seek and past skipped frames; together, nothing is skipped.
    for place, time in enumerate(made.starts):
        assert np.array_equal(read_frames(made.path, times=[time], threads=1 + place % 2).data[0], everything[place])
    for _ in range(12):
        times = [rng.uniform(0, made.duration) for _ in range(rng.randint(1, 9))] * rng.randint(1, 2)
        found = assert_right(made, times, threads=rng.randint(1, 3))
        assert np.array_equal(found.data, everything[np.searchsorted(made.starts, times, side="right") - 1])
    assert numbers(read_frames(made.path, fps=1)) == made.expected(np.arange(made.duration - 1e-6))[0]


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
        found = read_frames(real / "video" / name, times=[time - plain[0][0] for time, _ in plain[::step]])
        assert np.array_equal(found.data, [pixels for _, pixels in plain[::step]])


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


@pytest.mark.parametrize(("matrix", "weights"), [(1, (0.2126, 0.0722)), (6, (0.299, 0.114)), (9, (0.2627, 0.0593))])
@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(("codec", "name"), [("libx264", "a.mp4"), ("libvpx-vp9", "a.webm")])
def test_colour_matrix_and_range(matrix, weights, is_full, codec, name):
    red, green, blue = colour = np.array([200, 40, 90])
    luma = weights[0] * red + (1 - sum(weights)) * green + weights[1] * blue
    yuv = np.array([luma, (blue - luma) / (2 - 2 * weights[1]), (red - luma) / (2 - 2 * weights[0])])
    y, u, v = np.round(yuv + [0, 128, 128] if is_full else yuv * [219, 224, 224] / 255 + [16, 128, 128])  # noqa: RUF005
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, rate=1, options={"crf": "1"})
        stream.cctx.width = stream.cctx.height = 64
        frame = av.VideoFrame.from_ndarray(
            np.repeat(np.uint8([y, u, v]), [4096, 1024, 1024]).reshape(96, 64), "yuv420p"
        )
        for target in (stream.cctx, frame):
            target.colorspace, target.color_range = matrix, 1 + is_full
        file.mux([*stream.encode(frame), *stream.encode()])
    for size in (None, 40):
        assert np.abs(read_frames(name, count=1, size=size).data - colour).max() <= 3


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
        ({"cuont": 1}, "'count'"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(InvalidInput, match=words):
        read_frames(clip("closed").path, **options)


@pytest.mark.parametrize("kind", ["faststart", "dash", "mkv", "vp9", "closed"])
def test_truncated_files(kind):
    made = clip(kind)
    content, path = made.path.read_bytes(), Path(f"cut{made.path.suffix}")
    for share in (0.5, 0.6, 0.7):
        path.write_bytes(content[: int(len(content) * share)])
        for options in ({"times": [5.9]}, {"count": 16}, {"fps": 5}):
            with pytest.raises(
                UnreadableVideo, match=r"cut\..* truncated" + (r".* \d\S* s" if kind != "closed" else "")
            ):
                read_frames(path, **options)
    if kind != "closed":
        assert_right(made._replace(path=path), [0.5])


@pytest.mark.parametrize("kind", ["closed", "open", "hevc", "av1"])
def test_damage_is_reported_and_other_groups_still_read(kind):
    made = clip(kind)
    with av.open(made.path) as file:
        packet = [packet for packet in file.demux(video=0) if packet.is_keyframe][2]
        time, content = float(packet.pts * packet.time_base), bytearray(made.path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = random.Random(1).randbytes(packet.size)
    (path := Path("bad.mp4")).write_bytes(content)
    with pytest.raises(UnreadableVideo, match=r"bad.mp4 is corrupt.* at [\d.]+ s"):
        read_frames(path, times=[0, time + 0.3, 5.9])
    assert_right(made._replace(path=path), [0.2, 5.9])
    if kind == "closed" and importlib.util.find_spec("decord"):
        with pytest.raises(UnreadableVideo, match="corrupt"):
            read_frames(path, times=[time + 0.3], decoder="decord")


def test_random_damage_never_hangs_or_escapes():
    rng, refused = random.Random(5), 0
    for _ in range(150):
        made = clip(rng.choice(["faststart", "open", "dash", "mkv", "vp9", "hevc", "av1", "ts", "mpeg4"]))
        content = bytearray(made.path.read_bytes())
        place, length = rng.randrange(len(content)), rng.choice([1, 20, 400])
        content[place : place + length] = rng.choice([bytes(length), rng.randbytes(length)])
        (path := Path(f"bad{made.path.suffix}")).write_bytes(content)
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


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc")
def test_nothing_grows_over_1000_reads():
    path, used = write_clip("a.mp4", count=60, shape=(320, 192)).path, []
    threads = threading.active_count()
    for number in range(1200):
        next(iter_frames(path, fps=5)) if number % 8 == 0 else read_frames(path, times=[0.1, 1 + number % 5 / 25])
        used.append((int(Path("/proc/self/statm").read_text().split()[1]) * 4096, len(os.listdir("/proc/self/fd"))))  # noqa: PTH208
    assert used[-1][0] - used[200][0] < 25e6
    assert used[-1][1] <= used[200][1]
    assert threading.active_count() <= threads


def test_a_program_ends_with_an_iterator_half_read():
    program = "import sys, kairos_datasets as k; it = k.iter_frames(sys.argv[1], fps=25, size=2000); print(next(it))"
    done = subprocess.run([sys.executable, "-c", program, clip("closed").path], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout[:6], done.stderr) == (0, b"Frame(", b"")


@pytest.mark.parametrize("kind", SHORT)
def test_decord_gives_the_same_frames_or_refuses(kind):
    pytest.importorskip("decord")
    made, rng = clip(kind), random.Random(kind)
    if kind in ("av1", "edit list", "mirrored", "ts"):
        with pytest.raises(UnreadableVideo, match="default decoder"):
            read_frames(made.path, count=3, decoder="decord")
        return
    for times in [*([time] for time in made.starts[19:50]), [rng.uniform(0, made.duration) for _ in range(20)]]:
        assert assert_right(made, times, decoder="decord", size=(128, 40)).data.shape[1:] == (40, 128, 3)


def test_a_missing_decord_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(MissingExtra, match=r"pip install .*\[decord\]"):
        read_frames(clip("closed").path, count=1, decoder="decord")


@pytest.mark.parametrize(
    ("name", "codec", "first_s"), [("a.mp4", "aac", 0), ("a.mkv", "flac", 7), ("a.wav", "pcm_s16le", 0)]
)
def test_sound_lines_up_with_the_time(name, codec, first_s):
    def sweep(times):
        return np.sin(2 * np.pi * (100 * times + 10 * times**2)).astype(np.float32) / 2

    with av.open(name, "w") as file:
        sound = file.add_stream(codec, rate=44100, layout="stereo")
        if name != "a.wav":
            video = file.add_stream("libx264", rate=1)
            video.cctx.width = video.cctx.height = 16
            for second in range(8):
                (picture := av.VideoFrame.solid(16, 16)).pts = first_s + second
                file.mux(video.encode(picture))
            file.mux(video.encode())
        frame = av.AudioFrame.from_ndarray(np.tile(sweep(np.arange(7 * 44100) / 44100), (2, 1)), "fltp", "stereo")
        frame.sample_rate, frame.pts = 44100, first_s * 44100
        file.mux([*sound.encode(frame), *sound.encode()])
    for start in (0, 0.5, 3.21):
        found = read_sound(name, start, start + 2)
        times = start + np.arange(32000) / 16000
        # Matroska keeps times to the millisecond.
        shifts = np.arange(-16, 17) / 32000 if name == "a.mkv" else [0]
        assert min(np.abs(found.data - sweep(times + shift)).mean() for shift in shifts) < 0.02
    whole = read_sound(name, sample_rate=8000, channels=2).data
    assert whole.shape == (2, 8000 * (7 if name == "a.wav" else 8))
    assert not whole[:, 57_000:].any()
    with pytest.raises(UnreadableVideo, match="no audio stream"):
        read_sound(clip("closed").path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork")
def test_a_forked_child_can_collect_garbage_after_the_parent_has_decoded():
    program = """
import gc, os, signal, sys
from kairos_datasets import iter_frames, read_frames
gc.disable()
read_frames(sys.argv[1], times=[0.5], threads=2)
abandoned = [iter_frames(sys.argv[1], times=[0.1, 0.5], threads=2)]
next(abandoned[0])
abandoned.append(abandoned)
del abandoned
if not os.fork():
    signal.alarm(8)
    gc.collect()
    os._exit(0)
sys.exit(os.wait()[1] != 0)"""
    assert subprocess.run([sys.executable, "-c", program, clip("closed").path], timeout=60).returncode == 0


@pytest.mark.parametrize("codec", ["libmp3lame", "pcm_f32le"])
def test_sound_that_needs_no_resampling_is_not_shifted(codec):
    sweep = (np.sin(np.arange(80_000) ** 2 / 1e6) / 2).astype(np.float32)
    with av.open("a.mov", "w") as file:
        stream = file.add_stream(codec, rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(sweep[None], "fltp", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    for start in (0, 2.5):
        assert (
            np.corrcoef(read_sound("a.mov", start, start + 2).data, sweep[int(start * 16_000) :][:32_000])[0, 1] > 0.99
        )
