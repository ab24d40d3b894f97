"""A corpus whose frames show their own numbers."""

import shutil
from pathlib import Path

import numpy as np

from clips import clip, numbers
from kairos_datasets import (
    open_corpus,
)
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord

SIZE = (48, 32)


def write_numbered_corpus(monkeypatch):
    """Three whole videos of 6 s at 25 fps, and a clip of one from 1.5 s to 4.2 s."""
    Path("mine").mkdir()
    for name in "abc":
        shutil.copy(clip("open").path, f"mine/{name}.mp4")
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    with writing("kairos") as writer:
        for name in "abc":
            writer.add(VideoRecord(video_id=name, source_id=name, duration=6), {}, place=name)
        part = VideoRecord(video_id="clip", source_id="a", is_clip=True, source_start=1.5, duration=2.7)
        writer.add(part, {}, place="clip")
    return open_corpus()


def seen(rows, column="frames"):
    return [(row["video_id"], int(row["second"]), numbers(np.asarray(row[column]))[0]) for row in rows]


EVERY_SECOND = sorted(
    [(name, n, 25 * n) for name in "abc" for n in range(6)] + [("clip", n, 37 + 25 * n) for n in range(3)]
)
