"""Time our frame reading beside decord and torchcodec, on real footage that is looped to length.

    python tools/benchmark_frames.py CLIP... --work FOLDER

It needs ffmpeg, torch, torchcodec and decord. Install decord2 in place of decord to time that.
Each peer is tried at each of its settings, and its best time counts. It "fails" if it lacks the codec or
always reads other frames.
For a quick trial, add --cases "[[144, 30, 10]]" --loader-cases "[[144, 30, 60]]".
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

from kairos_datasets import import_corpus, load_dataset, open_corpus, read_frames

# Imported before torch, decord can hang.
import decord  # isort: skip

WIDTH = 448
HEIGHT = 252
SIZE = (WIDTH, HEIGHT)
FPS = 30
WINDOW_S = 30
WINDOW_FRAMES = 8
SPARSE_FRAMES = 32
TOLERANCE_S = 2.5
MOST_RUNS = 5
ENOUGH_TIME_S = 5

Reader = Callable[[np.ndarray], np.ndarray]
"""Gives the frames at some seconds."""
Opener = Callable[[Path, int], Reader]
"""Opens a file with so many threads; 0 leaves that to the library."""


class Case(NamedTuple):
    height: int
    keyframe_interval: int
    """In frames. YouTube's H.264 has a keyframe about every 5 s."""
    duration_s: int
    codec: str = "H.264"


ENCODERS = {
    "H.264": "libx264 -sc_threshold 0",
    "VP9": "libvpx-vp9 -crf 33 -b:v 0 -cpu-used 5 -row-mt 1",
    "AV1": "libsvtav1 -crf 35 -preset 10",
}
CASES = [
    Case(720, 150, 600),
    Case(360, 150, 600),
    Case(1080, 150, 180),
    Case(720, 150, 15),
    Case(720, 150, 180, "VP9"),
    Case(720, 150, 180, "AV1"),
    Case(720, 150, 180),
]
LOADER_CASES = [Case(720, 150, 180), Case(720, 150, 210)]


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def make_footage(clips: list[Path], work: Path, case: Case) -> Path:
    """The clips one after another at 30 fps, repeated."""
    path = work / "videos" / f"{case.height}p-{case.keyframe_interval}-{case.duration_s}-{case.codec}.mp4"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)

    inputs = []
    scalers = ""
    labels = ""
    for number, clip in enumerate(clips):
        inputs += ["-i", clip]
        scalers += f"[{number}:v:0]scale={case.height * 16 // 9}:{case.height},setsar=1,fps={FPS}[v{number}];"
        labels += f"[v{number}]"
    graph = f"{scalers}{labels}concat={len(clips)}"

    # The first 25 s or so are encoded as whole keyframe groups, and then copied as often as needed.
    frame_count = 25 * FPS // case.keyframe_interval * case.keyframe_interval
    encoding = ["-c:v", *ENCODERS[case.codec].split(), "-g", case.keyframe_interval]
    once = work / "once.mp4"
    ffmpeg(*inputs, "-filter_complex", graph, "-an", "-frames:v", frame_count, *encoding, once)
    ffmpeg("-stream_loop", -1, "-i", once, "-frames:v", FPS * case.duration_s, "-c", "copy", path)
    return path


def frame_numbers(times: np.ndarray) -> list[int]:
    return (times * FPS + 1e-6).astype(int).tolist()


def centres(count: int, duration_s: float) -> np.ndarray:
    return (np.arange(count) + 0.5) * duration_s / count


def open_decord(path: Path, threads: int) -> Reader:
    reader = decord.VideoReader(str(path), width=WIDTH, height=HEIGHT, num_threads=threads)
    return lambda times: reader.get_batch(frame_numbers(times)).asnumpy()


def open_torchcodec(path: Path, threads: int) -> Reader:
    # Approximate seeking saves a scan of the file, and is right at a constant rate.
    decoder = VideoDecoder(
        path,
        num_ffmpeg_threads=threads,
        seek_mode="approximate",
        dimension_order="NHWC",
        transforms=[Resize((HEIGHT, WIDTH))],
    )
    return lambda times: decoder.get_frames_at(frame_numbers(times)).data.numpy()


PEERS = {"decord": open_decord, "torchcodec": open_torchcodec}


def timed[T](run: Callable[[], T]) -> tuple[float, T]:
    """The best time of up to five runs, as fit in about five seconds, and the result."""
    times_s: list[float] = []
    while len(times_s) < MOST_RUNS and sum(times_s) < ENOUGH_TIME_S:
        start = time.perf_counter()
        result = run()
        times_s.append(time.perf_counter() - start)
    return min(times_s), result


def print_row(video: str, task: str, ours_s: float, peers_s: dict[str, float]) -> None:
    times = [f"{ours_s:.3g}", *(f"{peers_s[name]:.3g}" if name in peers_s else "fails" for name in PEERS)]
    ratio = min(peers_s.values()) / ours_s
    print("|", " | ".join([video, task, *times, f"{ratio:.1f}x"]), "|", flush=True)


def read_with_peer(open_peer: Opener, path: Path, threads: int, times: np.ndarray) -> np.ndarray:
    return open_peer(path, threads)(times)


