"""How well ``annotations`` finds the evidence of NExT-GQA's questions, from captions alone.

    python tools/benchmark_search.py CORPUS [--embedder sentence-transformers/all-MiniLM-L6-v2]

CORPUS is NExT-GQA with its 1 FPS captions, such as kairos-nextgqa. A hash of the video's id divides those with captions
into halves. Settings are chosen on ``--half tuning``; the other half is only for reporting.
"""

import argparse
import hashlib
from unittest import mock

from kairos_datasets import Corpus, open_corpus
from kairos_datasets.search.options import SearchMethod


def half_of(video_id: str) -> str:
    first_byte, *_ = hashlib.sha256(video_id.encode()).digest()
    return "held-out" if first_byte % 2 else "tuning"


def print_row(corpus: Corpus, title: str, method: SearchMethod, embedder: str | None = None) -> None:
    runs = [corpus.search_questions(method, k=k, embedder=embedder) for k in (1, 4)]
    cells = [title, f"{runs[0]['evidence_questions']:,}"]
    for run in runs:
        low, high = run["evidence_interval"]
        cells.append(f"{run['evidence_hit_rate']:.1%} ({100 * low:.1f} to {100 * high:.1f})")
    grounding = runs[0]["grounding"]
    cells += [f"{grounding[name]:.1%}" if grounding else "" for name in ("miou", "miop")]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--embedder", help="also measure with this sentence-embedding model")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    arguments = parser.parse_args()
    corpus = open_corpus(arguments.corpus)
    described = corpus.scan("frames").select("video_id").unique().collect()["video_id"]
    half = corpus.select(video_ids=[name for name in described if half_of(name) == arguments.half])

    print("| Method | Questions | Hit at k=1 | Hit at k=4 | mIoU | mIoP |")
    print("|---" * 6 + "|")
    print_row(half, "`uniform`", "uniform")
    print_row(half, "`annotations`", "annotations")
    with mock.patch("kairos_datasets.search.time_words._named_parts", lambda question: []):
        print_row(half, 'The same, ignoring "start", "middle" and "end"', "annotations")
    if arguments.embedder:
        print_row(half, f"With `{arguments.embedder}`", "annotations", arguments.embedder)


if __name__ == "__main__":
    main()
