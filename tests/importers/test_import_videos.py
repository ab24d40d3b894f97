"""Importing lists of videos, and video files."""

import shutil
from pathlib import Path

import pytest

from helpers import rows, write
from import_inputs import INPUTS, fields
from kairos_datasets import ContentConflict, InvalidInput, import_corpus, open_corpus
from kairos_datasets.sample.drawing import draw_video
from kairos_datasets.sample.script import scripts

YOUTUBE, BILIBILI = ("youtube", "-bcdefghijK", None), ("bilibili", "BV17x411w7KC", 1)


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://www.youtube.com/watch?feature=share&v=-bcdefghijK&t=10s&list=PL1", YOUTUBE),
        ("youtu.be/-bcdefghijK?si=abc", YOUTUBE),
        ("HTTP://M.YouTube.com/shorts/-bcdefghijK/", YOUTUBE),
        ("//www.youtube-nocookie.com/embed/-bcdefghijK", YOUTUBE),
        ("https://youtube.com/live/-bcdefghijK#t=3", YOUTUBE),
        ("-bcdefghijK", YOUTUBE),
        ("https://www.bilibili.com/video/BV17x411w7KC/?spm_id_from=333", BILIBILI),
        ("m.bilibili.com/video/av170001", BILIBILI),
        ("https://b23.tv/BV17x411w7KC", BILIBILI),
        ("https://player.bilibili.com/player.html?bvid=BV17x411w7KC&page=3", (*BILIBILI[:2], 3)),
        ("https://www.bilibili.com/video/BV17x411w7KC?p=2", (*BILIBILI[:2], 2)),
        ("https://www.youtube.com/playlist?list=PL1", None),
        ("https://www.youtube.com/embed/videoseries?list=PL1", None),
        ("https://youtube.com.example.org/watch?v=-bcdefghijK", None),
        ("https://b23.tv/aB3xYz1", None),
    ],
)
def test_url_spellings(url, source):
    path = write("list.txt", f"My videos\n\n# one so far\n{url}\n")
    if source is None:
        with pytest.raises(InvalidInput, match=r"list.txt, line 4: .*not the address of one"):
            import_corpus("videos", path)
    else:
        import_corpus("videos", path)
        assert [(v["platform"], v["source_id"], v["page"]) for v in rows("videos")] == [source]


def test_long_sources_become_parts_that_later_imports_find():
    import_corpus("videos", write("bare.txt", "https://youtu.be/abcdefghijk"), split="test", domain="formal")
    listed = [{"url": "abcdefghijk", "duration": "1:00:10", "title": "Talk"}, {"url": "bbbbbbbbbbb", "duration": 1800}]
    import_corpus("videos", write("list.jsonl", listed))
    assert [(v["video_id"], v["source_start"], v["duration"], v["split"], v["domain"]) for v in rows("videos")] == [
        ("abcdefghijk-part01", 0, 1800, "test", "formal"),
        ("abcdefghijk-part02", 1800, 1800, "test", "formal"),
        ("abcdefghijk-part03", 3600, 10, "test", "formal"),
        ("bbbbbbbbbbb", 0, 1800, "train", "unlabeled"),
    ]
    assert not any(import_corpus("videos", name).changed for name in ("list.jsonl", "bare.txt"))
    vtt = "WEBVTT\n\n29:58.000 --> 30:02.000\nAcross\n\n01:00:05.000 --> 01:00:14.000\nGoodbye\n"
    import_corpus("subtitles", write("A talk [abcdefghijk].en.vtt", vtt))
    assert [(a["video_id"][-2:], a["start"], a["end"]) for a in rows("audio")] == [("01", 1798, 1800), ("03", 5, 10)]
    assert open_corpus().video("abcdefghijk-part02").at(0)["speech"] == []
    with pytest.raises(ContentConflict, match=r"source duration 3610\.0, not 4000"):
        import_corpus("videos", write("other.csv", "url,duration\nabcdefghijk,4000"))


def test_a_list_is_strict_about_labels_and_repeats():
    with pytest.raises(InvalidInput, match=r"line 2: Scenario 'Chess' belongs to category 'Board & Strategy Games'"):
        import_corpus("videos", write("a.csv", "url,category,scenario\nabcdefghijk,A.1,Chess"))
    with pytest.raises(InvalidInput, match=r"line 3: .*is in the split 'train'"):
        import_corpus("videos", write("a.csv", "url,split\nabcdefghijk,train\nyoutu.be/abcdefghijk,test"))


def test_a_folder_of_files_is_measured():
    script = scripts()["synthetic-arts-1"]
    Path("clips/deep").mkdir(parents=True)
    draw_video(script, Path("clips/movie101_66.MP4"))
    shutil.copy("clips/movie101_66.MP4", "clips/deep/A title [abcdefghijk].mp4")
    write("clips/page.mp4", "<html>")
    with pytest.raises(InvalidInput, match="HTML page"):
        import_corpus("videos", "clips")
    import_corpus("videos", "clips", skip_invalid=True)
    found = [(v["video_id"], v["platform"], v["duration"]) for v in rows("videos")]
    assert found == [("abcdefghijk", "youtube", script.duration_s), ("movie101_66", "local", script.duration_s)]


def test_an_address_is_found_under_any_key_if_it_is_the_videos_own():
    import_corpus("videos", INPUTS / "content_url.csv")
    others = "video_id,see_also,where\nb,https://youtu.be/ccccccccccc,\nddddddddddd,,https://youtu.be/ddddddddddd"
    import_corpus("videos", write("a.csv", others))
    assert fields("videos", "source_id", "platform") == [
        ("aaaaaaaaaaa", "youtube"),
        ("b", "local"),
        ("ddddddddddd", "youtube"),
    ]
