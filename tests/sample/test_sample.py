import re
from pathlib import Path

import av
import numpy as np
import pytest

from helpers import column, content, files, rows, write
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.sample.drawing import MORSE_HZ, SAMPLE_RATE_HZ, draw_video
from kairos_datasets.sample.script import BACKGROUNDS, CELLS, COLOURS, FPS, scripts
from kairos_datasets.schema import TABLES


def test_the_sample_covers_everything_and_says_what_it_is(sample):
    stats = open_corpus(sample).stats()
    assert (len(stats["domains"]), stats["synthetic_videos"], len(stats["questions"]["tiers"])) == (12, 25, 5)
    assert all(rows(table, sample) for table in TABLES)
    assert all(name.startswith("synthetic-") for name in column("videos", "video_id", sample))
    assert "**Synthetic data.** All 25" in (sample / "README.md").read_text()
    long_shot = [row for row in open_corpus(sample).video("synthetic-safety-1").between() if row["shot_id"] == 1]
    assert [n for n, row in enumerate(long_shot) if row["is_reference"]] == [0, 301]
    assert open_corpus(sample).validate().ok


def test_the_drawn_video_shows_and_sounds_as_annotated(sample):
    video = open_corpus(sample).video("synthetic-sports-1")
    draw_video(scripts()[video.video_id], Path("a.mp4"))
    with av.open("a.mp4") as container:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    with av.open("a.mp4") as container:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])

    def colour(pixel):
        return min((names := BACKGROUNDS | COLOURS), key=lambda name: np.abs(pixel - names[name]).sum())

    backgrounds = [colour(picture[2, 2]) for picture in pictures]
    assert [n for n, name in enumerate(backgrounds) if n == 0 or name != backgrounds[n - 1]] == [
        s.first_frame for s in video.shots
    ]
    counters = {}
    for row in video.between(history=True):
        text, picture = " ".join([row["reference"], *row["history"]]), pictures[row["second"] * FPS]
        places = dict(re.findall(rf"(\w+ \w+) (?:at|moves to) the ({'|'.join(CELLS)})", text))
        expected = dict.fromkeys(CELLS, text.split()[2]) | {cell: shape.split()[0] for shape, cell in places.items()}
        assert {cell: colour(picture[n // 3 * 60 + 35, n % 3 * 90 + 45]) for n, cell in enumerate(CELLS)} == expected
        lit = (picture[[13, 25, 50, 61, 50, 25, 37], [295, 307, 307, 295, 283, 283, 295]].min(axis=1) > 200).tobytes()
        assert counters.setdefault(lit, digit := re.findall(r"\d", text)[-1]) == digit
    assert len(counters) == len(set(counters.values())) == 10

    def strength(start, end, pitch_hz):
        part = sound[int(start * SAMPLE_RATE_HZ) : int(end * SAMPLE_RATE_HZ)]
        return abs(np.mean(part * np.exp(2j * np.pi * pitch_hz * np.arange(len(part)) / SAMPLE_RATE_HZ)))

    for span in video.audio:
        if span.kind == "speech":
            assert (
                strength(span.start, span.end, MORSE_HZ)
                > 0.05
                > 5 * strength(span.start - 0.25, span.start - 0.05, MORSE_HZ)
            )
        else:
            heard = [strength(span.start, span.end, pitch_hz) for pitch_hz in (150, 2400)]
            assert heard == pytest.approx([0.05 * (word in span.text) for word in ("low", "high")], abs=0.01)


def test_demo_writes_the_same_sample_every_time(sample, kairos, monkeypatch):
    monkeypatch.setenv("KAIROS_CORPUS", "elsewhere")
    assert "Wrote the SYNTHETIC sample" in kairos("demo")
    assert content("./kairos") == content(sample)
    assert kairos("demo", "--json")["stats"]["videos"] == 25


def test_demo_never_writes_over_another_corpus(kairos):
    import_corpus("frame-captions", write("a.json", ["mine"]))
    before = files("kairos")
    assert "holds another corpus" in kairos("demo", code=1)
    assert files("kairos") == before
