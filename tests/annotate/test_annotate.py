import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import simplejpeg

from footage import film, screen_recording
from helpers import content, list_videos, rows, write
from kairos_datasets import InvalidInput, ModelError, annotate_videos, open_corpus, read_sound
from kairos_datasets.annotate.bank import canonical
from kairos_datasets.sample.script import BACKGROUNDS, COLOURS
from platforms import REMOVED
from servers import Ended
from writers import complaint, thinking

pytest.importorskip("scenedetect")


def parts(request):
    content = request["messages"][0]["content"]
    if isinstance(content, str):
        return content, []
    pictures = [base64.b64decode(p["image_url"]["url"].partition(",")[2]) for p in content if "image_url" in p]
    return content[-1]["text"], list(map(simplejpeg.decode_jpeg, pictures))


def shapes_in(picture):
    """What a perfect model would see in a frame of the sample."""
    found = ["The white counter."]
    for cell in (
        picture[top : top + 60, left : left + 90].astype(int) for top in (0, 60, 120) for left in (0, 90, 180)
    ):
        for colour, rgb in COLOURS.items():
            if area := (np.abs(cell - rgb).max(2) < 35).sum() // 100:
                found.append(f"A {colour.upper()}  {'square' if area > 17 else 'circle' if area > 12 else 'triangle'}")
    return found


def seeing(request):
    text, pictures = parts(request)
    if '"entities"' in text:
        labels = shapes_in(pictures[0])
        entities = [{"label": label, "type": "object", "visual_details": "flat", "phrase": label} for label in labels]
        return f"```json\n{json.dumps({'description': f'Mean {pictures[0].mean():.1f}', 'entities': entities})}\n```"
    if '"technique"' in text:
        return json.dumps({"technique": "Cut", "purpose": "Moves on.", "contrast": "Other colours."})
    if len(pictures) == 2:
        return "It changes." if np.abs(pictures[0].astype(int) - pictures[1]).max() > 60 else "No change."
    return "B" if "What kind" in text else "A hum."


@pytest.fixture
def model(chat):
    chat.answer = seeing
    return chat.spec


def working_folders():
    return list(Path(os.environ["KAIROS_HOME"]).rglob("annotating-*"))


def coloured(name, *seconds):
    """A video with one shot of each length."""
    colours = list(BACKGROUNDS.values())[1:]
    return film(
        name, (np.full((180, 320, 3), colours[n % 3], np.uint8) for n, s in enumerate(seconds) for _ in range(5 * s)), 5
    )


def test_the_sample_comes_out_as_its_script_says(sample, chat, model):
    truth = open_corpus(sample).select(video_ids=["synthetic-sports-1", "synthetic-safety-1", "synthetic-formal-1"])
    done = annotate_videos(*{video.fetch() for video in truth}, model=model)
    made = open_corpus()
    assert (sorted(done.annotated), done.failed) == (sorted(truth.video_ids), {})
    for true in truth:
        video = made.video(true.video_id)
        keys = {"start", "end", "first_frame", "last_frame"}
        assert [shot.model_dump(include=keys) for shot in video.shots] == [
            shot.model_dump(include=keys) for shot in true.shots
        ]
        for column in (
            lambda row: row["is_reference"],
            lambda row: row["shot_id"],
            lambda row: bool(row["description"]),
            lambda row: bool(row["transition"]),
        ):
            assert list(map(column, video.between())) == list(map(column, true.between()))
        links = [{e.label: [(a.second, a.shot_id) for a in e.appearances] for e in v.entities} for v in (video, true)]
        assert links[0] == links[1]
    assert made.video("synthetic-safety-1").at(0)["speech"] is None
    assert set(done.left_null) == {"speech", "ambient"}
    assert done.usage["calls"] == len(chat.log) < sum(video.duration for video in truth)
    assert made.validate().ok
    assert working_folders() == []
    credit = next(entry for entry in video.info.layers if entry.layer == "frames")
    assert (credit.made_by, json.loads(credit.settings)["prompt_version"]) == ("openai:made-up", 1)
    references = [parts(entry["json"])[0] for entry in chat.log if "Earlier shots" in parts(entry["json"])[0]]
    assert max(text.count("- Mean") for text in references) == 20
    assert annotate_videos(*{video.fetch() for video in truth}, model=model).unchanged == 4


