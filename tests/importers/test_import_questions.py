"""The general importer of questions."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import column, rows, write
from import_inputs import INPUTS, evidence, fields, labels
from kairos_datasets import ContentConflict, InvalidInput, import_corpus

OPTIONS = ["red", "green", "blue"]


@pytest.mark.parametrize(
    "given",
    [
        {"options": OPTIONS, "answer": "C"},
        {"choices": ["A. red", "B. green", "C. blue"], "answer": "C. blue"},
        {"candidates": "['red', 'green', 'blue']", "answer": " Blue. "},
        {"options": "red|green|blue", "answer": "(c)"},
        {"options": {"B": "green", "A": "red", "C": "blue"}, "answer_index": 2},
        {"a0": "red", "a1": "green", "a2": "blue", "a3": "", "answer": 3},
        {"Option A": "red", "Option B": "green", "Option C": "blue", "Correct Answer": "blue"},
        {"question": "Which one?\nA. red\nB. green\nC. blue", "answer": "C"},
        {"question": "Which one?\nA. red\n (B) green\nC.blue", "answer": "C"},
        {"options": ["A. red", "B. green", "C.blue"], "answer": "C"},
        {"question": "Which one? Options: (A) red (B) green (C) blue", "answer": "C"},
        {"question": "Pick well.\nQuestion: Which one?\na) red\nb) green\nc) blue\nGive a letter.", "answer": "C"},
    ],
)
def test_mcq_finds_options_and_answer(given):
    import_corpus("mcq", write("quiz.json", [{"video": "10001787725.mp4", "question": "Which one?"} | given]))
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


@pytest.mark.parametrize("answer", ["x", "B", "1"])
def test_mcq_does_not_mistake_unfound_options_for_open_questions(answer):
    path = write("q.csv", f"video_id,question,first,second,answer\nv,Why?,x,y,{answer}")
    with pytest.raises(InvalidInput, match="has no options"):
        import_corpus("mcq", path)
    import_corpus("mcq", path, answer_format="text")
    assert fields("qa", "options", "answer", "answer_index") == [([], answer, None)]


@pytest.mark.parametrize(
    ("names", "answer", "label"),
    [
        (["duration_word.json"], "Plum", {}),
        (["list_question_type.json"], "Plum", {"question_type": ["entity recognition", "reasoning"]}),
        (["nested_by_task.json"], "a plum", {"task": "action"}),
        (["nested_conversations.json"], "a plum", {}),
        (["nested_lists.json"], "Plum", {}),
        (["two_files_a.json", "two_files_q.json"], "plum", {"type": "8"}),
    ],
)
def test_mcq_reads_published_layouts(names, answer, label):
    import_corpus("mcq", [INPUTS / name for name in names])
    (question,), (video,) = rows("qa"), rows("videos")
    assert (question["video_id"], question["answer"]) == ("clip1", answer)
    assert {name: value for name, value in labels(question).items() if name != "prompt"} == label
    assert question["benchmark"] == names[-1].removesuffix(".json")
    assert labels(video) == ({"duration": "short"} if names == ["duration_word.json"] else {})


ASKED = {"question": "Q?", "options": OPTIONS, "answer": "B"}
TURNS = [{"from": "human", "value": "<image>\nQ?\nA. red\nB. green"}, {"from": "gpt", "value": "B. green"}]


@pytest.mark.parametrize(
    ("data", "question_id"),
    [
        ({"version": None, "data": [ASKED | {"video": "v"}]}, "v_1"),
        ({"v": [ASKED], "silent": []}, "v_1"),
        ({"v": {"q7": ASKED}}, "q7"),
        ({"q7": ASKED | {"video": "v"}}, "q7"),
        ([{"id": "v", "qa": [ASKED]}, {"id": "silent", "qa": []}], "v_1"),
        ({"v": {"metadata": {"video_id": "v"}, "mc_question": [ASKED | {"id": 4}]}}, "4"),
        ([{"id": "dialogue", "video": "v.mp4", "conversations": TURNS}], "v_1"),
        ({key: {"0": value} for key, value in (ASKED | {"video": "v"}).items()}, "v_1"),
    ],
)
def test_mcq_finds_questions_at_any_depth(data, question_id):
    import_corpus("mcq", write("q.json", data))
    assert fields("qa", "video_id", "question_id", "question", "answer") == [("v", question_id, "Q?", "green")]


def test_mcq_takes_no_question_id_for_a_video_and_shows_nested_keys():
    with pytest.raises(InvalidInput, match="no key or column for: url or video_id"):
        import_corpus("mcq", write("q.json", {"0": ASKED | {"key": "v"}}))
    with pytest.raises(InvalidInput, match=r"for: question. Found: .*'frage'"):
        import_corpus("mcq", write("q.json", {"v": [{"frage": "Q?", "answer": "Yes"}]}))


def test_mcq_joins_answers_that_are_keyed_by_id():
    questions = write("q.json", [{"q_uid": name, "question": "Q?", "option 0": "x", "option 1": "y"} for name in "abc"])
    summary = import_corpus("mcq", questions, write("a.json", {"a": 0, "b": 1, "z": 0}))
    assert fields("qa", "video_id", "question_id", "answer") == [("a", "a", "x"), ("b", "b", "y"), ("c", "c", None)]
    assert summary.notes == {"questions without an answer": 1, "answers left out, as no question has their id": 1}
    with pytest.raises(InvalidInput, match="are not those of the questions"):
        import_corpus("mcq", questions, write("a.csv", "qid,answer\nz,0"))
    with pytest.raises(InvalidInput, match="line 2 gives the same question another answer"):
        import_corpus("mcq", questions, write("a.csv", "qid,answer\na,0\na,1"))


def test_mcq_makes_clips_of_rows_with_a_start_and_an_end():
    import_corpus("mcq", INPUTS / "mvbench_window.json")
    assert fields("videos", "video_id", "source_id", "is_clip", "source_start", "duration") == [
        ("ROOM1_1.5_7.1", "ROOM1", True, 1.5, 5.6),
        ("ROOM1_20.0_26.0", "ROOM1", True, 20, 6),
    ]
    assert fields("qa", "answer", "labels") == [("A cup", []), ("A book", [])]
    with pytest.raises(InvalidInput, match="its start is missing"):
        import_corpus("mcq", write("q.json", [ASKED | {"video": "v", "start": None, "end": 5}]))


def test_mcq_refuses_two_columns_of_answers_that_disagree():
    path = INPUTS / "answer_and_gt_disagree.json"
    with pytest.raises(InvalidInput, match="row 1: its column 'answer' names the option 'Pear', but 'gt' names 'Plum'"):
        import_corpus("mcq", path)
    import_corpus("mcq", path, keys={"answer": "gt"})
    assert column("qa", "answer") == ["Plum", "Fork"]
    agreeing = [ASKED | {"video": "v", "gt": 2, "label": "hard"}]
    assert import_corpus("mcq", write("q.json", agreeing)).rows == {"qa": 1}


def test_mcq_keeps_a_question_with_one_option_as_an_open_one():
    summary = import_corpus("mcq", INPUTS / "one_option.json")
    assert fields("qa", "question", "options", "answer")[1] == ("What happens next?", [], "The ball rolls")
    assert summary.notes == {"questions with one option, kept as open questions": 1}


def test_mcq_drops_padding_and_options_that_the_question_repeats():
    header = "video,question,option0,option1,option2,answer\n"
    import_corpus("mcq", write("a.csv", header + "v,Q? (A) x (B) y (C) z,x,y,z,z\nv,Q?,x,y,N/A,x"))
    assert fields("qa", "question", "options") == [("Q?", ["x", "y", "z"]), ("Q?", ["x", "y"])]
    import_corpus("mcq", write("b.csv", header + "w,Q?,x,y,z,z\nw,Q?,x,y,N/A,N/A"))
    assert column("qa", "answer")[-1] == "N/A"


def test_a_few_odd_questions_among_many_are_kept_and_counted():
    good = [ASKED | {"video": "v", "duration": 9}] * 198
    odd = [ASKED | {"video": "w", "answer": "E"}, ASKED | {"video": "x", "evidence": [[1, 2], [5, 4]]}]
    summary = import_corpus("mcq", write("q.json", good + odd))
    assert [(question["answer"], evidence(question)) for question in rows("qa")[-2:]] == [
        (None, None),
        ("green", [(1, 2)]),
    ]
    assert (summary.rows, list(summary.notes.values())) == ({"qa": 200}, [1, 1])
    with pytest.raises(InvalidInput, match=r"row 198: its answer 'E'.*\n.*row 199: evidence ends at 4.0 s"):
        import_corpus("mcq", write("fewer.json", good[1:] + odd))


def test_mcq_reads_the_index_where_the_words_are_no_clear_option():
    table = [ASKED | {"answer": "reddish", "gt": 0}, ASKED | {"options": ["x", "y", "y"], "answer": "y", "gt": 2}]
    import_corpus("mcq", write("q.json", table), video_id="v")
    assert column("qa", "answer_index") == [0, 2]
