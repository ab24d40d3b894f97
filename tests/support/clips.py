"""Video files whose every frame shows its own number."""

import functools
import re
import shutil
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pytest

from kairos_datasets import read_frames

BITS = 16
FOLDER = tempfile.TemporaryDirectory(prefix="kairos-clips-")
X264 = {"g": "24", "bf": "3", "sc_threshold": "0", "b_strategy": "0", "crf": "20"}


def x265(parameters):
    fixed = "log-level=0:keyint=24:scenecut=0:b-adapt=0:pools=1"
    return {"codec": "libx265", "options": {"x265-params": f"{fixed}:{parameters}"}}


# The arguments of ``write_clip`` for each kind of clip, and its suffix unless that is mp4.
KINDS = {
    "closed": {},
    "open": {"options": X264 | {"x264-params": "open-gop=1:keyint=22"}},
    "deep": {"options": X264 | {"g": "70", "bf": "16", "refs": "8"}},
    "one group": {"options": X264 | {"g": "999"}},
    "intra": {"options": {"g": "1"}},
    "refresh": {"options": {"x264-params": "intra-refresh=1:keyint=24:scenecut=0", "bf": "0"}},
    "interlaced": {"options": X264 | {"x264-params": "interlaced=1"}},
    "variable": {"steps": (1, 1, 7, 2, 1, 30, 1, 3)},
    "long": {"rate": Fraction(30000, 1001), "count": 53_946, "options": X264 | {"g": "150", "preset": "superfast"}},
    "late": {"first": 250},
    "late mkv": {"first": 250, "suffix": "mkv"},
    "edit list": {"first": -31},
    "fragmented": {"muxing": {"movflags": "frag_keyframe+empty_moov+default_base_moof"}},
    "dash": {"muxing": {"movflags": "dash+frag_keyframe+global_sidx"}},
    "faststart": {"muxing": {"movflags": "faststart"}},
    **{f"turned {degrees}": {"turn": degrees} for degrees in (90, 180, 270)},
    "mirrored": {"turn": 0, "mirror": True},
    "portrait": {"shape": (64, 112)},
    "odd": {"shape": (98, 70)},
    "several": {"decoy": True},
    "ten bit": {"pixels": "yuv420p10le"},
    "mkv": {"suffix": "mkv", "options": X264 | {"x264-params": "open-gop=1:keyint=22"}},
    "ts": {"suffix": "ts"},
    "flv": {"suffix": "flv"},
    "avi": {"suffix": "avi"},
    "mpeg4": {"suffix": "avi", "codec": "mpeg4", "options": {"g": "24", "bf": "2"}},
    "mpeg4 plain": {"suffix": "avi", "codec": "mpeg4", "options": {"g": "24"}},
    "vp9": {"suffix": "webm", "codec": "libvpx-vp9", "options": {"g": "24", "cpu-used": "5", "auto-alt-ref": "1"}},
    "hevc": x265("open-gop=1"),
    "hevc layers": x265("temporal-layers=3:bframes=3"),
    "av1": {"codec": "libsvtav1", "options": {"g": "24", "preset": "11", "svtav1-params": "lp=1"}},
}
SHORT_KINDS = [kind for kind in KINDS if kind != "long"]

# Options for the ffmpeg program.
H264 = "-c:v libx264 -preset veryfast -g 25 -x264-params b-adapt=0:scenecut=0"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=0:keyint=25:pools=1"
MPEG2 = "-c:v mpeg2video -bf 2 -q:v 4"
XVID = "-c:v libxvid -bf 2 -q:v 4"
VP9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g 25 -cluster_time_limit 300"
RISING_TONE = "-f lavfi -i aevalsrc=sin(2*PI*(100*t+40*t*t))/2:s=48000:d=6"


class Clip(NamedTuple):
    path: Path
    starts: np.ndarray
    """When each frame that is shown appears, from the first."""
    numbers: np.ndarray
    duration: float
    shape: tuple

    def expected(self, times):
        """The numbers of the frames on screen at these times, and the times at which they appear."""
        positions = np.searchsorted(self.starts, np.asarray(times) + 1e-7, side="right") - 1
        return self.numbers[positions].tolist(), self.starts[positions]


