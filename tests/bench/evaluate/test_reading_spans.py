"""Reading spans of time from a reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kairos_datasets.bench.evaluate.spans import parse_spans


@pytest.mark.parametrize(
    ("spans", "replies"),
    [
        (
            [(12.5, 20)],
            ["From 12.5 to 20 seconds.", "12.5 - 20", "12.5s\u201320s", "[12.5, 20]", "12.5, 20", "20 to 12.5 s"],
        ),
        ([(12.5, 20)], ["Between 12.5 and 20 seconds", "It starts at 12.5 s and ends at 20 s.", "<12.5s> <20s>"]),
        ([(12.5, 20)], ['{"start_time": 12.5, "end_time": 20}', "Start: 12.5\nEnd: 20", "**12.5** to **20**"]),
        ([(12.5, 20)], ["<think>3 to 4 s</think>12.5 to 20 s", "Maybe 3 to 4 s. Final answer: 12.5 to 20 s"]),
        ([(12.5, 20)], ["The 2 to 3 people dance from 12.5 to 20 seconds.", "从12.5秒到20秒"]),
        ([(65, 80)], ["01:05 - 01:20", "from 0:01:05 to 0:01:20", "1 min 5 s to 1 min 20 s", "[1:05, 1:20]"]),
        ([(120, 180)], ["2 to 3 minutes"]),
        ([(1, 2), (30, 45)], ['```json\n{"result": [[1, 2], [30, 45]]}\n```', "1-2 s and 30-45 s"]),
        ([(7, 7)], ["It happens at 7 seconds.", "0:07"]),
        ([], ["", "I cannot tell.", "From START to END seconds", "3 men carry 2 boxes.", "It lasts 7 seconds.", "[]"]),
    ],
)
def test_replies(spans, replies):
    assert {reply: parse_spans(reply) for reply in replies} == dict.fromkeys(replies, spans)


@given(st.lists(st.sampled_from([*"0159:.,-[] ", " to ", " s", " min", "end", "between ", " and "])).map("".join))
def test_any_reply_gives_spans_that_run_forwards(reply):
    assert all(0 <= start <= end for start, end in parse_spans(reply))
