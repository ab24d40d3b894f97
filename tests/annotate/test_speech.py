"""Speech, by Whisper."""

import shutil
import subprocess

import numpy as np
import pytest

from describers import film_shots, provenance, work_folders
from footage import film
from helpers import rows, write
from kairos_datasets import annotate_videos, open_corpus, read_sound
from writers import complaint

pytest.importorskip("scenedetect")


def test_speech_heard_with_other_weights_is_not_resumed(chat, describer):
    chat.answer = lambda request: complaint("no")
    film_shots("mute.mp4", 1)
    for weights in ("first", "first", "second"):
        write("whisper/model.safetensors", weights)
        assert annotate_videos("mute.mp4", model=describer, speech_model="whisper").failed
    assert len(list(work_folders()[0].glob("speech-*"))) == 2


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
    done = annotate_videos("talk.mp4", film_shots("mute.mp4", 2), speech_model=downloaded("openai/whisper-tiny"))
    assert done.failed == {}
    heard = rows("audio")
    assert "weather" in " ".join(row["text"] for row in heard).lower()
    assert all(7.5 <= row["start"] < row["end"] <= 8.5 + len(said) / 16_000 for row in heard)
    assert (done.layers["speech"], open_corpus().video("mute").at(0)["speech"]) == (2, [])
