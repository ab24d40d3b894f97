"""See how time and memory grow at ten times the usual size: 190,000 videos, and a video of five hours.

    python tools/benchmark_scale.py CLIP --work FOLDER

The corpora have ten captions a video, in ActivityNet's layout. The videos are the clip, looped by ffmpeg.
"""

import argparse
import json
import os
import random
import string
import subprocess
import tempfile
from pathlib import Path

from benchmark_corpus import Cost, kairos, process, report_costs

VIDEO_COUNTS = (19_000, 190_000)
DURATIONS_S = (1800, 18_000)
WORDS = ["a", "man", "woman", "dog", "is", "seen", "running", "the", "ball", "field", "while", "people", "throw"]


def write_captions(path: Path, video_count: int) -> None:
    rng = random.Random(0)
    videos = {}
    for _ in range(video_count):
        video_id = "".join(rng.choices(string.ascii_letters, k=12))
        starts_s = [round(rng.uniform(0, 150), 2) for _ in range(10)]
        videos[video_id] = {
            "duration": 180.0,
            "timestamps": [[start_s, round(start_s + 20, 2)] for start_s in starts_s],
            "sentences": [" ".join(rng.choices(WORDS, k=14)) for _ in starts_s],
        }
    path.write_text(json.dumps(videos))


def corpus_costs(work: Path, video_count: int) -> dict[str, Cost]:
    captions = work / f"{video_count}.json"
    corpus = work / str(video_count)
    write_captions(captions, video_count)
    costs = {"`import activitynet`": kairos("import", "activitynet", captions, "--corpus", corpus)}
    first_id = json.loads((corpus / "manifest.json").read_bytes())["shards"][0]["video_ids"][0]
    opening = "import sys, kairos_datasets as k; k.open_corpus(sys.argv[1]).video(sys.argv[2]).at(0)"
    costs["Opening, and one second"] = process("-c", opening, corpus, first_id)
    costs["`stats`"] = kairos("stats", "--corpus", corpus)
    costs["`takedown`"] = kairos("takedown", first_id, "--corpus", corpus)
    return costs


def video_costs(work: Path, once: Path, duration_s: int) -> dict[str, Cost]:
    video = work / f"{duration_s}.mp4"
    ffmpeg("-stream_loop", -1, "-i", once, "-t", duration_s, "-c", "copy", video)
    start = "import collections, sys, kairos_datasets as k;"
    return {
        "32 frames": process("-c", f"{start} k.read_frames(sys.argv[1], count=32)", video),
        "`iter_frames` at 1 FPS": process(
            "-c", f"{start} collections.deque(k.iter_frames(sys.argv[1], fps=1), 0)", video
        ),
    }


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


def report(usual: dict[str, Cost], tenfold: dict[str, Cost]) -> None:
    for task, cost in usual.items():
        report_costs(task, [cost, tenfold[task]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    print("| Task | Usual size | Ten times that |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory(dir=arguments.work.absolute()) as name:
        work = Path(name)
        os.environ["KAIROS_HOME"] = str(work / "home")
        report(*(corpus_costs(work, count) for count in VIDEO_COUNTS))
        once = work / "once.mp4"
        ffmpeg("-i", arguments.clip, "-an", "-vf", "scale=320:180", "-g", 150, once)
        report(*(video_costs(work, once, duration_s) for duration_s in DURATIONS_S))


if __name__ == "__main__":
    main()
