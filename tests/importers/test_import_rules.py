"""What holds for every format: repeating, adding, replacing, bad rows, and files as people save them."""

import json
import random
import zipfile
from pathlib import Path

import pytest

from helpers import column, content, files, rows, write
from kairos_datasets import ContentConflict, InvalidInput, import_corpus, open_corpus

ID = "aB3-_xyz123"
CAPTIONS = {
    f"v_{ID}": {"duration": 20.5, "timestamps": [[0, 9], [5, 20.6]], "sentences": ["A dog runs.", " It stops."]}
}
SRT = "1\n00:00:01,000 --> 00:00:03,000\nGood dog\n"


def test_importing_twice_changes_nothing():
    import_corpus("activitynet", write("a.json", CAPTIONS))
    before = files("kairos"), Path("kairos/manifest.json").stat().st_mtime_ns
    summary = import_corpus("activitynet", "a.json")
    assert (summary.changed, summary.videos_unchanged, summary.notes) == (
        False,
        1,
        {"captions cut to the video's end": 1},
    )
    assert (files("kairos"), Path("kairos/manifest.json").stat().st_mtime_ns) == before


def test_later_imports_add_to_the_same_video_under_any_of_its_names():
    import_corpus("activitynet", write("a.json", CAPTIONS), split="Validation")
    import_corpus("subtitles", write(f"{ID}.en.srt", SRT), split="test")
    import_corpus("videos", write("list.csv", f"url,duration,scenario\nhttps://youtu.be/{ID},21,parkour"))
    (video,) = open_corpus()
    info = video.info
    assert (info.video_id, info.source_id, info.split, info.duration) == (f"v_{ID}", ID, "validation", 20.5)
    assert (info.domain, info.category) == ("sports", "Extreme Sports")
    second = open_corpus().video(f"youtube.com/watch?v={ID}").at(1)
    assert (second["speech"], second["captions"], second["ambient"], second["domain"]) == (
        ["Good dog"],
        ["A dog runs."],
        None,
        "sports",
    )
    assert open_corpus().validate().ok


def test_a_bare_id_learns_its_platform_later():
    import_corpus("subtitles", write(f"{ID}.srt", SRT))
    assert column("videos", "platform") == ["local"]
    import_corpus("videos", write("list.txt", f"https://youtu.be/{ID}"))
    assert column("videos", "platform") == ["youtube"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"sentences": ["A cat runs.", "It stops."]},
            {},
            "a.json, key 'v_aB3-_xyz123', caption 1: .* different content for captions",
        ),
        ({"duration": 90}, {}, "already has the duration 20.5, not 90"),
        ({}, {"domain": "vlogs"}, "already has the domain 'sports', not 'vlogs'"),
    ],
)
def test_different_content_needs_replace(change, options, message):
    import_corpus("activitynet", write("a.json", CAPTIONS), domain="sports")
    import_corpus("subtitles", write(f"{ID}.srt", SRT))
    before = files("kairos")
    write("a.json", {key: value | change for key, value in CAPTIONS.items()})
    with pytest.raises(ContentConflict, match=f"(?s){message}.*--replace"):
        import_corpus("activitynet", "a.json", **options)
    assert files("kairos") == before
    assert import_corpus("activitynet", "a.json", replace=True, **options).videos_updated == 1
    assert not import_corpus("activitynet", "a.json", **options).changed
    assert (len(rows("captions")), column("audio", "text")) == (2, ["Good dog"])


def test_replace_does_not_choose_between_two_inputs_or_break_other_layers():
    with pytest.raises(ContentConflict, match="given twice"):
        import_corpus("subtitles", write("a.en.srt", SRT), write("a.fr.srt", SRT.replace("Good", "Bon")), replace=True)
    import_corpus("activitynet", write("a.json", CAPTIONS))
    with pytest.raises(InvalidInput, match=r"(?s)past the video's end at 5\.0 s.*no longer be valid"):
        import_corpus("videos", write("list.csv", f"url,duration\n{ID},5"), replace=True, skip_invalid=True)


BAD = {"a": {"duration": 10, "timestamps": [[0, 2], [4, 3], [5, 50], ["soon", 2]], "sentences": list("wxyz")}, "b": 7}


def test_a_bad_row_stops_the_import_and_leaves_no_trace():
    write("in/a.json", {"a": BAD["a"] | {"timestamps": [[0, 2], [4, 3], [5, 50], [1, 2]]}})
    with pytest.raises(
        InvalidInput, match=r"a.json, key 'a', caption 2: ends at 3.0 s, before .*\n.*caption 3: .*past the"
    ):
        import_corpus("activitynet", "in", corpus="new/folder")
    assert list(Path().iterdir()) == [Path("in")]


def test_skip_invalid_saves_bad_rows_and_can_be_repeated():
    write("a.json", {"a": BAD["a"], "b": {"timestamps": 7, "sentences": []}})
    for changed, name in ((True, "kairos.invalid.jsonl"), (False, "kairos.invalid-2.jsonl")):
        summary = import_corpus("activitynet", "a.json", skip_invalid=True)
        assert (summary.changed, summary.skipped, Path(summary.invalid_file).name) == (changed, 4, name)
    saved = {entry["place"]: entry for entry in map(json.loads, Path(name).read_text().splitlines())}
    assert saved["a.json, key 'a', caption 3"]["row"]["text"] == "y"
    assert "not a time" in saved["a.json, key 'a', caption 4"]["reason"]
    assert column("captions", "text") == ["w"]


