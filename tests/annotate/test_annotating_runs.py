"""Whole runs: their inputs, their failures, and stopping and resuming."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from describers import film_shots, perfect_answer, work_folders
from footage import film
from helpers import content, list_videos, rows, write
from kairos_datasets import InvalidInput, ModelError, annotate_videos, open_corpus
from platforms import REMOVED
from writers import complaint, text_of

pytest.importorskip("scenedetect")


def test_one_bad_video_stops_no_other(chat, kairos):
    def answer(request):
        return complaint("too long") if "An earlier shot" in text_of(request) else perfect_answer(request)

    film_shots("in/good.mp4", 2)
    film_shots("in/refused.mp4", 1, 1, 1)
    write("in/page.mp4", "<html>")
    chat.answer = answer
    playlist = "https://www.youtube.com/playlist?list=PL1"
    done = kairos("annotate", "in", playlist, "--model", chat.spec, "--domain", "arts", "--json", code=1)
    assert done["annotated"] == ["good"]
    assert sorted(done["failed"]) == [playlist, "in/page.mp4", "refused"]
    (video,) = open_corpus()
    assert (video.video_id, video.domain, video.fetch().name) == ("good", "arts", "good.mp4")


def test_another_file_of_the_same_name_is_refused(kairos):
    annotate_videos(film_shots("in/good.mp4", 2))
    film_shots("other/good.mp4", 3)
    message = kairos("annotate", "other", code=1)
    assert str(Path("in/good.mp4")) in message
    assert str(Path("other/good.mp4")) in message
    assert open_corpus().video("good").duration == 2


def test_a_wrong_key_stops_the_run(chat):
    chat.answer = lambda request: (401, {"error": {"message": "no"}})
    with pytest.raises(ModelError):
        annotate_videos(film_shots("a.mp4", 1), model=chat.spec)


def test_inputs_without_any_video_are_an_error():
    with pytest.raises(InvalidInput, match="HTML page"):
        annotate_videos(write("page.mp4", "<html>"))
    with pytest.raises(InvalidInput, match="not the address of one"):
        annotate_videos("https://www.youtube.com/playlist?list=PL1")
    with pytest.raises(InvalidInput, match="at least one"):
        annotate_videos()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"reanchor_after": 0}, "at least 1"),
        ({"temperature": -1}, "at least 0"),
        ({"detector": "transnetv2:absent.onnx"}, "existing file"),
        ({"classify": True}, "needs a --model"),
    ],
)
def test_bad_settings_are_refused(setting, message):
    with pytest.raises(InvalidInput, match=message):
        annotate_videos("a.mp4", **setting)


@pytest.mark.slow
def test_a_killed_run_repeats_no_finished_call(chat, describer):
    def answer(request):
        if len(chat.log) == 7:
            process.kill()
        return perfect_answer(request)

    film_shots("a.mp4", *[1] * 12)
    chat.answer = answer
    arguments = ["annotate", "a.mp4", "--model", describer, "--concurrency", "1"]
    process = subprocess.Popen([sys.executable, "-m", "kairos_datasets", *arguments])
    assert process.wait(120) != 0
    assert not Path("kairos").exists()
    done = annotate_videos("a.mp4", model=describer)
    assert done.annotated == ["a"]
    assert done.usage["cached"] >= 6
    requests = [entry["json"] for entry in chat.log]
    assert not any(request in requests[:6] for request in requests[7:])


def test_layers_are_added_step_by_step(chat, describer, kairos):
    write("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello there\n")
    cost = kairos("annotate", film_shots("a.mp4", 3, 2), "--model", describer, "--dry-run", "--json")
    assert (cost["videos"], cost["calls"], chat.log, Path("kairos").exists()) == (1, 3, [], False)
    assert "Left null: frames" in kairos("annotate", "a.mp4", "--subtitles", "a.srt")
    shots = rows("shots", columns=["start", "end"])
    assert kairos("annotate", "--model", describer, "--classify", "--json")["layers"] == {"frames": 1, "entities": 1}
    video = open_corpus().video("a")
    assert (rows("shots", columns=["start", "end"]), video.shots[1].transition) == (shots, "Moves on. Other colours.")
    assert video.at(1)["speech"] == ["Hello there"]
    assert any("Spoken now:\n- Hello there" in text_of(entry["json"]) for entry in chat.log)
    assert video.info.scenario
    assert video.info.labels[0].value == "model-labelled by openai:made-up"
    assert open_corpus().validate().ok


def test_addresses_are_fetched_with_their_sound(world, describer):
    world.set("abcdefghijk", seconds=35)
    world.set("removedremo", **REMOVED)
    done = annotate_videos("https://youtu.be/abcdefghijk", "https://youtu.be/removedremo", ambient_model=describer)
    assert (done.annotated, list(done.failed)) == (["abcdefghijk"], ["removedremo"])
    assert [(row["start"], row["end"], row["text"]) for row in rows("audio")] == [(0, 30, "A hum."), (30, 35, "A hum.")]


def test_a_long_address_is_divided_into_parts(world):
    world.set("longlonglon", seconds=1805)
    done = annotate_videos("https://youtu.be/longlonglon", domain="arts", split="test", long_side=16)
    assert sorted(done.annotated) == ["longlonglon-part01", "longlonglon-part02"]
    last = open_corpus().video("longlonglon-part02")
    assert (last.duration, last.domain, last.info.split) == (5, "arts", "test")
    assert (last.shots[0].first_frame, last.shots[-1].last_frame) == (1800, 1804)


@pytest.mark.slow
def test_a_later_part_gets_its_own_pictures_and_sound(describer):
    grey, white = (np.full((32, 32, 3), level, np.uint8) for level in (100, 250))
    sound = np.zeros(1810 * 16_000, np.float32)
    sound[1801 * 16_000 :] = 0.1
    annotate_videos(film("a.mp4", [grey] * 1805 + [white] * 5, 1, sound), model=describer, ambient_model=describer)
    first, second = open_corpus()
    assert {segment.text for segment in first.audio} == {"Silence."}
    assert [(segment.start, segment.end, segment.text) for segment in second.audio] == [(0, 10, "A hum.")]
    assert [(shot.start, shot.first_frame) for shot in second.shots] == [(0, 1800), (5, 1805)]
    assert float(second.at(5)["reference"].removeprefix("Mean")) == pytest.approx(250, abs=3)


def test_a_takedown_during_a_call_leaves_nothing(world, chat):
    def answer(request):
        if corpus.video_ids:
            corpus.takedown("abcdefghijk")
        return perfect_answer(request)

    corpus = list_videos("abcdefghijk")
    chat.answer = answer
    assert "Taken down" in corpus.annotate(model=chat.spec).failed["abcdefghijk"]
    assert (len(chat.log), work_folders(), corpus.video_ids) == (1, [], [])


def test_shards_merge_into_the_same_corpus(describer, kairos):
    for number in range(3):
        film_shots(f"in/v{number}.mp4", 1, number + 1)
    annotate_videos("in", model=describer)
    for shard in (0, 1):
        kairos("annotate", "in", "--model", describer, "--shard", f"{shard}/2", "--corpus", f"part{shard}")
    kairos("merge", "part0", "part1", "--corpus", "merged")
    assert content("merged") == content()
