"""The leakage probe."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from helpers import write
from kairos_datasets import import_corpus, open_corpus


def questions(count, seed=0, leak=None, corpus="kairos", benchmark="set"):
    rng, rows = random.Random(seed), []

    def words(number):
        return [f"w{rng.randrange(300)}" for _ in range(number)]

    for n in range(count):
        stem, answer = words(8), rng.randrange(4)
        options = [words(rng.randint(3, 6)) for _ in range(4)]
        if leak and rng.random() < 0.5:
            if leak == "position":
                answer = 2
            elif leak == "central":
                options[answer] = [option[0] for option in options] + [options[answer][1]]
            else:
                planted = {
                    "longest": words(9),
                    "shortest": words(1),
                    "overlap": stem[:4],
                    "classifier": [*words(3), "w999"],
                }
                options[answer] = planted[leak]
        row = {"video_id": f"v{n // 3}", "question": " ".join(stem), "options": list(map(" ".join, options))}
        rows.append(row | {"answer_index": answer, "capability": "rare" if n % 10 == 0 else "usual"})
    import_corpus("mcq", write("q.jsonl", rows), corpus=corpus, benchmark=benchmark)
    return open_corpus(corpus)


@pytest.mark.parametrize("leak", ["longest", "shortest", "position", "overlap", "central", "classifier"])
def test_a_planted_leak_is_found(leak):
    found = questions(600, leak=leak).leakage(list(dict.fromkeys(["classifier", leak])))
    assert found["solvers"][leak]["interval_pp"][0] > 20
    assert found["interval_pp"][0] > 15
    assert {name: group["questions"] for name, group in found["capabilities"].items()} == {"rare": 50, "usual": 450}


@pytest.mark.slow
def test_clean_sets_are_called_leaky_at_about_the_stated_rate():
    for seed in range(30):
        corpus = questions(120, seed, benchmark=f"set{seed}")
    results = corpus.leakage()["solvers"]
    covers = [
        row["interval_pp"][0] <= 0 <= row["interval_pp"][1]
        for r in results.values()
        for row in r["benchmarks"].values()
    ]
    assert len(covers) == 180
    assert 0.9 <= np.mean(covers) < 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "path", "accuracy", "chance"),
    [
        ("longvideobench", "longvideobench/lvb_val.json", 0.3399, 0.2133),
        ("videomme", "videomme/videomme.json", 0.2819, 0.25),
    ],
)
def test_longest_on_real_sets(real, kairos, format, path, accuracy, chance):
    import_corpus(format, real / path)
    found = kairos("leakage", "--solver", "longest", "--sample", "all", "--json")
    assert (round(found["accuracy"], 4), round(found["chance"], 4)) == (accuracy, chance)
    assert found["interval_pp"][0] < found["leakage_pp"] < found["interval_pp"][1]


def shown(request):
    return re.findall(r"^([A-Z])\. (.*)", request["messages"][0]["content"], re.MULTILINE)


def test_rotations_tell_position_bias_from_leakage(chat):
    corpus = questions(20, leak="classifier")
    biased = corpus.leakage(chat.spec, rotations=True)
    assert (biased["accuracy"], biased["letters"], biased["right_in_all_rotations"], biased["leaking"]) == (
        0.25,
        {"A": 1},
        0,
        [],
    )
    chat.answer = lambda request: next((letter for letter, text in shown(request) if "w999" in text), "No idea")
    knowing = corpus.leakage(chat.spec.replace("made-up", "other"), rotations=True, options_only=True)
    planted = [row for row in corpus.rows("qa") if "w999" in row["answer"]]
    assert {row["question_id"] for row in knowing["leaking"]} == {row["question_id"] for row in planted}
    assert knowing["accuracy"] == pytest.approx(1 - knowing["unparsed"])
    assert not any(row["question"] in str(entry["json"]) for row in planted for entry in chat.log[80:])


def test_options_that_speak_of_others_keep_their_meaning(chat):
    sets = [
        ["cat", "dog", "owl", "elk", "Both A and B"],
        ["cat", "dog", "None of the above", "owl", "elk"],
        ["猫", "狗", "以上都不对"],
    ]
    rows = [{"video_id": "v", "question": f"Which {n}?", "options": sets[n % 3], "answer_index": 0} for n in range(30)]
    import_corpus("mcq", write("q.jsonl", rows))
    open_corpus().leakage(chat.spec, rotations=True)
    assert {tuple(text for _, text in shown(entry["json"])) for entry in chat.log} == {
        *(("cat", "dog", *pair, "Both A and B") for pair in (("owl", "elk"), ("elk", "owl"))),
        *(
            (*a, "None of the above", *b)
            for a in (("cat", "dog"), ("dog", "cat"))
            for b in (("owl", "elk"), ("elk", "owl"))
        ),
        ("猫", "狗", "以上都不对"),
        ("狗", "猫", "以上都不对"),
    }


def test_failed_calls_are_not_scored_and_a_rerun_finishes_them(chat, kairos):
    answers = {row["question"]: row["answer"] for row in questions(30).rows("qa")}

    def oracle(request):
        return answers[re.search("Question: (.*)", request["messages"][0]["content"])[1]]

    chat.answer = lambda request: (400, {"error": {"message": "no"}}) if len(chat.log) <= 4 else oracle(request)
    found = kairos("leakage", "--solver", chat.spec, "--concurrency", 1, "--json", code=1)
    assert (found["accuracy"], found["questions"], found["failed"]) == (1, 26, 4)
    assert "Calls: 4 made, 26 cached" in kairos("leakage", "--solver", chat.spec, "--export", "leaks.jsonl")
    assert len(Path("leaks.jsonl").read_text().splitlines()) == 30


def test_benchmarks_side_by_side(kairos):
    for name, leak in (("one", None), ("two", "longest"), ("three", "shortest")):
        questions(90, leak=leak, benchmark=name)
    found = kairos("leakage", "--solver", "longest", "--sample", 50, "--quoted", "--json")
    assert (found["questions"], found["fit"]["r"] > 0.8, len(found["quoted"]["benchmarks"])) == (150, True, 10)
    assert kairos("leakage", "--solver", "longest", "--sample", 50, "--benchmark", "TWO", "--json")["benchmarks"] == {
        "two": found["benchmarks"]["two"]
    }
    assert "not measured here" in kairos("leakage", "--quoted", "--full")
    for arguments, words in [
        (["--solver", "longets"], "Did you mean"),
        (["--sample", "0"], "'all'"),
        (["--rotations"], "model"),
    ]:
        assert words in kairos("leakage", *arguments, code=1)
