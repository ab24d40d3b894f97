"""The leaderboard."""

from pathlib import Path

import pytest

from exams import questions
from helpers import write
from kairos_datasets import import_corpus, open_corpus


def test_the_leaderboard_pairs_runs_on_their_common_questions(kairos):
    import_corpus("mcq", write("q.jsonl", made := questions(map(str, range(1000, 1400)), 1)))
    # "better" knows all that "good" knows and 6% more; "twin" is "good" with questions missing.
    for name, known, count in (("good", 50, 400), ("better", 56, 400), ("twin", 50, 300)):
        replies = ["right" if n % 100 < known else "wrong" for n in range(count)]
        write(
            f"{name}.jsonl", [{"id": row["question_id"], "response": r} for row, r in zip(made, replies, strict=False)]
        )
    found = kairos("leaderboard", "good.jsonl", "better.jsonl", "twin.jsonl", "--json")
    better, good, _ = found["runs"]
    assert (found["common"], better["run"], better["accuracy"], good["answered_alone"]) == (300, "better", 0.56, 400)
    assert better["interval"][0] < good["interval"][1]
    assert better["against"]["good"]["interval"] == pytest.approx([0.06 - 0.0285, 0.06 + 0.0285], abs=0.001)
    assert good["against"]["twin"]["interval"][0] < 0 < good["against"]["twin"]["interval"][1]
    assert kairos("leaderboard", "good.jsonl", "better.jsonl").count("*") == 2


def test_a_run_gains_nothing_by_failing_on_what_it_would_get_wrong(kairos):
    import_corpus("mcq", write("q.jsonl", made := questions("abcd", 1)))
    ids = [row["question_id"] for row in made]
    write("shy.json", dict(zip(ids, ["right", "right", None, None], strict=True)))
    write("bold.json", dict(zip(ids, ["right", "wrong", "right", "right"], strict=True)))
    result = open_corpus().leaderboard(["shy.json", "bold.json"])
    assert [(run["run"], run["headline"]["value"]) for run in result["runs"]] == [("bold", 0.75), ("shy", 0.5)]
    assert "100.00%" in kairos("leaderboard", "shy.json", "bold.json", "--by", "video_id")


def test_runs_are_ranked_by_the_protocols_headline():
    made = [row | {"task": "rare" if row["video_id"] == "a" else "usual"} for row in questions("abcd", 1)]
    import_corpus("mcq", write("q.jsonl", made), benchmark="MLVU")
    write("usual.json", {"a0": "wrong", "b0": "right", "c0": "right", "d0": "wrong"})
    write("rare.json", {"a0": "right", "b0": "wrong", "c0": "wrong", "d0": "wrong"})
    best, _ = open_corpus().leaderboard(["usual.json", "rare.json"])["runs"]
    assert (best["run"], best["headline"]["name"]) == ("rare", "m_avg")
    assert best["against"]["usual"]["difference"] == pytest.approx(1 / 2 - 1 / 3)


def test_the_table_for_a_paper_has_the_scores_and_names_stay_text(kairos):
    made = [row | {"task": "R&D" if row["video_id"] == "a" else "\\input{x}"} for row in questions("abcd", 1)]
    import_corpus("mcq", write("q.jsonl", made))
    write("[best]_1.json", {"a0": "wrong", "b0": "right", "c0": "right", "d0": "right"})
    write("007.json", {"a0": "right", "b0": "wrong", "c0": "wrong", "d0": "wrong"})
    runs = ["007.json", "[best]_1.json"]
    kairos("leaderboard", *runs, "--by", "task", "--latex", "paper/table.tex")
    lines = Path("paper/table.tex").read_text().splitlines()
    cells = [[cell.strip() for cell in line.split(" & ")[:4]] for line in lines if " & " in line]
    assert cells == [
        ["Run", r"R\&D", r"\textbackslash{}input\{x\}", "Accuracy"],
        [r"{}[best]\_1", "0.0", "100.0", "75.0"],
        ["007", "100.0", "0.0", "25.0"],
    ]
    assert "ends in .tex" in kairos("leaderboard", *runs, "--latex", "007.json", code=1)