def draw(number, width, height):
    """A 4 by 4 grid of bits, over a texture that moves, so that frames really rest on each other."""
    bits = (number >> np.arange(BITS) & 1).reshape(4, 4)
    y, x = np.ogrid[:height, :width]
    grid = bits[y * 4 // height, x * 4 // width]
    texture = ((x + number) // 3 + y // 5) % 2
    return (25 + 170 * grid + 30 * texture).astype(np.uint8)


def numbers(frames):
    """The number that each frame shows."""
    frames = np.asarray(frames)
    _, height, width, _ = frames.shape
    centres = np.arange(4) * 2 + 1
    rows = centres * height // 8
    columns = centres * width // 8
    bits = frames[:, rows[:, None], columns, 1] > 128
    return (bits.reshape(-1, BITS) @ (1 << np.arange(BITS))).tolist()


@functools.cache
def clip(kind):
    """A clip that tests share and only read. Its name would trip up a careless call of FFmpeg."""
    arguments = dict(KINDS[kind])
    suffix = arguments.pop("suffix", "mp4")
    return write_clip(Path(FOLDER.name) / f"-{kind} %d.{suffix}", **arguments)


def write_clip(
    path,
    *,
    count=150,
    rate=25,
    codec="libx264",
    options=X264,
    steps=(1,),
    first=0,
    shape=(96, 64),
    pixels="yuv420p",
    muxing=None,
    turn=None,
    mirror=False,
    decoy=False,
):
    """Frames last ``steps`` ticks in turn, from the tick ``first``.

    They are stored so that the file's ``turn`` and ``mirror`` put them upright. A ``decoy`` is a stream of zeros that
    comes before the default one.
    """
    ticks = first + np.concatenate([[0], np.cumsum(np.resize(steps, count))])
    quarter_turns = (turn or 0) // 90
    path = Path(path)
    path.parent.mkdir(exist_ok=True, parents=True)
    with av.open(path.absolute(), "w", options=muxing or {}) as file:
        streams = [file.add_stream(codec, rate=rate, options=options) for _ in range(2 if decoy else 1)]
        for stream in streams:
            stream.cctx.width, stream.cctx.height = shape[::-1] if quarter_turns % 2 else shape
            stream.cctx.pix_fmt = pixels
            stream.cctx.thread_count = 1
        default_stream = streams[-1]
        default_stream.disposition = av.stream.Disposition.default
        if turn is not None:
            default_stream.set_display_rotation(turn, hflip=mirror)

        for number in range(count):
            for stream in streams:
                picture = np.rot90(draw(number if stream is default_stream else 0, *shape), -quarter_turns)
                if mirror:
                    picture = np.fliplr(picture)
                frame = av.VideoFrame.from_ndarray(picture.copy(), "gray")
                frame.pts = int(ticks[number])
                frame.time_base = 1 / Fraction(rate)
                file.mux(stream.encode(frame))
        for stream in streams:
            file.mux(stream.encode())

    shown = np.flatnonzero(ticks[:-1] >= 0)
    starts = (ticks[shown] - ticks[shown[0]]) / float(rate)
    return Clip(path, starts, shown, starts[-1] + 1 / float(rate), shape)


def assert_right(made, times, **options):
    """Read a clip at these times, check the frames and their seconds, and return them."""
    frames = read_frames(made.path, times=times, **options)
    expected_numbers, expected_seconds = made.expected(times)
    assert numbers(frames) == expected_numbers
    np.testing.assert_allclose(frames.seconds, expected_seconds, atol=1e-6)
    return frames


def ffmpeg(*arguments):
    """Run the ffmpeg program, which has encoders and filters that PyAV lacks. The last argument is the file made."""
    if not shutil.which("ffmpeg"):
        pytest.skip("No ffmpeg on the PATH")
    words = []
    for argument in arguments:
        words += argument.split() if isinstance(argument, str) else [argument]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words], check=True, stdin=subprocess.DEVNULL)
    return Path(words[-1])


def converted(name, options=""):
    """The 150 numbered frames, at 25 a second, in another form."""
    source = Path(shutil.copy(clip("intra").path, "numbered.mp4"))
    return ffmpeg("-i", source, options, name)


def write_fields(path, levels):
    """Bare H.264 with each field in a picture of its own, as camcorders write it and x264 cannot.

    A frame is 16 by 32 uncompressed pixels of one level of luma.
    """

    def golomb(value):
        digits = f"{value + 1:b}"
        return "0" * (len(digits) - 1) + digits

    def packed(bits):
        bits += "0" * (-len(bits) % 8)
        return int(bits, 2).to_bytes(len(bits) // 8)

    def unit(kind, content):
        return b"\0\0\0\1" + bytes([0x60 | kind]) + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", content)

    clock = "00001" + f"{1:032b}{50:032b}" + "1" + "0000"
    size = golomb(0) + golomb(0) + "0010"
    sequence = f"{77:08b}{0:08b}{30:08b}" + golomb(0) * 2 + golomb(2) + golomb(1) + "0" + size + "1" + clock + "1"
    parameters = golomb(0) * 2 + "00" + golomb(0) * 3 + "000" + golomb(0) * 3 + "000" + "1"
    content = b""
    for index, level in enumerate(levels):
        for is_bottom in (0, 1):
            is_key = index % 10 == 0 and not is_bottom
            header = golomb(0) + golomb(7) + golomb(0) + f"{index % 10:04b}1{is_bottom}"
            header += golomb(index // 10) + "00" if is_key else "0"
            block = packed(header + golomb(0) + golomb(25)) + bytes([level] * 256 + [128] * 128) + b"\x80"
            if is_key:
                content += unit(7, packed(sequence)) + unit(8, packed(parameters))
            content += unit(5 if is_key else 1, block)
    Path(path).write_bytes(content)
    return Path(path)
