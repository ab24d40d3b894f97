"""The importers of named benchmarks."""

import zipfile

import pytest

from helpers import column, content, rows, write
from import_inputs import INPUTS, evidence, fields, labels, parquet, timed
from kairos_datasets import InvalidInput, import_corpus, open_corpus

OPTIONS = ["red", "green", "blue"]


def test_nextgqa_adds_spans_to_questions_imported_before():
    questions = write("val.csv", "video_id,question,answer,qid,type,a0,a1\n0042,why sit,tired,3,CW,bored,tired")
    spans = write(
        "gsub.json",
        {"0042": {"duration": 9, "location": {"3": [[1, 2], [7, 9.4]]}}, "7": {"duration": 5, "location": {}}},
    )
    import_corpus("nextgqa", questions)
    assert column("qa", "evidence") == [None]
    import_corpus("nextgqa", spans, questions)
    (question,) = rows("qa")
    assert [question[name] for name in ("question_id", "answer_index", "tier", "capability")] == [
        "0042_3",
        1,
        "T2",
        "CW",
    ]
    assert question["evidence"] == [{"start": 1, "end": 2}, {"start": 7, "end": 9}]
    assert column("videos", "duration") == [9, 5]
    assert not import_corpus("nextgqa", questions).changed


def test_nextqa_numbers_its_answers():
    import_corpus("nextqa", write("val.csv", "video,question,answer,qid,type,a0,a1\n42,how many,1,0,DC,1,2"))
    assert column("qa", "answer") == ["2"]


def test_videomme_maps_what_fits_and_keeps_the_originals():
    def row(number, sub_category):
        return {
            **{"video_id": f"00{number}", "videoID": f"abcdefghij{number}", "duration": "short", "domain": "Theirs"},
            **{"sub_category": sub_category, "question_id": f"00{number}-1", "task_type": "Counting"},
            **{"question": "How many?", "options": ["A. 1.", "B. 2."], "answer": "B"},
        }

    import_corpus("videomme", write("a.json", [row(1, "Basketball"), row(2, "Esports"), row(3, "Law")]))
    assert [(v["video_id"], v["domain"], v["scenario"], v["duration"]) for v in rows("videos")] == [
        ("abcdefghij1", "sports", "Basketball", None),
        ("abcdefghij2", "gaming", None, None),
        ("abcdefghij3", "unlabeled", None, None),
    ]
    assert {"name": "sub_category", "value": "Law"} in rows("videos")[2]["labels"]
    assert (rows("qa")[0]["options"], rows("qa")[0]["answer_index"]) == (["1.", "2."], 1)


def test_longvideobench_gives_clips_and_no_keyframes():
    common = {"question": "Q?", "candidates": OPTIONS, "correct_choice": 1, "position": [30], "duration": 16}
    items = [
        common | {"video_id": "abcdefghijk", "id": "a_0", "starting_timestamp_for_subtitles": 262},
        common | {"video_id": "@cook-123", "id": "b_0", "video_path": "123.mp4", "starting_timestamp_for_subtitles": 4},
    ]
    import_corpus("longvideobench", write("a.json", items))
    found = [(v["platform"], v["source_id"], v["source_start"]) for v in rows("videos")]
    assert found == [("local", "123", 0), ("youtube", "abcdefghijk", 262)]
    assert [(q["answer"], q["keyframes"]) for q in rows("qa")] == [("green", None)] * 2


def test_mlvu_reads_digits_as_text_and_its_files_share_videos():
    for task in ("count", "plotQA"):
        item = {"video": "film_1.mp4", "duration": 60, "question": "Q?", "candidates": ["2", "0", "1"], "answer": "1"}
        import_corpus("mlvu", write("a.json", [item | {"question_type": task}]))
    assert [(q["question_id"], q["answer_index"]) for q in rows("qa")] == [
        ("film_1_count_1", 2),
        ("film_1_plotQA_1", 2),
    ]


def test_lv_haystack_counts_keyframes_from_the_clip():
    metadata = {"frame_rate": 30.0, "vclip_interval_in_video": [100.0, 110.0]}
    same = {"video_id": "ego", "vclip_id": "clip", "question": "Where?", "options": {"A": "x", "B": "y"}, "answer": "B"}
    columns = {key: [value] * 2 for key, value in (same | {"video_metadata": metadata}).items()}
    summary = import_corpus("lv-haystack", write("a.json", columns | {"frame_indexes": [[301, 45], []]}))
    assert [(v["video_id"], v["source_id"], v["source_start"], v["duration"]) for v in rows("videos")] == [
        ("clip", "ego", 100, 10)
    ]
    assert column("qa", "keyframes") == [[1.5, 9.999], []]
    assert list(summary.notes.values()) == [1, 1, 1, 1]


def test_nextgqa_moves_evidence_that_starts_just_before_0():
    summary = import_corpus("nextgqa", INPUTS / "gqa_negative.csv", INPUTS / "gqa_negative_gsub.json")
    (question,) = rows("qa")
    assert (evidence(question), labels(question)) == ([(0, 4.5)], {"type": "CW"})
    assert summary.notes == {"evidence spans that start just before 0, moved to 0": 1}


