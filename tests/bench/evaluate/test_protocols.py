"""What each benchmark's protocol shows a model, and what it reports."""

import re
from pathlib import Path
from typing import get_args

import pytest

from exams import OPTIONS, asked, oracle, questions, shown, video_corpus
from helpers import write
from kairos_datasets import InvalidInput, import_corpus, open_corpus
from kairos_datasets.bench.answers import lettered
from kairos_datasets.bench.evaluate.protocols import PROTOCOLS, ProtocolName
from writers import text_of

# Two frames are at 1.5 s and 4.5 s. Only the first and last cues cover one, and the third is within half a second.
SUBTITLES = [(1, 2, "first"), (2.5, 3.5, "second"), (4.1, 4.3, "third"), (4.4, 5, "fourth")]


@pytest.fixture
def video(monkeypatch, chat):
    """A selection of one subtitled video with three questions."""
    video_corpus(monkeypatch)
    cues = [{"start": start, "end": end, "text": text} for start, end, text in SUBTITLES]
    import_corpus("subtitles", write("a.json", {"segments": cues}))
    return open_corpus().select(video_ids="a")


def parts_of(request):
    return [part.get("text", "FRAME") for part in request["messages"][0]["content"]]


def test_every_protocol_has_a_name():
    assert list(PROTOCOLS) == list(get_args(ProtocolName))


def test_subtitles_are_chosen_and_placed_as_each_protocol_says(video, chat):
    def parts(protocol):
        result = video.evaluate(chat.spec, protocol=protocol, subtitles=True, frames=2, sample=1)
        assert result["protocol"] == protocol
        return parts_of(chat.log[-1]["json"])

    assert parts("videomme")[2].startswith("Subtitles:\nfirst\nfourth\n\n")
    assert parts("videomme-v2")[2].startswith("Subtitles:\nfirst second third fourth\n\n")
    assert "[1 s] first\n[2 s] second" in parts("kairos")[2]
    *interleaved, question = parts("longvideobench")
    assert interleaved == ["FRAME", "first", "third", "FRAME", "fourth"]
    assert question.startswith("On a")
    # The subtitles are part of what a reply is cached by.
    assert video.evaluate(chat.spec, protocol="longvideobench", frames=2, sample=1)["usage"]["calls"] == 1


def test_the_kairos_prompt_is_the_one_that_paid_replies_were_cached_under(video, chat):
    video.evaluate(chat.spec, subtitles=True, frames=2)
    options = lettered(questions("a")[0]["options"])
    assert min(map(text_of, asked(chat, "a"))) == (
        "These frames are from a video of 6 s, at 1.5, 4.5 s.\n\n"
        "Subtitles:\n[1 s] first\n[2 s] second\n[4 s] third\n[4 s] fourth\n\n"
        f'Question: On a, 0?\n{options}\n\nReply with the letter of the best option, as "Answer: X".'
    )


def test_a_template_is_sent_exactly_and_recorded(chat, kairos):
    import_corpus("mcq", write("q.jsonl", [questions("a")[0] | {"question": "Is {options} a {0}?"}]), benchmark="mlvu")
    template = 'Q: {question}\n{options}\nSay {"answer": "X"}'
    Path("t.txt").write_bytes(f"\ufeff{template}\n".replace("\n", "\r\n").encode())
    result = kairos("eval", "--model", chat.spec, "--frames", 0, "--template", "t.txt", "--json")
    options = re.sub(r"(?m)^(.)\.", r"(\1)", lettered(questions("a")[0]["options"]))
    assert text_of(chat.log[0]["json"]) == f'Q: Is {{options}} a {{0}}?\n{options}\nSay {{"answer": "X"}}'
    assert (result["prompts"]["mlvu"]["template"], result["prompts"]["mlvu"]["is_custom"]) == (template, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"template": "{qestion}"}, "Did you mean 'question'"),
        ({"template": "{options}"}, "no {question}"),
        ({"template": "{question}", "subtitles": True}, "no {subtitles}"),
        ({"span_template": "{question}"}, "asks for no span"),
        ({"protocol": "video-mme"}, "Did you mean 'videomme'"),
        ({"protocol": "mlvu", "judge": "openai:x"}, "no open-ended form"),
        ({"protocol": "videomme-v2"}, "group_type"),
        ({"by": "benchmak"}, "Did you mean 'benchmark'"),
        ({"keys": {"prediction": "x"}}, "do not apply to a model"),
    ],
)
def test_bad_options_cost_no_call(chat, options, words):
    import_corpus("mcq", write("q.jsonl", questions("a", 4)))
    with pytest.raises(InvalidInput, match=re.escape(words)):
        open_corpus().evaluate(chat.spec, frames=0, **options)
    assert not chat.log