def test_the_cuts_of_real_footage(real):
    annotate_videos(real / "video/bikes.mp4")
    assert [shot["first_frame"] for shot in rows("shots")] == [0, 30, 76, 137, 187, 242]


def test_a_fade_is_one_boundary():
    rng = np.random.default_rng(0)
    first, second = (np.kron(rng.integers(60, 255, (9, 16, 3)), np.ones((20, 20, 1))) for _ in range(2))
    levels = [1] * 50 + list(np.linspace(1, 0, 25))
    film(
        "fade.mp4",
        [(first * level).astype(np.uint8) for level in levels]
        + [(second * level).astype(np.uint8) for level in levels[::-1]],
        25,
    )
    annotate_videos("fade.mp4")
    assert [(shot["start"], shot["technique"]) for shot in rows("shots")] == [
        (0, None),
        (pytest.approx(3, abs=0.2), "fade"),
    ]


def transnet(inside, at_cut):
    """A stand-in with TransNetV2's input and output, which marks a frame if the next one differs."""
    onnx = pytest.importorskip("onnx")
    onnx.save(
        onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        differs (uint8[1, 100, 27, 48, 3] frames) => (float[1, 100] marks)
        <int64[4] pads = {{0, -1, 0, 1}}, float half = {{0.5}}, float no = {{{inside}}}, float yes = {{{at_cut}}}> {{
            pixels = Cast<to = 1>(frames)
            means = ReduceMean<axes = [2, 3, 4], keepdims = 0>(pixels)
            following = Pad<mode = "edge">(means, pads)
            steps = Sub(means, following)
            sizes = Abs(steps)
            is_cut = Greater(sizes, half)
            marks = Where(is_cut, yes, no)
        }}"""),
        "net.onnx",
    )
    return "transnetv2:net.onnx"


@pytest.mark.parametrize(("inside", "at_cut"), [(0.3, 0.6), (-6.0, 0.3)], ids=["probabilities", "logits"])
def test_transnet_windows_lose_no_frame(inside, at_cut):
    annotate_videos(coloured("a.mp4", 1, 9, 5, 5, 2), detector=transnet(inside, at_cut))
    assert [shot["start"] for shot in rows("shots")] == [0, 1, 10, 15, 20]


def test_shots_found_with_other_weights_are_not_resumed(chat, model):
    chat.answer = lambda request: complaint("no")
    assert annotate_videos(coloured("a.mp4", 1, 1), model=model, detector=transnet(0.0, 0.0)).failed
    annotate_videos("a.mp4", detector=transnet(0.0, 1.0))
    assert [shot["start"] for shot in rows("shots")] == [0, 1]


def test_a_still_screen_needs_few_calls_and_misses_no_change(chat):
    changes = screen_recording("screen.mp4", 120)
    chat.answer = lambda request: (
        "Something changed." if len(parts(request)[1]) == 2 and "NO CHANGE" in parts(request)[0] else seeing(request)
    )
    annotate_videos("screen.mp4", model=chat.spec)
    assert {row["second"] for row in rows("frames") if row["description"]} == changes
    assert len(chat.log) < 60


@pytest.mark.parametrize(
    "labels",
    [("The Red  Car.", "a red car", '"RED CAR"'), ("一只黑猫", "黑猫。", "那只 黑猫"), ("an apple", "Apple!")],
)
def test_mentions_that_join(labels):
    assert len(set(map(canonical, labels))) == 1
    assert len(set(map(canonical, ["theatre", "atre", "C++", "C", "A", "red cars", "一", *labels]))) == 8


def test_malformed_replies_are_retried_then_replaced_and_counted(chat):
    chat.answer = lambda request: '{"description": "cut sho' if "JSON" in parts(request)[0] else "Plain words."
    done = annotate_videos(coloured("a.mp4", 2, 2), model=chat.spec)
    assert done.notes == {
        "malformed replies that were asked for again": 3,
        "references that fell back to a plain caption": 2,
        "transitions that fell back to plain text": 1,
        "unchanged seconds that needed no call": 2,
    }
    assert [row["description"] for row in rows("frames")] == ["Plain words.", ""] * 2


def test_an_echoed_request_is_not_stored(chat):
    def answer(request):
        text = parts(request)[0]
        if "NO CHANGE" in text:
            return text[text.index("The second frame") :]
        return "It moves." if "differs" in text else seeing(request)

    chat.answer = answer
    done = annotate_videos(coloured("a.mp4", 2), model=chat.spec, skip_unchanged=False)
    assert rows("frames")[1]["description"] == "It moves."
    assert done.notes["deltas that fell back to a plain question"] == 1


def provenance(video_id, layer):
    return json.loads(next(e.settings for e in open_corpus().video(video_id).info.layers if e.layer == layer))


def test_a_model_that_thinks_describes_as_one_that_does_not(chat, model):
    options = {"skip_unchanged": False, "classify": True}
    annotate_videos(coloured("a.mp4", 2, 2), model=model, corpus="plain", **options)
    chat.log.clear()
    chat.answer = thinking(seeing, 3000, "Based on the frames, the")
    done = annotate_videos("a.mp4", model=model, **options)
    assert (rows("frames"), rows("shots")) == (rows("frames", "plain"), rows("shots", "plain"))
    assert open_corpus().video("a").info.scenario == open_corpus("plain").video("a").info.scenario
    assert done.usage["calls"] == len(chat.log) == 9
    assert provenance("a", "frames")["largest_max_tokens"] == 5120


def test_provenance_has_the_settings_really_used_also_after_resuming(chat, model, kairos):
    chat.answer = lambda request: complaint("No temperature") if "temperature" in request else seeing(request)
    taking = chat.answer
    chat.answer = lambda request: complaint("no") if "What kind" in parts(request)[0] else taking(request)
    command = ["annotate", coloured("a.mp4", 2), "--model", model, "--effort", "low", "--json"]
    kairos(*command, "--classify", code=1)
    assert kairos(*command)["usage"]["calls"] == 0
    used = provenance("a", "frames")
    assert (used["temperature"], used["effort"], used["max_tokens"]) == (None, "low", 1024)


def brightening(seconds):
    """One shot, whose second n has the grey level 40 + 25 n."""
    levels = [40 + 5 * step for step in range(5 * seconds)]
    return film("a.mp4", (np.full((180, 320, 3), level, np.uint8) for level in levels), 5)


def second_shown(picture):
    return round((picture.mean() - 40) / 25)


NO_ANSWERS = {
    "cut short": Ended("It moves. Based on the frames, the", "cut"),
    "refused": complaint("The response was filtered", code="content_filter"),
    "empty": "",
}


@pytest.mark.parametrize("kind", NO_ANSWERS)
def test_a_second_without_an_answer_stays_null_and_is_counted(chat, kind):
    def answer(request):
        shown = [second_shown(picture) for picture in parts(request)[1]]
        if shown[-1] in (0, 3):
            return NO_ANSWERS[kind]
        return f"From {shown[0]} to {shown[1]}." if shown[1:] else '{"description": "Grey.", "entities": []}'

    chat.answer = answer
    done = annotate_videos(brightening(5), model=chat.spec)
    seconds = open_corpus().video("a").between()
    assert [row["description"] for row in seconds] == [None, "Grey.", "From 1 to 2.", None, "From 2 to 4."]
    assert [row["is_reference"] for row in seconds] == [None, True, False, None, False]
    assert done.notes == provenance("a", "frames")["notes"] == {f"replies that were {kind}": 4, "seconds left null": 2}
    assert open_corpus().validate().ok


def test_a_refusal_to_recite_falls_back_to_a_caption_without_quotes(chat):
    chat.answer = lambda request: "A page." if "without quoting" in parts(request)[0] else Ended("It was", "refused")
    done = annotate_videos(coloured("a.mp4", 1, 1), model=chat.spec)
    assert [row["description"] for row in rows("frames")] == ["A page."] * 2
    assert [shot["transition"] for shot in rows("shots")] == [None] * 2
    assert done.notes == {
        "replies that were refused": 4,
        "references that fell back to one sentence": 2,
        "transitions left null": 1,
    }


def test_a_shot_without_a_reference_lends_the_next_transition_no_other_shots_text(chat):
    lost = np.array(list(BACKGROUNDS.values())[2])

    def answer(request):
        pictures = parts(request)[1]
        is_lost = len(pictures) == 1 and np.abs(pictures[0][0, 0] - lost).max() < 8
        return Ended("", "refused") if is_lost else seeing(request)

    chat.answer = answer
    annotate_videos(coloured("a.mp4", 1, 2, 1), model=chat.spec)
    assert [row["second"] for row in rows("frames")] == [0, 3]
    assert not any("ends this shot" in parts(entry["json"])[0] for entry in chat.log)
    assert open_corpus().validate().ok


def test_a_model_that_never_ends_leaves_its_layers_to_a_later_run(chat, model):
    sound = 0.1 * np.sin(np.arange(20 * 16_000, dtype=np.float32) / 9)
    film("a.mp4", [np.zeros((32, 32, 3), np.uint8)] * 20, 1, sound)
    chat.answer = lambda request: Ended("And so on. And so", "cut")
    done = annotate_videos("a.mp4", model=model, ambient_model=model)
    assert (done.failed, done.layers, done.usage["calls"]) == ({}, {"shots": 1}, 9)
    assert (done.notes["seconds left null"], done.notes["stretches of sound left null"]) == (20, 1)
    assert "no answer" in done.left_null["frames"]
    assert open_corpus().validate().ok
    chat.answer = seeing
    assert open_corpus().annotate(model=model, ambient_model=model).layers == {"frames": 1, "entities": 1, "ambient": 1}


def test_one_bad_video_stops_no_other_and_a_wrong_key_stops_all(chat, model, kairos):
    for name, lengths in (("good", [2]), ("refused", [1, 1, 1])):
        coloured(f"in/{name}.mp4", *lengths)
    write("in/page.mp4", "<html>")
    chat.answer = lambda request: (
        (400, {"error": {"message": "too long"}}) if "Earlier shots" in parts(request)[0] else seeing(request)
    )
    done = kairos("annotate", "in", "--model", model, "--domain", "arts", "--json", code=1)
    assert (done["annotated"], sorted(done["failed"])) == (["good"], ["in/page.mp4", "refused"])
    assert [(video.video_id, video.domain, video.fetch().name) for video in open_corpus()] == [
        ("good", "arts", "good.mp4")
    ]
    coloured("other/good.mp4", 9)
    assert "another video of this name" in kairos("annotate", "other", "--model", model, code=1)
    chat.answer = lambda _: (401, {"error": {"message": "no"}})
    with pytest.raises(ModelError):
        annotate_videos("in", model=model)
    with pytest.raises(InvalidInput, match="HTML page"):
        annotate_videos("in/page.mp4")


def test_a_killed_run_repeats_no_finished_call(chat, model):
    coloured("a.mp4", *[1] * 12)
    with subprocess.Popen(
        [sys.executable, "-m", "kairos_datasets", "annotate", "a.mp4", "--model", model, "--concurrency", "1"]
    ) as process:
        chat.answer = lambda request: (len(chat.log) == 7 and process.kill()) or seeing(request)
    assert not Path("kairos").exists()
    done = annotate_videos("a.mp4", model=model)
    assert (done.usage["cached"] >= 6, done.annotated) == (True, ["a"])
    assert not any(later["json"] == earlier["json"] for earlier in chat.log[:6] for later in chat.log[7:])


def test_layers_are_added_step_by_step(chat, model, kairos):
    write("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello there\n")
    cost = kairos("annotate", coloured("a.mp4", 3, 2), "--model", model, "--dry-run", "--json")
    assert (cost["videos"], cost["calls"], chat.log, Path("kairos").exists()) == (1, 5, [], False)
    assert "Left null: frames" in kairos("annotate", "a.mp4", "--subtitles", "a.srt")
    shots = rows("shots", columns=["start", "end"])
    assert kairos("annotate", "--model", model, "--classify", "--json")["layers"] == {"frames": 1, "entities": 1}
    video = open_corpus().video("a")
    assert (rows("shots", columns=["start", "end"]), video.shots[1].transition) == (shots, "Moves on. Other colours.")
    assert video.at(1)["speech"] == ["Hello there"]
    assert any("Spoken now:\n- Hello there" in parts(entry["json"])[0] for entry in chat.log)
    assert video.info.scenario
    assert video.info.labels[0].value == "model-labelled by openai:made-up"
    assert open_corpus().validate().ok


def test_addresses_are_fetched_divided_and_subject_to_takedowns(world, chat, model):
    world.set("longlonglon", seconds=1805)
    world.set("removedremo", **REMOVED)
    done = annotate_videos("https://youtu.be/longlonglon", "https://youtu.be/removedremo", ambient_model=model)
    assert (sorted(done.annotated), list(done.failed)) == (
        ["longlonglon-part01", "longlonglon-part02"],
        ["removedremo"],
    )
    assert [(row["start"], row["end"], row["text"]) for row in rows("audio")][-2:] == [
        (1770, 1800, "A hum."),
        (0, 5, "A hum."),
    ]

    corpus = list_videos("abcdefghijk", corpus="other")
    chat.answer = lambda request: (corpus.video_ids and corpus.takedown("abcdefghijk") and None) or seeing(request)
    calls = len(chat.log)
    assert "Taken down" in corpus.annotate(model=model).failed["abcdefghijk"]
    assert (len(chat.log) - calls, working_folders(), corpus.video_ids) == (1, [], [])


def test_shards_merge_into_the_same_corpus(model, kairos):
    for number in range(5):
        coloured(f"in/v{number}.mp4", 1, number + 1)
    annotate_videos("in", model=model)
    for shard in (0, 1):
        kairos("annotate", "in", "--model", model, "--shard", f"{shard}/2", "--corpus", f"part{shard}")
    kairos("merge", "part0", "part1", "--corpus", "merged")
    assert content("merged") == content()


@pytest.mark.skipif(sys.platform != "linux", reason="Kills a Ray worker")
def test_a_ray_cluster_gives_the_same_corpus_although_a_worker_dies(chat, model, ray_address, kairos):
    for number in range(4):
        coloured(f"in/v{number}.mp4", 1, number + 1, 2)
    annotate_videos("in", model=model)
    psutil = pytest.importorskip("psutil")
    calls, killed = len(chat.log), []

    def answer(request):
        if len(chat.log) >= calls + 3 and not killed:
            ours = psutil.Process().children(recursive=True)
            killed.append(next(p.pid for p in ours if p.is_running() and "ray::_on_worker" in " ".join(p.cmdline())))
            os.kill(killed[0], signal.SIGKILL)
        return seeing(request)

    chat.answer = answer

    def run(*arguments):
        command = [
            sys.executable,
            "-m",
            "kairos_datasets",
            *arguments,
            "--corpus",
            "on-ray",
            "--ray",
            ray_address,
            "--json",
        ]
        return json.loads(subprocess.check_output(command, timeout=200))

    assert len(run("annotate", "in", "--model", model)["annotated"]) == 4
    assert killed
    assert content("on-ray") == content()
    assert run("frames", "--size", "64")["cached"] == run("fetch")["usable"] == ["v0", "v1", "v2", "v3"]


def test_ray_hands_out_gpus_and_keeps_no_finished_result(ray_address):
    program = f"""
import json, os, ray
from kairos_datasets.cluster import on_ray
ray.init({ray_address!r})
seen = [next(on_ray("auto", os.getenv, ["CUDA_VISIBLE_DEVICES"], gpus=gpus)) for gpus in (0, 0.25, 2)]
core = ray._private.worker.global_worker.core_worker
held = [len(core.get_all_reference_counts()) for _ in on_ray("auto", bytes, [200_000] * 60)]
print(json.dumps([seen, max(held)]))
"""
    environment = os.environ | {"RAY_ADDRESS": ray_address}
    seen, held = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=200))
    assert seen == [[""], ["0"], [""]]
    assert held < 20


def test_an_address_without_a_ray_cluster_is_refused(sample, kairos):
    pytest.importorskip("ray")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "refused" in kairos("fetch", "--corpus", sample, "--ray", address, code=1)


def test_speech_heard_with_other_weights_is_not_resumed(chat, model):
    chat.answer = lambda request: complaint("no")
    coloured("mute.mp4", 1)
    for weights in ("first", "first", "second"):
        write("whisper/model.safetensors", weights)
        assert annotate_videos("mute.mp4", model=model, speech_model="whisper").failed
    assert len(list(working_folders()[0].glob("speech-*"))) == 2


def spoken(text, voice="en"):
    pytest.importorskip("silero_vad")
    if not shutil.which("espeak-ng"):
        pytest.skip("No espeak-ng to make speech with")
    subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", "said.wav", text], check=True)
    return read_sound("said.wav").data


def test_whisper_keeps_to_one_language_in_a_video(downloaded):
    pause = np.zeros(3 * 16_000, np.float32)
    english = spoken("Good morning. Today we will talk about the weather, and then about the news of the week.")
    sound = np.concatenate([spoken("Guten Morgen, wie geht es dir?", "de"), pause, english])
    film("talk.mp4", [np.zeros((32, 32, 3), np.uint8)] * (len(sound) // 16_000 + 1), 1, sound)
    whisper = downloaded("openai/whisper-tiny")
    annotate_videos("talk.mp4", speech_model=whisper)
    annotate_videos("talk.mp4", speech_model=whisper, language="en", corpus="told")
    assert (provenance("talk", "speech")["language"], rows("audio")) == ("en", rows("audio", "told"))


def test_whisper_hears_speech_and_invents_none(downloaded):
    said = spoken("Good morning. Today we will talk about the weather.")
    hum = 0.1 * np.sin(np.arange(35 * 16_000) / 9) + 0.02 * np.random.default_rng(0).standard_normal(35 * 16_000)
    sound = np.concatenate([np.zeros(8 * 16_000), said, hum]).astype(np.float32)
    film("talk.mp4", [np.zeros((32, 32, 3), np.uint8)] * (len(sound) // 16_000), 1, sound)
    done = annotate_videos("talk.mp4", coloured("mute.mp4", 2), speech_model=downloaded("openai/whisper-tiny"))
    assert done.failed == {}
    heard = rows("audio")
    assert "weather" in " ".join(row["text"] for row in heard).lower()
    assert all(7.5 <= row["start"] < row["end"] <= 8.5 + len(said) / 16_000 for row in heard)
    assert (done.layers["speech"], open_corpus().video("mute").at(0)["speech"]) == (2, [])
