"""Evaluating models and files of predictions."""

import base64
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
import simplejpeg

from clips import clip, numbers
from helpers import rows, write
from kairos_datasets import InvalidInput, ModelError, import_corpus, open_corpus
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord
from servers import Ended
from writers import limit_of, options_of, pictures_of, rng_for, text_of, thinking

OPTIONS = ["right", "wrong", "other", "last"]


def questions(video_ids, each=3):
    made = [(name, n, random.Random(f"{name}{n}").sample(OPTIONS, 4)) for name in video_ids for n in range(each)]
    return [
        {"video_id": name, "question_id": f"{name}{n}", "question": f"On {name}, {n}?", "options": options}
        | {"answer": "ABCD"[options.index("right")]}
        for name, n, options in made
    ]


def oracle(request):
    return "Answer: " + next(letter for letter, text in options_of(request).items() if text == "right")


@pytest.fixture
def corpus(monkeypatch, chat):
    """Two videos of 6 s at 25 fps, a clip of one from 2 s to 5 s, and a video that has no file."""
    Path("mine").mkdir()
    for name in "ab":
        shutil.copy(clip("open").path, f"mine/{name}.mp4")
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    with writing("kairos") as writer:
        part = VideoRecord(video_id="clip", source_id="a", is_clip=True, source_start=2, duration=3, split="test")
        writer.add(part, {}, place="clip")
    import_corpus("mcq", write("q.jsonl", questions(["a", "b", "clip", "lost"])), benchmark="set")
    chat.answer = oracle
    return open_corpus()


def shown(request):
    jpegs = [base64.b64decode(url.partition(",")[2]) for url in pictures_of(request)]
    return list(numbers(np.stack(list(map(simplejpeg.decode_jpeg, jpegs)))))


def asked(chat, video_id):
    return [entry["json"] for entry in chat.log if f"On {video_id}," in text_of(entry["json"])]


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


def test_a_random_answerer_scores_chance(kairos):
    import_corpus("mcq", write("q.jsonl", made := questions(map(str, range(1000, 1500)))))
    rng = random.Random(0)
    write("p.jsonl", [{"question_id": row["question_id"], "prediction": rng.choice("ABCD")} for row in made])
    found = kairos("eval", "--predictions", "p.jsonl", "--json")
    assert found["interval"][0] < found["chance"] == 0.25 < found["interval"][1] < 0.3
    assert kairos("eval", "--predictions", "p.jsonl", "--sample", 100, "--json")["total"] == 100


def test_failed_calls_are_not_wrong_and_a_rerun_does_only_them(corpus, chat, kairos, monkeypatch):
    replies = {"On a, 0": (400, {"error": "overloaded"}), "On b, 0": "I cannot tell."}
    chat.answer = lambda request: replies.get(re.search(r"On \w+, \d", text_of(request))[0]) or oracle(request)
    found = kairos("eval", "--model", chat.spec, "--json", code=1)
    assert (found["accuracy"], found["coverage"]["failed"], found["unparsed"]) == (7 / 8, 1, 1)
    chat.answer = oracle
    assert corpus.evaluate(chat.spec)["usage"] | {"input_tokens": 0} == {
        "calls": 1,
        "cached": 8,
        "input_tokens": 0,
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
    assert corpus.evaluate(chat.spec, subtitles=True, frames=0)["answered"] == 12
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


def test_withheld_answers_are_predicted_but_not_scored(corpus, chat):
    import_corpus("mcq", write("h.jsonl", [row | {"answer": None} for row in questions("a")]), benchmark="hidden")
    chat.answer = lambda request: rng_for(request).choice("AB")
    found = corpus.evaluate(chat.spec, benchmark="hidden", output="run.jsonl")
    assert (found["accuracy"], found["coverage"]["withheld"]) == (None, 3)
    assert all(json.loads(line)["prediction"] in "AB" for line in Path("run.jsonl").read_text().splitlines())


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
