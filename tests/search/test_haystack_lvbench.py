"""Building Haystack-LVBench from LongVideoBench and its video files."""

import json
from pathlib import Path

import numpy as np
import pytest

from footage import film
from helpers import write
from kairos_datasets import InvalidInput, import_corpus, open_corpus
from kairos_datasets.importers.formats import haystack_lvbench


def question(video_id, number, position, **fields):
    return {
        "video_id": video_id,
        "id": f"{video_id}_{number}",
        "video_path": f"{video_id}.mp4",
        "question": "What is on the table?",
        "candidates": ["a cup", "a key"],
        "correct_choice": 1,
        "position": position,
        "question_category": "S2O",
        "duration_group": 3600,
        "duration": 10,
    } | fields


@pytest.fixture
def benchmark_files():
    film("videos/madeUpFilm1.mp4", np.zeros((240, 16, 16, 3), np.uint8), 24)
    film("videos/madeUpFilm2.mp4", np.zeros((50, 16, 16, 3), np.uint8), 5)
    rows = [
        question("madeUpFilm1", 0, [120, 12, 90000]),
        question("madeUpFilm1", 1, [5], question_category="T2O"),
        question("madeUpFilm2", 0, [12]),
        question("shortFilm01", 0, [5], duration_group=600),
    ]
    write("lvb_val.json", json.dumps(rows))
    return "lvb_val.json", "videos"


def test_keyframes_follow_each_files_own_frame_rate(benchmark_files):
    summary = import_corpus("haystack-lvbench", *benchmark_files)
    corpus = open_corpus()
    keyframes = {each.question_id: each.keyframes for name in corpus.video_ids for each in corpus.video(name).questions}
    assert keyframes == {"madeUpFilm1_0": [0.5, 5], "madeUpFilm2_0": [2.4]}
    assert summary.notes["keyframes left out, as they lie past the video's end"] == 1
    assert len(corpus.video("madeUpFilm2").frames(times=[2.4], fetch=False)) == 1
    assert corpus.search_questions("oracle", k=2, benchmark="haystack-lvbench")["temporal"]["f1"] == 1


def test_it_shares_its_videos_with_longvideobench(benchmark_files):
    import_corpus("longvideobench", "lvb_val.json")
    import_corpus("haystack-lvbench", *benchmark_files)
    benchmarks = sorted(each.benchmark for each in open_corpus().video("madeUpFilm1").questions)
    assert benchmarks == ["haystack-lvbench", "longvideobench", "longvideobench"]


def test_a_frame_rate_is_never_guessed(benchmark_files):
    with pytest.raises(InvalidInput, match="folder of its videos"):
        import_corpus("haystack-lvbench", "lvb_val.json")
    film("videos/madeUpFilm2.mp4", np.zeros((150, 16, 16, 3), np.uint8), 5)
    with pytest.raises(InvalidInput, match="lasts 30 s and not 10 s"):
        import_corpus("haystack-lvbench", *benchmark_files)
    Path("videos/madeUpFilm2.mp4").unlink()
    with pytest.raises(InvalidInput, match="no video file is named madeUpFilm2"):
        import_corpus("haystack-lvbench", *benchmark_files)
    import_corpus("haystack-lvbench", *benchmark_files, skip_invalid=True)
    assert open_corpus().video_ids == ["madeUpFilm1"]


def test_the_published_questions_give_the_published_counts(real, monkeypatch):
    """Empty files stand in for the videos, with their stated durations and an assumed rate."""
    path = real / "longvideobench" / "lvb_val.json"
    durations = {row["video_path"]: row["duration"] for row in json.loads(path.read_text())}
    for name in durations:
        write(f"videos/{name}", "")
    monkeypatch.setattr(haystack_lvbench, "_measure", lambda file: haystack_lvbench._Timing(24, durations[file.name]))
    import_corpus("haystack-lvbench", path, "videos")
    corpus = open_corpus()
    keyframes = [row["keyframes"] for row in corpus.rows("qa")]
    # Of the 630 that are marked, one lies past its video's end.
    assert (len(corpus.video_ids), len(keyframes), sum(map(len, keyframes))) == (114, 342, 629)
