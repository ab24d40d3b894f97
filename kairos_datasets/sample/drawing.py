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

WIDTH = 320
HEIGHT = 180
SAMPLE_RATE_HZ = 8000
MORSE_HZ = 700
# The grid takes the left 270 pixels, and the counter the rest.
_CELL_WIDTH = 90
_CELL_HEIGHT = 60
_SHAPE_RADIUS = 22
# The top, bottom, left and right of each of the counter's seven segments.
_SEGMENTS = {
    "a": (10, 16, 280, 310),
    "b": (10, 40, 304, 310),
    "c": (34, 64, 304, 310),
    "d": (58, 64, 280, 310),
    "e": (34, 64, 280, 286),
    "f": (10, 40, 280, 286),
    "g": (34, 40, 280, 310),
}
_SEGMENTS_OF_DIGIT = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")


def draw_video(script: Script, path: Path) -> None:
    """Write one source as H.264 with sound."""
    sound = _sound(script)
    with av.open(str(path), "w", format="mp4") as container:
        container.metadata["title"] = f"{script.source_id}: synthetic sample of kairos-datasets"
        options = {"preset": "veryfast", "crf": "18", "g": str(4 * FPS)}
        video = container.add_stream("libx264", rate=FPS, options=options)
        video.cctx.width = WIDTH
        video.cctx.height = HEIGHT
        video.cctx.pix_fmt = "yuv420p"
        audio = container.add_stream("aac", rate=SAMPLE_RATE_HZ, layout="mono", options={"aac_coder": "fast"})
        for shot in script.shots:
            for number in range(shot.first_frame, shot.stop_frame):
                frame = av.VideoFrame.from_ndarray(_draw(shot.picture_at(number)), format="yuv420p")
                frame.pts = number
                container.mux(video.encode(frame))
                container.mux(audio.encode(_sound_during(number, sound)))
        container.mux([*video.encode(), *audio.encode()])


def _sound_during(frame_number: int, sound: npt.NDArray[np.float32]) -> av.AudioFrame:
    sample_count = SAMPLE_RATE_HZ // FPS
    first = frame_number * sample_count
    frame = av.AudioFrame.from_ndarray(sound[None, first : first + sample_count], "fltp", "mono")
    frame.sample_rate = SAMPLE_RATE_HZ
    frame.pts = first
    return frame


@functools.lru_cache(maxsize=1)
def _draw(picture: Picture) -> npt.NDArray[np.uint8]:
    """As YUV planes. Most frames repeat the one before."""
    pixels = np.full((HEIGHT, WIDTH, 3), BACKGROUNDS[picture.background], np.uint8)
    for shape, cell in picture.shapes:
        row, column = divmod(cell, 3)
        top = row * _CELL_HEIGHT
        left = column * _CELL_WIDTH
        cell_pixels = pixels[top : top + _CELL_HEIGHT, left : left + _CELL_WIDTH]
        cell_pixels[_masks()[shape.form]] = COLOURS[shape.colour]
    for segment in _SEGMENTS_OF_DIGIT[picture.counter]:
        top, bottom, left, right = _SEGMENTS[segment]
        pixels[top:bottom, left:right] = 255
    frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
    return np.asarray(frame.to_ndarray(format="yuv420p"), np.uint8)


@functools.cache
def _masks() -> dict[str, npt.NDArray[np.bool_]]:
    """The pixels of a cell that each form covers."""
    rows, columns = np.mgrid[:_CELL_HEIGHT, :_CELL_WIDTH]
    x = columns - _CELL_WIDTH // 2
    y = rows - _CELL_HEIGHT // 2
    return {
        "square": np.maximum(abs(x), abs(y)) <= _SHAPE_RADIUS,
        "circle": x**2 + y**2 <= _SHAPE_RADIUS**2,
        "triangle": (y <= _SHAPE_RADIUS) & (2 * abs(x) <= y + _SHAPE_RADIUS),
    }


def _sound(script: Script) -> npt.NDArray[np.float32]:
    # The phase of a tone of 1 Hz, over one window.
    phase = np.arange(AMBIENT_WINDOW_S * SAMPLE_RATE_HZ) * (2 * np.pi / SAMPLE_RATE_HZ)
    tones = {text: (0.1 * np.sin(phase * pitch_hz)).astype(np.float32) for text, pitch_hz in TONES_HZ.items()}
    sound = np.concatenate([tones[text] for text in script.ambient])
    for sentence in script.sentences:
        keyed = np.repeat(sentence.keying, round(MORSE_UNIT_S * SAMPLE_RATE_HZ))
        first = round(sentence.start_s * SAMPLE_RATE_HZ)
        sound[first : first + len(keyed)] += 0.4 * keyed * np.sin(phase[: len(keyed)] * MORSE_HZ)
    return sound