def test_cgbench_grounding_asks_on_the_video_for_the_span_and_on_the_clues(monkeypatch, chat, kairos):
    video_corpus(monkeypatch)
    made = [row | {"evidence": [[0, 1], [4, 5]]} for row in questions("a", 2)]
    import_corpus("mcq", write("cg.jsonl", made), benchmark="CG-Bench")

    def answer(request):
        if "[start, end]" in text_of(request):
            return "[[4, 6]]"
        is_on_clues = shown(request) == [12, 112]
        return oracle(request) if is_on_clues or "On a, 0" in text_of(request) else "wrong"

    chat.answer = answer
    selection = ["--benchmark", "cg-bench"]
    command = ["eval", "--model", chat.spec, *selection, "--frames", 3, "--size", 96]
    assert kairos(*command, "--json")["grounding"] is None
    result = kairos(*command, "--protocol", "cgbench-grounding", "--output", "run.jsonl", "--json")
    assert (result["headline"]["value"], result["clue"]) == (0.5, {"accuracy": 1, "crr": 0.5})
    grounding = result["grounding"]
    assert (grounding["miou"], grounding["rec_at_iou"], grounding["acc_at_iou"]) == pytest.approx((1 / 3, 0.6, 0.3))
    assert len(chat.log) == 6
    again = kairos("eval", "--predictions", "run.jsonl", *selection, "--json")
    assert (again["grounding"], again["clue"]) == (grounding, result["clue"])
    assert "clue recovery rate 50.00%" in kairos("eval", "--predictions", "run.jsonl", *selection)


def test_a_failed_call_for_the_span_keeps_the_answer(monkeypatch, chat, kairos):
    video_corpus(monkeypatch)
    import_corpus("mcq", write("n.jsonl", [questions("a")[0] | {"evidence": [[1, 3]]}]), benchmark="nextgqa")
    command = ["eval", "--model", chat.spec, "--benchmark", "nextgqa", "--frames", 1, "--json"]
    chat.answer = lambda request: (400, {"error": "no"}) if "START" in text_of(request) else oracle(request)
    result = kairos(*command, code=1)
    assert (result["accuracy"], result["headline"]["value"], result["incomplete"]) == (1, 0, 1)
    chat.answer = lambda request: "From 2 to 4 seconds."
    result = kairos(*command)
    assert (result["headline"]["name"], result["headline"]["value"], result["usage"]["calls"]) == ("acc_gqa", 1, 1)


def test_sentences_are_found_by_a_model(monkeypatch, chat, kairos):
    video_corpus(monkeypatch)
    import_corpus("charades-sta", write("c.txt", "a 1 3##a door opens.\na 4 5##a door shuts.\nb 1 2##a cat sits."))
    chat.answer = lambda request: "I cannot tell." if "cat" in text_of(request) else "From 1 to 2 seconds."
    command = ["eval", "--model", chat.spec, "--frames", 2, "--benchmark", "charades-sta"]
    result = kairos(*command, "--output", "run.jsonl", "--json")
    assert (result["headline"]["name"], result["headline"]["value"]) == ("miou", pytest.approx(0.5 / 3))
    assert (result["grounding"]["without_span"], result["accuracy"]) == (1, None)
    assert all("at 1.5, 4.5 s" in text_of(entry["json"]) for entry in chat.log)
    assert kairos("eval", "--predictions", "run.jsonl").startswith("mIoU 16.67%")


