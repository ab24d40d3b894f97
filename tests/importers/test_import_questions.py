import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import column, rows, write
from kairos_datasets import ContentConflict, InvalidInput, import_corpus

OPTIONS = ["red", "green", "blue"]


@pytest.mark.parametrize(
    "fields",
    [
        {"options": OPTIONS, "answer": "C"},
        {"choices": ["A. red", "B. green", "C. blue"], "answer": "C. blue"},
        {"candidates": "['red', 'green', 'blue']", "answer": " Blue. "},
        {"options": "red|green|blue", "answer": "(c)"},
        {"options": {"B": "green", "A": "red", "C": "blue"}, "answer_index": 2},
        {"a0": "red", "a1": "green", "a2": "blue", "a3": "", "answer": 3},
        {"Option A": "red", "Option B": "green", "Option C": "blue", "Correct Answer": "blue"},
        {"question": "Which one?\nA. red\nB. green\nC. blue", "answer": "C"},
        {"question": "Which one? Options: (A) red (B) green (C) blue", "answer": "C"},
        {"question": "Pick well.\nQuestion: Which one?\na) red\nb) green\nc) blue\nGive a letter.", "answer": "C"},
    ],
)
def test_mcq_finds_options_and_answer(fields):
    import_corpus("mcq", write("quiz.json", [{"video": "10001787725.mp4", "question": "Which one?"} | fields]))
    (question,), (video,) = rows("qa"), rows("videos")
    found = [question[name] for name in ("question", "options", "answer_index", "answer", "benchmark")]
    assert found == ["Which one?", OPTIONS, 2, "blue", "quiz"]
    assert (video["video_id"], video["platform"], video["split"]) == ("10001787725", "local", "test")


def quiz(options, answers):
    return write(
        "q.jsonl", [{"video_id": "v", "question": "Q?", "options": options, "answer": answer} for answer in answers]
    )


@pytest.mark.parametrize(
    ("options", "answers", "indices"),
    [
        (OPTIONS, [0, 1], [0, 1]),
        (OPTIONS, ["3", "1"], [2, 0]),
        (OPTIONS, ["A", "green"], [0, 1]),
        (["5", "2", "1"], ["5", "1"], [0, 2]),
        (OPTIONS, [1, 2], "index0 or index1"),
        (["2", "1", "3"], [1, 3], "text or index1"),
        (["B", "A"], ["A"], "letter or text"),
        (OPTIONS, ["A", "B", "D"], "line 3: its answer 'D'"),
    ],
)
def test_mcq_reads_a_files_answers_in_one_way_or_asks(options, answers, indices):
    if isinstance(indices, str):
        with pytest.raises(InvalidInput, match=indices):
            import_corpus("mcq", quiz(options, answers))
    else:
        import_corpus("mcq", quiz(options, answers))
        assert column("qa", "answer_index") == indices


def test_mcq_takes_the_answer_format_and_notices_a_changed_question():
    import_corpus("mcq", quiz(OPTIONS, [1, 2]), answer_format="index1")
    assert column("qa", "answer") == ["red", "green"]
    with pytest.raises(ContentConflict, match="question 'v_1' of 'q'"):
        import_corpus("mcq", "q.jsonl", answer_format="index0")
    import_corpus("mcq", "q.jsonl", answer_format="index0", benchmark="another")
    assert len(rows("qa")) == 4


def test_mcq_keeps_details_and_makes_ids_unique():
    common = {"qid": 1, "question": "Q?", "options": OPTIONS, "answer": "A", "domain": "Knowledge", "level": "hard"}
    table = [common | {"video_id": "a", "evidence": [[2.0, 70.0]]}, common | {"video_id": "b", "evidence": None}]
    pq.write_table(pa.Table.from_pylist(table), "q.parquet")
    import_corpus("mcq", "q.parquet")
    assert [(q["question_id"], q["tier"], q["labels"]) for q in rows("qa")] == [
        (name, tier, [{"name": "level", "value": "hard"}]) for name, tier in (("a_1", "T3"), ("b_1", None))
    ]
    assert rows("videos")[0]["labels"] == [{"name": "domain", "value": "Knowledge"}]
    with pytest.raises(InvalidInput, match="more than one video: a, c"):
        import_corpus("mcq", write("q.json", [common | {"video_id": "c", "qid": "a_1"}]))


def test_mcq_does_not_mistake_unfound_options_for_open_questions():
    path = write("q.csv", "video_id,question,first,second,answer\nv,Why?,x,y,Because")
    with pytest.raises(InvalidInput, match="has no options"):
        import_corpus("mcq", path)
    import_corpus("mcq", path, answer_format="text")
    assert [(q["options"], q["answer"], q["answer_index"]) for q in rows("qa")] == [([], "Because", None)]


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
