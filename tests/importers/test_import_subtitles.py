"""Importing subtitles."""

import pytest

from helpers import column, rows, write
from import_inputs import INPUTS, fields, timed
from kairos_datasets import InvalidInput, import_corpus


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


KETTLE = (1, 2, "The kettle is on.")
POUR = (3, 4, "Now pour the water.")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("empty_cue.srt", [KETTLE, POUR]),
        ("no_index.srt", [KETTLE, POUR]),
        ("no_milliseconds.srt", [(1, 4, "The kettle is on.")]),
        ("blank_after_timing.vtt", [KETTLE, POUR, (5, 6, "Wait a minute.")]),
        ("youtube_blank_line.vtt", [(0.5, 2.5, "first boil water"), (2.51, 4, "then add rice")]),
        ("markup_left.srt", [KETTLE]),
        ("ruby.vtt", [(1, 2, "水です")]),
        ("whisper.json", [KETTLE]),
        ("cues.ass", [KETTLE]),
        ("cues.en.json3", [KETTLE]),
        ("bilibili.json", [(1, 2, "水开了")]),
    ],
)
def test_subtitles_as_programs_write_them(name, expected):
    import_corpus("subtitles", INPUTS / name)
    assert (timed("audio"), column("videos", "video_id")) == (expected, [name.partition(".")[0]])


ASS = (INPUTS / "cues.ass").read_text("utf-8").rstrip()
TTML = '<tt xmlns="http://www.w3.org/ns/ttml"><body><div><p begin="1s" end="2s">{}</p></div></body></tt>'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.vtt",
            "WEBVTT\n\n00:00.000 --> 00:01.000\n\nNOTE a remark\n\nname\n00:01.000 --> 00:02.000\nThe kettle is on.",
        ),
        ("a.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\n\nname\n00:01 --> 00:02\nThe kettle is on."),
        (
            "a.ass",
            ASS.replace("kettle ", r"{\i1}kettle{\i0}\N") + "\nComment: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,Fix",
        ),
        ("a.ttml", TTML.format("The kettle<br/>is on.")),
        ("a.json", [{"text": "The kettle is on.", "start": 1, "duration": 1}]),
        (
            "a.json",
            {"transcription": [{"timestamps": {"from": "00:00:01,000", "to": "00:00:02,000"}, "text": KETTLE[2]}]},
        ),
    ],
    ids=range(6),
)
def test_only_what_is_said_becomes_speech(name, text):
    import_corpus("subtitles", write(name, text))
    assert timed("audio") == [KETTLE]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", "Just some words", "is not SRT, WebVTT"),
        ("a.json", {"title": "A film"}, "holds no objects with a start and a text"),
        ("a.ass", ASS.replace("0:00:01.00", "soon"), "cannot be read as ASS"),
        ("a.ttml", TTML[:50], "cannot be read as ASS or TTML"),
        ("a.srt", "1\n00:00:05,000 --> 00:00:04,000\nBackwards", "cue 1: ends at 4.0 s"),
    ],
    ids=range(5),
)
def test_what_is_no_subtitle_file_is_refused(name, text, message):
    with pytest.raises(InvalidInput, match=message):
        import_corpus("subtitles", write(name, text))


def test_a_folder_may_hold_other_formats_and_files():
    write("in/a.json", (INPUTS / "whisper.json").read_text("utf-8"))
    write("in/a.srt", (INPUTS / "no_index.srt").read_text("utf-8"))
    write("in/a.info.json", {"comments": [{"text": "First!", "timestamp": 1700000000}]})
    write("in/settings.json", {"model": "tiny"})
    write("in/silent.srt", "")
    summary = import_corpus("subtitles", "in")
    assert (timed("audio"), sorted(summary.notes.values())) == ([KETTLE, POUR], [1, 1, 2])


def test_a_language_after_a_known_name_is_no_part_of_it():
    import_corpus("videos", write("a.csv", "video_id\ntalk\ntake\ntake_it"))
    import_corpus("subtitles", [write(f"{name}.vtt", cues("Hi")) for name in ("talk_en", "take_it", "cafe_de")])
    assert column("audio", "video_id") == ["cafe_de", "take_it", "talk"]


SOURCE_CUES = (
    "WEBVTT\n\n00:05.000 --> 00:06.000\nEarly\n\n00:44.000 --> 00:45.500\nAcross\n\n00:46.000 --> 00:47.000\nIn"
)


def test_subtitles_of_a_source_go_to_each_of_its_clips():
    asked = {"video": "film", "question": "Q?", "answer": "Yes"}
    import_corpus("mcq", write("q.json", [asked | {"start": 45, "end": 60}, asked | {"start": 0, "end": 10}]))
    import_corpus("subtitles", write("film.vtt", SOURCE_CUES))
    assert fields("audio", "video_id", "start", "end", "text") == [
        ("film_0.0_10.0", 5, 6, "Early"),
        ("film_45.0_60.0", 0, 0.5, "Across"),
        ("film_45.0_60.0", 1, 2, "In"),
    ]
    assert len(rows("videos")) == 2
    import_corpus("subtitles", write("film_45.0_60.0.vtt", cues("Its own")), replace=True)
    assert timed("audio")[1:] == [(0, 1, "Its own")]


def test_a_clip_with_its_sources_id_takes_either_time():
    row = {"video_id": "abcdefghijk", "id": "1", "question": "Q?", "candidates": ["x", "y"], "duration": 16}
    import_corpus("longvideobench", write("a.json", [row | {"starting_timestamp_for_subtitles": 45}]))
    with pytest.raises(InvalidInput, match=r"none of its cues lies inside the clip .* pass --clip-times"):
        import_corpus("subtitles", write("abcdefghijk.vtt", cues("Hi")))
    import_corpus("subtitles", "abcdefghijk.vtt", clip_times=True)
    assert timed("audio") == [(0, 1, "Hi")]
    import_corpus("subtitles", write("abcdefghijk.vtt", SOURCE_CUES), replace=True)
    assert timed("audio") == [(0, 0.5, "Across"), (1, 2, "In")]


def test_whisper_gives_its_segments_and_neither_its_whole_text_nor_its_words():
    words = [{"word": "Pour", "start": 3.0, "end": 3.2}]
    segments = [{"start": start, "end": end, "text": text, "words": words} for start, end, text in (KETTLE, POUR)]
    silent = write("silent.json", {"text": "", "segments": []})
    import_corpus("subtitles", write("a.json", {"text": "All of it.", "segments": segments}), silent)
    assert timed("audio") == [KETTLE, POUR]


def test_a_file_that_times_every_word_gives_sentences():
    words = [{"word": "stop." if n % 10 == 9 else "go", "start": n / 2, "end": n / 2 + 0.5} for n in range(20)]
    import_corpus("subtitles", write("a.jsonl", words))
    assert timed("audio") == [(0, 5, "go " * 9 + "stop."), (5, 10, "go " * 9 + "stop.")]
