"""Evaluating a model."""

import gc
import io
import json
import random
import re
import shutil
import threading
from pathlib import Path

import av
import numpy as np
import pytest

from clips import clip, numbers
from exams import asked, oracle, questions, shown, video_corpus
from helpers import write
from kairos_datasets import InvalidInput, ModelError, import_corpus, open_corpus
from servers import Ended
from writers import limit_of, options_of, pictures_of, rng_for, text_of, thinking


@pytest.fixture
def corpus(monkeypatch, chat):
    chat.answer = oracle
    return video_corpus(monkeypatch)


def test_an_oracle_scores_all_and_an_absent_video_is_coverage(corpus, chat, kairos):
    found = kairos("eval", "--model", chat.spec, "--frames", 4, "--size", 96, "--output", "run.jsonl", "--json")
    assert (found["accuracy"], found["answered"], found["total"], found["coverage"]["unavailable"]) == (1, 9, 12, 3)
    assert found["tiers"]["unknown"]["answered"] == 9
    assert 0 < found["interval"][0] < 1
    # The centres of equal spans, and never more than a frame a second.
    assert list(map(shown, asked(chat, "a"))) == [[18, 56, 93, 131]] * 3
    assert list(map(shown, asked(chat, "clip"))) == [[62, 87, 112]] * 3
    again = kairos("eval", "--predictions", "run.jsonl", "--json")
    assert (again["accuracy"], again["coverage"]) == (1, found["coverage"])
    assert "3 whose video is unavailable" in kairos("eval", "--model", chat.spec, "--frames", 4, "--size", 96)
    assert len(chat.log) == 9


def test_a_tolerance_shows_other_frames_and_is_recorded(corpus, chat, kairos):
    found = kairos("eval", "--model", chat.spec, "--frames", 4, "--size", 96, "--tolerance", 0.7, "--json")
    moved = np.array(shown(asked(chat, "a")[0])) - [18, 56, 93, 131]
    assert (found["tolerance"], moved.any(), np.abs(moved).max() <= 18) == (0.7, True, True)


def test_a_random_answerer_scores_chance(kairos):
    import_corpus("mcq", write("q.jsonl", made := questions(map(str, range(1000, 1500)))))
    rng = random.Random(0)
    write("p.jsonl", [{"question_id": row["question_id"], "prediction": rng.choice("ABCD")} for row in made])
    found = kairos("eval", "--predictions", "p.jsonl", "--json")
    assert found["interval"][0] < found["chance"] == 0.25 < found["interval"][1] < 0.3
    assert kairos("eval", "--predictions", "p.jsonl", "--sample", 100, "--json")["total"] == 100


def test_failed_calls_are_counted_and_a_rerun_does_only_them(corpus, chat, kairos, monkeypatch):
    replies = {"On a, 0": (400, {"error": "overloaded"}), "On b, 0": "I cannot tell."}
    chat.answer = lambda request: replies.get(re.search(r"On \w+, \d", text_of(request))[0]) or oracle(request)
    found = kairos("eval", "--model", chat.spec, "--json", code=1)
    assert (found["accuracy"], found["coverage"]["failed"], found["unparsed"]) == (7 / 8, 1, 1)
    assert (found["headline"]["value"], found["headline"]["questions"]) == (7 / 9, 9)
    chat.answer = oracle
    assert corpus.evaluate(chat.spec)["usage"] | {"input_tokens": 0} == {
        "calls": 1,
        "cached": 8,
        "input_tokens": 0,
        "cached_input_tokens": 0,
        "output_tokens": 3,
    }
    # Another file under the same name is another video.
    shutil.copy(clip("closed").path, "mine/b.mp4")
    assert open_corpus().evaluate(chat.spec)["usage"]["calls"] == 3
    chat.answer = lambda request: (401, {"error": "no"})
    with pytest.raises(ModelError):
        corpus.evaluate(chat.spec, frames=1)


def test_later_videos_are_sent_while_the_first_is_unanswered(corpus, chat):
    everyone = threading.Barrier(9, timeout=30)
    chat.answer = lambda request: (everyone.wait(), oracle(request))[1]
    assert corpus.evaluate(chat.spec, concurrency=9)["answered"] == 9


def test_subtitles_are_given_only_on_request(corpus, chat):
    with pytest.raises(InvalidInput, match="speech"):
        corpus.evaluate(chat.spec, subtitles=True)
    import_corpus("subtitles", write("a.srt", "1\n00:00:02,000 --> 00:00:03,000\nHello there.\n"))
    for subtitles in (False, True):
        corpus.evaluate(chat.spec, subtitles=subtitles)
    assert ["[2 s] Hello there." in text_of(request) for request in asked(chat, "a")] == [False] * 3 + [True] * 3
    blind = corpus.evaluate(chat.spec, subtitles=True, frames=0)
    assert (blind["answered"], blind["without_subtitles"]) == (12, 9)
    assert ("Hello" in text_of(last := asked(chat, "a")[-1]), pictures_of(last)) == (True, [])