def time_peers(path: Path, times: np.ndarray, our_pixels: np.ndarray) -> dict[str, float]:
    best_s = {}
    for name, open_peer in PEERS.items():
        try:
            open_peer(path, 1)
        except RuntimeError:
            # It lacks the codec.
            continue
        times_s = []
        for threads in (os.process_cpu_count(), 0):
            seconds, pixels = timed(partial(read_with_peer, open_peer, path, threads, times))
            # The scalers differ a little; another frame would differ more.
            difference = np.abs(pixels[:SPARSE_FRAMES].astype(int) - our_pixels[:SPARSE_FRAMES]).mean()
            if difference < 3:
                times_s.append(seconds)
        if times_s:
            best_s[name] = min(times_s)
    assert best_s, "no peer read the frames that we read"
    return best_s


def time_file(corpus: Path, path: Path, case: Case) -> None:
    label = f"{case.codec} {case.height}p, {case.duration_s} s, keyframes {case.keyframe_interval / FPS:.2g} s apart"

    def compare(task: str, times: np.ndarray) -> dict[str, float]:
        ours_s, frames = timed(lambda: read_frames(path, times=times, size=SIZE))
        peers_s = time_peers(path, times, frames.data)
        print_row(label, task, ours_s, peers_s)
        return peers_s

    compare("1 FPS", np.arange(float(case.duration_s)))
    sparse_peers_s = compare(f"{SPARSE_FRAMES} frames", centres(SPARSE_FRAMES, case.duration_s))

    # The peers are told which frames we chose, so they too decode only keyframes.
    times = centres(SPARSE_FRAMES, case.duration_s)
    tolerant_s, frames = timed(lambda: read_frames(path, times=times, size=SIZE, tolerance=TOLERANCE_S))
    peers_s = time_peers(path, frames.seconds + 0.1 / FPS, frames.data)
    print_row(label, f"{SPARSE_FRAMES} within {TOLERANCE_S} s", tolerant_s, peers_s)

    selection = open_corpus(corpus).select(video_ids=path.stem)
    selection.cache_frames(size=SIZE)
    cached_s, _ = timed(lambda: selection.video(path.stem).frames(count=SPARSE_FRAMES, size=SIZE, cache=True))
    print_row(label, f"{SPARSE_FRAMES} from the cache", cached_s, sparse_peers_s)


class PeerWindows(torch.utils.data.Dataset):
    """Each worker keeps its files open, which is the peers' quickest way."""

    def __init__(self, open_peer: Opener, windows: list[tuple[Path, float]]) -> None:
        self.open_peer = open_peer
        self.windows = windows
        self.readers: dict[Path, Reader] = {}

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> np.ndarray:
        path, start_s = self.windows[index]
        if path not in self.readers:
            self.readers[path] = self.open_peer(path, 1)
        return self.readers[path](start_s + centres(WINDOW_FRAMES, WINDOW_S))


def time_epoch(dataset: object) -> float:
    def run_epoch() -> None:
        for _ in torch.utils.data.DataLoader(dataset, batch_size=2, num_workers=2):
            pass

    seconds, _ = timed(run_epoch)
    return seconds


def time_loaders(corpus: Path, paths: list[Path]) -> None:
    path_by_id = {path.stem: path for path in paths}
    video_ids = list(path_by_id)
    load_windows = partial(
        load_dataset,
        corpus,
        "windows",
        window=WINDOW_S,
        split="train",
        video_ids=video_ids,
        columns=["video_id", "start"],
    )
    windows = [(path_by_id[row["video_id"]], row["start"]) for row in load_windows()]
    peers_s = {name: time_epoch(PeerWindows(open_peer, windows)) for name, open_peer in PEERS.items()}

    open_corpus(corpus).select(video_ids=video_ids).cache_frames(size=SIZE)
    shuffled = {"streaming": True, "shuffle": 0}
    tasks = {
        "by index": {},
        "streaming": {"streaming": True},
        "shuffled stream": shuffled,
        "from the cache": {"cache": True},
    }
    for task, options in tasks.items():
        dataset = load_windows(frames=WINDOW_FRAMES, size=SIZE, **options)
        print_row(f"{len(windows)} windows, 2 workers", task, time_epoch(dataset), peers_s)


def parse_cases(text: str) -> list[Case]:
    return [Case(*values) for values in json.loads(text)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path, help="Real video files, of 25 s or more in all.")
    parser.add_argument("--work", type=Path, required=True, help="Where the footage is kept between runs.")
    parser.add_argument(
        "--cases",
        type=parse_cases,
        default=CASES,
        help="The height, frames between keyframes, seconds and perhaps codec of each file, as [[720, 150, 60]].",
    )
    parser.add_argument(
        "--loader-cases",
        type=parse_cases,
        default=LOADER_CASES,
        help=f"The same for the files that the DataLoader reads. Each lasts a multiple of {WINDOW_S} s.",
    )
    arguments = parser.parse_args()

    work = arguments.work.absolute()
    corpus = work / "corpus"
    os.environ["KAIROS_HOME"] = str(work / "home")
    os.environ["KAIROS_VIDEOS"] = str(work / "videos")
    paths = {case: make_footage(arguments.clips, work, case) for case in arguments.cases}
    loader_paths = [make_footage(arguments.clips, work, case) for case in arguments.loader_cases]
    import_corpus("videos", work / "videos", corpus=corpus)

    print("| Video | Task | Ours, s | decord, s | torchcodec, s | Ratio |\n|---|---|---|---|---|---|")
    # Workers that are forked after decord has run in the parent can hang, so the loaders go first.
    time_loaders(corpus, loader_paths)
    for case, path in paths.items():
        time_file(corpus, path, case)


if __name__ == "__main__":
    main()
