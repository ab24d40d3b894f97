"""Reading a column at a time gives what reading each row alone gives."""

import gc
import json
from pathlib import Path

import pytest

import untidy
from helpers import column, content, rows, write
from kairos_datasets import InvalidInput, import_corpus, open_corpus

LINE = {"timestamp": 0, "shot_id": 0, "is_reference": True, "description": "A dog."}


def outcome(format, path, corpus, **options):
    summary = import_corpus(format, path, corpus=corpus, skip_invalid=True, **options)
    bad_rows = [json.loads(line) for line in Path(summary.invalid_file).read_text().splitlines()]
    return content(corpus), bad_rows


@pytest.mark.parametrize("seed", range(3))
def test_untidy_folders_read_alike_either_way(seed, monkeypatch):
    untidy.write_folders("in", seed, count=40)
    by_column = outcome("kairos", "in", "by_column")
    # A named encoding keeps files from Arrow's parser.
    assert by_column == outcome("kairos", "in", "by_row", encoding="utf-8")
    monkeypatch.setattr("kairos_datasets.importers.formats.kairos.importer._BATCH_BYTES", 200_000)
    tables, bad_rows = outcome("kairos", "in", "small_batches")
    assert tables == by_column[0]
    assert sorted(map(str, bad_rows)) == sorted(map(str, by_column[1]))
    assert all(len(tables[name]) > 20 for name in ("shots", "frames", "entities", "audio"))


@pytest.mark.parametrize("seed", range(4))
def test_untidy_captions_read_alike_either_way(seed):
    untidy.write_captions("in.json", seed)
    by_column, bad_rows = outcome("captions", "in.json", "by_column")
    # Sentences that are also questions are read one by one.
    by_row, _ = outcome("captions", "in.json", "by_row", benchmark="grounding", split="train")
    assert by_column["captions"] == by_row["captions"]
    assert len(by_column["captions"]) > 100
    assert all(bad["place"].startswith("in.json, ") for bad in bad_rows)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("descriptions.jsonl", [LINE, LINE | {"timestamp": 1, "shot_id": 0.5}], r"jsonl, line 2: shot_id: 0.5 is not"),
        ("descriptions.jsonl", [LINE, LINE], r"jsonl, line 2: second 0 is out of order, or is described twice"),
        ("descriptions.jsonl", [LINE | {"shot_end": 1e9}], r"jsonl, line 1: end is 1000000000.0; it must be"),
        ("descriptions.jsonl", [LINE | {"description": "\ud83d"}], r"jsonl, line 1: description: .* half a character"),
        ("entities_final.json", [{"label": "dog"}, {"label": " "}], r"json, row 2: its label is missing"),
        (
            "entities_final.json",
            [{"label": name, "appearances": [{"shot_id": shot}]} for shot, name in enumerate(["dog", "cat"])],
            r"json, row 2: the appearance \{'shot_id': 1\} has no time",
        ),
        (
            "audio_segments.json",
            {"speech": [{"start": 0, "end": 1, "text": "Hi."}], "ambient": [{"start": 1, "end": 0, "text": "Rain."}]},
            r"json, ambient, row 1: ends at 0.0 s, before it starts",
        ),
    ],
)
def test_a_fault_among_many_folders_is_traced_to_its_row(name, rows, message):
    for video in "abc":
        write(f"in/{video}/descriptions.jsonl", [LINE])
        write(f"in/{video}/entities_final.json", [{"label": "dog"}])
    write(f"in/b/{name}", rows)
    with pytest.raises(InvalidInput, match=rf"in/b/\w+\.{message}"):
        import_corpus("kairos", "in")


def test_a_caption_that_the_corpus_refuses_is_traced_to_its_row():
    import_corpus("videos", write("videos.csv", "video_id,duration\nb,50\n"))
    videos = {name: {"timestamps": [[0, 5], [5, 99]], "sentences": ["One.", "Two."]} for name in "abc"}
    with pytest.raises(InvalidInput, match=r"^in\.json, key 'b', caption 2: runs from 5\.0 s to 99\.0 s"):
        import_corpus("activitynet", write("in.json", videos))


