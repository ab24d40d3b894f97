"""Habits from `datasets` and Jupyter."""

from pathlib import Path

import simplejpeg

from helpers import traces
from kairos_datasets import load_dataset, open_corpus, write_corpus


def test_text_stays_text_in_a_notebook():
    write_corpus([{"video_id": "<b>a", "duration": 5, "labels": {"note": "<script>"}}], "<i>")
    corpus = open_corpus("<i>")
    assert "Corpus &lt;i&gt;" in corpus._repr_html_()
    shown = corpus.video("<b>a")._repr_html_()
    assert "Video &lt;b&gt;a" in shown
    assert "note: &lt;script&gt;" in shown


def test_frames_show_themselves(sample):
    video = open_corpus(sample).video("synthetic-sports-1")
    frames = video.frames(count=20, size=64)
    sheet_height, sheet_width, _ = simplejpeg.decode_jpeg(frames._repr_jpeg_()).shape
    height, width, _ = simplejpeg.decode_jpeg(next(iter(frames))._repr_jpeg_()).shape
    assert sheet_height > 2 * height
    assert sheet_width == 2 * width


def test_a_takedown_reaches_a_cache_dir_and_spares_what_else_is_there():
    write_corpus([{"video_id": name, "start": 0, "end": 1, "text": f"Words of {name}"} for name in "ab"])
    theirs = Path("disk", "other", "1-2", "data.arrow")
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    captions = load_dataset("kairos", "captions", split="train", cache_dir="disk", num_proc=2)
    assert Path(captions.cache_files[0]["filename"]).is_relative_to(Path("disk").absolute())
    assert traces("Words of a", "disk")
    open_corpus().takedown("a")
    assert traces("Words of a", "disk") == []
    assert theirs.exists()


def test_a_full_cache_loses_the_views_that_are_not_in_use(on_disk, later, monkeypatch):
    def load(name):
        write_corpus([{"video_id": "a", "start": 0, "end": 1, "text": name}], name)
        return Path(load_dataset(name, "captions", split="train").cache_files[0]["filename"])

    monkeypatch.setenv("KAIROS_VIEW_CACHE_GB", "0")
    first = load("first")
    second = load("second")
    assert first.exists()
    later(2)
    assert load("third").exists()
    assert not first.exists()
    assert not second.exists()
