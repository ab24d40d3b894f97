"""Small sets of questions, and a made-up model that knows their answers."""

import base64
import random
import shutil
from pathlib import Path

import numpy as np
import simplejpeg

from clips import clip, numbers
from helpers import write
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord
from writers import options_of, pictures_of, text_of

OPTIONS = ["right", "wrong", "other", "last"]


def questions(video_ids, each=3):
    made = [(name, n, random.Random(f"{name}{n}").sample(OPTIONS, 4)) for name in video_ids for n in range(each)]
    return [
        {"video_id": name, "question_id": f"{name}{n}", "question": f"On {name}, {n}?", "options": options}
        | {"answer": "ABCD"[options.index("right")]}
        for name, n, options in made
    ]


def oracle(request):
    return "Answer: " + next(letter for letter, text in options_of(request).items() if text == "right")


def video_corpus(monkeypatch):
    """Two videos of 6 s at 25 fps, a clip of one from 2 s to 5 s, and a video that has no file."""
    Path("mine").mkdir()
    for name in "ab":
        shutil.copy(clip("open").path, f"mine/{name}.mp4")
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    with writing("kairos") as writer:
        part = VideoRecord(video_id="clip", source_id="a", is_clip=True, source_start=2, duration=3, split="test")
        writer.add(part, {}, place="clip")
    import_corpus("mcq", write("q.jsonl", questions(["a", "b", "clip", "lost"])), benchmark="set")
    return open_corpus()


def shown(request):
    jpegs = [base64.b64decode(url.partition(",")[2]) for url in pictures_of(request)]
    return list(numbers(np.stack(list(map(simplejpeg.decode_jpeg, jpegs)))))


def asked(chat, video_id):
    return [entry["json"] for entry in chat.log if f"On {video_id}," in text_of(entry["json"])]
