"""Finding shots."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from describers import film_shots
from footage import film
from helpers import rows
from kairos_datasets import annotate_videos, read_frames
from writers import complaint

pytest.importorskip("scenedetect")


def test_the_cuts_of_real_footage(real):
    annotate_videos(real / "video/bikes.mp4")
    assert [shot["first_frame"] for shot in rows("shots")] == [0, 30, 76, 137, 187, 242]


def test_a_fade_is_one_boundary():
    rng = np.random.default_rng(0)
    first, second = (np.kron(rng.integers(60, 255, (9, 16, 3)), np.ones((8, 8, 1))) for _ in range(2))
    levels = [1] * 50 + list(np.linspace(1, 0, 25))
    fading_out = [(first * level).astype(np.uint8) for level in levels]
    fading_in = [(second * level).astype(np.uint8) for level in reversed(levels)]
    annotate_videos(film("fade.mp4", fading_out + fading_in, 25))
    shots = [(shot["start"], shot["technique"]) for shot in rows("shots")]
    assert shots == [(0, None), (pytest.approx(3, abs=0.2), "fade")]


def test_gradual_changes_in_filmed_takes_are_found_and_flashes_and_pans_are_not(real):
    from montage import film_montage, score

    street = film("street.mp4", read_frames(real / "video/bikes.mp4", fps=25, start=5.6, end=7.4).data, 25)
    edits = film_montage("a.mp4", [real / "fixed_camera/room.mp4", Path(street)], edit_count=12, seed=0)
    annotate_videos("a.mp4")
    found, spare = score(edits, [shot["first_frame"] for shot in rows("shots")[1:]])
    assert (list(found), spare) == (edits, [])


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="No ffmpeg on the PATH")
@pytest.mark.parametrize(
    ("effect", "technique"), [("fade", "dissolve"), ("wipeleft", "wipe"), ("wipedown", "wipe"), ("fadeblack", "fade")]
)
def test_ffmpegs_own_transitions(real, effect, technique):
    inputs = ["-t", 4, "-i", real / "fixed_camera/room.mp4", "-ss", 3.1, "-t", 2.3, "-i", real / "video/bikes.mp4"]
    alike = "scale=320:180,setsar=1,fps=25"
    graph = f"[0]{alike}[a];[1]{alike}[b];[a][b]xfade={effect}:duration=1:offset=3"
    subprocess.run(["ffmpeg", "-v", "error", *map(str, inputs), "-filter_complex", graph, "a.mp4"], check=True)
    annotate_videos("a.mp4")
    shots = [(shot["start"], shot["technique"]) for shot in rows("shots")]
    assert shots == [(0, None), (pytest.approx(3.5, abs=0.4), technique)]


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
    annotate_videos(film_shots("a.mp4", 1, 9, 5, 5, 2), detector=transnet(inside, at_cut))
    assert [shot["start"] for shot in rows("shots")] == [0, 1, 10, 15, 20]


def test_shots_found_with_other_weights_are_not_resumed(chat, describer):
    chat.answer = lambda request: complaint("no")
    assert annotate_videos(film_shots("a.mp4", 1, 1), model=describer, detector=transnet(0.0, 0.0)).failed
    annotate_videos("a.mp4", detector=transnet(0.0, 1.0))
    assert [shot["start"] for shot in rows("shots")] == [0, 1]
