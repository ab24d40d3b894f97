"""What a model said of a video stays until that video is taken down, and then goes with it."""

import json
import os
import shutil
import signal
import subprocess
import threading

import pytest

from helpers import column, in_home, list_videos, stored_media, subtitles, traces, write
from kairos_datasets import annotate_videos, import_corpus, merge_corpora, open_corpus
from plain_clips import write_grey
from writers import text_of

ID = "abcdefghijK"
OTHER = "other000000"
URL = f"https://youtu.be/{ID}"


def describe(request):
    is_reference = '"entities"' in text_of(request)
    return json.dumps({"description": "Secret scene", "entities": []}) if is_reference else "Secret change"


@pytest.fixture
def describing(chat):
    pytest.importorskip("scenedetect")
    chat.answer = describe
    return {"model": chat.spec, "skip_unchanged": False, "concurrency": 1}


def ask_about(*names):
    rows = [
        {"video_id": name, "question": f"On {name} {n}?", "options": ["x", "y"], "answer": "A"}
        for name in names
        for n in range(3)
    ]
    import_corpus("mcq", write("questions.jsonl", rows))
    return open_corpus()


def quoting(request):
    return "Answer: A. Score: 3. Said of " + text_of(request).rpartition("On ")[2].split()[0]


@pytest.mark.slow
@pytest.mark.parametrize("has_corpus", [True, False])
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="Needs SIGKILL")
def test_a_takedown_deletes_what_a_killed_annotation_left(world, chat, describing, kairos, has_corpus):
    if has_corpus:
        list_videos(OTHER)

    def answer(request):
        if len(chat.log) >= 4:
            process.kill()
        return describe(request)

    chat.answer = answer
    arguments = ["annotate", URL, "--model", chat.spec, "--no-skip-unchanged"]
    process = subprocess.Popen(world.command(*arguments, "--subtitles", subtitles(f"{ID}.srt", "Secret words")))
    assert process.wait(120) == -signal.SIGKILL
    assert traces("Secret words") and traces("Secret scene") and stored_media() and in_home("seconds.arrow")
    kairos("takedown", URL)
    assert traces("Secret") == stored_media() == in_home("seconds.arrow") == []


@pytest.mark.parametrize(
    ("name", "is_here"),
    [
        pytest.param(URL, True, id="address, this machine"),
        pytest.param(URL, False, id="address, another machine", marks=pytest.mark.slow),
        pytest.param("clip.mp4", True, id="file, this machine", marks=pytest.mark.slow),
        pytest.param("clip.mp4", False, id="file, another machine"),
    ],
)
def test_a_takedown_stops_an_annotation(world, chat, describing, kairos, name, is_here):
    write_grey("clip.mp4", 100, seconds=10)
    import_corpus("videos", write_grey("other.mp4", 50))
    if not is_here:
        import_corpus("videos", name if name != URL else write("list.txt", URL))

    def answer(request):
        if len(chat.log) == 3:
            command = world.command("takedown", name.removesuffix(".mp4"))
            subprocess.run(command, check=True, env=None if is_here else os.environ | {"KAIROS_HOME": "theirs"})
        return describe(request)

    chat.answer = answer
    text = kairos("annotate", name, "--model", chat.spec, "--no-skip-unchanged", "--concurrency", 1, code=1)
    assert "Annotated 0 videos" in text and "Taken down" in text
    assert (len(chat.log), column("videos", "video_id")) == (3, ["other"])
    assert traces("Secret") == stored_media() == in_home("seconds.arrow") == []


@pytest.mark.parametrize("how", ["--caches", "--all"])
def test_cleaning_between_two_annotations_repeats_no_call(chat, describing, kairos, how):
    path = write_grey("clip.mp4", 100, seconds=6)
    import_corpus("videos", path)
    chat.answer = lambda request: describe(request) if len(chat.log) <= 4 else (400, {"error": "Not now"})
    assert list(open_corpus().annotate(**describing).failed) == ["clip"]
    kairos("clean", how)
    assert in_home("seconds.arrow") == []
    chat.answer = describe
    usage = annotate_videos(path.rename("renamed.mp4"), **describing).usage
    assert (usage["cached"], usage["calls"], set(column("frames", "video_id"))) == (4, 2, {"clip"})
    kairos("clean", "--replies")
    assert traces("Secret") == []


def test_cleaning_finds_an_annotation_that_never_finished(chat, describing, kairos):
    list_videos(OTHER)
    chat.answer = lambda request: (400, {"error": "Not now"})
    for _ in range(2):
        assert list(annotate_videos(write_grey("clip.mp4", 100), **describing).failed) == ["clip"]
    assert len(in_home("seconds.arrow")) == len(in_home("inputs-*")) == 1
    kairos("clean", "--all")
    assert in_home("seconds.arrow") == []


@pytest.mark.parametrize(
    "ask",
    [
        lambda corpus, model: corpus.evaluate(model, frames=1),
        lambda corpus, model: corpus.evaluate(model, frames=0, judge=model),
        lambda corpus, model: corpus.leakage(model),
        lambda corpus, model: corpus.audit_questions([model], threshold=1),
    ],
    ids=["eval", "judge", "leakage", "audit"],
)
def test_replies_outlast_imports_and_merges_and_go_with_their_video(chat, monkeypatch, ask):
    for shade, name in ((50, ID), (100, OTHER)):
        write_grey(f"mine/{name}.mp4", shade)
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    chat.answer = quoting
    shutil.copytree(ask_about(ID, OTHER).path, "unaudited")
    ask(open_corpus(), chat.spec)
    calls = len(chat.log)
    merge_corpora("unaudited", into="merged")
    list_videos(ID, duration=2, corpus="merged").clean(all=True)
    import_corpus("videos", "mine", corpus="merged")
    ask(open_corpus("merged"), chat.spec)
    assert len(chat.log) == calls > 0
    open_corpus("merged").takedown(URL)
    assert traces(f"Said of {ID}") == [] != traces(f"Said of {OTHER}")


def test_a_takedown_stops_an_evaluation_of_its_video(chat):
    corpus, done = ask_about("one", "two"), threading.Event()

    def answer(request):
        if not done.is_set():
            open_corpus().takedown("one")
            done.set()
        return quoting(request)

    chat.answer = answer
    found = corpus.evaluate(chat.spec, frames=0, concurrency=1)
    assert (found["answered"], found["coverage"]["unavailable"], len(chat.log)) == (3, 3, 4)
    assert traces("Said of one") == []