def test_open_ended_answers_are_judged_by_text_alone(corpus, chat):
    grades = {"a, 0": "Score: 3", "a, 1": "**Score:** 2/3", "a, 2": "1", "b, 0": "<think>Score: 3</think>Score: 0"}

    def answer(request):
        which = re.search(r"On (\w+, \d)", text_of(request))[1]
        if request["model"] == "made-up":
            assert request["max_tokens"] == 256
            assert not options_of(request)
            return "" if which == "b, 1" else "It is right."
        assert not pictures_of(request)
        return grades.get(which, "Score: 0-3")

    chat.answer = answer
    found = corpus.select(video_ids=["a", "b"]).evaluate(
        chat.spec, judge=chat.spec.replace("made-up", "j"), max_tokens=9
    )
    assert (found["accuracy"], found["mean_score"], found["answered"], found["coverage"]["failed"]) == (0.5, 1.5, 4, 2)
    assert found["headline"]["value"] == 2 / 6


def test_a_thought_that_was_cut_off_is_never_scored(corpus, chat, kairos):
    easy, hard = thinking(oracle, 5000), thinking(oracle, 10**6)
    chat.answer = lambda request: (hard if ", 0?" in text_of(request) else easy)(request)
    command = ["eval", "--model", chat.spec, "--frames", 0, "--effort", "low", "--output", "out.jsonl"]
    found = kairos(*command, "--json", code=1)
    assert (found["accuracy"], found["answered"], found["coverage"]["failed"]) == (1, 8, 4)
    assert found["headline"]["value"] == 8 / 12
    assert found["settings"] == {"temperature": 0, "effort": "low", "largest_max_tokens": 6144, "schema_dropped": False}
    assert "Maybe" not in Path("out.jsonl").read_text()
    assert "Accuracy 66.67%" in kairos(*command, code=1)


def test_a_judge_gets_room_to_think_and_its_own_effort(corpus, chat, kairos):
    grade = thinking(lambda request: "Score: 3", 3000, "Score: 0, or rather")

    def answer(request):
        if "Grade" not in text_of(request):
            return "It is right."
        return Ended("Score: 0", "cut") if "On a, 0" in text_of(request) else grade(request)

    chat.answer = answer
    options = ["--judge", chat.spec, "--judge-effort", "none", "--frames", 0, "--concurrency", 1]
    found = kairos("eval", "--model", chat.spec, *options, "--json", code=1)
    assert (found["mean_score"], found["answered"], found["coverage"]["failed"]) == (3, 11, 1)
    assert (found["settings"]["effort"], found["judge_settings"]["effort"]) == (None, "none")
    assert (found["usage"]["calls"], found["judge_usage"]["calls"]) == (12, len(chat.log) - 12)
    assert max(limit_of(entry["json"]) for entry in chat.log) == 2048 + 16_384


def test_gemini_gets_the_video_itself_once(corpus, chat, monkeypatch):
    pytest.importorskip("google.genai")
    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", chat.url)
    chat.answer = lambda request: "A"
    assert corpus.select(video_ids="clip").evaluate("gemini:m")["answered"] == 3
    (upload,) = chat.uploads
    with av.open(io.BytesIO(upload)) as file:
        pictures = [frame.to_ndarray(format="rgb24", width=96, height=64) for frame in file.decode(video=0)]
    assert list(numbers(np.stack(pictures))) == [50, 75, 100]
    calls = [entry["json"]["contents"][0]["parts"] for entry in chat.log if "contents" in entry["json"]]
    assert [json.dumps(parts[0]).count("files/0") for parts in calls] == [1] * 3
    gc.collect()
    assert chat.deleted == ["files/0"]
    assert corpus.select(video_ids="clip").evaluate("gemini:m")["usage"]["cached"] == 3
    assert corpus.select(video_ids="clip").evaluate("gemini:m", frames=2)["usage"]["calls"] == 3
    assert len(chat.uploads) == 1


def test_withheld_answers_are_predicted_but_not_scored(corpus, chat):
    import_corpus("mcq", write("h.jsonl", [row | {"answer": None} for row in questions("a")]), benchmark="hidden")
    chat.answer = lambda request: rng_for(request).choice("AB")
    found = corpus.evaluate(chat.spec, benchmark="hidden", output="run.jsonl")
    assert (found["accuracy"], found["coverage"]["withheld"]) == (None, 3)
    assert all(json.loads(line)["prediction"] in "AB" for line in Path("run.jsonl").read_text().splitlines())
