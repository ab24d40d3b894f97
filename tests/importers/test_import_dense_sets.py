"""Action100M and FineVideo."""

import json
from pathlib import Path

import pytest

from dense_sets import action100m_row, finevideo_sample, parquet_bytes, segment
from helpers import column, content, rows, write
from kairos_datasets import InvalidInput, import_corpus, load_dataset, open_corpus

A, B = "aaaaaaaaaaa", "bbbbbbbbbbb"


def parquet(name, *records):
    Path(name).write_bytes(parquet_bytes(list(records)))
    return name


def spans(table):
    return [(row["start"], row["end"], row["text"]) for row in rows(table)]


def test_a_frames_description_goes_to_a_second_inside_its_own_segment():
    nodes = [
        segment(7.94, 20.2, "long"),
        segment(0.0, 20.2, brief="Everything"),
        segment(0.0, 6.0, "first", brief="The start"),
        segment(6.0, 6.6, "opens on a second"),
        segment(6.6, 7.27, "short"),
        segment(7.27, 7.94, "between two seconds"),
    ]
    summary = import_corpus("action100m", parquet("a.parquet", action100m_row(A, duration=20, nodes=nodes)))
    frames = {row["second"]: row["description"] for row in rows("frames")}
    assert frames == {3: "first", 6: "opens on a second", 7: "short", 14: "long"}
    assert list(summary.notes.values()) == [1]
    assert sorted(spans("captions")) == [(0, 6, "The start"), (0, 20.2, "Everything")]
    video = open_corpus().video(A).info
    assert (video.platform, video.duration, video.duration_is_inferred) == ("youtube", 20.2, False)
    assert {entry.layer for entry in video.layers} == {"frames", "captions"}
    assert all("Action100M" in entry.made_by and "written by" in entry.made_by for entry in video.layers)


def test_a_line_of_transcript_lasts_until_the_next_but_not_through_silence():
    transcript = [(1.5, "one  and\ntwo"), (4, "[Music]"), (3, "three"), (5, " "), (25, "last"), (31, "too late")]
    import_corpus("action100m", parquet("a.parquet", action100m_row(A, duration=30, transcript=transcript)))
    assert spans("audio") == [(1.5, 3, "one and two"), (3, 4, "three"), (4, 14, "Music"), (25, 30, "last")]
    assert column("audio", "kind") == ["speech", "speech", "ambient", "speech"]


def test_segments_past_the_stated_duration_lengthen_the_video():
    row = action100m_row(A, duration=10, nodes=[segment(0.0, 14.5, "a frame")])
    assert "lengthened" in str(import_corpus("action100m", parquet("a.parquet", row)).notes)
    assert (column("videos", "duration"), column("videos", "duration_is_inferred")) == ([14.5], [True])


def test_another_text_can_be_the_caption_and_json_reads_like_parquet():
    row = action100m_row(A)
    import_corpus("action100m", parquet("a.parquet", row), keys={"caption": "summary.detailed"})
    assert column("captions", "text") == ["All of it, at length"]
    wrapped = write("a.json", {name: [value] for name, value in row.items()})
    import_corpus("action100m", wrapped, keys={"caption": "summary.detailed"}, corpus="from-json")
    assert content("from-json") == content()
    with pytest.raises(InvalidInput, match=r"Choose from: summary\.brief"):
        import_corpus("action100m", "a.parquet", keys={"caption": "summary"})


@pytest.mark.parametrize("format", ["action100m", "finevideo"])
def test_other_files_are_refused_by_name(format):
    with pytest.raises(InvalidInput, match=r"a\.parquet has no key or column.*'other'"):
        import_corpus(format, parquet("a.parquet", {"other": 1}))
    with pytest.raises(InvalidInput, match=r"b\.parquet is not a whole Parquet file"):
        import_corpus(format, write("b.parquet", "PAR1 and no more"))


def test_finevideo_fills_four_layers_and_no_shots():
    summary = import_corpus("finevideo", parquet("a.parquet", {"mp4": b"", "json": finevideo_sample(A)}))
    assert sorted(spans("captions")) == [
        (0, 9.5, "Arrival"),
        (0, 20, "Ana visits Bo."),
        (1, 3, "Ana waves."),
        (9.5, 20, "Farewell"),
    ]
    assert sorted(summary.notes.values()) == [1, 1, 2]
    assert spans("audio") == [(0.5, 2, "hello there")]
    appearances = {row["label"]: [seen["second"] for seen in row["appearances"]] for row in rows("entities")}
    assert appearances == {"Ana": [0, 10], "Bo": [10], "Red cup": [3, 19]}
    assert column("entities", "visual_details") == ["In a green coat", None, None]
    (question,) = rows("qa")
    assert (question["benchmark"], question["options"], question["answer"]) == ("finevideo", [], "Ana does.")
    video = open_corpus().video(A).info
    assert (video.platform, video.split) == ("youtube", "train")
    assert {entry.layer for entry in video.layers} == {"entities", "speech", "captions", "qa"}
    assert open_corpus().validate().ok


def test_finevideo_reads_the_same_however_it_was_saved():
    import_corpus("finevideo", parquet("a.parquet", {"json": finevideo_sample(A)}, {"json": finevideo_sample(B)}))
    as_text = [{"json": json.dumps(finevideo_sample(name))} for name in (A, B)]
    import_corpus("finevideo", parquet("b.parquet", *as_text), corpus="text")
    write("metadata/sample_0.json", finevideo_sample(A))
    write("metadata/sample_1.json", finevideo_sample(B))
    import_corpus("finevideo", "metadata", corpus="files")
    assert content("text") == content("files") == content()
    import_corpus("finevideo", "metadata", corpus="first", max_files=1)
    assert open_corpus("first").video_ids == [A]


def test_a_sample_that_names_no_upload_is_the_local_file_beside_it():
    unnamed = finevideo_sample(A) | {"original_video_filename": None}
    import_corpus("finevideo", write("sample_1234.json", unnamed))
    assert (column("videos", "video_id"), column("videos", "platform")) == (["sample_1234"], ["local"])
    with pytest.raises(InvalidInput, match="row 1: it has no original_video_filename"):
        import_corpus("finevideo", parquet("a.parquet", {"json": unnamed}))


def test_the_real_examples_of_action100m_validate_and_stream_by_second(real):
    summary = import_corpus("action100m", real / "action100m")
    corpus = open_corpus()
    assert corpus.validate().ok
    left_out = summary.notes["frame descriptions left out, as their segment holds no whole second"]
    assert (len(corpus), summary.rows["frames"] + left_out, summary.rows["captions"]) == (10, 2245, 1237)
    assert corpus.video("xOuGjjvOdIs").info.duration == 345.55
    seconds = list(load_dataset("kairos", split="train", streaming=True))
    assert len(seconds) == 3286
    assert sum(row["description"] is not None for row in seconds) == summary.rows["frames"]
    assert all(row["captions"] for row in seconds)
