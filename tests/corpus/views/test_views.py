import math
import random
import tempfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
from helpers import random_videos, write, write_videos
from kairos_datasets import InvalidInput, VideoNotFound, import_corpus, open_corpus


def by_video(rows):
    return sorted(rows, key=lambda row: row["video_id"])


@settings(max_examples=8)
@given(
    seed=st.integers(0, 10**6), window=st.integers(1, 12), stride=st.none() | st.integers(1, 15), relative=st.booleans()
)
def test_views_equal_the_plain_reference(seed, window, stride, relative):
    videos = sorted(random_videos(seed, 30), key=lambda video: video["video"]["video_id"])
    with tempfile.TemporaryDirectory() as folder:
        write_videos(folder, videos)
        assert open_corpus(folder).validate().faults == []
        chosen = [video for video in videos if random.Random(str(video)).random() < 0.7]
        corpus = open_corpus(folder).select(video_ids=[video["video"]["video_id"] for video in chosen])
        assert by_video(corpus.rows("seconds", history=True)) == [r for v in chosen for r in reference.seconds(v)]
        for options in ({"window": window, "stride": stride, "relative_times": relative}, {"window": "shot"}):
            assert by_video(corpus.rows("windows", **options)) == [
                r for v in chosen for r in reference.windows(v, **options)
            ]


def test_rows_are_the_same_across_many_row_groups_shards_and_batches(monkeypatch):
    monkeypatch.setattr("kairos_datasets.corpus.write.shard_writer._ROW_GROUP_BYTES", 1500)
    monkeypatch.setattr("kairos_datasets.corpus.write.planning.SHARD_BYTES", 50_000)
    monkeypatch.setattr("kairos_datasets.corpus.views.view._BATCH_ROWS", 1600)
    monkeypatch.setattr("kairos_datasets.corpus.write.spool._BUFFER_PIECES", 7)
    videos = sorted(random_videos(1, 200), key=lambda video: video["video"]["video_id"])
    write_videos("kairos", videos)
    corpus = open_corpus()
    assert len(list(corpus.path.glob("data/frames/*/*"))) > 4
    for chosen in (videos, videos[::3], videos[50:53] + videos[120:140]):
        selected = corpus.select(video_ids=[video["video"]["video_id"] for video in chosen])
        assert by_video(selected.rows("seconds", history=True)) == [r for v in chosen for r in reference.seconds(v)]


@pytest.mark.parametrize("name", ["seconds", "windows", "qa"])
def test_each_column_alone_equals_that_column_of_the_whole(sample, name):
    corpus = open_corpus(sample).select(domain="sports")
    whole = list(corpus.rows(name))
    for column in whole[0]:
        assert list(corpus.rows(name, columns=[column])) == [{column: row[column]} for row in whole]


def test_video_reads_one_second_or_a_half_open_span(sample):
    video = open_corpus(sample).video("synthetic-safety-1")
    every = list(open_corpus(sample).select(video_ids=video.video_id).rows())
    assert len(every) == math.ceil(video.duration)
    assert video.at(75) == video.at(75.9) == every[75]
    assert video.between(60, 90) == every[60:90]
    assert video.between(59.5, 61.5) == every[60:62]
    assert video.between(300, 9999) == every[300:]
    assert video.at(100, history=True)["history"]
    for time in (-1, video.duration, math.nan):
        with pytest.raises(InvalidInput, match="outside the video"):
            video.at(time)
    with pytest.raises(InvalidInput, match="not after its end"):
        video.between(9, 3)


def test_a_video_of_unknown_duration_is_readable_but_not_in_the_view():
    import_corpus("subtitles", write("talk.srt", "1\n00:00:02,500 --> 00:00:05,000\nHello there\n"))
    assert open_corpus().video("talk").at(3)["speech"] == ["Hello there"]
    assert list(open_corpus().rows("seconds")) == []


def test_tracks_join_neighbouring_shots():
    shots = [{"shot_id": n, "start": 2 * n, "end": 2 * n + 2} for n in range(4)]
    seen = [{"second": 2 * n, "shot_id": n} for n in (0, 1, 3)]
    entities = [{"entity_id": 0, "label": "Red Fox", "appearances": seen}]
    video = {
        "video": {"video_id": "a", "duration": 8},
        "layers": ["shots", "entities"],
        "shots": shots,
        "entities": entities,
    }
    write_videos("kairos", [video])
    assert [(s.start, s.end) for s in open_corpus().video("a").track("red fox").spans] == [(0, 4), (6, 8)]
    with pytest.raises(InvalidInput, match="Red Fox"):
        open_corpus().video("a").track("dog")


def test_a_source_in_parts_names_its_parts(sample):
    corpus = open_corpus(sample)
    assert len(corpus.select(video_ids="synthetic-formal-1")) == 2
    with pytest.raises(VideoNotFound, match="part01, synthetic-formal-1-part02"):
        corpus.video("synthetic-formal-1")
    with pytest.raises(VideoNotFound, match="not in this selection"):
        corpus.select(domain="arts").video("synthetic-sports-1")


@pytest.mark.parametrize("name", ["shots", "qa", "seconds", "windows"])
def test_scan_gives_the_selected_rows(sample, name):
    corpus = open_corpus(sample).select(domain=["K", "sports"], max_duration=1000)
    assert corpus.scan(name).collect().to_dicts() == list(corpus.rows(name))
    sports = corpus.scan(name).filter(pl.col("domain") == "sports").select("video_id").head(3).collect()
    assert sports.to_dicts() == list(corpus.select(domain="A").rows(name, columns="video_id"))[:3]
    assert corpus.select(domain="arts").scan(name).select(pl.len()).collect().item() == 0


def test_reprs_are_short_and_say_synthetic(sample):
    corpus = open_corpus(sample)
    assert "videos: 25," in repr(corpus)
    assert "synthetic: 2 of them" in repr(corpus.select(domain="arts"))
    assert repr(corpus.video("synthetic-arts-1")).startswith("Video('synthetic-arts-1', synthetic, arts / ")
