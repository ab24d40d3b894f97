"""Files of predictions, as people and programs save them."""

import pytest

from exams import questions
from helpers import rows, write
from kairos_datasets import InvalidInput, import_corpus, open_corpus


@pytest.fixture
def corpus():
    import_corpus("mcq", write("q.jsonl", questions(["a", "b", "clip", "lost"])), benchmark="set")
    return open_corpus()


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("p.jsonl", lambda row: "(%s) because" % "ABCD"[row["answer_index"]]),  # noqa: UP031
        ("p.json", lambda row: row["answer"]),
        ("p.jsonl", lambda row: row["answer_index"]),
        ("p.jsonl", lambda row: row["answer_index"] + 1.0),
        ("p.csv", lambda row: row["answer_index"] + 1),
        ("p.csv", lambda row: "abcd"[row["answer_index"]]),
    ],
)
def test_predictions_as_people_save_them(corpus, name, form):
    given = {row["question_id"]: form(row) for row in rows("qa")[:-1]} | {"stranger": "A"}
    given[first := next(iter(given))] = None
    if name.endswith("csv"):
        lines = (f"{key};{'' if key == first else value}" for key, value in given.items())
        write(name, "My run\n\nQuestion ID;Prediction\n" + "\n".join(lines), "utf-16")
    else:
        write(name, [{"question_id": key, "prediction": value} for key, value in given.items()])
    found = corpus.evaluate(predictions=name)
    assert (found["accuracy"], found["answered"], found["total"], found["unmatched_rows"]) == (1, 10, 12, 1)
    assert (found["coverage"]["missing"], found["coverage"]["failed"]) == (1, 1)


@pytest.mark.parametrize(
    ("given", "options", "words"),
    [
        ([("a0", 1), ("a1", 2)], [], "from 0 or from 1"),
        ([("a0", 0), ("a1", "B")], [], "from 0 or from 1"),
        ([("a0", "A"), ("a0", "B")], [], "line 2: the question 'a0' was already"),
        ([("zz", "A")], [], "names none"),
        ([("a0", ["A", "B"])], [], "line 1"),
        ([("a0", "A")], ["--output", "p.jsonl"], "overwrite"),
        ([("a0", "A")], ["--model", "openai:x"], "either"),
        ([("a0", "A")], ["--stage", "verified"], "12 not verified"),
        ([("a0", "A")], ["--benchmark", "sett"], "Did you mean 'set'"),
    ],
)
def test_bad_predictions_are_explained(corpus, kairos, given, options, words):
    write("p.jsonl", [{"question_id": key, "prediction": value} for key, value in given])
    assert words in kairos("eval", "--predictions", "p.jsonl", *options, code=1)


def test_an_id_of_two_benchmarks_needs_its_benchmark(corpus):
    import_corpus("mcq", "q.jsonl", benchmark="twin")
    write("p.jsonl", [{"question_id": "a0", "prediction": "right"}])
    with pytest.raises(InvalidInput, match="several benchmarks"):
        corpus.evaluate(predictions="p.jsonl")
    assert corpus.evaluate(predictions="p.jsonl", benchmark="TWIN")["accuracy"] == 1


def test_null_predictions_count_as_wrong_in_the_headline(corpus, kairos):
    given = {row["question_id"]: "right" if number % 2 else None for number, row in enumerate(rows("qa"))}
    result = corpus.evaluate(predictions=write("p.json", given), by="video_id")
    assert (result["headline"]["value"], result["coverage"]["failed"]) == (0.5, 6)
    assert result["by"]["video_id"]["a"]["accuracy"] == 1 / 3
    printed = kairos("eval", "--predictions", "p.json")
    assert printed.startswith("Accuracy 50.00%")
    assert "Counted as wrong: 6" in printed


def test_a_file_for_one_benchmark_is_not_blamed_for_another(corpus):
    import_corpus("mcq", write("other.jsonl", questions("x")), benchmark="other")
    result = open_corpus().evaluate(
        predictions=write("p.json", {row["question_id"]: "right" for row in questions("x")})
    )
    assert (result["headline"]["value"], result["left_out"]) == (1, {"of benchmarks that have no predictions": 12})


@pytest.fixture
def cat_questions():
    lines = [
        "video_id,question,answer,qid,type,a0,a1,a2,a3,a4",
        "1001,why does the cat jump,1,0,CW,to sleep,to reach the shelf,to drink,to hide,to stretch",
        "1001,where is the cat,2,1,DL,kitchen,garden,car,roof,street",
    ]
    import_corpus("nextgqa", write("val.csv", "\n".join(lines)))
    return open_corpus()


