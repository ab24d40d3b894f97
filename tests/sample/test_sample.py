import re

import av
import numpy as np
import pytest

from helpers import column, content, files, rows, write
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.sample.drawing import MORSE_HZ, SAMPLE_RATE_HZ, draw_video
from kairos_datasets.sample.script import BACKGROUNDS, CELLS, COLOURS, FPS, scripts
from kairos_datasets.schema import TABLES

VIDEO_ID = "synthetic-sports-1"


def test_the_sample_covers_everything_and_says_what_it_is(sample):
    stats = open_corpus(sample).stats()
    assert (len(stats["domains"]), stats["synthetic_videos"], len(stats["questions"]["tiers"])) == (12, 25, 5)
    assert all(rows(table, sample) for table in TABLES)
    assert all(name.startswith("synthetic-") for name in column("videos", "video_id", sample))
    assert "**Synthetic data.** All 25" in (sample / "README.md").read_text()
    long_shot = [row for row in open_corpus(sample).video("synthetic-safety-1").between() if row["shot_id"] == 1]
    assert [n for n, row in enumerate(long_shot) if row["is_reference"]] == [0, 301]
    assert open_corpus(sample).validate().ok


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    path = tmp_path_factory.mktemp("drawn") / "a.mp4"
    draw_video(scripts()[VIDEO_ID], path)
    return path


def colour_of(pixel):
    palette = BACKGROUNDS | COLOURS
    return min(palette, key=lambda name: np.abs(pixel.astype(int) - palette[name]).sum())


def colours_of_cells(picture):
    return {cell: colour_of(picture[n // 3 * 60 + 35, n % 3 * 90 + 45]) for n, cell in enumerate(CELLS)}


def colours_in_text(text):
    """Where a reference and its deltas leave each colour."""
    background = re.match(r"On a (\w+)", text)[1]
    cell_of_shape = dict(re.findall(rf"(\w+ \w+) (?:at|moves to) the ({'|'.join(CELLS)})", text))
    return dict.fromkeys(CELLS, background) | {cell: shape.split()[0] for shape, cell in cell_of_shape.items()}


def lit_segments(picture):
    middles = picture[[13, 25, 50, 61, 50, 25, 37], [295, 307, 307, 295, 283, 283, 295]]
    return tuple(middles.min(axis=1) > 200)


def test_the_drawn_video_shows_what_is_annotated(sample, drawn):
    video = open_corpus(sample).video(VIDEO_ID)
    with av.open(drawn) as container:
        pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    backgrounds = [colour_of(picture[2, 2]) for picture in pictures]
    cuts = [number for number in range(1, len(pictures)) if backgrounds[number] != backgrounds[number - 1]]
    assert [0, *cuts] == [shot.first_frame for shot in video.shots]
    digit_of_segments = {}
    for row in video.between(history=True):
        text = " ".join([row["reference"], *row["history"]])
        picture = pictures[row["second"] * FPS]
        assert colours_of_cells(picture) == colours_in_text(text)
        digit = re.findall(r"\d", text)[-1]
        assert digit_of_segments.setdefault(lit_segments(picture), digit) == digit
    assert sorted(digit_of_segments.values()) == list("0123456789")


def test_the_drawn_video_sounds_as_annotated(sample, drawn):
    with av.open(drawn) as container:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])

    def strength(start_s, end_s, pitch_hz):
        samples = sound[int(start_s * SAMPLE_RATE_HZ) : int(end_s * SAMPLE_RATE_HZ)]
        wave = np.exp(2j * np.pi * pitch_hz * np.arange(len(samples)) / SAMPLE_RATE_HZ)
        return abs(np.mean(samples * wave))

    for segment in open_corpus(sample).video(VIDEO_ID).audio:
        if segment.kind == "speech":
            assert strength(segment.start, segment.end, MORSE_HZ) > 0.05
            assert strength(segment.start - 0.25, segment.start - 0.05, MORSE_HZ) < 0.01
            continue
        for word, pitch_hz in (("low", 150), ("high", 2400)):
            expected = 0.05 if word in segment.text else 0
            assert strength(segment.start, segment.end, pitch_hz) == pytest.approx(expected, abs=0.01)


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