@pytest.mark.parametrize(
    ("entities", "cause"),
    [
        ('[{"label": "dog", "label": "cat"}]', "the key 'label' is repeated"),
        ('[{"label": "dog"}]} {"document": []', "not valid JSON"),
        ('[{"label": "dog"}], "more": 1', "not valid JSON"),
        ("[" * 1_000_000, "nested too deeply"),
    ],
    ids=["repeated key", "two documents", "trailing key", "nesting"],
)
def test_broken_json_is_named(entities, cause):
    write("in/v/descriptions.jsonl", [LINE])
    write("in/v/entities_final.json", entities)
    with pytest.raises(InvalidInput, match=cause):
        import_corpus("kairos", "in")


def test_files_with_a_key_for_each_row_are_read():
    write("in/v/descriptions.jsonl", [LINE])
    write("in/v/entities_final.json", [{"label": "dog", f"note {number}": 1} for number in range(2000)])
    import_corpus("kairos", "in")
    assert column("entities", "entity_id") == list(range(2000))


def test_rows_of_one_video_may_be_far_apart(monkeypatch):
    monkeypatch.setattr("kairos_datasets.importers.formats.captions._BATCH_ROWS", 3)
    monkeypatch.setattr("kairos_datasets.corpus.write.spool._BUFFER_PIECES", 2)
    lines = [f"v{number % 4},{'0:00' if number % 5 else 0},1,{number}" for number in range(20)]
    import_corpus("captions", write("in.csv", "\n".join(["video_id,start,end,text", *lines])))
    expected = [(f"v{video}", str(number)) for video in range(4) for number in range(video, 20, 4)]
    assert [(row["video_id"], row["text"]) for row in rows("captions")] == expected


def test_a_failed_import_leaves_the_garbage_collector_as_it_was():
    before = gc.get_threshold()
    with pytest.raises(InvalidInput):
        import_corpus("captions", write("in.csv", "video_id,start,end,text\nv,soon,1,Hi\n"))
    assert gc.get_threshold() == before


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("descriptions.jsonl", '"timestamp":1,', '"timestamp":-1,', "line 2: second is -1"),
        ("descriptions.jsonl", '"timestamp":1,', "", "line 2: second is .*required"),
        ("descriptions.jsonl", '"timestamp":1,', '"timestamp":1,"mood":"calm",', "line 2: mood is 'calm'"),
        ("prep_cache.json", '"technique": null', '"technique": "zoom"', "row 1: technique is 'zoom'"),
        ("entities_final.json", '"timestamp": ', '"timestamp": 999', r"row 1: appears at second 999"),
        ("entities_final.json", "[", "[null,", "no longer has the shape"),
        (
            "audio_segments.json",
            '"ambient": [',
            '"ambient": [{"start": 1, "end": 2, "text": ""},',
            "ambient, row 1: text",
        ),
        ("audio_segments.json", '"ambient": [', '"ambient": [{"start": 1, "end": 2},', "ambient, row 1: text"),
        ("captions.json", '"track": "default"', '"track": "My Track"', "row 1: track is 'My Track'"),
    ],
)
def test_a_bad_edit_of_an_export_is_traced_to_its_row(name, old, new, message):
    sample = open_corpus("kairos-sample")
    sample.select(video_ids=sample.video_ids[0]).export("kairos", "out")
    [file] = Path("out").glob(f"*/{name}")
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(InvalidInput, match=f"{name},? {message}"):
        import_corpus("kairos", "out")


def test_an_export_that_leaves_out_defaults_gives_back_every_value():
    open_corpus("kairos-sample").export("kairos", "out")
    for file in sorted(Path("out").glob("*/captions.json"))[::2]:
        file.write_text(file.read_text().replace('"track": "default",', ""))
    import_corpus("kairos", "out")
    assert content() == content("kairos-sample")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_folders_in_other_encodings_read_like_clean_ones(encoding):
    text = "Le garçon déjeune à côté de la fenêtre, près du café."
    write("in/v/descriptions.jsonl", json.dumps(LINE | {"description": text}, ensure_ascii=False), encoding)
    write("in/v/entities_final.json", json.dumps([{"label": text}], ensure_ascii=False), encoding)
    import_corpus("kairos", "in")
    assert column("frames", "description") == column("entities", "label") == [text]