CLEAN = 'video_id,duration,question,A,B,answer\n007,65.5,Où est le café?,"Ici, près",None,B\nx,90,Why?,Yes,No,A\n'


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace("Ici;", "Ici,").replace("65.5", "65,5"), "utf-8"),
        (CLEAN.replace(",", "\t").replace("Ici\t", "Ici,"), "utf-8"),
        ("sep=,\nMy questions, 2026\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"), "utf-8"),
        (
            CLEAN.replace("video_id,duration,question,A,B,answer", "Video ID, Duration (s), QUESTION, a, b, Answer"),
            "utf-8",
        ),
        (CLEAN.replace("65.5", "1:05.5").replace("90", "00:01:30").replace(",B\n", ",b\n", 1), "utf-8"),
        (CLEAN.replace("007", '="007"').replace("\n", ",,\n"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(text, encoding):
    import_corpus("mcq", write("clean/q.csv", CLEAN), corpus="expected")
    import_corpus("mcq", write("saved/q.csv", text, encoding))
    assert content() == content("expected")
    assert column("qa", "answer") == ["None", "Yes"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", CLEAN.replace("007", "4.88E+09"), "line 2: video_id: a spreadsheet has mangled"),
        ("q.csv", CLEAN.replace("65.5", '"1,234"'), "could be 1234 or 1.234"),
        ("q.csv", CLEAN.replace("Why?", "Why, then?"), "line 3: it has 7 cells for 6 columns"),
        ("q.csv", CLEAN.replace("Why?", '"Why?'), "line 3 is not valid CSV"),
        ("q.csv", CLEAN.replace("question", "frage"), "no key or column for: question. Found: .*'frage'"),
        ("q.csv", CLEAN.replace("duration", "answer"), "more than one column named 'answer'"),
        ("q.csv", CLEAN.replace("90", "-4"), "line 3: duration is -4.0"),
        ("q.csv", CLEAN.replace("x,90", "007,90"), "line 3: it disagrees with q.csv, line 2"),
        ("q.csv", CLEAN.partition("\n")[0], "it has no rows"),
        ("q.csv", "", "is empty"),
        ("q.json", '[{"video_id": "a",', "not valid JSON.*line 1"),
        ("q.json", '[{"question": "a", "question": "b"}]', "'question' is repeated"),
        ("q.json", "[" * 100_000, "nested too deeply"),
        ("q.json", '[{"video_id": "a", "question": "\\ud83d", "options": ["x", "y"], "answer": "A"}]', "row 1"),
        ("q.parquet", "PAR1", "not a whole Parquet file"),
        ("q.zip", "PK", "not a whole zip"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_gets_an_error_that_names_the_cause(name, text, message):
    with pytest.raises(InvalidInput, match=message):
        import_corpus("mcq", write(name, text))
    assert not Path("kairos").exists()


def test_input_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr("kairos_datasets.importers.parsing.files.MAX_FILE_BYTES", 1000)
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", json.dumps(["x" * 5000]))
    with pytest.raises(InvalidInput, match="limit for one file"):
        import_corpus("frame-captions", "a.zip")


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("mcqs", {}, "Did you mean 'mcq'"),
        ("mcq", {"split": "all"}, "cannot name a split"),
        ("mcq", {"keys": {"frage": "question"}}, "FIELD=YOUR_NAME"),
        ("mcq", {"keys": {"duration": "secs"}}, "no key or column for: duration"),
        ("videos", {"benchmark": "x"}, "does not apply"),
        ("mcq", {"corpus": "kairos-sample"}, "read-only"),
    ],
)
def test_wrong_options_are_refused(format, options, message):
    with pytest.raises(InvalidInput, match=message):
        import_corpus(format, write("q.csv", CLEAN), **options)


def test_a_very_wide_table_is_refused():
    header = "url," + ",".join(f"c{number}" for number in range(30_000))
    with pytest.raises(InvalidInput, match="over 1,000 columns"):
        import_corpus("videos", write("wide.csv", header + "\nhttps://youtu.be/fFjv93ACGo8\n"))


def test_labels_are_equal_however_they_were_saved():
    same = [(600, "caf\u00e9"), (600.0, "cafe\u0301")]
    import_corpus("videos", write("a.jsonl", [{"video_id": "v", "group": n, "place": text} for n, text in same]))
    assert [label["value"] for label in rows("videos")[0]["labels"]] == ["600", "caf\u00e9"]


@pytest.mark.parametrize("format", ["mcq", "captions"])
def test_rows_that_wait_on_disk_come_back_as_they_were(format, monkeypatch):
    draw = random.Random(0)
    table = [
        {"video": f"v{draw.randrange(4)}", "query": f"Q{n}?", "options": ["x", "y"], "answer": draw.choice("AB")}
        | {"ts": [n, n + 1]}
        for n in range(30)
    ]
    import_corpus(format, write("q.jsonl", table), corpus="expected")
    monkeypatch.setattr("kairos_datasets.importers.spill.ROWS_IN_MEMORY", 7)
    monkeypatch.setattr("kairos_datasets.corpus.write.spool._MOST_LOOSE_ROWS", 7)
    monkeypatch.setattr("kairos_datasets.corpus.write.spool._BUFFER_PIECES", 2)
    import_corpus(format, "q.jsonl")
    assert content() == content("expected")
    assert len(rows("qa") + rows("captions")) == 30
