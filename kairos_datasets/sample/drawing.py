"""The sample's videos, drawn from its script."""

import functools
from pathlib import Path

import av
import numpy as np
import numpy.typing as npt

from kairos_datasets.sample.script import (
    AMBIENT_WINDOW_S,
    BACKGROUNDS,
    COLOURS,
    FPS,
    MORSE_UNIT_S,
    TONES_HZ,
    Picture,
    Script,
)

WIDTH, HEIGHT = 320, 180
SAMPLE_RATE_HZ = 8000
MORSE_HZ = 700
# The grid takes the left 270 pixels, and the counter the rest.
_CELL_WIDTH, _CELL_HEIGHT, _RADIUS = 90, 60, 22
_SEGMENTS = {  # top, bottom, left, right
    "a": (10, 16, 280, 310),
    "b": (10, 40, 304, 310),
    "c": (34, 64, 304, 310),
    "d": (58, 64, 280, 310),
    "e": (34, 64, 280, 286),
    "f": (10, 40, 280, 286),
    "g": (34, 40, 280, 310),
}
_DIGITS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")


def draw_video(script: Script, path: Path) -> None:
    """Write one source as H.264 with sound."""
    with av.open(str(path), "w", format="mp4") as container:
        container.metadata["title"] = f"{script.source_id}: synthetic sample of kairos-datasets"
        video = container.add_stream(
            "libx264", rate=FPS, options={"preset": "veryfast", "crf": "18", "g": str(4 * FPS)}
        )
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        audio = container.add_stream("aac", rate=SAMPLE_RATE_HZ, layout="mono", options={"aac_coder": "fast"})
        sound, samples_a_frame = _sound(script), SAMPLE_RATE_HZ // FPS
        for take in script.takes:
            for number in range(take.first_frame, take.stop_frame):
                frame = av.VideoFrame.from_ndarray(_draw(take.picture_at(number)), format="yuv420p")
                frame.pts = number
                container.mux(video.encode(frame))
                first = number * samples_a_frame
                samples = av.AudioFrame.from_ndarray(sound[None, first : first + samples_a_frame], "fltp", "mono")
                samples.sample_rate, samples.pts = SAMPLE_RATE_HZ, first
                container.mux(audio.encode(samples))
        container.mux([*video.encode(), *audio.encode()])


@functools.lru_cache(maxsize=1)
def _draw(picture: Picture) -> npt.NDArray[np.uint8]:
    pixels = np.full((HEIGHT, WIDTH, 3), BACKGROUNDS[picture.background], np.uint8)
    y, x = np.mgrid[:_CELL_HEIGHT, :_CELL_WIDTH] - np.array([_CELL_HEIGHT // 2, _CELL_WIDTH // 2])[:, None, None]
    masks = {
        "square": np.maximum(abs(x), abs(y)) <= _RADIUS,
        "circle": x**2 + y**2 <= _RADIUS**2,
        "triangle": (y <= _RADIUS) & (2 * abs(x) <= y + _RADIUS),
    }
    for shape, cell in picture.shapes:
        top, left = cell // 3 * _CELL_HEIGHT, cell % 3 * _CELL_WIDTH
        pixels[top : top + _CELL_HEIGHT, left : left + _CELL_WIDTH][masks[shape.form]] = COLOURS[shape.colour]
    for segment in _DIGITS[picture.counter]:
        top, bottom, left, right = _SEGMENTS[segment]
        pixels[top:bottom, left:right] = 255
    return np.asarray(av.VideoFrame.from_ndarray(pixels, format="rgb24").to_ndarray(format="yuv420p"), np.uint8)


def _sound(script: Script) -> npt.NDArray[np.float32]:
    window = np.arange(AMBIENT_WINDOW_S * SAMPLE_RATE_HZ) * (2 * np.pi / SAMPLE_RATE_HZ)
    tones = {text: (0.1 * np.sin(window * pitch_hz)).astype(np.float32) for text, pitch_hz in TONES_HZ.items()}
    sound = np.concatenate([tones[text] for text in script.ambient])
    for sentence in script.sentences:
        keyed = np.repeat(sentence.keying, round(MORSE_UNIT_S * SAMPLE_RATE_HZ))
        first = round(sentence.start_s * SAMPLE_RATE_HZ)
        sound[first : first + len(keyed)] += 0.4 * keyed * np.sin(window[: len(keyed)] * MORSE_HZ)
    return sound
