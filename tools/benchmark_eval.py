"""Time ``kairos eval`` beside a loop that decodes with decord for each question, on a made-up model.

    python tools/benchmark_eval.py VIDEO... --work FOLDER

It needs the ``models`` and ``decord`` extras. Both sides send 32 JPEGs through the same SDK, 8 calls at a time.
"""

import argparse
import base64
import functools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import decord
import numpy as np
import openai

from kairos_datasets import import_corpus, open_corpus, read_frames
from kairos_datasets.media.frames.cache import to_jpeg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from servers import Chat

FRAMES = 32
LONG_SIDE = 512
CONCURRENCY = 8
LATENCY_S = 1.0
VIDEO_COUNT = 8
TOLERANCE_S = 2.5


def answer(request: dict) -> str:
    assert sum("image_url" in part for part in request["messages"][0]["content"]) == FRAMES
    time.sleep(LATENCY_S)
    return "Answer: A"


def decord_loop(url: str, paths: list[Path], decoding_threads: int) -> None:
    client = openai.OpenAI(base_url=url, api_key="none")
    first_frames = {path: read_frames(path, times=[0], size=LONG_SIDE).data[0] for path in set(paths)}

    def ask(path: Path) -> None:
        height, width, _ = first_frames[path].shape
        reader = decord.VideoReader(str(path), width=width, height=height, num_threads=decoding_threads)
        centres = (np.arange(FRAMES) + 0.5) * len(reader) / FRAMES
        content = []
        for frame in reader.get_batch(centres.astype(int)).asnumpy():
            jpeg = base64.b64encode(to_jpeg(frame)).decode()
            content.append({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{jpeg}"}})
        content.append({"type": "text", "text": "?"})
        client.chat.completions.create(model="made-up", messages=[{"role": "user", "content": content}])

    with ThreadPoolExecutor(CONCURRENCY) as pool:
        list(pool.map(ask, paths))


def timed(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(server: Chat, videos: list[Path], video_count: int, questions_a_video: int, work: Path) -> None:
    (work / "videos").mkdir()
    paths = [work / "videos" / f"v{number}.mp4" for number in range(video_count)]
    for number, path in enumerate(paths):
        path.symlink_to(videos[number % len(videos)].absolute())
    rows = [
        {"video_id": path.stem, "question": f"{path.stem} {number}?", "options": ["a", "b"], "answer": "A"}
        for path in paths
        for number in range(questions_a_video)
    ]
    (work / "q.json").write_text(json.dumps(rows))
    import_corpus("mcq", work / "q.json", corpus=work / "corpus")
    path_of_each_question = [path for path in paths for _ in range(questions_a_video)]
    peer = functools.partial(decord_loop, f"{server.url}/v1", path_of_each_question)
    # The peer gets the better of one decoding thread and as many as it likes.
    peer_s = min(timed(functools.partial(peer, threads)) for threads in (1, 0))

    def in_python(home: str = "home", tolerance_s: float = 0) -> None:
        os.environ["KAIROS_HOME"] = str(work / home)
        corpus = open_corpus(work / "corpus", videos=work / "videos")
        assert corpus.evaluate(server.spec, tolerance=tolerance_s)["answered"] == len(rows)

    def as_command() -> None:
        command = [sys.executable, "-m", "kairos_datasets", "eval", "--corpus", "corpus", "--videos", "videos"]
        environment = os.environ | {"KAIROS_HOME": str(work / "another-home")}
        subprocess.run([*command, "--model", server.spec], cwd=work, env=environment, check=True, capture_output=True)

    python_s = timed(in_python)
    command_s = timed(as_command)
    again_s = timed(in_python)
    tolerant_s = timed(lambda: in_python("third-home", TOLERANCE_S))
    print(
        f"| {video_count} x {questions_a_video} | {peer_s:.1f} s | {python_s:.1f} s, {peer_s / python_s:.1f}x | "
        f"{command_s:.1f} s, {peer_s / command_s:.1f}x | {tolerant_s:.1f} s, {peer_s / tolerant_s:.1f}x | "
        f"{again_s:.1f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    server = Chat(answer)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    print("| Videos x questions | decord loop | Python | Command | With a tolerance | Rerun |\n" + "|---" * 6 + "|")
    for questions_a_video in (1, 3):
        with tempfile.TemporaryDirectory(dir=arguments.work) as work:
            measure(server, arguments.videos, VIDEO_COUNT, questions_a_video, Path(work).absolute())


if __name__ == "__main__":
    main()