def test_mlvu_reads_the_hubs_parquet_like_the_authors_json():
    shared = {"duration": 60.0, "candidates": ["B", "A", "Neither"]}
    stated = shared | {"video": "a.mp4", "question": "Which sign?", "answer": "A", "question_type": "needle"}
    import_corpus("mlvu", write("a.json", [stated]), corpus="expected")
    on_hub = shared | {"video_name": "a.mp4", "answer": "B", "task_type": "needle", "question_id": "Q0"}
    import_corpus("mlvu", parquet("a.parquet", [on_hub | {"question": "Which sign?\n(A) B\n(B) A\n(C) Neither\n"}]))
    assert content() == content("expected")
    assert (rows("qa")[0]["answer_index"], labels(rows("qa")[0])) == (1, {"question_type": "needle"})


def test_mlvu_keeps_a_question_whose_answer_is_no_option():
    summary = import_corpus("mlvu", INPUTS / "mlvu_answer_not_option.json")
    (question,) = rows("qa")
    assert (len(question["options"]), question["answer_index"], question["answer"]) == (4, None, None)
    assert labels(question)["stated_answer"] == "Flying a red kite"
    assert summary.notes == {"questions whose answer is none of their options, kept without one": 1}


LVB = {"video_id": "abcdefghijk", "id": "a_0", "question": "Q?", "correct_choice": 1, "duration": 16.0}
LVB |= {"starting_timestamp_for_subtitles": 45, "question_category": "S2E", "duration_group": 15, "position": [3, 9]}
LVB_CUES = [
    {"start": "00:00:05.000", "end": "00:00:06.000", "line": "Before the clip"},
    {"start": "00:00:46.000", "end": "00:00:47.500", "line": "Inside"},
]


def test_longvideobench_reads_the_hubs_parquet_like_the_authors_json():
    import_corpus("longvideobench", write("a.json", [LVB | {"candidates": ["red ", "green"]}]), corpus="expected")
    columns = {f"option{number}": text for number, text in enumerate(["red ", "green", "N/A", "N/A", "N/A"])}
    import_corpus("longvideobench", parquet("a.parquet", [LVB | columns]))
    assert content() == content("expected")
    assert labels(rows("qa")[0]) == {"position": "[3, 9]", "question_category": "S2E"}
    import_corpus("longvideobench", parquet("test.parquet", [LVB | columns | {"id": "a_1", "correct_choice": -1}]))
    assert column("qa", "answer") == ["green", None]


@pytest.mark.parametrize("is_one_call", [True, False])
def test_longvideobench_subtitles_count_from_the_clip(is_one_call):
    questions = write("a.json", [LVB | {"candidates": OPTIONS}])
    write("subtitles/abcdefghijk_en.json", LVB_CUES)
    if is_one_call:
        import_corpus("longvideobench", questions, "subtitles")
    else:
        import_corpus("longvideobench", questions)
        import_corpus("subtitles", "subtitles")
    assert (column("videos", "video_id"), timed("audio")) == (["abcdefghijk"], [(1, 2.5, "Inside")])


def test_longvideobench_shifts_the_subtitles_of_its_local_videos_too():
    questions = write("a.json", [LVB | {"candidates": OPTIONS, "video_id": "@cook-123", "video_path": "123.mp4"}])
    write(
        "subtitles/123_en.json",
        [{"timestamp": [47.0, 48.0], "text": " One"}, {"timestamp": [50.0, None], "text": "Two"}],
    )
    write("subtitles/another_en.json", LVB_CUES)
    summary = import_corpus("longvideobench", "subtitles", questions)
    assert timed("audio") == [(2, 3, "One"), (5, 16, "Two")]
    assert summary.notes["files left out, as they are neither questions nor subtitles of their videos"] == 1


def test_lvbench_keeps_every_type_and_reads_both_layouts():
    asked = {"question": "Which one?\n(A) red\n(B) green", "answer": "B"}
    questions = [
        asked | {"uid": 55, "question_type": ["reasoning", "summarization"], "time_reference": "00:15-75:19"},
        asked | {"uid": 56, "question_type": ["reasoning"], "time_reference": "01:00-None"},
    ]
    line = {"key": "abcdefghijk", "type": "cartoon", "qa": questions, "video_info": {"fps": 30.0}}
    summary = import_corpus("lvbench", write("video_info.meta.jsonl", [line]))
    first, second = rows("qa")
    assert fields("videos", "video_id", "platform") == [("abcdefghijk", "youtube")]
    assert (first["question_id"], first["question"], first["answer"]) == ("55", "Which one?", "green")
    assert labels(first) == {"question_type": ["reasoning", "summarization"], "type": "cartoon"}
    assert (evidence(first), evidence(second), labels(second)["time_reference"]) == ([(15, 4519)], None, "01:00-None")
    assert summary.notes == {"time references that are no span, kept as a label": 1}
    flat = [question | {"video_path": "abcdefghijk.mp4", "type": "cartoon"} for question in questions]
    assert not import_corpus("lvbench", parquet("flat.parquet", flat)).changed