def score(predictions, **options):
    return open_corpus().evaluate(predictions=write("p.json", predictions), **options)


def test_mlvu_weighs_its_tasks_equally():
    tasks = ["count", "plotQA", "plotQA", "plotQA"]
    made = [{"video": "v.mp4", "question": f"{n}?", "question_type": task} for n, task in enumerate(tasks)]
    import_corpus("mlvu", write("m.json", [row | {"candidates": OPTIONS, "answer": "right"} for row in made]))
    result = score({"v_count_1": "A", "v_plotQA_1": "A", "v_plotQA_2": "B"})
    assert (result["headline"]["name"], result["headline"]["value"]) == ("m_avg", pytest.approx((1 + 1 / 3) / 2))
    assert result["by"]["question_type"]["plotQA"]["accuracy"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("group_type", "structure", "scores"),
    [
        ("relevance", "[1, 2, 3, 4]", {"ABBB": 1 / 16, "BAAA": 9 / 16, "AAAA": 1}),
        ("logic", "[1, 2, 3, 4]", {"BAAA": 0, "AABA": 4 / 16}),
        ("logic", "[1, [2, 3], 4]", {"ABBA": 1 / 12, "ABAA": 4 / 12, "AAAB": 7 / 12}),
        ("logic", "[[1, 2], 3, 4]", {"BBAA": 0, "BAAA": 0.1, "AABA": 0.2, "AAAB": 0.5}),
    ],
)
def test_videomme_v2_scores_groups(group_type, structure, scores):
    shared = {"video_id": "001", "question": "Which?", "options": ["A. yes", "B. no"], "answer": "A"}
    shared |= {"group_type": group_type, "group_structure": structure}
    ids = [f"001-{number}" for number in range(1, 5)]
    import_corpus("videomme-v2", write("q.json", [shared | {"question_id": name, "level": name[-1]} for name in ids]))
    for letters, expected in scores.items():
        result = score(dict(zip(ids, letters, strict=True)))
        assert (result["headline"]["name"], result["headline"]["value"]) == ("group_score", pytest.approx(expected))
        assert [level for level, cell in result["by"]["level"].items() if "group_score" in cell] == ["4"]
    assert score(dict.fromkeys(ids, "A"), sample=3)["headline"]["name"] == "accuracy"


def test_a_question_counts_in_each_of_its_types():
    shared = {"key": "v", "question": "Which?\n(A) yes\n(B) no", "answer": "A"}
    made = [shared | {"uid": 1, "question_type": ["x", "y"]}, shared | {"uid": 2, "question_type": ["y"]}]
    import_corpus("lvbench", write("q.json", made))
    types = score({"1": "A", "2": "B"})["by"]["question_type"]
    assert {name: (cell["questions"], cell["accuracy"]) for name, cell in types.items()} == {"x": (1, 1), "y": (2, 0.5)}


def test_each_benchmark_of_a_corpus_keeps_its_own_headline(kairos):
    import_corpus("mcq", write("a.jsonl", questions("a", 1)), benchmark="MLVU")
    import_corpus("charades-sta", write("c.txt", "b 0 10##a door opens."))
    result = score({"a0": "right", "b_1": [0, 5]})
    assert {name: each["value"] for name, each in result["headlines"].items()} == {"MLVU": 1, "charades-sta": 0.5}
    assert (result["protocol"], result["headline"]["name"], result["headline"]["questions"]) == (None, "accuracy", 1)
    assert "M-Avg" in kairos("eval", "--predictions", "p.json")
