"""Footage whose every change is known."""

import random
from pathlib import Path

import av
import numpy as np

SAMPLE_RATE_HZ = 16_000
SLIDE_S = 40


def film(name, pictures, fps, sound=None):
    """Write RGB pictures, and mono sound at 16 kHz, as a video file."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(name), "w") as file:
        video = file.add_stream("libx264", rate=fps, options={"preset": "veryfast", "crf": "26", "g": str(5 * fps)})
        audio = None if sound is None else file.add_stream("flac", rate=SAMPLE_RATE_HZ, layout="mono")
        for number, picture in enumerate(pictures):
            if number == 0:
                video.cctx.height, video.cctx.width, _ = picture.shape
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = number
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
            frame.sample_rate = SAMPLE_RATE_HZ
            frame.pts = 0
            file.mux(audio.encode(frame))
            file.mux(audio.encode())
    return str(name)


def screen_recording(name, seconds, seed=0):
    """Slides of small text at 720p, on which a word is typed or a pointer moves now and then.

    Returns the seconds at which something has changed.
    """
    import cv2

    rng = random.Random(seed)
    changes = set()

    def write(slide, text, position, scale):
        cv2.putText(slide, text, position, cv2.FONT_HERSHEY_SIMPLEX, scale, (30, 30, 30), 1, cv2.LINE_AA)

    def new_slide(second):
        slide = np.full((720, 1280, 3), 250 - second % (2 * SLIDE_S) * 2, np.uint8)
        for line in range(12):
            words = rng.choices(["frame", "shot", "entity", "second", "the", "of"], k=14)
            write(slide, " ".join(words), (60, 60 + 30 * line), 0.6)
        return slide

    def pictures():
        for second in range(seconds):
            roll = rng.random()
            if second % SLIDE_S == 0:
                slide = new_slide(second)
                typed_words = 0
                pointer_x, pointer_y = 900, 500
                changes.add(second)
            elif roll < 0.15:
                typed_words += 1
                write(slide, rng.choice(["a", "it", "word"]), (60 * typed_words, 560), 0.5)
                changes.add(second)
            elif roll < 0.25:
                pointer_x += rng.choice([-9, 7])
                pointer_y += 5
                changes.add(second)
            picture = cv2.circle(slide.copy(), (pointer_x, pointer_y), 4, (200, 40, 40), -1)
            yield picture
            yield picture

    film(name, pictures(), fps=2)
    return changes