JUMP = "why does the cat jump\nA. to sleep\nB. to reach the shelf\nC. to drink\nD. to hide\nE. to stretch"
WHERE = "where is the cat\nA. kitchen\nB. garden\nC. car\nD. roof\nE. street"
SHAPES = {
    "keyed.json": {"1001_0": "B", "1001_1": "C"},
    "keyed_rows.json": {"1001_0": {"prediction": 1, "answer": 1}, "1001_1": {"prediction": 2, "answer": 2}},
    "keyed_twice.json": {"1001": {"0": {"pred": "B"}, "1": {"pred": "C"}}},
    "listed.json": [{"id": "1001_0", "response": ["B"]}, {"id": "1001_1", "response": [["C"]]}],
    "columns.json": {"question_id": ["1001_0", "1001_1"], "prediction": ["B", "C"]},
    "wrapped.json": {"model": "m", "results": [{"id": "1001_0", "pred": "B"}, {"id": "1001_1", "pred": "C"}]},
    "by_video.json": [{"video_id": 1001, "questions": [{"qid": 0, "response": "B"}, {"qid": 1, "response": "C"}]}],
    "numbered_by_video.csv": "video,qid,pred\n1001.mp4,0,B\n1001.mp4,1,C",
    "no_ids.json": {"1001": {"task": [{"question": JUMP, "prediction": "B"}, {"question": WHERE, "prediction": "C"}]}},
    "old_lmms_eval.json": {
        "args": {"model": "m", "output": "logs"},
        "logs": [
            {"doc_id": qid, "doc": {"video": 1001, "qid": qid}, "resps": [[reply]], "filtered_resps": [reply]}
            for qid, reply in enumerate("BC")
        ],
    },
    "lmms_eval_with_ids.jsonl": [
        {"doc_id": qid, "filtered_resps": reply, "input": "?", "score": {"question_id": f"1001_{qid}"}}
        for qid, reply in enumerate("BC")
    ],
    "lmms_eval_without_ids.jsonl": [
        {"doc_id": 7, "target": "2", "filtered_resps": "C", "input": f"{WHERE}\nSay a letter.", "exact_match": True},
        {"doc_id": 8, "target": "1", "filtered_resps": "B", "input": f"{JUMP}\nSay a letter.", "exact_match": True},
    ],
}


@pytest.mark.parametrize("name", SHAPES)
def test_predictions_as_programs_publish_them(cat_questions, name):
    result = cat_questions.evaluate(predictions=write(name, SHAPES[name]))
    assert (result["headline"]["value"], result["answered"], result["unmatched_rows"]) == (1, 2, 0)


def test_other_names_are_mapped_with_key(cat_questions, kairos):
    write("p.json", [{"item": "1001_0", "text": "B"}, {"item": "1001_1", "text": "A"}])
    assert "'item', 'text'" in kairos("eval", "--predictions", "p.json", code=1)
    mapped = ["--key", "question_id=item", "--key", "prediction=text"]
    assert kairos("eval", "--predictions", "p.json", *mapped, "--json")["headline"]["value"] == 0.5
    assert "no field 'reply'" in kairos("eval", "--predictions", "p.json", "--key", "reply=text", code=1)


def test_a_prompt_with_other_options_is_another_question(cat_questions):
    reordered = WHERE.replace("kitchen", "?").replace("street", "kitchen").replace("?", "street")
    log = [{"filtered_resps": "B", "input": JUMP}, {"filtered_resps": "C", "input": reordered}]
    result = cat_questions.evaluate(predictions=write("log.jsonl", log))
    assert (result["unmatched_rows"], result["coverage"]["missing"]) == (1, 1)


def test_questions_with_the_same_words_are_told_apart_by_the_true_answer():
    twins = [{"video_id": name, "question": "How many?", "options": ["one", "two"], "answer": name} for name in "AB"]
    import_corpus("mcq", write("q.jsonl", twins))
    prompt = "How many?\n(A) one\n(B) two"
    log = [{"filtered_resps": letter, "input": prompt, "target": letter} for letter in "BA"]
    assert open_corpus().evaluate(predictions=write("log.jsonl", log))["headline"]["value"] == 1
    with pytest.raises(InvalidInput, match="several questions read"):
        open_corpus().evaluate(predictions=write("log.jsonl", [line | {"target": None} for line in log]))


def test_a_reply_that_was_cut_inside_an_emoji_is_scored_and_saved():
    question = {"video_id": "a", "question_id": "q", "question": "Which?", "options": ["x", "y"], "answer": "B"}
    import_corpus("mcq", write("q.jsonl", [question]))
    write("p.json", '{"q": "Answer: B. Done \\ud83d"}')
    assert open_corpus().evaluate(predictions="p.json", output="marked.jsonl")["accuracy"] == 1
