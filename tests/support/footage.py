"""Footage whose every change is known."""

import random
from pathlib import Path

import av
import numpy as np


def film(name, pictures, fps, sound=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(name), "w") as file:
        video = file.add_stream("libx264", rate=fps, options={"preset": "veryfast", "crf": "26", "g": str(5 * fps)})
        audio = sound is not None and file.add_stream("flac", rate=16_000, layout="mono")
        for number, picture in enumerate(pictures):
            if not number:
                video.cctx.height, video.cctx.width = picture.shape[:2]
            (frame := av.VideoFrame.from_ndarray(picture, "rgb24")).pts = number
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            file.mux([*audio.encode(frame), *audio.encode()])
    return str(name)


def screen_recording(name, seconds, seed=0):
    """Slides of small text at 720p, on which a word is typed or a pointer moves now and then.

    Returns the seconds at which something has changed.
    """
    import cv2

    rng, changes = random.Random(seed), set()

    def pictures():
        for second in range(seconds):
            roll = rng.random()
            if second % 40 == 0:
                page, typed, pointer = np.full((720, 1280, 3), 250 - second % 80 * 2, np.uint8), 0, (900, 500)
                for line in range(12):
                    words = " ".join(rng.choices(["frame", "shot", "entity", "second", "the", "of"], k=14))
                    cv2.putText(
                        page, words, (60, 60 + 30 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30, 30, 30), 1, cv2.LINE_AA
                    )
            elif roll < 0.15:
                typed += 1
                cv2.putText(
                    page,
                    rng.choice(["a", "it", "word"]),
                    (60 * typed, 560),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    0.5,
                    (30, 30, 30),
                    1,
                    cv2.LINE_AA,
                )
            elif roll < 0.25:
                pointer = (pointer[0] + rng.choice([-9, 7]), pointer[1] + 5)
            if second % 40 == 0 or roll < 0.25:
                changes.add(second)
            yield from [cv2.circle(page.copy(), pointer, 4, (200, 40, 40), -1)] * 2

    film(name, pictures(), 2)
    return changes