def test_cgbench_gives_evidence_bins_and_speech():
    asked = {"question": "Q?", "choices": OPTIONS, "answer": "blue", "right_answer": "C", "domain": "Art & Culture"}
    asked |= {"sub_category": "Entity Perception", "clue_intervals": [[8, 11], [20, 30]]}
    durations = {"BV17x411w7KC": 600, "abcdefghijk": 601, "bbbbbbbbbbb": 3601}
    table = [asked | {"qid": qid, "video_uid": name, "duration": durations[name]} for qid, name in enumerate(durations)]
    import_corpus("cgbench", write("mini.json", table), write("abcdefghijk.srt", "1\n0:00:01,000 --> 0:00:02,000\nHi"))
    assert column("videos", "platform") == ["bilibili", "youtube", "youtube"]
    assert [labels(question)["duration_range"] for question in rows("qa")] == ["0-10", "10-20", "60+"]
    question = rows("qa")[0]
    assert (question["answer_index"], evidence(question)) == (2, [(8, 11), (20, 30)])
    assert (labels(question)["domain"], labels(question)["sub_category"]) == ("Art & Culture", "Entity Perception")
    assert fields("audio", "video_id", "text") == [("abcdefghijk", "Hi")]


def test_videomme_v2_keeps_groups_and_joins_words():
    row = {"video_id": "001", "question_id": "001-1", "question": "Q?", "answer": "H", "level": "None"}
    row |= {"options": "\n".join(f"{letter}. Sign {letter}." for letter in "ABCDEFGH"), "second_head": None}
    row |= {"group_type": "logic", "group_structure": "[1, [2, 3], 4]", "third_head": "Counting"}
    words = [("Boil", 1, 1.2), ("water.", 1.2, 1.6), ("Then", 1.7, 2), ("wait", 9, 9.5)]
    with zipfile.ZipFile("subtitle.zip", "w") as archive:
        lines = [{"text": text, "start_time": start, "end_time": end} for text, start, end in words]
        archive.write(write("subtitle/001.jsonl", lines))
        archive.writestr("subtitle/002.jsonl", "")
    import_corpus(
        "videomme-v2", parquet("test.parquet", [row, row | {"video_id": "002", "question_id": "002-1"}]), "subtitle.zip"
    )
    question = rows("qa")[0]
    assert (question["benchmark"], len(question["options"]), question["answer"]) == ("videomme-v2", 8, "Sign H.")
    assert labels(question) == {"group_type": "logic", "group_structure": "[1, [2, 3], 4]", "third_head": "Counting"}
    assert timed("audio") == [(1, 1.6, "Boil water."), (1.7, 2, "Then"), (9, 9.5, "wait")]


def test_qvhighlights_gives_clips_with_captions_and_questions():
    import_corpus("qvhighlights", INPUTS / "qvhighlights.jsonl")
    clip = ("aaaaaaaaaaa_60.0_210.0", "youtube", "aaaaaaaaaaa", 60, 150, "test")
    assert fields("videos", "video_id", "platform", "source_id", "source_start", "duration", "split") == [clip]
    assert timed("captions") == [(10, 20, "A cook rinses a pear."), (30, 44, "A cook slices it.")]
    assert [(q["question_id"], evidence(q), q["answer"]) for q in rows("qa")] == [
        ("1", [(10, 20)], None),
        ("2", [(30, 44)], None),
    ]
    withheld = {"qid": 3, "query": "A cat.", "vid": "bbbbbbbbbbb_0.0_150.0"}
    import_corpus("qvhighlights", write("highlight_train_release.jsonl", [withheld]))
    assert (column("videos", "split"), column("qa", "evidence")[2]) == (["test", "train"], None)
    assert open_corpus().validate().ok


def test_charades_sta_takes_durations_from_charades_itself():
    import_corpus("charades-sta", INPUTS / "charades_sta.txt")
    assert timed("captions") == [(2, 6, "someone lifts a box.")]
    assert [(q["question_id"], evidence(q)) for q in rows("qa")] == [("AB12C_1", [(2, 6)])]
    on_hub = parquet("a.parquet", [{"video": "AB12C.mp4", "caption": "someone lifts a box.", "timestamp": [2.0, 6.0]}])
    assert not import_corpus("charades-sta", on_hub).changed
    lengths = write("Charades_v1_test.csv", "id,scene,length\nAB12C,Hall,4.5\nOTHER,Hall,9")
    import_corpus("charades-sta", INPUTS / "charades_sta.txt", lengths, corpus="cut")
    assert (column("videos", "duration", "cut"), timed("captions", "cut")[0][:2]) == ([4.5], (2, 4.5))
    with pytest.raises(InvalidInput, match=r"line 2: .* is not of the form VIDEO START END##sentence"):
        import_corpus("charades-sta", write("b.txt", "A 1 2##x\nB 1 y"))
