"""Time our frame reading beside decord and torchcodec, on real footage that is looped to length.

    python tools/benchmark_frames.py CLIP... --work FOLDER

It needs ffmpeg, torch, torchcodec and decord. Each peer is tried at each of its settings, and its best time counts.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

from kairos_datasets import import_corpus, load_dataset, open_corpus, read_frames

# Imported before torch, decord can hang.
import decord  # isort: skip

SIZE = (448, 252)
CORES = os.process_cpu_count()
# Height, frames between keyframes, seconds. YouTube's H.264 has a keyframe about every 5 s.
CASES = [(720, 150, 1800), (720, 250, 600), (720, 60, 600), (360, 150, 600), (1080, 150, 300), (720, 150, 15)]
WINDOW_S, WINDOW_FRAMES = 30, 8


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def footage(clips: list[Path], work: Path, height: int, interval: int, seconds: int) -> Path:
    """The clips one after another at 30 fps, with x264's default settings, repeated."""
    path = work / "videos" / f"{height}p-{interval}-{seconds}.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        scaled = "".join(
            f"[{n}:v:0]scale={height * 16 // 9}:{height},setsar=1,fps=30[v{n}];" for n in range(len(clips))
        )
        graph = scaled + "".join(f"[v{n}]" for n in range(len(clips))) + f"concat={len(clips)},loop=-1:32767"
        inputs = [part for clip in clips for part in ("-i", clip)]
        encoding = ["-c:v", "libx264", "-g", interval, "-sc_threshold", 0]
        ffmpeg(
            *inputs,
            "-filter_complex",
            graph,
            "-an",
            "-frames:v",
            900 // interval * interval,
            *encoding,
            work / "once.mp4",
        )
        ffmpeg("-stream_loop", -1, "-i", work / "once.mp4", "-frames:v", 30 * seconds, "-c", "copy", path)
    return path


def open_decord(path: Path, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    reader = decord.VideoReader(str(path), width=SIZE[0], height=SIZE[1], num_threads=threads)
    return lambda times: reader.get_batch((times * 30 + 1e-6).astype(int).tolist()).asnumpy()


def open_torchcodec(path: Path, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    # Approximate seeking saves a scan of the file, and is right at a constant rate.
    options = {"seek_mode": "approximate", "dimension_order": "NHWC", "transforms": [Resize(SIZE[::-1])]}
    decoder = VideoDecoder(path, num_ffmpeg_threads=threads, **options)
    return lambda times: decoder.get_frames_at((times * 30 + 1e-6).astype(int).tolist()).data.numpy()


PEERS = {"decord": open_decord, "torchcodec": open_torchcodec}


def timed(run: Callable[[], object]) -> tuple[float, object]:
    """The best of up to five runs, as fit in about five seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 5:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def report(case: str, task: str, ours_s: float, peers_s: dict[str, float]) -> None:
    cells = [case, task, *(f"{s:.3g}" for s in (ours_s, *peers_s.values())), f"{min(peers_s.values()) / ours_s:.1f}x"]
    print("|", " | ".join(cells), "|", flush=True)


def time_peers(path: Path, times: np.ndarray, ours: np.ndarray) -> dict[str, float]:
    best = {}
    for name, open_peer in PEERS.items():
        runs = [timed(lambda o=open_peer, n=threads: o(path, n)(times)) for threads in (CORES, 0)]
        best[name] = min(seconds for seconds, _ in runs)
        # The scalers differ a little; another frame would differ more.
        assert np.abs(runs[0][1][:32].astype(int) - ours[:32]).mean() < 3, f"{name} read other frames"
    return best


class PeerWindows(torch.utils.data.Dataset):
    """Each worker keeps its files open, which is the peers' quickest way."""

    def __init__(self, open_peer: Callable, windows: list[tuple[Path, float]]) -> None:
        self.open_peer, self.windows, self.readers = open_peer, windows, {}

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> np.ndarray:
        path, start = self.windows[index]
        if path not in self.readers:
            self.readers[path] = self.open_peer(path, 1)
        return self.readers[path](start + (np.arange(WINDOW_FRAMES) + 0.5) * WINDOW_S / WINDOW_FRAMES)


def time_loaders(corpus: Path, paths: list[Path]) -> None:
    def drain(dataset: object) -> float:
        # Workers started by fork after decord has run in the parent can hang, so this runs first.
        return timed(lambda: sum(1 for _ in torch.utils.data.DataLoader(dataset, batch_size=2, num_workers=2)))[0]

    options = {"split": "train", "video_ids": [path.stem for path in paths], "columns": ["video_id", "start"]}
    rows = load_dataset(corpus, "windows", window=WINDOW_S, **options)
    windows = [(paths[0].with_stem(row["video_id"]), row["start"]) for row in rows]
    peers_s = {name: drain(PeerWindows(open_peer, windows)) for name, open_peer in PEERS.items()}
    open_corpus(corpus).select(video_ids=options["video_ids"]).cache_frames(size=SIZE)
    for task, how in (("by index", {}), ("streaming", {"streaming": True}), ("from the cache", {"cache": True})):
        ours = load_dataset(corpus, "windows", frames=WINDOW_FRAMES, size=SIZE, **options, **how)
        report(f"{len(windows)} windows, 2 workers", task, drain(ours), peers_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="Where the footage is kept between runs.")
    parser.add_argument("--cases", type=json.loads, default=CASES, help="As [[720, 150, 60]].")
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    os.environ |= {"KAIROS_HOME": str(work / "home"), "KAIROS_VIDEOS": str(work / "videos")}
    paths = [footage(arguments.clips, work, *case) for case in arguments.cases]
    for_loaders = [footage(arguments.clips, work, 720, 150, seconds) for seconds in (600, 630)]
    import_corpus("videos", work / "videos", corpus=work / "corpus")
    print("| Video | Task | Ours, s | decord, s | torchcodec, s | Ratio |\n|---|---|---|---|---|---|")
    time_loaders(work / "corpus", for_loaders)
    for path, (height, interval, seconds) in zip(paths, arguments.cases, strict=True):
        case = f"{height}p, {seconds} s, keyframes {interval / 30:.2g} s apart"
        tasks = {"1 FPS": np.arange(float(seconds)), "32 frames": (np.arange(32) + 0.5) * seconds / 32}
        for task, times in tasks.items():
            ours_s, ours = timed(lambda p=path, t=times: read_frames(p, times=t, size=SIZE))
            report(case, task, ours_s, peers_s := time_peers(path, times, ours.data))
        corpus = open_corpus(work / "corpus").select(video_ids=path.stem)
        corpus.cache_frames(size=SIZE)
        cached_s, _ = timed(lambda c=corpus, p=path: c.video(p.stem).frames(count=32, size=SIZE, cache=True))
        report(case, "32 from the cache", cached_s, peers_s)


if __name__ == "__main__":
    main()
