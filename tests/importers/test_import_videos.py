"""Importers of videos and of timed text."""

import shutil
import zipfile
from pathlib import Path

import pytest

from helpers import column, content, rows, write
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
    assert found == [("abcdefghijk", "youtube", script.duration), ("movie101_66", "local", script.duration)]


def test_frame_captions_read_alike_from_every_layout():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("caps/0123_cap.json", '{"10": " Last ", "0": "First", "2": "Third"}')
        archive.writestr("__MACOSX/caps/._0123_cap.json", "\0")
    import_corpus("frame-captions", "a.zip", corpus="zip")
    import_corpus("frame-captions", write("all.json", {"0123": ["First", None, "Third", *[""] * 7, " Last "]}))
    assert content() == content("zip")
    assert column("seconds", "description") == ["First", None, "Third", *[None] * 7, " Last "]
    import_corpus("frame-captions", write("t.csv", "video,time,text\n0123,0:02,Third"), corpus="table")
    assert rows("frames", "table") == rows("frames")[1:2]


@pytest.mark.parametrize(("stated", "settled"), [(2.5, 2.5), (2, 3), (60, 60), (1, None)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_stated_duration_wins_unless_it_lacks_the_last_second(stated, settled, order):
    steps = [
        ("frame-captions", write("a.json", list("xyz"))),
        ("videos", write("a.csv", f"video_id,duration\na,{stated}")),
    ][::order]
    import_corpus(*steps[0])
    if settled is None:
        with pytest.raises(InvalidInput, match="past the video's end"):
            import_corpus(*steps[1])
        return
    import_corpus(*steps[1])
    assert column("videos", "duration") == [settled]
    assert not any(import_corpus(*step).changed for step in steps)


def cues(*texts):
    return "WEBVTT\n\n" + "".join(f"00:{n:02}.000 --> 00:{n + 1:02}.000\n{text}\n\n" for n, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "spoken"),
    [
        (
            [" \nwe<00:00:00.500><c> go</c>", "we go\n ", "we go\nwe go", "we go\n ", "we go\nhome"],
            ["we go", "we go", "home"],
        ),
        (["one", "one\ntwo", "two\nthree"], ["one", "two", "three"]),
        (["No.", "No.", "<i>Fish</i> &amp;\nchips"], ["No.", "No.", "Fish & chips"]),
    ],
)
def test_rolling_captions_give_each_word_once_and_others_keep_repeats(texts, spoken):
    import_corpus("subtitles", write("a.vtt", cues(*texts)))
    assert column("audio", "text") == spoken


def test_a_broken_cue_is_not_dropped_quietly():
    with pytest.raises(InvalidInput, match=r"a\.vtt, line 6"):
        import_corpus("subtitles", write("a.vtt", cues("one", "two").replace("00:02.000", "later")))


def write_authors_folder(name, offset=0, rename=None):
    shots = {0: (0.0, 2.36, 0, 59), 2: (2.6, 4.96, 65, 124)}
    records = [
        dict(zip(("shot_start_time", "shot_end_time"), (t + offset for t in shots[shot][:2]), strict=True))
        | {"shot_start_frame": shots[shot][2], "shot_end_frame": shots[shot][3]}
        | {"timestamp": second + offset, "shot_id": shot, "is_reference": text.endswith("room."), "description": text}
        | ({"transition": {"technique": "Fade", "purpose": "time passes"}} if second == 3 else {})
        for second, (shot, text) in enumerate(
            [(0, "A red room."), (0, ""), (0, "A cat enters."), (2, "A blue room."), (2, "")]
        )
    ]
    write(
        f"{name}/descriptions.jsonl",
        [{(rename or {}).get(key, key): value for key, value in r.items()} for r in records],
    )
    entities = [
        {"canonical_label": "cat", "type": "Animal", "visual_details": "grey", "first_appearance": 2.0 + offset}
    ]
    write(f"{name}/entities_final.json", {"entities": entities})
    speech, ambient = (
        {"start": 0.5 + offset, "end": 2 + offset, "text": "Here."},
        {"start": offset, "end": 30 + offset, "summary": "Rain."},
    )
    write(f"{name}/audio_segments.json", {"speech": [speech], "ambient": [ambient]})


def test_the_authors_layout():
    write_authors_folder("in/abcdefghijk")
    write_authors_folder("in/sports/BV17x411w7KC-part02", offset=1800)
    prepared = [{"start_time": a, "end_time": b} for a, b in ((0, 2.36), (2.4, 2.56), (2.6, 4.96))]
    write("in/abcdefghijk/prep_cache.json", {"duration": 5, "shots": prepared})
    import_corpus("kairos", "in")
    whole, part = open_corpus().video("abcdefghijk"), open_corpus().video("BV17x411w7KC")
    assert [(s.shot_id, s.start, s.end) for s in whole.shots] == [(0, 0, 2.4), (1, 2.4, 2.6), (2, 2.6, 5)]
    assert (whole.shots[2].technique, whole.shots[2].first_frame, whole.entities[0].type) == ("fade", 65, "animal")
    assert (part.info.platform, part.info.part, part.info.source_start, part.duration) == ("bilibili", 2, 1800, 4.96)
    for video in (whole, part):
        seconds = video.between()
        assert [row["reference"] for row in seconds] == ["A red room."] * 3 + ["A blue room."] * 2
        assert (seconds[1]["speech"], seconds[2]["entities"], seconds[4]["ambient"]) == (["Here."], ["cat"], ["Rain."])
        assert seconds[3]["transition"] == "technique: Fade; purpose: time passes"
    assert not import_corpus("kairos", "in").changed


def test_unknown_keys_are_listed_and_can_be_mapped():
    write_authors_folder("a/abcdefghijk")
    write_authors_folder("b/abcdefghijk", rename={"timestamp": "when", "description": "what"})
    with pytest.raises(
        InvalidInput, match=r"for: timestamp, description. Found: .*'when', 'shot_id', 'is_reference', 'what'"
    ):
        import_corpus("kairos", "b")
    import_corpus("kairos", "b", keys={"timestamp": "when", "description": "what"})
    import_corpus("kairos", "a/abcdefghijk", corpus="expected")
    assert content() == content("expected")


def test_a_bad_reference_takes_its_deltas_with_it():
    write_authors_folder("abcdefghijk")
    path = Path("abcdefghijk/descriptions.jsonl")
    path.write_text(path.read_text().replace('"A blue room."', "oops"))
    with pytest.raises(InvalidInput, match=r"descriptions\.jsonl, line 4: the line is not valid JSON"):
        import_corpus("kairos", "abcdefghijk")
    assert import_corpus("kairos", "abcdefghijk", skip_invalid=True).skipped == 2
    assert column("frames", "second") == [0, 1, 2]
