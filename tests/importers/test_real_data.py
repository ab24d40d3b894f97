"""The published files of other datasets. These tests skip where the files are absent."""

import json
import re
import zipfile

import pytest

from helpers import column, rows
from kairos_datasets import import_corpus, load_dataset, open_corpus


@pytest.mark.parametrize("order", [1, -1])
def test_nextgqa_with_its_captions(real, order):
    archive = real / "nextqa_captions_1fps/nextqa_allcaps_1fps.zip"
    steps = [("nextgqa", real / "nextgqa/val.csv", real / "nextgqa/gsub_val.json"), ("frame-captions", archive)]
    for step in steps[::order]:
        import_corpus(*step)
    with zipfile.ZipFile(archive) as files:
        expected = {
            (re.search(r"(\d+)_cap", name)[1], int(second)): text
            for name in files.namelist()[1:]
            for second, text in json.loads(files.read(name)).items()
        }
    seconds = load_dataset("kairos", split="all")
    assert len(seconds) == len(expected) == 24_089
    assert {(row["video_id"], row["second"]): row["description"] for row in seconds.to_list()} == expected
    stats = open_corpus().stats()
    assert (stats["videos"], stats["questions"]["count"], stats["duration"]["inferred"]) == (570, 3358, 9)
    assert not any(import_corpus(*step).changed for step in steps)
    assert open_corpus().validate().ok


@pytest.mark.parametrize(
    ("format", "path", "videos", "hours", "table", "count"),
    [
        ("videomme", "videomme/videomme.json", 900, None, "qa", 2700),
        ("activitynet", "youcook2/yc2_val.json", 457, 39.21, "captions", 3492),
        ("activitynet", "activitynet_captions/val_1.json", 4917, 161.48, "captions", 17_505),
        ("longvideobench", "longvideobench/lvb_val.json", 753, ..., "qa", 1337),
        ("lv-haystack", "lv_haystack", 106, ..., "qa", 1200),
        ("mlvu", "mlvu", 366, ..., "qa", 745),
        ("subtitles", "subtitles", 3, None, "audio", 412),
        ("videos", "video", 2, 0.01, "videos", 2),
    ],
)
def test_each_set_imports_whole_and_validates(real, format, path, videos, hours, table, count):
    import_corpus(format, real / path)
    stats = open_corpus().stats()
    assert (stats["videos"], len(rows(table))) == (videos, count)
    assert hours is ... or stats["hours"] == (hours and pytest.approx(hours, abs=0.005))
    assert open_corpus().validate().ok
    if format == "videomme":
        assert sum(1 for _ in load_dataset("kairos", "qa", split="test", streaming=True, domain="sports")) == 360


def test_both_forms_of_egoschema_give_the_same_questions(real):
    found = []
    for name in ("test_qa.json", "EgoSchema.csv"):
        import_corpus("mcq", real / "egoschema" / name, corpus=name)
        found.append(rows("qa", name, columns=["video_id", "question", "options", "answer_index"]))
    assert len(found[0]) == 500
    assert found[0] == found[1]


def test_rolling_captions_give_the_words_that_youtube_timed(real):
    path = real / "subtitles/youtube_auto_17min.en.vtt"
    import_corpus("subtitles", path)
    # In this file each long cue's second line is new, and the 10 ms cues between them only repeat.
    blocks = re.findall(r"([\d:.]+) --> ([\d:.]+).*\n.*\n(.*)", path.read_text())
    expected = [word for _, _, line in blocks for word in re.sub("<[^>]*>", "", line).split()]
    assert " ".join(column("audio", "text")).split() == expected


@pytest.mark.parametrize("order", [1, -1])
def test_a_clip_and_its_whole_upload_stay_apart(real, order):
    steps = [("videomme", real / "videomme"), ("longvideobench", real / "longvideobench")][::order]
    for step in steps:
        import_corpus(*step)
    is_clip = {row["video_id"]: row["is_clip"] for row in rows("videos")}
    assert len(is_clip) == 900 + 753
    assert not any(is_clip[row["video_id"]] for row in rows("qa") if row["benchmark"] == "videomme")
    assert not any(import_corpus(*step).changed for step in steps)
