"""Reading which option a reply chose."""

import json
import re
import time
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kairos_datasets.bench import parse_answer

OPTIONS = ["A dog barks", "A man opens the door", "Red", "B and C"]
DISHES = ["a red cup", "a blue plate", "a green bowl", "a white jug"]
CHORES = ["C is cooking.", "C is doing laundry.", "C is sweeping.", "C is cleaning dishes."]


@pytest.mark.parametrize(
    ("options", "letter", "replies"),
    [
        (OPTIONS, "A", ["A", "a", "A.", "(A) since", "**A**", "A because of it", "A\nIt barks.", "A dog barks."]),
        (OPTIONS, "A", ["A. A man opens the door", "**A** The question implies a dog.", "A)"]),
        (OPTIONS, "B", ["A man opens the door", "The answer is a man opens the door.", "B because", "[b]", "`B`"]),
        (OPTIONS, "B", ["B) yes", "Option B", "B</s>", "B<|im_end|>"]),
        (OPTIONS, "C", ["Answer: A\nNo. Answer: C", "<think>Answer: A</think>C", "**Answer:** **C**", "red"]),
        (OPTIONS, "C", ["答案\uff1aC", "\\boxed{C}", "A. Hmm.\n\nFinal answer: (C)", "\uff23", "<answer>C</answer>"]),
        (OPTIONS, "C", ["The best answer is:\n\nC. Red", "C - it is red", "The car is red. It drives away."]),
        (OPTIONS, "D", ["B and C", "D, because B and C hold", "The correct option is D."]),
        (OPTIONS, None, [None, "", "A man runs", "E", "A or B", "A, C", "I cannot see it", "<think>Answer: A"]),
        (OPTIONS, None, ["Because", "a.m. is early", "The answer is a cat", "B-movies are fun", "Answer: unknown"]),
        (OPTIONS, None, ["C'est rouge", "The man in the red coat leaves.", "It is not red."]),
        (
            DISHES,
            "B",
            ["(B", "(B. a blue plate;", "Best option: (B", '{"answer": "B"}', '```json\n{"result": "B"}\n```'],
        ),
        (DISHES, "B", ["<|begin_of_box|>B<|end_of_box|>", "My pick would be B, a safe guess.", "I choose B."]),
        (DISHES, "B", ["The thing on the table is B. a blue plate.", "She holds the blue plate.", "It is B."]),
        (DISHES, "B", ["The closest choice for this scene is:\n\nB. a blue plate", "Not (A). Option B shows it."]),
        (
            DISHES,
            "B",
            ["A. a red cup: not seen.\nB. a blue plate: clearly seen.\nC. a green bowl: no.\n\nSo B fits best."],
        ),
        (DISHES, "B", ["The best answer is B. Another possible answer is C, but the bowl is absent."]),
        (DISHES, "B", ["The answer is B. If it were green, the answer would be C."]),
        (DISHES, "B", ["B. a blue plate\n\nA. a red cup is not there.\nC. a green bowl is not there."]),
        (DISHES, "B", ["A is wrong. B is correct.", "B is correct, and option C is a trap."]),
        (DISHES, "C", ["Antwort:\n\nAntwort: C", "Looking at the frames, only one fits.\n\nC"]),
        (DISHES, "C", ["A) is wrong since no cup is seen. The right one is C."]),
        (DISHES, "C", ["A. a red cup\nB. a blue plate\nC. a green bowl\nD. a white jug\n\nC"]),
        (DISHES, None, ["A. a red cup\nB. a blue plate\nC. a green bowl\nD. a white jug", "B is wrong."]),
        (DISHES, None, ["B. a blue plate & C. a green bowl", "The answer is B or C.", "B and C are both shown."]),
        (DISHES, None, ["Answer: A\nNo, wait. Answer: B or maybe C", "The answer is not B.", "It could be (B)."]),
        (DISHES, None, ["I see no red cup.", "She takes a red cup. Then she takes a blue plate.", "It has vitamin C."]),
        (DISHES, None, ["Answer:\nA. a red cup\nB. a blue plate", "B\n\nOn reflection:\nC", "Is it (B)?"]),
        (DISHES, "B", ["Answer B", "Answer: I think B", "'B'", "['B']", "A is not right, so B.", "我选择B。"]),
        (DISHES, "B", ["(A) is tempting, but (B) is right.", "The answer is B. Some may think the answer is C."]),
        (DISHES, None, ["Answer: A\nWait, that is wrong. It is B.", "The answer is A. Actually no, B is correct."]),
        (DISHES, None, ["(A)(B)", "A: B", "A -> B -> C", "A. a red cup B. a blue plate C. a green bowl"]),
        (CHORES, "D", ["C is cleaning dishes.", "D. C is cleaning dishes.", "The answer is: C is cleaning dishes."]),
        (CHORES, "C", ["C", "C. C is sweeping.", "C is correct."]),
        (CHORES, None, ["C is washing plates.", "The answer is C washes plates.", "The dishes are washed by C."]),
        (["clockwise", "counterclockwise"], None, ["It turns counter clockwise.", "It turns anti-clockwise."]),
        (["2", "1", "5", "4"], "C", ["5", "The count is 5."]),
        (["2", "1", "5", "4"], None, ["It is 2.5", "In 4 of the frames I see 7 people."]),
    ],
)
def test_replies(options, letter, replies):
    expected = letter and "ABCD".index(letter)
    assert {reply: parse_answer(reply, options) for reply in replies} == dict.fromkeys(replies, expected)


@given(st.text("ABCZab ().:\n*1é\u212a\u0131"), st.lists(st.text("ABa .(\\"), max_size=5))
def test_any_reply_gives_an_option_or_none(reply, options):
    assert parse_answer(reply, options) in [None, *range(len(options))]


@pytest.mark.parametrize("unit", ["A. ", "answer is ", " ", "if answer: E ", "(A) or\n"])
def test_a_model_that_loops_does_not_stall_the_parser(unit):
    started = time.process_time()
    parse_answer(unit * (19_000 // len(unit)), DISHES)
    assert time.process_time() - started < 2


def tempcompass(real, name):
    """Each item with its options."""
    videos = json.loads((real / "tempcompass" / name).read_text("utf-8"))
    items = [item for tasks in videos.values() for items in tasks.values() for item in items]
    return [(item, re.findall(r"\n[A-Z]\. (.*)", item["question"])) for item in items]


def test_geminis_real_replies(real):
    counts = Counter()
    for item, options in tempcompass(real, "predictions_gemini.json"):
        index = parse_answer(item["prediction"], options)
        if letter := re.match(r"\**([A-E])(\.|$)", (item["prediction"] or "").strip()):
            assert index == "ABCDE".index(letter[1]), item
        counts["null" if item["prediction"] is None else "unread" if index is None else "read"] += 1
    assert counts == {"read": 1566, "null": 12, "unread": 2}


def test_verdicts_beside_the_ratings_of_tempcompasss_authors(real):
    """docs/predictions.md reports these counts."""
    differences = Counter()
    for item, options in tempcompass(real, "rated_reka_core.json"):
        index = parse_answer(item["video-llm-prediction"], options)
        is_right = index == "ABCDE".index(item["gt-answer"][0])
        if is_right != item["rating"]:
            assert not item["match_success"]
            differences["unread" if index is None else "right" if is_right else "another option"] += 1
    assert differences == {"unread": 21, "right": 6}
