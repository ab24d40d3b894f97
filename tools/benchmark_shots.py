"""How well the default detector finds the edits in montages of filmed takes, beside PySceneDetect's own detectors.

    python tools/benchmark_shots.py CLIP... --work FOLDER

Each clip must be one take for its first ten seconds. It needs the ``annotate`` extra.
"""

import argparse
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import scenedetect

from kairos_datasets import annotate_videos, open_corpus

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from montage import FPS, TECHNIQUES, Edit, film_montage, score


def print_row(name: str, edits: list[Edit], boundaries: list[int]) -> None:
    found, spare = score(edits, boundaries)
    totals = Counter(edit.technique for edit in edits)
    hits = Counter(edit.technique for edit in found)
    cells = [f"{hits[technique]} of {totals[technique]}" for technique in TECHNIQUES]
    minutes = edits[-1].last / FPS / 60
    print("|", " | ".join([name, *cells, f"{len(spare) / minutes:.1f}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="A folder for the montage and its corpus.")
    parser.add_argument("--edits", type=int, default=160)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    work = arguments.work
    os.environ["KAIROS_HOME"] = str(work / "home")
    shutil.rmtree(work / "corpus", ignore_errors=True)
    path = work / "montage.mp4"
    edits = film_montage(path, sorted(arguments.clips), edit_count=arguments.edits, seed=arguments.seed)

    print("| Detector | Cuts | Dissolves | Wipes | Fades | Spare a minute |\n|---|--:|--:|--:|--:|--:|")
    annotate_videos(path, corpus=work / "corpus")
    techniques = {shot.first_frame: shot.technique for shot in open_corpus(work / "corpus").video("montage").shots[1:]}
    print_row("Ours", edits, list(techniques))
    for name in ("AdaptiveDetector", "ContentDetector", "HistogramDetector"):
        scenes = scenedetect.detect(str(path), getattr(scenedetect, name)())
        print_row(f"PySceneDetect's {name}", edits, [first.frame_num for first, _ in scenes[1:]])
    found, _ = score(edits, techniques)
    named = [techniques[frame] == edit.technique for edit, frame in found.items() if edit.technique != "cut"]
    print(f"\nOurs names the technique rightly for {sum(named)} of the {len(named)} gradual changes that it finds.")


if __name__ == "__main__":
    main()
